"""Circuits for maps that are not unitary. They take more qubits, and some shots may fail."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from .._checks import MAX_DENSE_QUBITS, numeric_array
from .unitaries import marked_circuit


def postselected_circuit(
    inputs: np.ndarray, outputs: np.ndarray, *, elementary: bool
) -> QuantumCircuit:
    """Return one unitary that sends the first columns of ``inputs`` to the columns of ``outputs``.

    Both have orthonormal columns, on the lowest qubits. Any further columns of ``inputs`` go to
    states in which some qubit above the output reads 1, which marks the shot as failed.
    """
    (output_dim, rank), failing = outputs.shape, inputs.shape[1] - outputs.shape[1]
    dim = 2 ** (max(len(inputs), output_dim + failing) - 1).bit_length()
    images = np.zeros((dim, rank + failing), dtype=np.complex128)
    images[:output_dim, :rank] = outputs
    images[output_dim : output_dim + failing, rank:] = np.eye(failing)
    sources = np.pad(inputs, ((0, dim - len(inputs)), (0, 0)))
    return marked_circuit(complete(images) @ complete(sources).conj().T, elementary=elementary)


def complete(columns: np.ndarray) -> np.ndarray:
    """Return a unitary whose first columns are the given orthonormal ones."""
    basis = np.linalg.qr(columns, mode="complete").Q.astype(np.complex128)
    basis[:, : columns.shape[1]] = columns
    return basis


def table_circuit(table: Mapping[int, int], num_inputs: int, num_outputs: int) -> QuantumCircuit:
    """Return ``|0⟩|x⟩ ↦ |f(x)⟩|x⟩``, with the input on the lowest qubits. It always succeeds.

    Each output bit is an exclusive-or of products of input bits, and each product is one gate.
    """
    terms = np.zeros(2**num_inputs, dtype=np.int64)
    terms[list(table)] = list(table.values())
    for bit in range(num_inputs):
        halves = terms.reshape(-1, 2, 2**bit)
        halves[:, 1] ^= halves[:, 0]
    circuit = QuantumCircuit(num_inputs + num_outputs)
    for product in np.flatnonzero(terms):
        controls = [bit for bit in range(num_inputs) if product >> bit & 1]
        for target in (num_inputs + bit for bit in range(num_outputs) if terms[product] >> bit & 1):
            if controls:
                circuit.mcx(controls, target)
            else:
                circuit.x(target)
    return circuit


@dataclass(frozen=True)
class BlockEncoding:
    """A layer with interaction, as one block of a unitary.

    From the lowest up, the qubits are the state's, an index register that numbers the circuits,
    and one ancilla. Start from ``Σₖ |k⟩|qₖ⟩``, normalised, with the ancilla at 0. If the ancilla
    then reads 0, the other qubits hold ``Σᵢ |i⟩ Σₖ uᵢₖ|qₖ⟩``, normalised.

    Attributes:
        circuit: The unitary.
        scale: The layer's largest singular value, by which the block is divided.
        matrix: The layer, ``(out_circuits · dim, in_circuits · dim)``.
    """

    circuit: QuantumCircuit
    scale: float
    matrix: np.ndarray

    def success_probability(self, states: Any) -> float:
        """Return the chance that the ancilla reads 0, for inputs ``(in_circuits, dim)``."""
        joint = numeric_array("states", states).reshape(-1)
        if len(joint) != self.matrix.shape[1] or not 0 < np.linalg.norm(joint) < np.inf:
            raise ValueError(f"states must be {self.matrix.shape[1]} finite amplitudes, not all 0.")
        return float(np.linalg.norm(self.matrix @ joint) / np.linalg.norm(joint) / self.scale) ** 2


def block_encoding(blocks: np.ndarray) -> BlockEncoding:
    """Encode the layer with blocks ``(out_circuits, in_circuits, dim, dim)``."""
    outputs, inputs, dim, _ = blocks.shape
    size = dim << (max(outputs, inputs) - 1).bit_length()
    if size.bit_length() > MAX_DENSE_QUBITS:
        raise ValueError(
            f"A block encoding must have at most {MAX_DENSE_QUBITS} qubits; that of "
            f"{max(outputs, inputs)} circuits of {dim.bit_length() - 1} qubits would have "
            f"{size.bit_length()}. Train fewer or smaller circuits."
        )
    matrix = blocks.astype(np.complex128).transpose(0, 2, 1, 3).reshape(outputs * dim, inputs * dim)
    left, values, right = np.linalg.svd(np.pad(matrix, [(0, size - side) for side in matrix.shape]))
    cos = values / values[0]
    kept, lost = (left * cos) @ right, (left * np.sqrt(1 - cos**2)) @ right
    unitary = np.block([[kept, -lost], [lost, kept]])
    return BlockEncoding(marked_circuit(unitary, elementary=False), float(values[0]), matrix)
