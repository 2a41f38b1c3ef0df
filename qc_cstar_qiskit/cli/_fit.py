"""``qc-cstar fit``: train, compare with a classical model on held-out rows, and save."""

import math
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._checks import check_finite_rows
from ..data.dataset import Dataset, Options, listing, note
from ..data.loading import read_source
from ..estimators.columns import Column, count_features, encode_columns, learn_columns
from ..estimators.cstar_encoder import CStarEncoder
from ..estimators.fidelity_svc import FidelitySVC
from ..estimators.sequence_encoder import CStarSequenceEncoder
from ..estimators.spellings import read_number, value_key
from ..estimators.validation import read_classes, read_targets
from ..saving import save
from ._baselines import classical_predictions
from ._console import Console
from ._samples import take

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
    test: str | None
    refit: bool | None
    series: bool


def run_fit(out: Console, source: str, output: Path, options: Options, training: Training) -> None:
    """Fit to ``source``, report, and write the model."""
    data = _read(source, options, training.series, find_ids=True)
    _check_labels(data.y, exact=options.exact_labels)
    data, described = _prepare(data)
    test = _read_test(source, data, options, training)
    out.say(f"Data: {len(data.y):,} rows, {len(set(data.y.tolist()))} classes; {described}")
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
            _compare(out, model, part, test, training.seed, exact=options.exact_labels)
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


def _read(source: str, options: Options, series: bool, *, find_ids: bool) -> Dataset:
    data = read_source(source, options, learning=True, find_ids=find_ids)
    if data.y is None:
        names = [column["name"] for column in data.layout]
        raise ValueError(
            f"Name the labels in {source} with --target"
            + (f": one of {listing(names)}, or -1 for the last column." if names else "")
            + ("" if names else " (a column's position, or an array), or give them with --labels.")
        )
    if series and data.layout:
        raise ValueError("--series takes an array (n, channels, time), with its labels in another.")
    return replace(data, series=data.series or series)


def _check_labels(y: np.ndarray, *, exact: bool) -> None:
    classes, counts = np.unique(read_targets(y, len(y)), return_counts=True)
    fractions = y.dtype == object and all(
        any(read_number(label, mark)[1] == "" for mark in ".,") for label in classes
    )
    doubtful = len(classes) > 20 and (fractions or len(classes) > len(y) / 3)
    if y.dtype.kind == "f" or (doubtful and not exact):
        raise ValueError(
            f"The target has {len(classes):,} different values in {len(y):,} rows, such as "
            f"{listing(classes.tolist(), 3)}. fit learns classes, not a quantity or an ID; "
            "check --target, or pass --exact-labels if a table's labels are classes after all."
        )
    read_classes(y)
    if lone := classes[counts == 1].tolist():
        note(f"These classes have one row each, and may be slips: {listing(lone)}.")


def _prepare(data: Dataset) -> tuple[Dataset, str]:
    """Describe the samples. A table's faults come out here, before any training."""
    X = data.X
    if data.series:
        shapes = [np.atleast_2d(case).shape for case in X]
        steps = " to ".join(map(str, dict.fromkeys([min(shapes)[1], max(shapes)[1]])))
        return data, f"{_sample_size(data)} and {steps} steps"
    if isinstance(X, np.ndarray):
        if not data.layout:
            shape = " x ".join(map(str, X.shape[1:]))
            return data, f"{shape} columns" if X.ndim == 2 else f"images of {shape}"
        check_finite_rows("X", X)
        X = pd.DataFrame(X, columns=[c["name"] for c in data.layout if "kind" not in c])
    columns = learn_columns(X)
    kinds = {
        kind: [column["name"] for column in columns if column["kind"] == kind]
        for kind in ("number", "text", "date")
    }
    parts = [f"{len(kinds['number'])} number column(s)"]
    parts += [f"{kind} in {listing(kinds[kind])}" for kind in ("text", "date") if kinds[kind]]
    if gaps := sum(column.get("gaps", 0) for column in columns):
        parts.append(f"{gaps:,} missing cell(s) filled in")
    parts += [f"target {c['name']!r}" for c in data.layout if c.get("kind") == "target"]
    for column in columns:
        if column.get("rare"):
            note(
                f"Column {column['name']!r} is text: its {count_features(column)} commonest "
                f"values are told apart, and {column['rare']:,} rarer ones are not."
            )
    # Every share of the rows must read its columns as the whole does.
    unused = {column["name"]: column for column in columns if column["kind"] == "unused"}
    X = X.drop(columns=list(unused))
    for name in kinds["text"]:
        X[name] = X[name].astype("category")
    layout = [unused.get(column["name"], column) for column in data.layout]
    return replace(data, X=X, layout=layout), "; ".join(parts)


def _read_test(source: str, data: Dataset, options: Options, training: Training) -> Dataset | None:
    """Return the test set that was named, or that came with the data."""
    if training.test is None and not (data.has_test and training.holdout):
        return None
    names = [c["name"] for c in data.layout if c.get("kind") == "target"]
    target = names[0] if names else options.target
    own = replace(options, part="test", labels=None, target=target, drop=())
    test = _read(training.test or source, own, training.series, find_ids=False)
    if isinstance(data.X, pd.DataFrame) and not test.series:
        X = pd.DataFrame(test.X) if isinstance(test.X, np.ndarray) else test.X
        encode_columns(X, _in_layout(learn_columns(data.X), data.layout))  # Fail before training.
        return replace(test, X=X)
    if (found := _sample_size(test)) != (expected := _sample_size(data)):
        raise ValueError(f"The test set has {found}, but the training set has {expected}.")
    return replace(test, X=test.X.to_numpy()) if isinstance(test.X, pd.DataFrame) else test


def _sample_size(data: Dataset) -> str:
    if data.series:
        return f"series of {len(np.atleast_2d(data.X[0]))} channel(s)"
    return f"samples of shape {data.X.shape[1:]}"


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
        model.encoder_.columns_[:] = _in_layout(model.encoder_.columns_, data.layout)
    model.spellings_ = data.spellings
    return model


def _in_layout(learned: list[Column], layout: list[Column]) -> list[Column]:
    """Return the learned columns among those of the file that were left out."""
    by_name = {column["name"]: column for column in learned}
    return [by_name.get(column["name"], column) for column in layout]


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
