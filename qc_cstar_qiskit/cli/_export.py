"""``qc-cstar export``: a circuit file for each row."""

import io
import shutil
import uuid
from pathlib import Path
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, qasm2, qasm3, qpy
from tqdm import tqdm

from ..data.dataset import take
from ..saving import load
from ._console import Console
from ._samples import read_for

MAX_FILES = 200_000

_BLOCK = 256


def run_export(
    out: Console,
    path: Path,
    source: str,
    folder: Path,
    reading: dict[str, Any],
    *,
    form: str,
    limit: int | None,
) -> None:
    """Write the circuits into ``folder``. If one fails, none is written."""
    if folder.exists() and (not folder.is_dir() or any(folder.glob("row-*"))):
        raise ValueError(f"{folder} is a file, or holds an earlier export. Change --output.")
    model = load(path)
    maker = getattr(model, "encoder_", model)
    if not hasattr(maker, "to_circuits"):
        raise ValueError(f"{path} holds a {type(model).__name__}, which has no circuit per row.")
    X = read_for(model, source, reading)
    count = min(len(X), limit or len(X))
    if count > MAX_FILES:
        raise ValueError(f"At most {MAX_FILES:,} files are written; got {count:,}. Pass --limit.")
    maker._read(take(X, np.arange(count)))  # Any fault is then named by its own row.
    home = folder if folder.exists() else folder.parent
    home.mkdir(parents=True, exist_ok=True)
    (staging := home / f".{uuid.uuid4().hex}.tmp").mkdir()
    suffix, digits, gates = form.rstrip("23"), len(str(count - 1)), 0
    try:
        for start in tqdm(range(0, count, _BLOCK), "Circuits", leave=False, disable=None, delay=2):
            rows = np.arange(start, min(start + _BLOCK, count))
            # Only elementary gates come back as they were from every format and reader.
            circuits = maker.to_circuits(take(X, rows), elementary=True)
            for row, circuit in zip(rows, circuits, strict=True):
                (staging / f"row-{row:0{digits}}.{suffix}").write_bytes(_dumps(circuit, form))
                gates = max(gates, circuit.num_nonlocal_gates())
        if home == folder:
            for file in list(staging.iterdir()):
                file.rename(folder / file.name)
        else:
            staging.rename(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    out.say(
        f"Wrote {count:,} circuits on {circuits[0].num_qubits} qubits, of up to {gates} two-qubit "
        f"gates, starting with {folder / f'row-{0:0{digits}}.{suffix}'}"
    )


def _dumps(circuit: QuantumCircuit, form: str) -> bytes:
    if form == "qpy":
        qpy.dump(circuit, file := io.BytesIO())
        return file.getvalue()
    return (qasm3 if form == "qasm3" else qasm2).dumps(circuit).encode()
