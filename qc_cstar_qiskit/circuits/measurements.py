"""Circuits that prepare a state and then probe it.

Each has the parameters of the state, then those of the probe, and a barrier between the halves.
"""

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

HALFWAY = "halfway"
"""The label of the barrier between preparing and probing."""


def overlap_template(feature_map: QuantumCircuit) -> QuantumCircuit:
    """Return the circuit that reads all zeros with probability ``|⟨ψ(y)|ψ(x)⟩|²``."""
    return _join(feature_map, feature_map.inverse())


def basis_template(feature_map: QuantumCircuit) -> QuantumCircuit:
    """Return the circuit that measures each qubit of ``ψ(x)`` after a ``u(θ, 0, λ)`` of its own."""
    probe = QuantumCircuit(feature_map.num_qubits)
    angles = ParameterVector("axis", 2 * probe.num_qubits)
    for qubit in range(probe.num_qubits):
        probe.u(angles[2 * qubit], 0.0, angles[2 * qubit + 1], qubit)
    return _join(feature_map, probe)


def measured_template(feature_map: QuantumCircuit) -> QuantumCircuit:
    """Return the circuit that measures ``ψ(x)`` as it is."""
    return _join(feature_map, QuantumCircuit(feature_map.num_qubits))


def _join(prepare: QuantumCircuit, probe: QuantumCircuit) -> QuantumCircuit:
    count, width = prepare.num_parameters, prepare.num_qubits
    angles = ParameterVector("angle", count + probe.num_parameters)
    circuit = QuantumCircuit(width, width)
    circuit.compose(prepare.assign_parameters(angles[:count]), inplace=True)
    circuit.barrier(label=HALFWAY)
    circuit.compose(probe.assign_parameters(angles[count:]), inplace=True)
    circuit.barrier()
    circuit.measure(range(width), range(width))
    return circuit
