"""Files, pictures and the command line."""

import io
import pickle
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import qc_cstar_qiskit as qc

from ..big_table import write_table
from ..common import CommandPeak, random_states, run_command
from .jobs import Job, blobs


def _export(model: Path, table: Path) -> CommandPeak:
    with tempfile.TemporaryDirectory() as folder:
        return run_command("export", model, table, "--format", "qpy", "-o", Path(folder, "out"))


def command_line() -> Iterator[Job]:
    """Whole commands, beside a process that only imports the libraries that they need."""
    imports = [sys.executable, "-c", "import pandas, qiskit, sklearn.svm, torch"]
    floor = "floor: imports", partial(subprocess.run, imports, check=True)
    with tempfile.TemporaryDirectory() as folder:
        for rows in 200, 5_000:
            write_table(table := Path(folder, f"{rows}.csv"), rows)
            model = table.with_suffix(".model")
            ours = partial(run_command, "fit", table, "--target", "label", "-o", model)
            yield Job(f"fit {rows} rows", ours, *floor)
            yield Job(f"predict {rows} rows", partial(run_command, "predict", model, table), *floor)
            yield Job(f"export {rows} rows", partial(_export, model, table), *floor)


def files() -> Iterator[Job]:
    """Reading tables, and saving models."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for rows in 100, 60_000:
            write_table(table := Path(folder, "table.csv"), rows)
            ours, floor = partial(qc.load_data, table, "label"), partial(pd.read_csv, table)
            yield Job(f"load_data {rows} rows", ours, "floor: read_csv", floor)
        path, (X, y) = Path(folder, "model"), blobs(5_000, (30,), 8)
        model = qc.FidelitySVC(qc.CStarEncoder(epochs=1)).fit(X, y)
        yield Job(
            "save", partial(qc.save, model, path), "floor: pickle", partial(pickle.dumps, model)
        )
        floor = partial(pickle.loads, pickle.dumps(model))
        yield Job("load", partial(qc.load, path), "floor: pickle", floor)


def _draw(plot: Callable[..., Any], *arguments: Any) -> None:
    figure = Figure()
    plot(figure.subplots(), *arguments)
    figure.savefig(io.BytesIO(), format="png")


def pictures() -> Iterator[Job]:
    """Each plot as a PNG."""
    states, y = random_states(1_500, 5), np.arange(1_500) % 6
    kernel, images = np.abs(states.conj() @ states.T) ** 2, blobs(12, (20, 20), 3)[0]
    for plot, *arguments in (
        (qc.plots.plot_loss, np.linspace(2, 1, 200)),
        (qc.plots.plot_kernel, kernel, y),
        (qc.plots.plot_measured, kernel[:200, :200], kernel[:200, :200].round(2)),
        (qc.plots.plot_states, states, y),
        (qc.plots.plot_reconstructions, images, images.round()),
    ):
        floor = partial(_draw, lambda ax: None)
        yield Job(plot.__name__, partial(_draw, plot, *arguments), "floor: empty axes", floor)
