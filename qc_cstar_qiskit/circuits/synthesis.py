"""Exact preparation of any state by one fixed layout of ``2**n − n − 1`` CZ gates.

The layout depends only on the number of qubits, so it serves as a feature map, and the angles of
a whole batch are found at once. ``docs/mathematics.md`` derives the construction.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, ParameterVector
from qiskit.circuit.library import CZGate, U3Gate

_Z = np.array([1.0, -1.0])


def num_preparation_angles(num_qubits: int) -> int:
    """Return how many angles the layout takes: as many as a state has degrees of freedom."""
    return 2 * (2**num_qubits - 1)


def preparation_template(num_qubits: int) -> QuantumCircuit:
    """Return the layout with a free parameter for each angle."""
    return preparation_circuit(num_qubits, ParameterVector("x", num_preparation_angles(num_qubits)))


def preparation_circuit(num_qubits: int, angles: Sequence[Any]) -> QuantumCircuit:
    """Return the layout as ``u3(θ, φ, 0)`` and ``cz`` gates, for one row of angles.

    Qubits are prepared from the highest down, each by a rotation that depends on those above it.
    """
    circuit = QuantumCircuit(num_qubits)
    qubits, values, cz = circuit.qubits, iter(angles), CZGate()
    for target in reversed(range(num_qubits)):
        for step in range(2 ** (num_qubits - 1 - target)):
            if step:
                control = target + (step & -step).bit_length()
                circuit._append(CircuitInstruction(cz, (qubits[control], qubits[target])))
            gate = U3Gate(next(values), next(values), 0.0)
            circuit._append(CircuitInstruction(gate, (qubits[target],)))
    return circuit


def preparation_angles(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the angles for unit states ``(n, 2**q)``.

    Returns:
        The angles ``(n, 2 * (2**q − 1))``, and the global phase ``(n,)`` that each circuit lacks.
    """
    remainder = states.astype(np.complex128)
    spinors: list[np.ndarray] = []
    while remainder.shape[1] > 1:
        pairs = remainder.reshape(len(states), -1, 2)
        weights = np.hypot(np.abs(pairs[..., :1]), np.abs(pairs[..., 1:]))
        # A pair without weight may point anywhere; |0⟩ makes its gates the simplest.
        empty = weights < 1e-100
        directions = np.where(empty, [1.0, 0.0], pairs / np.where(empty, 1.0, weights))
        gates = _disentangle(directions, spinors)
        remainder = (gates[..., 0, :] * pairs).sum(axis=-1)
    zero, one = np.stack(spinors[::-1], axis=1).transpose(2, 0, 1)
    angles = np.stack([2 * np.arctan2(np.abs(one), zero.real), np.angle(one)], axis=-1)
    return angles.reshape(len(states), -1), np.angle(remainder[:, 0])


def _disentangle(directions: np.ndarray, spinors: list[np.ndarray]) -> np.ndarray:
    """Turn the target's unit vector to ``|0⟩``, up to phase, for each value of the controls.

    Args:
        directions: ``(n, 2**k, 2)``, the target's state for each value of ``k`` controls.
        spinors: Receives, in the order applied, the vector that each one-qubit gate turns to
            ``|0⟩``.

    Returns:
        ``(n, 2**k, 2, 2)``, what the gates do to the target for each value of the controls.
    """
    half = directions.shape[1] // 2
    if half == 0:
        zero = np.abs(directions[..., 0])
        one = directions[..., 1] * np.exp(-1j * np.angle(directions[..., 0]))
        spinors.append(np.concatenate([zero, one], axis=1))
        turn = np.exp(-1j * np.angle(one))
        inverse_u3 = [zero, one.conj(), -np.abs(one), zero * turn]
        return np.stack(inverse_u3, axis=-1).reshape(-1, 1, 2, 2)
    low, high = directions[:, :half], directions[:, half:]
    # With their phases aligned the sum is at least √2 long, so no step here loses precision.
    bisector = low + high * np.exp(1j * np.angle(np.vecdot(high, low)))[..., None]
    bisector /= np.sqrt(np.vecdot(bisector, bisector).real)[..., None]
    # Once the bisector is |0⟩, a CZ from the top control mirrors `high` onto `low`.
    first = _disentangle(bisector, spinors)
    second = _disentangle(np.matvec(first, low), spinors)
    return np.concatenate([second @ first, (second * _Z) @ first], axis=1)
