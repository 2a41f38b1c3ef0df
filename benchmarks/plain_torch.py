"""The paper's nets and recipe, written directly in Torch: the peer for our training times.

It shares no code with the package. Everything is batched, nothing is masked or copied in the
forward pass, and the optimiser steps are the paper's: Adam, and its Cayley variant with a solve.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class StiefelAdam:
    """Cayley Adam (Li, Fuxin and Todorovic 2020) with the exact inverse, on stacks of matrices."""

    def __init__(self, matrices: list[nn.Parameter], lr: float) -> None:
        self.matrices, self.lr, self.count = matrices, lr, 0
        self.first = [torch.zeros_like(u) for u in matrices]
        self.second = [torch.zeros(*u.shape[:-2], 1, 1) for u in matrices]

    @torch.no_grad()
    def step(self) -> None:
        self.count += 1
        for u, first, second in zip(self.matrices, self.first, self.second, strict=True):
            first.lerp_(u.grad, 0.1)
            second.lerp_(torch.linalg.matrix_norm(u.grad, keepdim=True) ** 2, 0.001)
            root = (1 - 0.9**self.count) * ((second / (1 - 0.999**self.count)).sqrt() + 1e-8)
            half = (first - u @ (u.mH @ first) / 2) @ u.mH
            skew = half - half.mH
            first.copy_(skew @ u)
            norm = torch.linalg.matrix_norm(skew, 1, keepdim=True)
            size = torch.minimum(self.lr / root, 1 / norm)
            u -= torch.linalg.solve(torch.eye(u.shape[-2]) + size / 2 * skew, size * first)
            u.grad = None


class PlainNet(nn.Module):
    """A four-layer MLP, four C*-algebra layers with the normalising activation, and projectors."""

    def __init__(self, circuits: int, dim: int = 128, width: int = 256, outputs: int = 10) -> None:
        super().__init__()
        self.circuits, self.dim = circuits, dim
        layers = [(nn.Linear(size, width), nn.LeakyReLU()) for size in (784, width, width)]
        self.mlp = nn.Sequential(*sum(layers, ()), nn.Linear(width, 2 * dim))
        self.unitaries = nn.ParameterList(_isometry(circuits, dim, dim) for _ in range(4))
        self.projectors = nn.Parameter(_isometry(dim, outputs))
        size = circuits * dim
        self.cross = nn.ParameterList(
            self._clear_diagonal(0.1 * torch.randn(size, size, dtype=torch.cfloat) / size**0.5)
            for _ in range(4 if circuits > 1 else 0)
        )
        self.adam = torch.optim.Adam([*self.mlp.parameters(), *self.cross], lr=1e-4, foreach=True)
        self.stiefel = StiefelAdam([*self.unitaries, self.projectors], lr=1.0)

    def forward(self, pixels: Tensor) -> Tensor:
        """Map ``(batch, circuits or 1, 784)`` to probabilities ``(batch, circuits, outputs)``."""
        states = torch.complex(*self.mlp(pixels).chunk(2, -1)).expand(-1, self.circuits, -1)
        states = states / torch.linalg.vector_norm(states, dim=-1, keepdim=True)
        for layer, unitaries in enumerate(self.unitaries):
            mixed = torch.einsum("cij,bcj->bci", unitaries, states)
            if self.cross:
                mixed = mixed + (states.flatten(1) @ self.cross[layer].T).view(mixed.shape)
            states = mixed / torch.linalg.vector_norm(mixed, dim=-1, keepdim=True)
        return (states @ self.projectors.conj()).abs() ** 2

    def step(self, pixels: Tensor, targets: Tensor) -> None:
        """Take one step on the squared error."""
        ((self(pixels) - targets) ** 2).sum(-1).mean().backward()
        for cross in self.cross:
            self._clear_diagonal(cross.grad)
        self.adam.step()
        self.adam.zero_grad()
        self.stiefel.step()

    def epochs(self, shards: Tensor, labels: Tensor) -> Iterator[int]:
        """Train on ``(rows, circuits, 784)`` for the paper's 50 epochs, pausing after each."""
        circuits = torch.arange(self.circuits)
        for epoch in range(1, 51):
            for rows in torch.rand(labels.shape).argsort(0).split(32):
                self.step(shards[rows, circuits], nn.functional.one_hot(labels[rows, circuits], 10))
            yield epoch

    @torch.no_grad()
    def accuracy(self, pixels: Tensor, labels: Tensor) -> float:
        """Return the mean of the circuits' accuracies."""
        found = torch.cat([self(block[:, None]).argmax(-1) for block in pixels.split(500)])
        return (found == labels[:, None]).double().mean().item()

    def _clear_diagonal(self, matrix: Tensor) -> Tensor:
        matrix.view(self.circuits, self.dim, self.circuits, self.dim).diagonal(0, 0, 2).zero_()
        return matrix


def _isometry(*shape: int) -> Tensor:
    return torch.linalg.qr(torch.randn(shape, dtype=torch.cfloat)).Q.contiguous()
