"""Circuits built around a feature map, to be followed by a measurement of every qubit."""

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector


def overlap_template(feature_map: QuantumCircuit) -> QuantumCircuit:
    """Return the circuit that reads all zeros with probability ``|⟨ψ(y)|ψ(x)⟩|²``.

    Its parameters are the angles of ``x``, then those of ``y``.
    """
    count = feature_map.num_parameters
    angles = ParameterVector("x", 2 * count)
    circuit = feature_map.assign_parameters(angles[:count])
    circuit.barrier()
    circuit.compose(feature_map.assign_parameters(angles[count:]).inverse(), inplace=True)
    return circuit


def basis_template(feature_map: QuantumCircuit) -> QuantumCircuit:
    """Return the circuit that measures each qubit of ``ψ(x)`` along an axis of its own.

    Its parameters are the angles of ``x``, then for each qubit the ``θ`` and ``λ`` of the
    ``u(θ, 0, λ)`` that precedes its measurement.
    """
    count = feature_map.num_parameters
    angles = ParameterVector("x", count + 2 * feature_map.num_qubits)
    circuit = feature_map.assign_parameters(angles[:count])
    for qubit in range(circuit.num_qubits):
        circuit.u(angles[count + 2 * qubit], 0.0, angles[count + 2 * qubit + 1], qubit)
    return circuit
