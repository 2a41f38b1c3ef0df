"""A finished circuit, with figures that are measured from it."""

from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.quantum_info import Statevector


@dataclass(frozen=True)
class CompiledState:
    """A short circuit for one state.

    Attributes:
        circuit: ``u3`` and ``cx`` gates that prepare it from ``|0…0⟩``, up to a global phase.
        fidelity: The squared overlap of the circuit's state with the one asked for.
        num_cx: The circuit's number of CX gates.
    """

    circuit: QuantumCircuit
    fidelity: float
    num_cx: int


def finish(circuit: QuantumCircuit, state: np.ndarray) -> CompiledState:
    """Merge and drop what gates can be, without moving any qubit, and simulate the result."""
    tidy = transpile(circuit, basis_gates=["u3", "cx"], optimization_level=2, routing_method="none")
    fidelity = min(1.0, float(abs(np.vdot(Statevector(tidy).data, state)) ** 2))
    return CompiledState(tidy, fidelity, tidy.num_nonlocal_gates())
