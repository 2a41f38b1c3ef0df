"""One parameterised circuit, simulated for a whole batch of angles at once.

A circuit becomes a list of steps, each a matrix on one or two qubits. The matrices are unitaries
on amplitudes, or Pauli transfer matrices on the coefficients ``Tr(Pρ)`` of mixed states.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.quantum_info import PTM, Operator

from .._checks import row_blocks
from .expressions import evaluate, expression_reader

_ROTATIONS = ["rz", "sx", "cx"]


class Step(NamedTuple):
    """A constant ``matrix`` on ``qubits``, lowest first; or if there is none, ``rz(angle)``."""

    qubits: tuple[int, ...]
    matrix: np.ndarray | None
    angle: Any = None


class StateSimulator:
    """Gives the states that a unitary circuit prepares, global phase included."""

    def __init__(self, circuit: QuantumCircuit) -> None:
        lowered = transpile(circuit, basis_gates=_ROTATIONS, optimization_level=1)
        read = expression_reader(circuit.parameters)
        self.num_qubits, self.phase = circuit.num_qubits, read(lowered.global_phase)
        self.steps = _steps(lowered, range(self.num_qubits), read, lambda gate: Operator(gate).data)

    def defined(self, angles: np.ndarray) -> np.ndarray:
        """Return, for each row, whether every angle that follows from it is finite."""
        finite = np.ones(len(angles), dtype=bool)
        with np.errstate(all="ignore"):
            for step in self.steps:
                finite &= step.angle is None or np.isfinite(evaluate(step.angle, angles.T))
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
    num_qubits = round(np.log(vectors.shape[1]) / np.log(side))
    tensor = vectors.reshape(1, len(vectors), *[side] * num_qubits)
    # One-qubit steps wait here, multiplied together, until a wider step can absorb them.
    identity = np.eye(side)[None]
    waiting = [identity] * num_qubits
    for qubits, constant, angle in reversed(steps) if backward else steps:
        matrix = _rz(evaluate(angle, angles.T), mixed) if constant is None else constant[None]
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
        if gate.name == "rz":
            steps.append(Step(places, None, read(gate.params[0])))
        elif gate.name not in ("barrier", "delay"):
            steps.append(Step(places, represent(gate.operation)))
    return steps


def _transfer(operation: Any) -> np.ndarray:
    return PTM(operation).data.real


def _rz(angles: Any, mixed: bool) -> np.ndarray:
    angles = np.atleast_1d(angles)
    if not mixed:
        return np.exp(np.multiply.outer(angles, [-0.5j, 0.5j]))[:, None] * np.eye(2)
    matrix = np.tile(np.eye(4), (len(angles), 1, 1))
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
