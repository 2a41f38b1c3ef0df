"""Two figures that judge a kernel: does it follow the labels, and can shots resolve it?"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import check_choice, check_int, check_present, numeric_array, row_blocks, untensor

# Single precision leaves errors of about 1e-7 in a fidelity.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class KernelSpread:
    """How much a kernel's off-diagonal entries differ, beside the error of measuring one.

    Attributes:
        mean: The entries' mean.
        spread: Their standard deviation.
        shot_noise: The RMS error of an entry from ``shots`` shots, ``√(mean(K (1 − K)) / shots)``.
        shots: Shots per entry.
    """

    mean: float
    spread: float
    shot_noise: float
    shots: int

    @property
    def ratio(self) -> float:
        """``spread / shot_noise``, which grows as ``√shots``. Below 1, shots give mostly noise."""
        if not self.spread:
            return 0.0
        return self.spread / self.shot_noise if self.shot_noise else math.inf

    def __str__(self) -> str:
        return (
            f"mean {self.mean:.3g}, spread {self.spread:.3g}: {self.ratio:.3g} times the noise "
            f"of {self.shots:,} shots, {self.shot_noise:.3g}"
        )


def kernel_alignment(kernel: Any, labels: Any, *, centered: bool = True) -> float:
    """Return the cosine between a kernel matrix and the ideal one, ``⟨K, T⟩ / (‖K‖ ‖T‖)``.

    For ``c`` classes ``T`` is 1 within a class and ``−1 / (c − 1)`` between classes. Take the
    kernel on rows that the encoder was not fitted to. The diagonal counts, so the identity, which
    knows nothing, has a centred alignment of about ``√((c − 1) / n)``.

    Args:
        kernel: A symmetric ``(n, n)`` matrix, exact or measured.
        labels: Each row's class.
        centered: Whether to remove the row and column means of both matrices first. A perfect
            kernel then scores 1. Without it, a perfect fidelity kernel on equal classes scores
            ``√(1 − 1 / c)``, and unequal classes reward a constant.

    Raises:
        ValueError: If ``kernel`` is not finite and symmetric with a row for each label, if the
            labels are not two or more classes, or if the kernel tells no rows apart.

    Example:
        >>> kernel = [[1, 1, 0], [1, 1, 0], [0, 0, 1]]
        >>> round(kernel_alignment(kernel, ["cat", "cat", "dog"]), 6)
        1.0
    """
    check_choice("centered", centered, (True, False))
    classes, indices = group_labels(labels)
    if is_continuous(classes):
        raise ValueError("labels must be classes; got fractions. Cut a quantity into bins first.")
    if not 2 <= len(classes) < len(indices):
        raise ValueError(
            "labels must hold at least two classes, and two rows of one of them; "
            f"got {len(classes):,} distinct among {len(indices):,}."
        )
    matrix = _read_symmetric(kernel, len(indices))
    between, scale = -1 / (len(classes) - 1), max(matrix.max(), -matrix.min()) or 1.0
    means = matrix.mean(axis=1, dtype=np.float64) / scale
    ideal_means = between + (1 - between) * np.bincount(indices)[indices] / len(indices)
    sums = np.zeros(3)
    for rows in row_blocks(*matrix.shape):
        block = matrix[rows].astype(np.float64) / scale
        ideal = np.where(indices[rows, None] == indices, 1.0, between)
        if centered:
            block -= means[rows, None] + means - means.mean()
            ideal -= ideal_means[rows, None] + ideal_means - ideal_means.mean()
        sums += np.vdot(block, ideal), np.vdot(block, block), np.vdot(ideal, ideal)
    product, squares, ideal_squares = sums
    if math.sqrt(squares / matrix.size) < 16 * np.finfo(matrix.dtype).eps:
        raise ValueError("kernel is constant to within rounding, so it has no alignment.")
    return float(np.clip(product / math.sqrt(squares * ideal_squares), -1, 1))


def kernel_spread(kernel: Any, *, shots: int = 1024) -> KernelSpread:
    """Return the spread of an exact kernel's off-diagonal entries, beside their shot noise.

    The noise is that of one overlap circuit per entry on a perfect device. A real device adds to
    it, and ``method="pauli"`` has noise of another form. A measured kernel's spread includes its
    noise, so there a ratio of 1 means that nothing else is left.

    Args:
        kernel: A symmetric ``(n, n)`` matrix of fidelities, with ``n`` at least 3.
        shots: Shots per entry.

    Raises:
        ValueError: If ``kernel`` is not such a matrix, or ``shots`` is not a whole number above 0.

    Example:
        >>> print(kernel_spread([[1, 0.1, 0.5], [0.1, 1, 0.9], [0.5, 0.9, 1]], shots=100))
        mean 0.5, spread 0.327: 8.63 times the noise of 100 shots, 0.0379
    """
    shots, matrix = check_int("shots", shots), _read_symmetric(kernel)
    if len(matrix) < 3:
        raise ValueError(f"kernel must have at least 3 rows to have a spread; got {len(matrix)}.")
    count = math.comb(len(matrix), 2)
    mean = sum(entries.sum() for entries in _pairs(matrix)) / count
    variance = sum(np.sum((entries - mean) ** 2) for entries in _pairs(matrix)) / count
    noise = sum(entries @ (1 - entries) for entries in _pairs(matrix)) / count
    return KernelSpread(float(mean), math.sqrt(variance), math.sqrt(noise / shots), shots)


def read_real(name: str, value: Any) -> np.ndarray:
    """Return ``value`` as a non-empty array of finite floats, or raise ``ValueError``."""
    array = numeric_array(name, value)
    if array.dtype.kind == "c" or not array.size:
        raise ValueError(
            f"{name} must hold real numbers; got dtype {array.dtype} and shape {array.shape}."
        )
    if not np.isfinite([array.min(), array.max()]).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name} must be finite; got {array[tuple(place)]} at {place}.")
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)


def read_kernel(kernel: Any, num_labels: int | None = None) -> np.ndarray:
    """Return ``kernel`` as a finite square matrix, or raise ``ValueError``."""
    matrix = read_real("kernel", kernel)
    if num_labels is not None and matrix.shape != (num_labels, num_labels):
        raise ValueError(
            f"kernel must be {num_labels} × {num_labels}, a row and a column for each label; "
            f"got shape {matrix.shape}."
        )
    if matrix.ndim != 2 or len(matrix) != len(matrix.T):
        raise ValueError(f"kernel must be a square matrix; got shape {matrix.shape}.")
    return matrix


def is_symmetric(matrix: np.ndarray) -> bool:
    """Return whether a matrix equals its transpose, to within rounding."""
    tolerance = _ROUNDING * max(matrix.max(), -matrix.min())
    return len(matrix) == len(matrix.T) and all(
        np.abs(matrix[rows] - matrix.T[rows]).max() <= tolerance
        for rows in row_blocks(*matrix.shape)
    )


def group_labels(labels: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct labels, sorted, and each row's index among them."""
    # As objects, since NumPy would turn a NaN or a number among text into text.
    given = np.asarray(untensor(labels), dtype=object)
    if given.ndim == 2 and given.shape[1] == 1:
        given = given[:, 0]
    if given.ndim != 1:
        raise ValueError(f"labels must have one entry per row; got shape {given.shape}.")
    check_present("labels", given)
    try:
        classes, indices = np.unique(given, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"labels must be all text or all numbers: {error}.") from error
    return np.array(classes.tolist()), indices


def is_continuous(classes: np.ndarray) -> bool:
    """Return whether any of these labels is a fraction, and so not a class."""
    return classes.dtype.kind == "f" and bool((classes != classes.round()).any())


def _read_symmetric(kernel: Any, num_labels: int | None = None) -> np.ndarray:
    matrix = read_kernel(kernel, num_labels)
    if not is_symmetric(matrix):
        raise ValueError(
            "kernel must be symmetric. Compare a set of rows with itself, as evaluate(X) does."
        )
    return matrix


def _pairs(matrix: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the fidelities above the diagonal, in blocks."""
    index = np.arange(len(matrix))
    for rows in row_blocks(*matrix.shape):
        entries = matrix[rows][index[rows, None] < index].astype(np.float64)
        if (outside := np.abs(entries - 0.5) > 0.5 + _ROUNDING).any():
            raise ValueError(
                f"kernel must hold fidelities, from 0 to 1; got {entries[outside][0]:.6g}. "
                "Pass the exact kernel: mitigation can leave a measured one outside that range."
            )
        yield entries.clip(0, 1)
