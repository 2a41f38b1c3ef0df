"""Exact fidelities between states.

States are rows, real or complex, in either precision. Real states take only real products. The
work is done where the states are, on the CPU or a GPU, and results are NumPy's arrays.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from .._checks import MAX_DENSE_QUBITS, check_memory, row_blocks
from .._devices import Array, beside, block_entries, is_complex, namespace, to_host

Fill = Callable[[Array, slice, Array], None]


def fidelities(left: Array, right: Array | None = None) -> np.ndarray:
    """Return ``|⟨leftᵢ|rightⱼ⟩|²``; without ``right``, the exactly symmetric Gram matrix."""
    xp, other = namespace(left), left if right is None else beside(right, left)
    check_kernel_size(len(left), len(other))
    common = xp.result_type(left, other)
    left, other = (xp.asarray(side, dtype=common, device=left.device) for side in (left, other))
    result = np.empty((len(left), len(other)), f"f{left.real.itemsize}")
    if not is_complex(left):
        fill, entries = _real_product(other), result.size if xp is np else 0
    else:
        # Short states: square each block while it is still in cache. Long ones: keep BLAS busy.
        long = left.shape[1] >= 256 and min(result.shape) >= 256
        fill = _three_products(other) if long else _complex_product(other)
        entries = max(2**17, 2**11 * left.shape[1])
    for rows in row_blocks(len(left), len(other), entries=block_entries(left, entries)):
        columns = slice(rows.stop if right is None else None)
        block = result[rows, columns]
        if xp is np:
            fill(left[rows], columns, block)
        else:
            out = xp.empty(block.shape, dtype=left.real.dtype, device=left.device)
            fill(left[rows], columns, out)
            block[:] = to_host(out)
        # NumPy takes a real matrix times its own transpose as symmetric, at half the cost.
        if right is None and (xp is not np or is_complex(left)):
            result[: rows.start, rows] = result[rows, : rows.start].T
            result[rows, rows] = (result[rows, rows] + result[rows, rows].T) / 2
    return result


def _real_product(right: Array) -> Fill:
    xp = namespace(right)

    def fill(left: Array, columns: slice, out: Array) -> None:
        xp.square(xp.matmul(left, right[columns].T, out=out), out=out)

    return fill


def _complex_product(right: Array) -> Fill:
    # Fresh memory for each block would cost more than the product of short states does.
    xp, buffer = namespace(right), right[:0, 0]

    def fill(left: Array, columns: slice, out: Array) -> None:
        nonlocal buffer
        if len(buffer) < (size := out.shape[0] * out.shape[1]):
            buffer = xp.empty(len(left) * len(right), dtype=right.dtype, device=right.device)
        products = buffer[:size].reshape(out.shape)
        if xp is np and size * left.shape[1] < 2**19:
            # Waking BLAS's threads for this would leave them spinning in the way of Torch's.
            np.einsum("ik,jk->ij", left.conj(), right[columns], out=products)
        else:
            xp.matmul(left.conj(), right[columns].T, out=products)
        parts = products.view(out.dtype)
        xp.square(parts, out=parts)
        xp.add(parts[:, 0::2], parts[:, 1::2], out=out)

    return fill


def _three_products(right: Array) -> Fill:
    """A complex product takes four real ones, or three and a few sums, as Gauss showed."""
    xp = namespace(right)
    c, d = (xp.asarray(p, copy=True, device=p.device) for p in (right.real, right.imag))
    both = c + d

    def fill(left: Array, columns: slice, out: Array) -> None:
        part = xp.asarray(left.real, copy=True, device=left.device)
        ac = part @ c[columns].T
        mixed = xp.subtract(part, left.imag, out=part) @ both[columns].T
        part[:] = left.imag
        xp.matmul(part, d[columns].T, out=out)
        for rows in row_blocks(*out.shape, entries=block_entries(out, 2**14)):
            real, imag, bd = ac[rows], mixed[rows], out[rows]
            imag -= real
            imag += bd
            real += bd
            xp.add(xp.square(real, out=real), xp.square(imag, out=imag), out=bd)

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
class Triangles:
    """Hermitian matrices as their lower halves, which halves the cost of making and using them.

    Attributes:
        strips: Each ``(count, height, width)``: the next rows, up to their block on the diagonal.
    """

    strips: list[Array]

    def expectations(self, rows: Array) -> np.ndarray:
        """Return ``⟨φ|Mₖ|φ⟩`` for each state ``φ`` in ``rows``, as ``(len(rows), count)``."""
        first = self.strips[0]
        xp, (count, height, _) = namespace(first), first.shape
        result = np.zeros((len(rows), count))
        entries = block_entries(first, max(2**18, 2**10 * height))
        for block in row_blocks(len(rows), count * height, entries=entries):
            states = beside(rows[block], first)
            for strip in self.strips:
                start, stop = strip.shape[2] - strip.shape[1], strip.shape[2]
                applied = xp.matmul(states[:, :stop], strip.reshape(-1, stop).T)
                applied = applied.reshape(len(states), count, -1)
                result[block] += to_host(xp.vecdot(states[:, None, start:stop], applied).real)
        return result

    def squared_norms(self) -> np.ndarray:
        """Return each matrix's ``Tr(M²)``."""
        xp, total = namespace(self.strips[0]), np.zeros(len(self.strips[0]))
        for strip in self.strips:
            start = strip.shape[2] - strip.shape[1]
            for part, share in (strip[..., :start], 0.5), (strip[..., start:], 1):
                total += share * to_host(xp.vecdot(part, part).real).sum(axis=1, dtype=float)
        return total


