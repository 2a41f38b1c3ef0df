"""Circuits that apply given unitaries."""

import hashlib
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import CXGate, U3Gate, UnitaryGate
from qiskit.synthesis import TwoQubitWeylDecomposition

from .._checks import check_qubits, numeric_array
from .._linalg import isometry_error, polar_factor

UNITARY_TOLERANCE = 1e-2
"""The largest entry of ``Uᴴ U − I`` that counts as rounding or as drift in training."""


def unitary_circuit(matrix: Any, *, elementary: bool = False) -> QuantumCircuit:
    """Return a circuit that applies the unitary nearest to ``matrix``.

    Qubit 0 is the lowest bit of a row's or a column's index. A SWAP, with or without one-qubit
    gates around it, comes as two gates with a barrier between them; the transpiler would replace
    a single one by a relabelling of the qubits.

    Args:
        matrix: ``(2**n, 2**n)``, unitary up to rounding, as a NumPy or Torch array of any
            precision, a nested list or an ``Operator``. It is copied.
        elementary: Give ``u3`` and ``cx`` gates in place of a ``UnitaryGate``.

    Raises:
        ValueError: If ``matrix`` has another shape, is not finite or is far from unitary.

    Example:
        >>> dict(unitary_circuit([[0, 1], [1, 0]]).count_ops())
        {'unitary': 1}
    """
    array = numeric_array("matrix", matrix)
    dim = len(array) if array.ndim == 2 else 0
    if array.shape != (dim, dim) or dim < 2 or dim.bit_count() != 1:
        raise ValueError(f"matrix must be 2×2, 4×4, 8×8, …; got shape {array.shape}.")
    check_qubits(dim.bit_length() - 1, dense=True)
    if not np.isfinite(array).all():
        row = int(np.argmin(np.isfinite(array).all(axis=1)))
        raise ValueError(f"matrix must be finite; row {row} holds NaN or infinity.")
    error = isometry_error(array.astype(np.complex128))
    if not error <= UNITARY_TOLERANCE:
        raise ValueError(
            f"matrix must be unitary to within {UNITARY_TOLERANCE}; Uᴴ U is {error:.3g} from the "
            "identity. If the nearest unitary is what you want, pass scipy.linalg.polar(matrix)[0]."
        )
    return marked_circuit(polar_factor(array), elementary=elementary)


def marked_circuit(unitary: np.ndarray, *, elementary: bool) -> QuantumCircuit:
    """Return ``gate_circuit``, made safe to hand to ``ComputeUncompute`` on its own.

    That class caches circuits by their printed parameters, and NumPy prints only the corners of a
    large matrix. So a large gate is followed by an identity whose angles are a hash of it.
    """
    circuit = gate_circuit(unitary, elementary=elementary)
    if not elementary and circuit.num_qubits >= 5:
        angle = int.from_bytes(hashlib.sha256(unitary.tobytes()).digest()[:6]) / 2**48
        circuit.append(U3Gate(0.0, angle, -angle), [0])
    return circuit


def gate_circuit(unitary: np.ndarray, *, elementary: bool) -> QuantumCircuit:
    """Return the circuit of a matrix that is already unitary in double precision."""
    circuit = QuantumCircuit(len(unitary).bit_length() - 1)
    cx = CXGate().to_matrix()
    for index, factor in enumerate([cx, unitary @ cx] if _is_swap(unitary) else [unitary]):
        if index:
            circuit.barrier()
        gate = UnitaryGate(factor.copy(), check_input=False)
        # Unlike the transpiler's synthesis, `definition` checks its own result.
        circuit.compose(gate.definition if elementary else gate, circuit.qubits, inplace=True)
    if elementary:
        return transpile(circuit, basis_gates=["u3", "cx"], optimization_level=0)
    return circuit


def _is_swap(unitary: np.ndarray) -> bool:
    if len(unitary) != 4:
        return False
    weyl = TwoQubitWeylDecomposition(unitary, fidelity=None)
    return bool(np.allclose(np.abs([weyl.a, weyl.b, weyl.c]), np.pi / 4, rtol=0, atol=1e-3))
