"""What every reader is told, and what it returns."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Options:
    """How to read a source. ``docs/data.md`` describes each; the command line has them all."""

    target: str | int | None = None
    labels: Any = None
    features: str | None = None
    part: str | None = None
    folder: Any = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    header: bool | None = None
    skip: int | None = None
    units: bool | None = None
    footer: int | None = None
    day_first: bool | None = None
    missing: Sequence[str] = ()
    text: Sequence[str | int] = ()
    drop: Sequence[str | int] = ()
    keep: Sequence[str | int] = ()
    unlabelled: str | None = None
    exact_labels: bool = False


@dataclass(frozen=True)
class Dataset:
    """Samples, with what is known about them.

    Attributes:
        X: A data frame, an array, or a list of ``(channels, time)`` arrays.
        y: The labels, if there are any.
        series: Whether the samples are time series.
        has_test: Whether this is the training part of a source that has a test part too.
        layout: A table's columns in order, each with its kind if it is not in ``X``.
        spellings: How each label was typed, by the ``str`` of its value.
    """

    X: Any
    y: Any = None
    series: bool = False
    has_test: bool = False
    layout: list[dict[str, Any]] = field(default_factory=list)
    spellings: dict[str, str] = field(default_factory=dict)


def take(X: Any, rows: Any) -> Any:
    """Return some rows of a data frame, an array or a list."""
    if isinstance(X, list):
        return [X[row] for row in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def note(message: str) -> None:
    """Tell the user of something that a reader decided for them."""
    warnings.warn(message, stacklevel=2)


def listing(items: Iterable[Any], limit: int = 12) -> str:
    """Return the first few items, for a message."""
    shown = list(items)
    return ", ".join(map(repr, shown[:limit])) + (", ..." if len(shown) > limit else "")
