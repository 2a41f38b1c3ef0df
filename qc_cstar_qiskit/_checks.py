"""Argument checks and size limits, shared by every layer."""

from collections.abc import Collection, Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
import psutil

MAX_QUBITS = 20
"""The widest state that anything here simulates or prepares."""

MAX_DENSE_QUBITS = 12
"""The widest full matrix (a unitary, a density matrix) that anything here holds."""


def check_int(name: str, value: Any, *, low: int = 1, high: int | None = None) -> int:
    """Return ``value`` as an ``int`` in ``[low, high]``, or raise ``ValueError``."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or value < low or (high is not None and value > high):
        span = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be a whole number {span}; got {value!r}.")
    return int(value)


def check_positive(name: str, value: Any) -> float:
    """Return ``value`` as a finite ``float`` above zero, or raise ``ValueError``."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a finite number above 0; got {value!r}.")
    return float(value)


def check_number(name: str, value: Any, low: float, high: float) -> float:
    """Return ``value`` as a ``float`` in ``[low, high]``, or raise ``ValueError``."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a number from {low} to {high}; got {value!r}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Raise ``ValueError`` unless ``value`` is one of ``choices``."""
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_qubits(num_qubits: Any, *, dense: bool = False) -> int:
    """Return a qubit count within the limit for states, or for full matrices if ``dense``."""
    count = check_int("num_qubits", num_qubits)
    limit = MAX_DENSE_QUBITS if dense else MAX_QUBITS
    if count > limit:
        held = f"a full matrix has 4**{count}" if dense else f"a state has 2**{count}"
        raise ValueError(
            f"num_qubits must be at most {limit}; got {count}, where {held} entries, "
            "too many to work with in memory. Use fewer qubits."
        )
    return count


def check_memory(num_bytes: float, what: str, cure: str) -> None:
    """Raise ``ValueError`` if ``what``, not yet allocated, is larger than the machine's memory."""
    total = psutil.virtual_memory().total
    if num_bytes > total:
        raise ValueError(
            f"{what} would need about {num_bytes / 2**30:,.1f} GiB, and this machine has "
            f"{total / 2**30:,.1f} GiB of memory. {cure}"
        )


def check_finite_rows(name: str, array: np.ndarray) -> None:
    """Raise ``ValueError`` naming the first row of ``array`` that holds NaN or an infinity."""
    if array.dtype.kind not in "fc":
        return
    for rows in row_blocks(len(array), array[:1].size):
        with np.errstate(all="ignore"):
            if np.isfinite(array[rows].sum()):  # Quicker than a look at every entry.
                continue
        finite = np.isfinite(array[rows])
        if not finite.all():
            first, *place = np.argwhere(~finite)[0].tolist()
            row = rows.start + first
            value = "NaN" if np.isnan(array[(row, *place)]) else "infinity"
            where = f", column {place[0]}" if len(place) == 1 else ""
            raise ValueError(
                f"{name} contains {value} in row {row}{where}. "
                "Drop that row or fill in the value (for example with SimpleImputer)."
            )


def check_present(name: str, labels: np.ndarray) -> None:
    """Raise ``ValueError`` naming the first of these objects that is ``None``, NaN or ``pd.NA``."""
    for row, label in enumerate(labels):
        if label is None or str(label) == "<NA>" or label != label:
            raise ValueError(f"{name} is missing in row {row}. Drop that row or give it a value.")


def row_blocks(num_rows: int, row_size: int, *, entries: int = 2**20) -> Iterator[slice]:
    """Cut ``num_rows`` rows of ``row_size`` entries each into slices of about ``entries``."""
    step = max(1, entries // max(1, row_size))
    for start in range(0, num_rows, step):
        yield slice(start, min(start + step, num_rows))


def untensor(value: Any) -> Any:
    """Return a Torch tensor's values as a NumPy array, and anything else as it is."""
    if not hasattr(value, "resolve_conj"):
        return value
    if value.is_floating_point() and value.element_size() < 4:
        value = value.float()  # NumPy has no bfloat16.
    return value.numpy(force=True)


def numeric_array(name: str, value: Any) -> np.ndarray:
    """Return a NumPy, Torch, Qiskit or nested-list ``value`` as an array of numbers."""
    try:
        array = np.asarray(untensor(value))
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from error
    if array.dtype.kind not in "biufc":
        raise ValueError(f"{name} must be an array of numbers; got dtype {array.dtype}.")
    return array
