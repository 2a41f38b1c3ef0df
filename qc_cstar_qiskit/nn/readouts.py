"""Learned measurements: states ``(..., 2**num_qubits)`` in, real numbers out."""

import torch
from torch import Tensor, nn

from .._checks import check_int, check_qubits
from .weights import Isometry, complex_parameter, squared_abs


class Projectors(nn.Module):
    """The probabilities ``|⟨pᵢ|q⟩|²`` of ``count`` learned orthonormal vectors.

    ``vectors()`` holds them as columns.
    """

    def __init__(self, num_qubits: int, count: int) -> None:
        super().__init__()
        dim = 2 ** check_qubits(num_qubits)
        self.vectors = Isometry(dim, check_int("count", count, high=dim))

    def forward(self, states: Tensor) -> Tensor:
        return squared_abs(states @ self.vectors().conj())


class Observables(nn.Module):
    """The expectation values ``⟨q|aᵢ|q⟩`` of ``count`` learned Hermitian matrices.

    Each is stored as the real matrix ``Re a + Im a``, from which symmetry recovers both parts.
    """

    def __init__(self, num_qubits: int, count: int) -> None:
        super().__init__()
        dim = 2 ** check_qubits(num_qubits, dense=True)
        start = complex_parameter(check_int("count", count), dim, dim, std=(2 / dim) ** 0.5)
        self.weight = nn.Parameter(start.detach()[..., 0].clone())

    def matrices(self) -> Tensor:
        """Return the Hermitian ``(count, dim, dim)`` matrices."""
        return torch.complex(self.weight + self.weight.mT, self.weight - self.weight.mT) / 2

    def forward(self, states: Tensor) -> Tensor:
        return torch.einsum("...j,cjk,...k->...c", states.conj(), self.matrices(), states).real
