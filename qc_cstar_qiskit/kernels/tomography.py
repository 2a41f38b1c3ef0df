"""A state's density matrix from its outcomes in every Pauli setting."""

from itertools import product

import numpy as np

from .._checks import row_blocks

MAX_PAULI_QUBITS = 8
"""Beyond this, the ``6**num_qubits`` shares that one state yields take too much memory."""

# The (θ, λ) that turn X, Y and Z onto Z.
_AXES = np.array([[np.pi / 2, np.pi], [np.pi / 2, np.pi / 2], [0.0, 0.0]])
_PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
# One qubit's density matrix is the sum of these, indexed (axis, outcome), times their shares.
_DUALS = np.eye(2) / 6 + np.array([1, -1])[:, None, None] * _PAULIS[:, None] / 2


def pauli_settings(num_qubits: int) -> np.ndarray:
    """Return the probe angles of the ``3**num_qubits`` settings. Qubit 0 changes fastest."""
    return np.array([np.concatenate(axes[::-1]) for axes in product(_AXES, repeat=num_qubits)])


def densities(shares: np.ndarray) -> np.ndarray:
    """Turn ``(n, 3**q, 2**q)`` shares into unbiased ``(n, 2**q, 2**q)`` density matrices."""
    result = np.empty((len(shares), shares.shape[2], shares.shape[2]), dtype=np.complex128)
    for rows in row_blocks(len(shares), shares[0].size):
        tensor = shares[rows, ..., None, None]
        while tensor.shape[1] > 1:  # One qubit at a time, from the top.
            count, settings, outcomes, dim, _ = tensor.shape
            split = tensor.reshape(count, 3, settings // 3, 2, outcomes // 2, dim, dim)
            tensor = np.einsum("nasbojk,ablm->nsojlkm", split, _DUALS, optimize=True)
            tensor = tensor.reshape(count, settings // 3, outcomes // 2, 2 * dim, 2 * dim)
        result[rows] = tensor[:, 0, 0]
    return result
