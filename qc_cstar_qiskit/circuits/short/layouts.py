"""Arrangements of gates, the angles that fill them, and one arrangement for a whole data set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, ParameterVector
from qiskit.circuit.library import CXGate, U3Gate
from qiskit.synthesis import TwoQubitWeylDecomposition
from tqdm import tqdm

from ..._checks import row_blocks
from ..._devices import is_complex, to_host
from .newton import MAX_NEWTON_QUBITS, best_wall, sure_gates, wall
from .sweeps import BlockFit, fit_budget, nearest_gate, qubit_pairs

_QUARTER = np.pi / 2
# The magic basis, in which a rotation of SO(4) is two one-qubit gates. It takes one CX.
_MAGIC = np.array([[1, 0, 1j, 0], [0, 1j, 0, -1], [0, 1j, 0, 1], [1, 0, -1j, 0]]) / 2**0.5
_ANGLES_PER_GATE = {"wall": 4, "rotations": 6, "unitaries": 15}
_CX_PER_GATE = {"wall": 1, "rotations": 2, "unitaries": 3}
_SAMPLE = 32


@dataclass(frozen=True)
class Layout:
    """A ``u3(θ, φ, 0)`` on every qubit, then two-qubit gates on ``pairs``, lower qubit first.

    Attributes:
        kind: ``"wall"`` for a CZ and a rotation of both qubits, ``"rotations"`` for blocks in
            SO(4), ``"unitaries"`` for general blocks.
        real: Whether it is for real states only.
    """

    kind: str
    num_qubits: int
    pairs: Sequence[Sequence[int]]
    real: bool

    @property
    def num_cx(self) -> int:
        """The number of CX gates."""
        return _CX_PER_GATE[self.kind] * len(self.pairs)

    def template(self) -> QuantumCircuit:
        """Return the circuit with a free parameter for each angle."""
        count = 2 * self.num_qubits + _ANGLES_PER_GATE[self.kind] * len(self.pairs)
        return self.circuit(ParameterVector("x", count))

    def circuit(self, angles: Sequence[Any]) -> QuantumCircuit:
        """Return the circuit of one row of angles, as ``u3`` and ``cx`` gates."""
        circuit = QuantumCircuit(self.num_qubits)
        qubits = circuit.qubits
        for places, values in self._gates(iter(angles)):
            gate = U3Gate(*values) if values else CXGate()
            circuit._append(CircuitInstruction(gate, [qubits[place] for place in places]))
        return circuit

    def fit(self, states: np.ndarray) -> np.ndarray:
        """Return the angles that come nearest to each state, whatever else is in the batch."""
        states, real = without_phase(states)
        if self.real and not real.all():
            raise ValueError(
                f"X in row {np.argmin(real)} is complex, but the gates were chosen for real rows. "
                "Fit on complex rows."
            )
        states = np.ascontiguousarray(states.real) if self.real else states.astype(np.complex128)
        blocks = list(batches(states))
        progress = tqdm(blocks, "Fitting circuits", leave=False, disable=None, delay=2)
        return np.concatenate([self._fit(states[rows])[0] for rows in progress])

    def _fit(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return angles and fidelities."""
        if self.kind == "wall":
            angles, errors = best_wall(states, len(self.pairs))
            return angles.reshape(len(states), -1), 1 - errors
        fit, known = BlockFit(states, "all"), qubit_pairs(self.num_qubits, "all")
        places = np.tile(
            np.array([known.index(tuple(p)) for p in self.pairs], int), (len(states), 1)
        )
        if self.pairs:
            fit.insert(np.zeros_like(places), places)
        for _ in range(3):
            fit.polish(10)
        fit.sweep()
        return block_angles(fit), fit.fidelities()

    def _gates(self, angles: Iterator[Any]) -> Iterator[tuple[list[int], list[Any]]]:
        """Yield each gate's qubits and its ``u3`` angles; a gate without angles is a CX."""

        def free(qubit: int, count: int = 3) -> tuple[list[int], list[Any]]:
            return [qubit], [next(angles) for _ in range(count)] + [0.0] * (3 - count)

        yield from (free(qubit, 2) for qubit in range(self.num_qubits))
        for low, high in self.pairs:
            down: tuple[list[int], list[Any]] = [high, low], []
            if self.kind == "wall":
                hadamard = [low], [_QUARTER, 0.0, np.pi]
                yield from (hadamard, down, hadamard, free(low, 2), free(high, 2))
            elif self.kind == "rotations":
                yield from (([low], [0.0, 0.0, _QUARTER]), ([high], [_QUARTER, 0.0, -_QUARTER]))
                yield from (down, free(low), free(high), down)
                yield from (([low], [0.0, 0.0, -_QUARTER]), ([high], [-_QUARTER, _QUARTER, 0.0]))
            else:
                yield from (free(low), free(high), down, ([low], [0.0, 0.0, next(angles)]))
                yield from (free(high, 1), ([low, high], []), free(high, 1), down)
                yield from (free(low), free(high))


def wall_layout(num_qubits: int, num_gates: int, *, real: bool) -> Layout:
    """Return the layout that ``fit_wall`` fits."""
    return Layout("wall", num_qubits, [(low, low + 1) for low in wall(num_qubits, num_gates)], real)


