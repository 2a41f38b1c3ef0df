"""Exact fidelities between states.

States are rows, real or complex, in either precision. Real states take only real products.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from .._checks import MAX_DENSE_QUBITS, check_memory, row_blocks


def fidelities(left: np.ndarray, right: np.ndarray | None = None) -> np.ndarray:
    """Return ``|⟨leftᵢ|rightⱼ⟩|²``; without ``right``, the exactly symmetric Gram matrix."""
    other = left if right is None else right
    check_kernel_size(len(left), len(other))
    if not (np.iscomplexobj(left) or np.iscomplexobj(other)):
        products = left @ other.T
        return np.square(products, out=products)
    result = np.empty((len(left), len(other)), np.result_type(left.real, other.real))
    # Short states: square each block while it is still in cache. Long ones: keep BLAS efficient.
    entries = max(2**17, 2**11 * left.shape[1])
    long = left.shape[1] >= 256 and min(result.shape) >= 256
    fill = _three_products(other) if long else _complex_product(other)
    for rows in row_blocks(len(left), len(other), entries=entries):
        columns = slice(rows.stop if right is None else None)
        fill(left[rows], columns, result[rows, columns])
        if right is None:
            result[: rows.start, rows] = result[rows, : rows.start].T
            result[rows, rows] = (result[rows, rows] + result[rows, rows].T) / 2
    return result


def _complex_product(right: np.ndarray) -> Callable[[np.ndarray, slice, np.ndarray], None]:
    # Fresh memory for each block would cost more than the product of short states does.
    buffer = np.empty(0)

    def fill(left: np.ndarray, columns: slice, out: np.ndarray) -> None:
        nonlocal buffer
        if buffer.size < out.size:
            buffer = np.empty(len(left) * len(right), np.result_type(left, right))
        products = buffer[: out.size].reshape(out.shape)
        if left.size * out.shape[1] < 2**19:
            # Waking BLAS's threads for this would leave them spinning in the way of Torch's.
            np.einsum("ik,jk->ij", left.conj(), right[columns], out=products)
        else:
            np.matmul(left.conj(), right[columns].T, out=products)
        parts = products.view(out.dtype)
        np.square(parts, out=parts)
        np.add(parts[:, 0::2], parts[:, 1::2], out=out)

    return fill


def _three_products(right: np.ndarray) -> Callable[[np.ndarray, slice, np.ndarray], None]:
    """A complex product takes four real ones, or three and a few sums, as Gauss showed."""
    c, d = np.ascontiguousarray(right.real), np.ascontiguousarray(right.imag)
    both = c + d

    def fill(left: np.ndarray, columns: slice, out: np.ndarray) -> None:
        part = left.real.copy()
        ac = part @ c[columns].T
        mixed = np.subtract(part, left.imag, out=part) @ both[columns].T
        part[:] = left.imag
        np.matmul(part, d[columns].T, out=out)
        for rows in row_blocks(*out.shape, entries=2**14):  # Each block stays in the cache.
            real, imag, bd = ac[rows], mixed[rows], out[rows]
            imag -= real
            imag += bd
            real += bd
            np.add(np.square(real, out=real), np.square(imag, out=imag), out=bd)

    return fill


def check_kernel_size(num_rows: int, num_columns: int, *, copies: int = 1) -> None:
    """Raise ``ValueError`` if ``copies`` kernel matrices of this shape cannot fit in memory."""
    if (size := 8 * copies * num_rows * num_columns) > 2**28:
        check_memory(
            size,
            f"A kernel matrix of {num_rows:,} × {num_columns:,}",
            "Pass fewer rows, or use FidelitySVC without a runner, which never holds the matrix.",
        )


@dataclass(frozen=True)
class ProjectorSums:
    """The observables ``Mₖ = Σᵢ weights[k, i] |ψᵢ⟩⟨ψᵢ|``. An SVM's decision function is one.

    Attributes:
        states: ``(n, dim)``, the ``ψᵢ``.
        weights: ``(count, n)``, sparse.
    """

    states: np.ndarray
    weights: csr_array

    def matrices(self) -> np.ndarray:
        """Return the Hermitian ``(count, dim, dim)`` matrices."""
        count, dim = self.weights.shape[0], self.states.shape[1]
        result = np.empty((count, dim, dim), self.states.dtype)
        for k, matrix in enumerate(result):
            entries = slice(*self.weights.indptr[k : k + 2])
            members = self.states[self.weights.indices[entries]]
            weights = self.weights.data[entries].astype(members.real.dtype)
            np.matmul(members.T * weights, members.conj(), out=matrix)
        return result

    def expectations(self, rows: np.ndarray) -> np.ndarray:
        """Return ``⟨φ|Mₖ|φ⟩`` for each state ``φ`` in ``rows``, as float64 ``(len(rows), count)``.

        It sums fidelities or multiplies by the matrices, whichever takes fewer operations.
        """
        (count, size), dim = self.weights.shape, self.states.shape[1]
        result = np.empty((len(rows), count))
        # Squaring and summing a fidelity costs about as much as 32 terms of a matrix product.
        by_fidelities = len(rows) * size * (dim + 32)
        by_matrices = (self.weights.nnz + len(rows) * count) * dim**2
        if by_matrices < by_fidelities and count * dim**2 <= 4**MAX_DENSE_QUBITS:
            stacked = self.matrices().reshape(-1, dim)
            for block in row_blocks(len(rows), count * dim, entries=max(2**18, 2**10 * dim)):
                applied = (rows[block] @ stacked.T).reshape(-1, count, dim)
                result[block] = np.vecdot(rows[block, None], applied).real
        else:
            for block in row_blocks(len(rows), size, entries=2**23):
                result[block] = (self.weights @ fidelities(self.states, rows[block])).T
        return result
