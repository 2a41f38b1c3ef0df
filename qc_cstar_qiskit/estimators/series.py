"""Reading time series, and batching those of unequal length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import numeric_array, untensor

_FORMS = "(n, channels, time), (n, time), or a list of (channels, time) arrays"


def read_series(X: Any, channels: int | None = None) -> np.ndarray:
    """Return a 1-D object array that holds each series as finite ``(time, channels)`` numbers."""
    X = untensor(X)
    if hasattr(X, "toarray"):
        raise TypeError("X must be dense; sparse data is not supported. Call X.toarray().")
    if not isinstance(X, Sequence | np.ndarray):
        X = np.asarray(X)
    if isinstance(X, str) or not getattr(X, "ndim", 1) or not len(X):
        raise ValueError(f"X must be a non-empty {_FORMS}.")
    series = np.empty(len(X), dtype=object)
    for row, given in enumerate(X):
        values = _read_one(given, row)
        channels = channels or len(values)
        if len(values) != channels:
            raise ValueError(
                f"X in row {row} has {len(values)} channels, where {channels} are expected. "
                "Each series must be (channels, time): transpose any that is (time, channels), "
                "pass a single one as [series], and one step of each as X[:, :, None]."
            )
        series[row] = values.T
    return series


def names_channels(X: Any) -> bool:
    """Return whether ``X`` is a data frame with a column per channel and a series in each cell."""
    return hasattr(X, "columns") and np.ndim(np.asarray(X).flat[0]) > 0


def padded(series: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Return ``(n, longest, channels)``, with NaN after the end of the shorter series."""
    batch = np.full((len(series), max(map(len, series)), series[0].shape[1]), np.nan)
    for row, values in zip(batch, series, strict=True):
        row[: len(values)] = values
    return batch


@dataclass(frozen=True)
class Batches:
    """Series that are padded only when a batch of them is taken."""

    series: np.ndarray

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return padded(self.series[rows])


def alike_in_length(lengths: np.ndarray, steps: int) -> Iterator[np.ndarray]:
    """Yield groups of row numbers that pad to at most ``steps`` steps, or that hold one row."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        rows, order = np.split(order, [max(1, steps // lengths[order[0]])])
        yield rows


def _read_one(given: Any, row: int) -> np.ndarray:
    if hasattr(given, "columns"):
        raise ValueError(
            f"X in row {row} must be a (channels, time) array; got a data frame. If its rows are "
            "steps, pass frame.to_numpy().T."
        )
    if np.ma.isMaskedArray(given):
        given = np.ma.filled(given.astype(float), np.nan)
    if isinstance(given, np.ndarray) and given.dtype.kind == "O":
        given = given.tolist()
    values = numeric_array(f"X in row {row}", given)
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported in X. Pass the two parts as channels.")
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(
            f"X must be {_FORMS}, none of them empty; row {row} has shape {values.shape}. "
            "Reshape your data: pass a single series as [series]."
        )
    values = np.atleast_2d(values)
    if not (finite := np.isfinite(values)).all():
        channel, step = np.argwhere(~finite)[0]
        raise ValueError(
            f"X contains {'NaN' if np.isnan(values[channel, step]) else 'infinity'} in row {row}, "
            f"channel {channel}, step {step}. Fill in the value or, if it pads a short series, "
            "cut it off and pass a list."
        )
    return values
