"""The circuits of the two ansätze, from their trained weights."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import U3Gate

from .._checks import check_memory
from .states import state_circuits
from .unitaries import gate_circuit

_CZ = np.diag([1, 1, 1, -1])


def line_template(
    num_qubits: int, layout: Sequence[Sequence[int]], blocks: np.ndarray, *, elementary: bool
) -> QuantumCircuit:
    """Return rounds of ``u3(θ, φ, 0)`` on every qubit, with a layer of blocks between rounds.

    Args:
        num_qubits: The length of the line.
        layout: For each layer, the lower qubit of each block.
        blocks: ``(count, 4, 4)`` unitaries in ``layout``'s order. The lower qubit is bit 0.
        elementary: Give ``u3`` and ``cx`` gates in place of each ``UnitaryGate``.

    Returns:
        A circuit whose parameters are ordered as ``(round, qubit, [θ, φ])``.
    """
    entries = blocks.astype(np.complex128).tobytes()
    return _line_template(num_qubits, tuple(map(tuple, layout)), entries, elementary).copy()


@lru_cache(8)  # Building it takes as long as binding hundreds of rows.
def _line_template(
    num_qubits: int, layout: tuple[tuple[int, ...], ...], entries: bytes, elementary: bool
) -> QuantumCircuit:
    circuit = QuantumCircuit(num_qubits)
    angles = iter(ParameterVector("x", 2 * num_qubits * (len(layout) + 1)))
    matrices = iter(np.frombuffer(entries, np.complex128).reshape(-1, 4, 4))
    for lows in [*layout, ()]:
        for qubit in range(num_qubits):
            circuit.append(U3Gate(next(angles), next(angles), 0.0), [qubit])
        for low in lows:
            block = next(matrices)
            if np.array_equal(block, _CZ):
                circuit.cz(low, low + 1)
            else:
                gates = gate_circuit(block, elementary=elementary)
                circuit.compose(gates, [low, low + 1], inplace=True)
    return circuit


def dense_circuits(states: np.ndarray, unitaries: np.ndarray) -> list[QuantumCircuit]:
    """Return, for each state, its ``StatePreparation`` followed by a ``UnitaryGate`` per layer."""
    check_memory(
        len(states) * unitaries.nbytes,
        f"{len(states):,} circuits with their own copies of the unitaries",
        "Export fewer rows at a time, or pass elementary=True, which folds the unitaries in.",
    )
    layers = [gate_circuit(unitary, elementary=False) for unitary in unitaries]
    circuits = state_circuits(states, elementary=False)
    for circuit in circuits:
        for layer in layers:
            circuit.compose(layer, inplace=True)
    return circuits
