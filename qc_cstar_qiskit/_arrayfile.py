"""One safetensors file of arrays and a JSON document, written atomically and read with a check."""

import hashlib
import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save


def write_atomic(path: str | os.PathLike[str], content: bytes) -> None:
    """Write ``content`` so that ``path`` holds either all of it or what it held before."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist. Create it first.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is a folder or a device. Give a file's name.")
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write_arrays(
    path: str | os.PathLike[str],
    arrays: dict[str, np.ndarray],
    document: Any,
    *,
    kind: str,
    version: int,
) -> None:
    """Write real ``arrays`` and ``document`` as version ``version`` of the format ``kind``."""
    # safetensors copies memory as it lies, whatever the strides.
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    text = json.dumps(document)
    metadata = {
        "format": kind,
        "format_version": str(version),
        "document": text,
        "sha256": _digest(arrays, text),
    }
    write_atomic(path, save(arrays, metadata))


def read_arrays(
    path: str | os.PathLike[str], *, kind: str, version: int
) -> tuple[dict[str, np.ndarray], Any]:
    """Return the arrays and the document of a file in the format ``kind``, up to ``version``.

    Raises:
        OSError: If the file cannot be opened.
        ValueError: If it is damaged, of another kind or of a newer version.
    """
    Path(path).open("rb").close()  # Python's own errors say why a file cannot be opened.
    try:
        with safe_open(path, framework="np") as file:
            metadata = file.metadata() or {}
            _check_format(path, metadata, kind, version)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        raise ValueError(
            f"{path} is truncated, or is not a {kind} file ({error}). "
            "Copy or save it again, and check that this is the file you meant."
        ) from error
    text = metadata.get("document", "")
    if metadata.get("sha256") != _digest(arrays, text):
        raise ValueError(f"{path} is damaged: its checksum does not match. Copy or save it again.")
    return arrays, json.loads(text)


def _check_format(path: Any, metadata: dict[str, str], kind: str, version: int) -> None:
    found = metadata.get("format_version", "")
    if metadata.get("format") != kind or not found.isdecimal():
        raise ValueError(
            f"{path} is a safetensors file, but not a {kind} file. Pass one that save() wrote."
        )
    if int(found) > version:
        raise ValueError(
            f"{path} has format version {found}, newer than this release reads ({version}). "
            "Upgrade qc-cstar-qiskit."
        )


def _digest(arrays: dict[str, np.ndarray], text: str) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
