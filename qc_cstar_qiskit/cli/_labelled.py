"""The data of ``qc-cstar fit``. It needs no Torch, so a mistake in a file is told at once."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .._checks import check_finite_rows
from ..data.dataset import Dataset, Options, listing, note
from ..data.loading import read_source
from ..estimators.columns import Column, count_features, encode_columns, learn_columns
from ..estimators.spellings import read_number
from ..estimators.validation import read_classes, read_targets
from ._console import Console


def read_labelled(
    out: Console, source: str, options: Options, *, test: str | None, split: bool, series: bool
) -> tuple[Dataset, Dataset | None]:
    """Describe and return the data; and ``test`` or, with ``split``, the source's own test part."""
    data = _read(source, options, series, "train")
    _check_labels(data.y, exact=options.exact_labels)
    data, described = _prepare(data)
    tested = test is not None or (data.has_test and split)
    held = _read_test(test or source, data, options, series) if tested else None
    out.say(f"Data: {len(data.y):,} rows, {len(set(data.y.tolist()))} classes; {described}")
    return data, held


def in_layout(learned: list[Column], layout: list[Column]) -> list[Column]:
    """Return the learned columns among those of the file that were left out."""
    by_name = {column["name"]: column for column in learned}
    return [by_name.get(column["name"], column) for column in layout]


def _read(source: str, options: Options, series: bool, part: str) -> Dataset:
    data = read_source(source, options, learning=True, find_ids=part == "train", part=part)
    if data.y is None and part == "test":
        raise ValueError(f"{source} has no labels. A test set must hold its own.")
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
            "check --target. If they are classes, pass --exact-labels, with an array's as text."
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


def _read_test(source: str, data: Dataset, options: Options, series: bool) -> Dataset:
    names = [c["name"] for c in data.layout if c.get("kind") == "target"]
    target = names[0] if names else options.target
    own = replace(options, part=None, labels=None, target=target, drop=(), text=(), keep=())
    test = _read(source, own, series, "test")
    if isinstance(target, int) and len(test.layout) != len(data.layout):
        raise ValueError(
            f"{source} has {len(test.layout)} columns, and the training set {len(data.layout)}. "
            "Without names they are matched by position, so give both the same columns."
        )
    if isinstance(data.X, pd.DataFrame) and not test.series:
        test = replace(test, X=pd.DataFrame(test.X) if isinstance(test.X, np.ndarray) else test.X)
        columns = in_layout(learn_columns(data.X), data.layout)
        # Any fault comes out now, before training.
        ours, theirs = (encode_columns(each.X, columns) for each in (data, test))
    elif (found := _sample_size(test)) != (expected := _sample_size(data)):
        raise ValueError(f"The test set has {found}, but the training set has {expected}.")
    else:
        test = replace(test, X=test.X.to_numpy()) if isinstance(test.X, pd.DataFrame) else test
        ours, theirs = data.X, test.X
    if len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs)):
        raise ValueError(
            f"The test rows in {source} are the training rows, so none is held out. "
            "Give --test other rows, or leave it out."
        )
    return test


def _sample_size(data: Dataset) -> str:
    if data.series:
        return f"series of {len(np.atleast_2d(data.X[0]))} channel(s)"
    return f"samples of shape {data.X.shape[1:]}"
