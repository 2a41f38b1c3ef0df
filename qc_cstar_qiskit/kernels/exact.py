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
    elif left.shape[1] <= 32 and min(result.shape) >= 256:
        fill, entries = _two_products(other), 2**17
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


def _two_products(right: Array) -> Fill:
    """For very short states the squares cost most, and they are quicker on separate parts."""
    xp, c, d = namespace(right), right.real, right.imag
    for_real, for_imag = xp.concat([c, d], axis=1), xp.concat([d, -c], axis=1)
    buffer = c[:0]

    def fill(left: Array, columns: slice, out: Array) -> None:
        nonlocal buffer
        if len(buffer) < len(left):
            buffer = xp.empty((len(left), len(right)), dtype=out.dtype, device=out.device)
        parts = xp.concat([left.real, left.imag], axis=1)
        xp.square(xp.matmul(parts, for_real[columns].T, out=out), out=out)
        imag = xp.matmul(parts, for_imag[columns].T, out=buffer[: len(left), columns])
        out += xp.square(imag, out=imag)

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
        return to_host(self._fold([(0, self.states.shape[1])])[0])

    def subset(self, chosen: np.ndarray) -> "ProjectorSums":
        """Return the observables ``chosen``, over only the states that they involve."""
        weights = self.weights[chosen]
        used = np.unique(weights.indices)
        return ProjectorSums(self.states[used], weights[:, used])

    def expectations(self, rows: Array) -> np.ndarray:
        """Return ``⟨φ|Mₖ|φ⟩`` for each state ``φ`` in ``rows``, as float64 ``(len(rows), count)``.

        It sums fidelities or multiplies by the matrices, whichever takes fewer operations. They are
        Hermitian, so only strips that cover their lower halves are made and used.
        """
        (count, size), dim = self.weights.shape, self.states.shape[1]
        result, xp = np.zeros((len(rows), count)), namespace(self.states)
        parts = min(max(1, dim // 96), 8)  # Thinner strips would slow BLAS down.
        spans = list(pairwise(dim * part // parts for part in range(parts + 1)))
        area = sum((stop - start) * stop for start, stop in spans)
        # Squaring and summing a fidelity costs about as much as 32 terms of a matrix product.
        by_fidelities = len(rows) * size * (dim + 32)
        by_matrices = (self.weights.nnz + len(rows) * count) * area
        if by_matrices >= by_fidelities or count * area > 4**MAX_DENSE_QUBITS:
            for block in row_blocks(len(rows), size, entries=2**23):
                result[block] = (self.weights @ fidelities(self.states, rows[block])).T
            return result
        strips, height = self._fold(spans), dim // parts
        entries = block_entries(self.states, max(2**18, 2**10 * height))
        for block in row_blocks(len(rows), count * height, entries=entries):
            states = beside(rows[block], self.states)
            for strip, (start, stop) in zip(strips, spans, strict=True):
                applied = xp.matmul(states[:, :stop], strip.reshape(-1, stop).T)
                applied = applied.reshape(len(states), count, -1)
                result[block] += to_host(xp.vecdot(states[:, None, start:stop], applied).real)
        return result

    def _fold(self, spans: list[tuple[int, int]]) -> list[Array]:
        """Return each span of rows up to its diagonal block, with the entries before it doubled."""
        states, count, xp = self.states, self.weights.shape[0], namespace(self.states)
        strips = [
            xp.empty((count, stop - start, stop), dtype=states.dtype, device=states.device)
            for start, stop in spans
        ]
        for k in range(count):
            entries = slice(*self.weights.indptr[k : k + 2])
            members = states[self.weights.indices[entries]]
            weights, conjugates = real_like(self.weights.data[entries], states), members.conj()
            for strip, (start, stop) in zip(strips, spans, strict=True):
                xp.matmul(members[:, start:stop].T * weights, conjugates[:, :stop], out=strip[k])
                strip[k, :, :start] *= 2
        return strips


def real_like(values: np.ndarray, states: Array) -> Array:
    """Return real ``values`` in the precision of ``states``, and beside them."""
    return beside(values.astype(f"f{states.real.itemsize}"), states)
