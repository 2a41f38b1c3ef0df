"""Complex weights, stored as real pairs."""

import torch
from torch import Tensor, nn

from .._checks import check_int, check_memory


def complex_parameter(*shape: int, std: float) -> nn.Parameter:
    """Return a ``(*shape, 2)`` parameter of complex normals with ``E|z|² = std²``."""
    check_memory(
        8.0 * torch.Size(shape).numel(), f"Complex weights of shape {shape}", "Use fewer qubits."
    )
    return nn.Parameter(torch.empty(*shape, 2).normal_(std=std / 2**0.5))


def squared_abs(values: Tensor) -> Tensor:
    """Return ``|z|²``, whose gradient, unlike that of ``abs``, is smooth at zero."""
    return values.real.square() + values.imag.square()


class Isometry(nn.Module):
    """A stack of learned ``rows × columns`` matrices with ``Uᴴ U = I``: unitary if square.

    They start Haar-random. Calling the module gives the complex ``(*stack, rows, columns)`` view.
    Only ``CayleyAdam`` keeps the constraint; ``split_parameters`` finds what to give it.
    """

    def __init__(self, rows: int, columns: int, *, stack: tuple[int, ...] = ()) -> None:
        super().__init__()
        check_int("columns", columns, high=check_int("rows", rows))
        self.pairs = complex_parameter(*stack, rows, columns, std=1.0)
        with torch.no_grad():
            q, r = torch.linalg.qr(self())
            self().copy_(q * r.diagonal(dim1=-2, dim2=-1).sgn().unsqueeze(-2))

    def forward(self) -> Tensor:
        return torch.view_as_complex(self.pairs)

    def extra_repr(self) -> str:
        return f"shape={tuple(self.pairs.shape[:-1])}"


def split_parameters(module: nn.Module) -> tuple[list[nn.Parameter], list[nn.Parameter]]:
    """Return the trainable parameters of ``module``: those for ``CayleyAdam``, then the rest."""
    constrained = {id(part.pairs) for part in module.modules() if isinstance(part, Isometry)}
    trainable = [p for p in module.parameters() if p.requires_grad and p.numel()]
    return (
        [p for p in trainable if id(p) in constrained],
        [p for p in trainable if id(p) not in constrained],
    )


def weight_dtype(module: nn.Module) -> torch.dtype:
    """Return the real type in which ``module`` computes."""
    weights = (p.dtype for p in module.parameters() if p.is_floating_point())
    return next(weights, torch.get_default_dtype())