@dataclass(frozen=True)
class ProjectorSums:
    """The observables ``Mₖ = Σᵢ weights[k, i] |ψᵢ⟩⟨ψᵢ|``. An SVM's decision function is one.

    Attributes:
        states: ``(n, dim)``, the ``ψᵢ``.
        weights: ``(count, n)``, sparse.
    """

    states: Array
    weights: csr_array

    def matrices(self) -> np.ndarray:
        """Return the Hermitian ``(count, dim, dim)`` matrices."""
        return to_host(self.fold(1).strips[0])

    def fold(self, num_strips: int | None = None) -> Triangles:
        """Sum the projectors. Entries off the diagonal blocks are doubled, for their mirrors."""
        states, (count, _), dim = self.states, self.weights.shape, self.states.shape[1]
        xp, edges = namespace(states), np.linspace(0, dim, (num_strips or _strips(dim)) + 1)
        spans = list(pairwise(edges.astype(int).tolist()))
        strips = [
            xp.empty((count, stop - start, stop), dtype=states.dtype, device=states.device)
            for start, stop in spans
        ]
        for k in range(count):
            entries = slice(*self.weights.indptr[k : k + 2])
            members = states[self.weights.indices[entries]]
            weights = beside(self.weights.data[entries].astype(f"f{states.real.itemsize}"), states)
            conjugates = members.conj()
            for strip, (start, stop) in zip(strips, spans, strict=True):
                xp.matmul(members[:, start:stop].T * weights, conjugates[:, :stop], out=strip[k])
                strip[k, :, :start] *= 2
        return Triangles(strips)

    def subset(self, chosen: np.ndarray) -> "ProjectorSums":
        """Return the observables ``chosen``, over only the states that they involve."""
        weights = self.weights[chosen]
        used = np.unique(weights.indices)
        return ProjectorSums(self.states[used], weights[:, used])

    def expectations(self, rows: Array) -> np.ndarray:
        """Return ``⟨φ|Mₖ|φ⟩`` for each state ``φ`` in ``rows``, as float64 ``(len(rows), count)``.

        It sums fidelities or multiplies by the matrices, whichever takes fewer operations.
        """
        (count, size), dim = self.weights.shape, self.states.shape[1]
        # Squaring and summing a fidelity costs about as much as 32 terms of a matrix product.
        by_fidelities = len(rows) * size * (dim + 32)
        by_matrices = (self.weights.nnz + len(rows) * count) * dim**2 * (1 + 1 / _strips(dim)) / 2
        if by_matrices < by_fidelities and count * dim**2 <= 4**MAX_DENSE_QUBITS:
            return self.fold().expectations(rows)
        result = np.empty((len(rows), count))
        for block in row_blocks(len(rows), size, entries=2**23):
            result[block] = (self.weights @ fidelities(self.states, rows[block])).T
        return result


def _strips(dim: int) -> int:
    """Return into how many strips a matrix is cut. Thinner ones would slow BLAS down."""
    return min(max(1, dim // 96), 8)
