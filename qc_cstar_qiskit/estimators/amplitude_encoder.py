"""Rows as amplitudes."""

from dataclasses import asdict
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from .._checks import MAX_QUBITS, row_blocks
from .._linalg import unit_rows
from ..circuits.short.compile import check_budget
from ..circuits.short.layouts import Layout, choose_layout, spread_sample
from ..circuits.simulation import StateSimulator
from .encoder import Encoder


class AmplitudeEncoder(Encoder):
    """Pads each real or complex row with zeros to a power of two, and scales it to length 1.

    It does not scale columns, so it is both the baseline and the way to bring
    your own states. Images are flattened. A row of zeros is an error.

    Args:
        max_cx: A budget of CX gates. ``fit`` then chooses one layout of gates, rows differ only
            in its angles, and ``transform`` gives the states that those circuits really prepare.
        coupling: With a budget, ``"all"`` for gates on any two qubits or ``"line"`` for neighbours.
        output: What ``transform`` returns: ``"states"``, or ``"features"`` for a pipeline.

    Attributes:
        layout_: The chosen gates, or ``None`` if states are prepared exactly.

    Example:
        >>> AmplitudeEncoder().fit_transform([[3, 0, 4]]).real
        array([[0.6, 0. , 0.8, 0. ]])
    """

    _allow_complex = True
    _simulate: StateSimulator | None

    def __init__(
        self, max_cx: int | None = None, *, coupling: str = "all", output: str = "states"
    ) -> None:
        self.max_cx = max_cx
        self.coupling = coupling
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
        self.layout_ = None
        if self.max_cx is None and self.coupling != "all":
            raise ValueError(f"coupling={self.coupling!r} needs max_cx. Pass a budget of gates.")
        if self.max_cx is not None:
            check_budget(self.num_qubits_, self.max_cx, self.coupling)
            # One complex row anywhere calls for complex gates, so it leads the sample.
            some = [np.argmax(np.iscomplex(samples).any(axis=1)), *spread_sample(len(samples))[1:]]
            states = self._padded(_unit(samples[some]))
            layout = choose_layout(states, int(self.max_cx), self.coupling)
            self.layout_ = None if layout is None else asdict(layout)
        self._prepare()

    def _restore(self, learned: dict[str, Any]) -> None:
        super()._restore(learned)
        self._prepare()

    def _prepare(self) -> None:
        """Build the layout's simulator once: that takes longer than simulating a row."""
        self._simulate = None if self.layout_ is None else StateSimulator(self._template())

    def _encode(self, samples: np.ndarray) -> np.ndarray:
        """With a layout, the code is its angles."""
        _check_nonzero(samples)
        if self.layout_ is None:
            return _unit(samples)
        return Layout(**self.layout_).fit(self._padded(_unit(samples)))

    def _padded(self, states: np.ndarray) -> np.ndarray:
        return np.pad(states, ((0, 0), (0, 2**self.num_qubits_ - states.shape[1])))

    def _states(self, codes: np.ndarray) -> np.ndarray:
        return codes if self._simulate is None else self._simulate(codes)

    def _angles(self, codes: np.ndarray) -> np.ndarray:
        return super()._angles(codes) if self.layout_ is None else codes

    def _template(self) -> QuantumCircuit:
        return super()._template() if self.layout_ is None else Layout(**self.layout_).template()

    def _circuits(self, samples: np.ndarray, elementary: bool) -> list[QuantumCircuit]:
        if self.layout_ is None:
            return super()._circuits(samples, elementary)
        return list(map(Layout(**self.layout_).circuit, self._encode(samples).tolist()))


def _unit(samples: np.ndarray) -> np.ndarray:
    complex_rows = np.iscomplexobj(samples) and (samples[0].imag.any() or samples.imag.any())
    result = np.empty(samples.shape, np.complex128 if complex_rows else np.float64)
    for rows in row_blocks(*samples.shape, entries=2**16):
        result[rows] = unit_rows(samples[rows] if complex_rows else samples[rows].real)
    return result


def _check_nonzero(samples: np.ndarray) -> None:
    suspects = np.flatnonzero(samples[:, samples.shape[1] // 2] == 0)
    for block in row_blocks(len(suspects), samples.shape[1]):
        if len(zero := suspects[block][~samples[suspects[block]].any(axis=1)]):
            raise ValueError(
                f"X is all zeros in row {zero[0]}, and a zero vector is not a state. "
                "Drop that row, or add a constant column to X."
            )
