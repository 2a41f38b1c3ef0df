"""MNIST and its likes, from a folder of IDX files or from OpenML."""

import gzip
import math
import re
import zlib
from pathlib import Path

import numpy as np

from .._checks import check_memory
from .dataset import Dataset, note

OPENML = {"mnist": "mnist_784", "fashion-mnist": "Fashion-MNIST", "kmnist": "Kuzushiji-MNIST"}

_TRAINING_ROWS = 60_000
_PARTS = {"train": "train", "test": "t10k|test"}
_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_folder(folder: Path, part: str) -> Dataset:
    """Return one part's images, and its labels if they are there."""
    images, labels = (_find(folder, part, kind) for kind in ("images", "labels"))
    if images is None:
        example = f"{_PARTS[part].split('|')[0]}-images-idx3-ubyte"
        raise ValueError(
            f"It has no IDX file of {part} images, such as {example} or {example}.gz. "
            "Name a file, another folder, or the other --part."
        )
    y = None if labels is None else _read_idx(labels).astype(np.int64)
    has_test = part == "train" and all(_find(folder, "test", k) for k in ("images", "labels"))
    return Dataset(_read_idx(images), y, has_test=has_test)


def fetch(name: str, part: str) -> Dataset:
    """Return one part of a named set, which scikit-learn downloads once and keeps."""
    from sklearn.datasets import fetch_openml

    try:
        X, y = fetch_openml(OPENML[name], version=1, return_X_y=True, as_frame=False)
    except OSError as error:
        raise OSError(
            f"Could not fetch {name} from OpenML ({error}). "
            "Download its IDX files, and name their folder in its place."
        ) from error
    note(f"{name} is OpenML's {OPENML[name]}, which scikit-learn keeps in its data folder.")
    rows = slice(_TRAINING_ROWS) if part == "train" else slice(_TRAINING_ROWS, None)
    images = X[rows].astype(np.uint8).reshape(-1, 28, 28)
    return Dataset(images, y[rows].astype(np.int64), has_test=part == "train")


def _find(folder: Path, part: str, kind: str) -> Path | None:
    pattern = re.compile(rf"(.*[-_])?({_PARTS[part]})[-_]{kind}[-_.]idx\d[-_.]\w+(\.gz)?", re.I)
    files = sorted(f for f in folder.iterdir() if pattern.fullmatch(f.name) and f.is_file())
    if len({file.name.lower().removesuffix(".gz").replace(".", "-") for file in files}) > 1:
        raise ValueError(f"It holds both {files[0].name} and {files[-1].name}. Keep one set there.")
    return files[0] if files else None


def _read_idx(path: Path) -> np.ndarray:
    damaged = f"{path.name} is truncated, or is not an IDX file. Download it again."
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            magic = file.read(4)
            if len(magic) < 4 or any(magic[:2]) or magic[2] not in _DTYPES or not magic[3]:
                raise ValueError(damaged)
            dtype = np.dtype(_DTYPES[magic[2]])
            shape = [int.from_bytes(file.read(4)) for _ in range(magic[3])]
            size = math.prod(shape) * dtype.itemsize
            check_memory(2 * size, path.name, "Check that it is an IDX file.")
            content = file.read(size + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(damaged) from error
    if len(content) != size or not size:
        raise ValueError(damaged)
    return np.frombuffer(content, dtype).reshape(shape).astype(dtype.newbyteorder("="))
