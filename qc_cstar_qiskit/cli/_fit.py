"""``qc-cstar fit``: train, compare with a classical model on held-out rows, and save."""

import math
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..data.dataset import Dataset, note, take
from ..estimators.cstar_encoder import CStarEncoder
from ..estimators.fidelity_svc import FidelitySVC
from ..estimators.sequence_encoder import CStarSequenceEncoder
from ..estimators.spellings import value_key
from ..saving import save
from ._baselines import classical_predictions
from ._console import Console
from ._labelled import in_layout

MAX_HELD_OUT = 5_000
"""Enough rows to tell an accuracy to within 0.007."""

MAX_REFIT = 20_000
"""Above this many rows, a second fit costs much and gains little."""


@dataclass(frozen=True)
class Training:
    """The options of ``fit`` that are not about reading. ``encoder`` holds its arguments."""

    encoder: dict[str, Any]
    penalty: float
    seed: int
    holdout: float
    refit: bool | None
    exact_labels: bool


def run_fit(
    out: Console, data: Dataset, test: Dataset | None, output: Path, training: Training
) -> None:
    """Fit to ``data``, report on ``test`` or else on a share of ``data``, and write the model."""
    part = data
    if test is None:
        held = _hold_out(data.y, training.holdout, training.seed)
        if held.any():
            part, test = (_rows(data, np.flatnonzero(rows)) for rows in (~held, held))
    cheap = len(data.y) <= MAX_REFIT
    refit = part is not data and (cheap if training.refit is None else training.refit)
    with warnings.catch_warnings():
        if part is not data:  # What is odd about a share of the rows is not odd about the file.
            warnings.simplefilter("ignore", UserWarning)
        model = _fit(out, part, training)
        if test is not None:
            _compare(out, model, part, test, training.seed, exact=training.exact_labels)
    if refit:
        model = _fit(out, data, training)
    (circuit,) = model.encoder_.to_circuits(take(data.X, np.arange(1)), elementary=True)
    gates = circuit.num_nonlocal_gates()
    out.say(f"Two-qubit gates: {gates} per state on {circuit.num_qubits} qubits")
    save(model, output)
    if refit or part is data:
        out.say(f"Wrote {output}, trained on all {len(data.y):,} rows")
    else:
        out.say(f"Wrote {output}, trained on the {len(part.y):,} rows not held out (see --refit)")


def _hold_out(y: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Mark a share of each class. Every class keeps at least one row to train on."""
    share, held = min(share, MAX_HELD_OUT / len(y)), np.zeros(len(y), dtype=bool)
    order = np.random.default_rng(seed).permutation(len(y))
    labels = np.unique(y, return_inverse=True)[1][order]
    for label in range(labels.max() + 1):
        rows = order[labels == label]
        held[rows[: min(round(share * len(rows)), len(rows) - 1)]] = True
    if share and not held.any():
        note("There are too few rows to hold any out, so the accuracy is not known.")
    return held


def _rows(data: Dataset, rows: np.ndarray) -> Dataset:
    return replace(data, X=take(data.X, rows), y=data.y[rows])


def _fit(out: Console, data: Dataset, training: Training) -> FidelitySVC:
    out.note(f"Training on {len(data.y):,} rows")
    kind = CStarSequenceEncoder if data.series else CStarEncoder
    encoder = kind(random_state=training.seed, **training.encoder)
    model: Any = FidelitySVC(encoder, training.penalty).fit(data.X, data.y)
    if hasattr(model.encoder_, "columns_"):
        model.encoder_.columns_[:] = in_layout(model.encoder_.columns_, data.layout)
    model.spellings_ = data.spellings
    return model


def _compare(
    out: Console, model: FidelitySVC, train: Dataset, test: Dataset, seed: int, *, exact: bool
) -> None:
    key = str if exact else value_key
    truth = np.array(list(map(key, test.y.tolist())))

    def accuracy(predicted: np.ndarray) -> float:
        return float(np.mean(np.array(list(map(key, predicted.tolist()))) == truth))

    ours = accuracy(model.predict(test.X))
    error = math.sqrt(ours * (1 - ours) / len(truth))
    spread = f", standard error {error:.3f}" if error else ""
    out.say(f"Held-out accuracy: {ours:.3f} ({len(truth):,} rows{spread})")
    for name, predicted in classical_predictions(
        model, train.X, train.y, test.X, series=train.series, seed=seed
    ):
        out.say(f"Classical baseline: {accuracy(predicted):.3f} ({name})")
    classes, counts = np.unique(train.y, return_counts=True)
    out.say(f"Always the commonest class: {accuracy(classes[[counts.argmax()]]):.3f}")
