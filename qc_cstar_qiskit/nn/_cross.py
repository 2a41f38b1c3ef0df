"""The product with a layer's off-diagonal blocks, which hold nearly all of a wide net's weights."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

_ONEDNN = torch.backends.mkldnn.is_available()


def cross_product(cross: Tensor, states: Tensor, first: int) -> Tensor:
    """Return ``Σ uᵢₖ qₖ`` over ``k ≠ i``, as ``(rows, batch, dim)``, for ``i`` from ``first``.

    Args:
        cross: Real pairs ``(rows, dim, (circuits − 1) · dim, 2)``: each row's blocks side by side.
        states: ``(batch, circuits, dim)``.
        first: The circuit that the first row belongs to.
    """
    # Re(w q) and Im(w q) are the real dot products of w with q̄ and with i q̄.
    mirrored = states.flatten(1).conj().resolve_conj()
    both = torch.view_as_real(torch.cat([mirrored, 1j * mirrored])).flatten(1)
    parts = _SkipOwnBlock.apply(cross.flatten(2), both, first)
    return torch.complex(parts[:, : len(states)], parts[:, len(states) :])


class _SkipOwnBlock(torch.autograd.Function):
    """Autograd would keep a copy of the inputs for each row, and stack the rows' gradients."""

    @staticmethod
    def forward(context: Any, weights: Tensor, inputs: Tensor, first: int) -> Tensor:
        context.save_for_backward(weights, inputs)
        context.first = first
        rows = zip(weights, _others(inputs, weights, first), strict=True)
        return torch.stack([_dot(others, row) for row, (_, _, others) in rows])

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        (weights, inputs), grad = context.saved_tensors, grad.contiguous()
        for_weights, for_inputs = _empty_like(weights), torch.zeros_like(inputs)
        for row, (start, end, others) in enumerate(_others(inputs, weights, context.first)):
            for_weights[row] = _dot(grad[row].T, others.T)
            for_others = _dot(grad[row], weights[row].T)
            for_inputs[:, :start] += for_others[:, :start]
            for_inputs[:, end:] += for_others[:, start:]
        return for_weights, for_inputs, None


def _others(inputs: Tensor, weights: Tensor, first: int) -> Iterator[tuple[int, int, Tensor]]:
    """Yield where each row's own block starts and ends, and the inputs without it."""
    block = 2 * weights.shape[1]
    others = torch.cat([inputs[:, : first * block], inputs[:, (first + 1) * block :]], 1)
    for start in range(first * block, (first + len(weights)) * block, block):
        if start > first * block:
            # One block differs from the last row's. A second derivative needs that one kept.
            others = others.clone() if torch.is_grad_enabled() else others
            others[:, start - block : start] = inputs[:, start - block : start]
        yield start, start + block, others


def _dot(left: Tensor, right: Tensor) -> Tensor:
    """Return ``left @ right.T``. On AMD processors oneDNN is over twice as fast as Torch's BLAS."""
    large = len(left) * right.numel() >= 2**22
    if large and _ONEDNN and _is_plain(left) and not torch.is_grad_enabled():
        return torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")
    return left @ right.T


def _empty_like(tensor: Tensor) -> Tensor:
    """NumPy asks for huge pages, which take a fifth of the time to touch for the first time."""
    if _is_plain(tensor):
        return torch.from_numpy(np.empty(tensor.shape, np.float32))
    return torch.empty_like(tensor)


def _is_plain(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32