def line_layout(num_qubits: int, max_cx: int) -> Layout:
    """Return a layout on a line, within ``max_cx``, that depends on no data."""
    if num_qubits <= MAX_NEWTON_QUBITS:
        return wall_layout(num_qubits, min(max_cx, sure_gates(num_qubits)), real=False)
    count = min(max_cx // _CX_PER_GATE["unitaries"], 2**num_qubits // 2)
    return replace(wall_layout(num_qubits, count, real=False), kind="unitaries")


def without_phase(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return states with their largest amplitude made positive, and which are then real."""
    peaks = np.take_along_axis(states, np.abs(states).argmax(axis=1)[:, None], axis=1)
    turned = states * np.sign(peaks).conj()
    return turned, np.abs(turned.imag).max(axis=1) < 1e-14


def block_layout(fit: BlockFit, row: int) -> Layout:
    """Return one row's layout in a fit."""
    real, known = not is_complex(fit.target), qubit_pairs(fit.num_qubits, fit.coupling)
    pairs = [known[places[row]] for places in fit.places]
    return Layout("rotations" if real else "unitaries", fit.num_qubits, pairs, real)


def block_cost(states: np.ndarray) -> int:
    """Return the CX gates in each block for these states."""
    return _CX_PER_GATE["unitaries" if np.iscomplexobj(states) else "rotations"]


def choose_layout(states: np.ndarray, max_cx: int, coupling: str) -> Layout | None:
    """Return one layout within ``max_cx`` for real or complex ``states``.

    ``None`` means that the budget covers the exact layout of ``circuits.synthesis``.
    """
    sample = states[spread_sample(len(states))]
    num_qubits, real = states.shape[1].bit_length() - 1, not np.iscomplexobj(states)
    if coupling == "all" and max_cx >= 2**num_qubits - num_qubits - 1:
        return None
    layouts = []
    if num_qubits <= MAX_NEWTON_QUBITS:
        layouts.append(wall_layout(num_qubits, min(max_cx, sure_gates(num_qubits)), real=real))
    if not layouts or max_cx < sure_gates(num_qubits):
        count = min(max_cx // block_cost(states), 2**num_qubits // 2)
        layouts.append(block_layout(fit_budget(sample, count, coupling, shared=True), 0))
    if len(layouts) == 1:
        return layouts[0]
    return max(layouts, key=lambda layout: layout._fit(sample)[1].mean())


def spread_sample(num_rows: int) -> np.ndarray:
    """Return the rows on which a layout is chosen."""
    return np.linspace(0, num_rows - 1, min(num_rows, _SAMPLE)).astype(int)


def batches(states: np.ndarray, device: str = "cpu") -> Iterator[slice]:
    """Cut states into batches that are large enough to be quick and, on a CPU, stay in cache."""
    size = max(states.shape[1], 512) if device == "cpu" else 128
    return row_blocks(len(states), size, entries=2**15)


def block_angles(fit: BlockFit, rows: Any = slice(None)) -> np.ndarray:
    """Return the angles of a fit's rows, for their ``block_layout``."""
    zero, one = np.moveaxis(fit.product[rows], -1, 0)
    first = np.stack(
        [2 * np.arctan2(np.abs(one), np.abs(zero)), np.angle(one) - np.angle(zero)], -1
    )
    parts = [first.reshape(len(first), -1)]
    for single in map(to_host, fit.blocks):
        blocks = nearest_gate(single[rows].astype(np.result_type(single, np.float64)))
        if np.iscomplexobj(blocks):
            parts.append(np.array([_unitary_angles(block) for block in blocks]))
            continue
        product = (_MAGIC @ blocks @ _MAGIC.conj().T).reshape(-1, 2, 2, 2, 2)
        high, _, low = np.linalg.svd(product.swapaxes(2, 3).reshape(-1, 4, 4))
        parts += [_euler(low[:, 0].reshape(-1, 2, 2)), _euler(high[:, :, 0].reshape(-1, 2, 2))]
    return np.hstack(parts)


def _unitary_angles(block: np.ndarray) -> np.ndarray:
    weyl = TwoQubitWeylDecomposition(block, fidelity=None)
    turn = np.diag([1, 1j])  # The three-CX core needs a phase gate on each side.
    outer = _euler(np.array([weyl.K2r, turn.conj() @ weyl.K2l, weyl.K1r @ turn, weyl.K1l]))
    core = [_QUARTER - 2 * weyl.c, 2 * weyl.a - _QUARTER, _QUARTER - 2 * weyl.b]
    return np.concatenate([*outer[:2], core, *outer[2:]])


def _euler(matrices: np.ndarray) -> np.ndarray:
    """Return the ``u3`` angles of ``(n, 2, 2)`` multiples of unitaries."""
    lower, corner = (matrices[:, 1] / np.sqrt(np.linalg.det(matrices))[:, None]).T
    theta, half_sum, half_gap = (
        2 * np.arctan2(abs(lower), abs(corner)),
        np.angle(corner),
        np.angle(lower),
    )
    return np.stack([theta, half_sum + half_gap, half_sum - half_gap], axis=-1)
