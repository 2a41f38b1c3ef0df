"""One parameterised circuit, simulated for a whole batch of angles at once.

A circuit becomes a list of steps, each a matrix on one or two qubits. The matrices are unitaries
on amplitudes, or Pauli transfer matrices on the coefficients ``Tr(Pρ)`` of mixed states.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.quantum_info import PTM

from .._checks import row_blocks
from .expressions import evaluate, expression_reader

_ROTATIONS = ["rz", "sx", "cx"]


class Step(NamedTuple):
    """A constant ``matrix`` on ``qubits``, lowest first, or a rotation by ``angles``.

    The rotation is a ``u3`` on amplitudes, and an ``rz`` on mixed states.
    """

    qubits: tuple[int, ...]
    matrix: np.ndarray | None
    angles: Sequence[Any] = ()


class StateSimulator:
    """Gives the states that a circuit of ``u3`` and ``cx`` prepares, global phase included."""

    def __init__(self, circuit: QuantumCircuit) -> None:
        read = expression_reader(circuit.parameters)
        self.num_qubits, self.phase = circuit.num_qubits, read(circuit.global_phase)
        self.steps = _steps(circuit, range(self.num_qubits), read, lambda gate: gate.to_matrix())

    def defined(self, angles: np.ndarray) -> np.ndarray:
        """Return, for each row, whether every angle that follows from it is finite."""
        finite = np.ones(len(angles), dtype=bool)
        with np.errstate(all="ignore"):
            for angle in (angle for step in self.steps for angle in step.angles):
                finite &= np.isfinite(evaluate(angle, angles.T))
        return finite

    def __call__(self, angles: np.ndarray) -> np.ndarray:
        """Return ``(n, 2**num_qubits)`` states, for ``angles`` in the order of the parameters."""
        states = np.empty((len(angles), 2**self.num_qubits), dtype=np.complex128)
        start = np.eye(1, states.shape[1])
        for rows in row_blocks(*states.shape, entries=2**16):
            phase = np.exp(1j * np.reshape(evaluate(self.phase, angles[rows].T), (-1, 1)))
            states[rows] = phase * evolve(start, self.steps, angles[rows], mixed=False)[:, 0]
        return states


def channel_steps(gate: Any, qubits: Sequence[int], parameters: Sequence[Parameter]) -> list[Step]:
    """Return the steps of a gate or a channel, on mixed states."""
    if not any(getattr(angle, "parameters", None) for angle in getattr(gate, "params", ())):
        return [Step(tuple(qubits), _transfer(gate))]
    circuit = QuantumCircuit(len(qubits))
    circuit.append(gate, circuit.qubits)
    if gate.name != "rz":
        circuit = transpile(circuit, basis_gates=_ROTATIONS, optimization_level=0)
    return _steps(circuit, qubits, expression_reader(parameters), _transfer)


def evolve(
    vectors: np.ndarray,
    steps: Sequence[Step],
    angles: np.ndarray,
    *,
    mixed: bool,
    backward: bool = False,
) -> np.ndarray:
    """Apply ``steps`` to each of ``(count, size)`` vectors, once for each row of ``angles``.

    ``backward`` applies the transposes in reverse, which carries a measurement back in time.

    Returns:
        ``(len(angles), count, size)``.
    """
    side = 4 if mixed else 2
    rotation: Callable[..., np.ndarray] = _rz_transfer if mixed else _u3
    num_qubits = round(np.log(vectors.shape[1]) / np.log(side))
    tensor = vectors.reshape(1, len(vectors), *[side] * num_qubits)
    # One-qubit steps wait here, multiplied together, until a wider step can absorb them.
    identity = np.eye(side)[None]
    waiting = [identity] * num_qubits
    for qubits, constant, formulas in reversed(steps) if backward else steps:
        values = [evaluate(formula, angles.T) for formula in formulas]
        matrix = rotation(*values) if constant is None else constant[None]
        matrix = matrix.mT if backward else matrix
        if len(qubits) == 1:
            waiting[qubits[0]] = matrix @ waiting[qubits[0]]
            continue
        tensor = _apply(tensor, matrix @ _kron(waiting[qubit] for qubit in qubits), qubits)
        for qubit in qubits:
            waiting[qubit] = identity
    for qubit, matrix in enumerate(waiting):
        tensor = _apply(tensor, matrix, (qubit,))
    return np.broadcast_to(tensor.reshape(-1, *vectors.shape), (len(angles), *vectors.shape))


def _steps(
    circuit: QuantumCircuit,
    qubits: Sequence[int],
    read: Callable[[Any], Any],
    represent: Callable[[Any], np.ndarray],
) -> list[Step]:
    steps = []
    for gate in circuit.data:
        places = tuple(qubits[circuit.find_bit(qubit).index] for qubit in gate.qubits)
        if gate.name in ("rz", "u3"):
            steps.append(Step(places, None, list(map(read, gate.params))))
        elif gate.name not in ("barrier", "delay"):
            steps.append(Step(places, represent(gate.operation)))
    return steps


def _transfer(operation: Any) -> np.ndarray:
    return PTM(operation).data.real


def _u3(theta: Any, phi: Any, lam: Any) -> np.ndarray:
    cos, sin, phi, lam = np.cos(theta / 2), np.sin(theta / 2), np.exp(1j * phi), np.exp(1j * lam)
    entries = np.broadcast_arrays(cos, -lam * sin, phi * sin, phi * lam * cos)
    return np.stack(entries, axis=-1).reshape(-1, 2, 2)


def _rz_transfer(angles: Any) -> np.ndarray:
    matrix = np.tile(np.eye(4), (np.size(angles), 1, 1))
    matrix[:, 1, 1] = matrix[:, 2, 2] = np.cos(angles)
    matrix[:, 2, 1], matrix[:, 1, 2] = np.sin(angles), -np.sin(angles)
    return matrix


def _kron(lowest_first: Iterable[np.ndarray]) -> np.ndarray:
    result = np.ones((1, 1, 1))
    for factor in lowest_first:
        product = factor[:, :, None, :, None] * result[:, None, :, None, :]
        result = product.reshape(len(product), *[factor.shape[1] * result.shape[1]] * 2)
    return result


def _apply(tensor: np.ndarray, matrix: np.ndarray, qubits: Sequence[int]) -> np.ndarray:
    axes, last = [-1 - qubit for qubit in qubits], [-1 - index for index in range(len(qubits))]
    moved = np.moveaxis(tensor, axes, last)
    result = moved.reshape(len(moved), -1, matrix.shape[-1]) @ matrix.mT
    return np.moveaxis(result.reshape(-1, *moved.shape[1:]), last, axes)
