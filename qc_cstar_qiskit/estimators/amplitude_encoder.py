"""Rows as amplitudes."""

from typing import Any

import numpy as np

from .._checks import MAX_QUBITS
from .._linalg import unit_rows
from .encoder import Encoder


class AmplitudeEncoder(Encoder):
    """Pads each real or complex row with zeros to a power of two, and scales it to length 1.

    It learns nothing and does not scale columns, so it is both the baseline and the way to bring
    your own states. Images are flattened. A row of zeros is an error.

    Args:
        output: What ``transform`` returns: ``"states"``, or ``"features"`` for a pipeline.

    Example:
        >>> AmplitudeEncoder().fit_transform([[3, 0, 4]]).real
        array([[0.6, 0. , 0.8, 0. ]])
    """

    _allow_complex = True

    def __init__(self, *, output: str = "states") -> None:
        self.output = output

    def _count_qubits(self, samples: np.ndarray) -> int:
        if samples.shape[1] > 2**MAX_QUBITS:
            raise ValueError(
                f"X must have at most 2**{MAX_QUBITS} values in a row; got {samples.shape[1]:,}. "
                "Reduce it first, or use CStarEncoder."
            )
        return max(1, (samples.shape[1] - 1).bit_length())

    def _fit(self, samples: np.ndarray, y: Any, class_weights: np.ndarray | None) -> None:
        _check_nonzero(samples)

    def _encode(self, samples: np.ndarray) -> np.ndarray:
        _check_nonzero(samples)
        complex_rows = np.iscomplexobj(samples) and (samples[0].imag.any() or samples.imag.any())
        return unit_rows(samples if complex_rows else samples.real)


def _check_nonzero(samples: np.ndarray) -> None:
    nonzero = samples.any(axis=1)
    if not nonzero.all():
        raise ValueError(
            f"X is all zeros in row {np.argmin(nonzero)}, and a zero vector is not a state. "
            "Drop that row, or add a constant column to X."
        )
