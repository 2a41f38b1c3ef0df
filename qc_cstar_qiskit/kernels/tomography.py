"""A state's density matrix from its outcomes: in every Pauli setting, or in a few others.

Any state is known from the Pauli settings. A pure state has far fewer degrees of freedom, so it is
known from a few settings, as long as the noise on it is close to depolarising.
"""

from functools import cache, reduce
from itertools import product

import numpy as np
from qiskit.circuit.library import UGate

from .._checks import row_blocks

MAX_PAULI_QUBITS = 8
"""Beyond this, the ``6**num_qubits`` shares that one state yields take too much memory."""

MAX_FEW_QUBITS = 6
"""Beyond this, fitting a state to its shares takes too long."""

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


def few_settings(num_qubits: int) -> np.ndarray:
    """Return the probe angles of 10 settings, and 2 more for each qubit past 4.

    Each qubit's axes spiral over a hemisphere, in an order of its own. Up to 2 qubits the Pauli
    settings are fewer, and stand in.
    """
    if num_qubits <= 2:
        return pauli_settings(num_qubits)
    turns = np.arange(max(10, 2 * num_qubits + 2))
    axes = np.stack([np.arccos((turns + 0.5) / len(turns)), turns * np.pi * (3 - 5**0.5)], axis=1)
    orders = (np.argsort((turns + 1) ** 2 * prime**0.5 % 1) for prime in (2, 3, 5, 7, 11, 13))
    # Rounded, so that a journal's key does not hang on a last digit.
    return np.hstack([axes[order] for order in orders])[:, : 2 * num_qubits].round(6)


def least_few_shots(num_qubits: int) -> int:
    """Return the shots of each of ``few_settings`` below which a fit can land on a wrong state.

    Its infidelity is about ``1.5 * 2**num_qubits`` over all the shots, which is then 0.015.
    """
    return 1 if num_qubits <= 2 else -(-100 * 2**num_qubits // len(few_settings(num_qubits)))


def fitted_densities(shares: np.ndarray) -> np.ndarray:
    """Fit a depolarised pure state to each ``(settings, 2**q)`` shares of ``few_settings``."""
    dim = shares.shape[2]
    if dim <= 4:
        return densities(shares)
    bras, inverse = _design(dim.bit_length() - 1)
    result = np.empty((len(shares), dim, dim), dtype=np.complex128)
    for rows in row_blocks(len(shares), bras.size, entries=2**18):
        seen = shares[rows].reshape(-1, len(bras))
        # The convex fit has no false minima, and the pure one from there has less shot noise.
        start = np.linalg.eigh(_fit_mixed(seen, bras, inverse)).eigenvectors[..., -1]
        states, purity = _fit_pure(seen, bras, start)
        pure = states[:, :, None] * states[:, None].conj()
        result[rows] = purity[..., None] * (pure - np.eye(dim) / dim) + np.eye(dim) / dim
    return result


@cache
def _design(num_qubits: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each outcome's bra, and the pseudo-inverse of their fidelities."""
    settings = few_settings(num_qubits).reshape(-1, num_qubits, 2)
    gates = ([UGate(theta, 0, lam).to_matrix() for theta, lam in axes[::-1]] for axes in settings)
    bras = np.concatenate([reduce(np.kron, factors) for factors in gates])
    return bras, np.linalg.pinv(np.abs(bras @ bras.conj().T) ** 2, 1e-10, hermitian=True)


def _fit_mixed(seen: np.ndarray, bras: np.ndarray, inverse: np.ndarray) -> np.ndarray:
    """Project in turn onto the matrices that give ``seen`` and onto the states, with momentum."""
    dim = bras.shape[1]
    last = ahead = np.tile(np.eye(dim) / dim, (len(seen), 1, 1))
    for step in range(20):
        missing = (seen - np.vecdot(bras, bras @ ahead).real) @ inverse
        values, vectors = np.linalg.eigh(ahead + (bras.conj().T * missing[:, None]) @ bras)
        shift = ((values[:, ::-1].cumsum(axis=1) - 1) / np.arange(1, dim + 1)).max(axis=1)
        matrices = (vectors * np.maximum(values - shift[:, None], 0)[:, None]) @ vectors.conj().mT
        last, ahead = matrices, matrices + step / (step + 3) * (matrices - last)
    return last


def _fit_pure(
    seen: np.ndarray, bras: np.ndarray, states: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the states whose amplitudes best match ``seen``, and the share of each not lost."""
    dim, last = bras.shape[1], states
    for _ in range(100):
        ahead, last = states + 0.7 * (states - last), states
        amplitudes = (ahead / np.linalg.norm(ahead, axis=1, keepdims=True)) @ bras.T
        pattern = np.abs(amplitudes) ** 2 - 1 / dim
        size = np.vecdot(pattern, pattern)[:, None]
        purity = np.vecdot(pattern, seen - 1 / dim)[:, None] / size
        expected = purity.clip(0.01, 1 - 1e-6) * pattern + 1 / dim
        states = (amplitudes * np.sqrt(np.maximum(seen, 0) / expected)) @ bras.conj()
        states /= np.linalg.norm(states, axis=1, keepdims=True)
    # Some state fits pure noise a little, so take off what the unexplained part would give.
    noise = np.mean((seen - 1 / dim - purity * pattern) ** 2, axis=1, keepdims=True)
    return states, np.sqrt((purity**2 - 6 * dim * noise / size).clip(1e-6, 1))
