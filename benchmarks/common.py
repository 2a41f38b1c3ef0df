"""Data and timing for the benchmarks."""

import argparse
import gzip
import json
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock

from qc_cstar_qiskit._arrayfile import write_atomic

IMAGE_SETS = ("mnist", "fashion-mnist", "kmnist")

_COMMAND = """
import atexit, pathlib, sys
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text(), file=sys.stderr))
from qc_cstar_qiskit.cli import app
app()
"""


class Split(NamedTuple):
    """Images ``(n, 28, 28)`` of bytes, and their labels."""

    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def data_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options that say where the data is."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data",
        type=Path,
        nargs="+",
        required=True,
        help=f"folders that between them hold {', '.join(IMAGE_SETS)}, as gzipped IDX files",
    )
    return parser


def cell_parser(description: str | None, results: str) -> argparse.ArgumentParser:
    """Return ``data_parser`` with the options of a benchmark that resumes cell by cell."""
    parser = data_parser(description)
    parser.add_argument("--sets", nargs="+", choices=IMAGE_SETS, default=IMAGE_SETS)
    parser.add_argument("--validate", action="store_true", help="score on held-out training rows")
    parser.add_argument("--results", type=Cells, default=results, help="cells in it are not rerun")
    return parser


def load_images(folders: list[Path], name: str, *, validate: bool = False) -> Split:
    """Return the standard split or, to choose settings, the training set split 50,000 / 10,000."""
    folder = next((parent / name for parent in folders if (parent / name).is_dir()), None)
    if folder is None:
        raise SystemExit(f"No folder named {name} in {', '.join(map(str, folders))}.")

    def read(part: str) -> tuple[np.ndarray, np.ndarray]:
        images = gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes())
        labels = gzip.decompress((folder / f"{part}-labels-idx1-ubyte.gz").read_bytes())
        pixels = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28)
        return pixels, np.frombuffer(labels, np.uint8, offset=8).astype(np.int64)

    X, y = read("train")
    if validate:
        return Split(X[:50_000], y[:50_000], X[50_000:], y[50_000:])
    return Split(X, y, *read("t10k"))


def random_states(count: int, qubits: int) -> np.ndarray:
    """Return Haar-random complex states."""
    states = np.random.default_rng(qubits).normal(size=(count, 2 * 2**qubits)).view(complex)
    return states / np.linalg.norm(states, axis=1, keepdims=True)


def timed(function: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """Return the median seconds of ``repeats`` calls, and the last call's result."""
    seconds, result = [], None
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result


def peak_memory() -> float:
    """Return the most resident memory that this process has had, in GB."""
    # getrusage would report the parent's peak, if that was higher when this process started.
    return _read_peak(Path("/proc/self/status").read_text())


class CommandPeak(float):
    """The peak memory of a command's process, in GB."""


def run_command(*arguments: object) -> CommandPeak:
    """Run ``qc-cstar`` with these arguments."""
    call = [sys.executable, "-c", _COMMAND, *map(str, arguments)]
    report = subprocess.run(call, check=True, capture_output=True, text=True).stderr
    return CommandPeak(_read_peak(report))


def _read_peak(status: str) -> float:
    return int(status.rpartition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def in_own_process(function: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    """Return ``function(*args)`` from a new process, and that process's ``peak_memory``."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result(), pool.submit(peak_memory).result()


class Cells:
    """Results kept in a JSON file, so that a long benchmark resumes cell by cell."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)

    def __call__(
        self, name: str, measure: Callable[[], dict[str, Any]], **beside: float
    ) -> dict[str, Any]:
        """Print and return the result called ``name``, measuring it unless the file has it."""
        if (result := self._read().get(name)) is None:
            result = measure()
            with FileLock(f"{self.path}.lock"):
                write_atomic(self.path, json.dumps({**self._read(), name: result}).encode())
        shown = (f"{key} {round(value, 4)}" for key, value in (result | beside).items())
        print(f"{name}: {', '.join(shown)}", flush=True)
        return result

    def _read(self) -> dict[str, Any]:
        return json.loads(self.path.read_text()) if self.path.exists() else {}
