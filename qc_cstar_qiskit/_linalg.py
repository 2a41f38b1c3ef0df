"""Linear algebra on NumPy arrays of states and gates."""

import hashlib

import numpy as np


def polar_factor(matrix: np.ndarray) -> np.ndarray:
    """Return the nearest isometry to each square or tall ``(..., m, k)`` matrix, in complex128."""
    left, _, right = np.linalg.svd(matrix.astype(np.complex128), full_matrices=False)
    return left @ right


def isometry_error(matrix: np.ndarray) -> float:
    """Return the largest entry of ``|Uᴴ U − I|`` over a stack of matrices."""
    return float(np.abs(matrix.conj().mT @ matrix - np.eye(matrix.shape[-1])).max())


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Return a double-precision copy of finite, non-zero rows, each scaled to length 1."""
    rows = np.ascontiguousarray(rows, np.complex128 if rows.dtype.kind == "c" else np.float64)
    parts = rows.view(np.float64)
    with np.errstate(over="ignore"):
        squares = np.vecdot(parts, parts)
    result = parts / np.sqrt(squares.clip(1e-200, 1e200))[:, None]
    if len(extreme := np.flatnonzero((squares < 1e-200) | (squares > 1e200))):
        # Dividing by the largest entry first keeps their squares from overflowing or vanishing.
        result[extreme] = unit_rows(parts[extreme] / np.abs(parts[extreme]).max(1, keepdims=True))
    return result.view(rows.dtype)


def pad_states(states: np.ndarray, num_qubits: int) -> np.ndarray:
    """Return ``(n, k)`` amplitudes as complex128 ``(n, 2**num_qubits)``, with zeros at the end."""
    padded = np.zeros((len(states), 2**num_qubits), dtype=np.complex128)
    padded[:, : states.shape[1]] = states
    return padded


def density_coordinates(states: np.ndarray) -> np.ndarray:
    """Return the ``(n, m²)`` real coordinates ``Re ρ + Im ρ`` of each ``ρ = |ψ⟩⟨ψ|``.

    The real part is symmetric and the imaginary part antisymmetric, so they are orthogonal and
    the dot product of two rows is ``Tr(ρρ')``, the fidelity.
    """
    real, imag = states.real, states.imag
    left, right = np.stack([real, imag], axis=2), np.stack([real - imag, real + imag], axis=1)
    return (left @ right).reshape(len(states), -1)


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where each distinct row first occurs, and each given row's index among those."""
    if rows.dtype == object:  # Series of unequal lengths.
        rows = np.array(
            [list(hashlib.sha256(row.astype(float).tobytes()).digest()) for row in rows], np.uint8
        )
    _, firsts, ids = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    return firsts, ids.reshape(-1)
