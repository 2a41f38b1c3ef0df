"""C*-algebra layers and their activations, on tensors ``(..., circuits, 2**num_qubits)``."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from .._checks import check_choice, check_int, check_qubits
from ._cross import cross_product
from .weights import Isometry, complex_parameter, squared_abs

# Within this, neither a length nor its gradient leaves the range of single precision.
_SAFE_LOG_LENGTH = 20


class CStarLayer(nn.Module):
    """A matrix of ``2**num_qubits``-square blocks: ``q'ᵢ = Σₖ uᵢₖ qₖ``.

    Each ``uᵢᵢ`` is unitary. With ``interaction`` the other blocks are general matrices, so the
    layer is not unitary; without it they are absent and each circuit is on its own.

    Args:
        num_qubits: Qubits per circuit.
        in_circuits: Circuits coming in.
        out_circuits: Circuits going out; as many as come in by default.
        interaction: Whether circuits feed each other. Only then can their number change.
        first: The circuit that the first output belongs to, if the layer holds only some rows.
    """

    def __init__(
        self,
        num_qubits: int,
        in_circuits: int = 1,
        out_circuits: int | None = None,
        *,
        interaction: bool = True,
        first: int = 0,
    ) -> None:
        super().__init__()
        self.dim = dim = 2 ** check_qubits(num_qubits, dense=True)
        self.in_circuits = inputs = check_int("in_circuits", in_circuits)
        outputs = inputs if out_circuits is None else check_int("out_circuits", out_circuits)
        self.out_circuits = outputs
        self.first = check_int("first", first, low=0, high=max(0, inputs - outputs))
        if not interaction and inputs != outputs:
            raise ValueError(
                f"out_circuits must equal in_circuits ({inputs}) without interaction, since "
                f"each circuit feeds only itself; got {outputs}."
            )
        kept, std = min(inputs, outputs), (inputs * dim) ** -0.5
        self.unitaries = Isometry(dim, dim, stack=(kept,))
        # Row i holds its off-diagonal blocks side by side, so no weight needs masking.
        self.cross = (
            complex_parameter(kept, dim, (inputs - 1) * dim, std=0.1 * std)
            if interaction and inputs > 1
            else None
        )
        self.extra = (
            complex_parameter((outputs - kept) * dim, inputs * dim, std=std)
            if outputs > kept
            else None
        )

    def forward(self, states: Tensor) -> Tensor:
        """Map ``(..., in_circuits, dim)`` to ``(..., out_circuits, dim)``."""
        if states.shape[-2:] != (self.in_circuits, self.dim):
            raise ValueError(
                f"states must have shape (..., {self.in_circuits}, {self.dim}); "
                f"got {tuple(states.shape)}."
            )
        flat, unitaries = states.reshape(-1, self.in_circuits, self.dim), self.unitaries()
        own = flat[:, self.first : self.first + len(unitaries)].transpose(0, 1)
        # A batched product would copy a large matrix in order to conjugate it.
        result = (own[0] @ unitaries[0].mT)[None] if len(own) == 1 else own @ unitaries.mT
        if self.cross is not None:
            result = result + cross_product(self.cross, flat, self.first)
        result = result.transpose(0, 1)
        if self.extra is not None:
            added = flat.flatten(1) @ torch.view_as_complex(self.extra).mT
            result = torch.cat([result, added.unflatten(1, (-1, self.dim))], dim=1)
        return result.reshape(*states.shape[:-2], self.out_circuits, self.dim)

    def blocks(self) -> Tensor:
        """Return every block, as ``(out_circuits, in_circuits, dim, dim)``."""
        unitaries, dim = self.unitaries(), self.dim
        blocks = unitaries.new_zeros(self.out_circuits, self.in_circuits, dim, dim)
        rows = torch.arange(len(unitaries), device=unitaries.device)
        blocks[rows, rows + self.first] = unitaries
        if self.cross is not None:
            cross = torch.view_as_complex(self.cross).unflatten(2, (-1, dim))
            others = torch.arange(self.in_circuits - 1, device=rows.device)
            sources = others + (others >= rows[:, None] + self.first)
            blocks[rows[:, None], sources] = cross.transpose(1, 2)
        if self.extra is not None:
            extra = torch.view_as_complex(self.extra).view(-1, dim, self.in_circuits, dim)
            blocks[len(rows) :] = extra.transpose(1, 2)
        return blocks


class Normalize(nn.Module):
    """The normalising activation, ``q ↦ q / ‖q‖``. A zero vector becomes ``|0…0⟩``."""

    def forward(self, states: Tensor) -> Tensor:
        pairs = torch.view_as_real(states.resolve_conj())
        lengths = torch.linalg.vector_norm(pairs, dim=(-2, -1), keepdim=True)
        if not (lengths.detach().log().abs() > _SAFE_LOG_LENGTH).any():
            return torch.view_as_complex((pairs * lengths.reciprocal()).contiguous())
        # The result does not depend on this factor; it keeps the squares in range.
        peak = pairs.detach().abs().amax((-2, -1))[..., None]
        empty = peak < torch.finfo(peak.dtype).tiny
        ground = torch.arange(states.shape[-1], device=states.device) == 0
        states = torch.where(empty, ground, states * (1 / torch.where(empty, 1.0, peak)))
        return states * squared_abs(states).sum(-1, keepdim=True).rsqrt()


class Scale(nn.Module):
    """The scaling activation, ``q ↦ q / √dim``. Its results are not unit vectors."""

    def forward(self, states: Tensor) -> Tensor:
        return states * states.shape[-1] ** -0.5


class CStarNet(nn.Sequential):
    """``CStarLayer``s with an activation: the quantum circuit C*-algebra net without its readout.

    Args:
        num_qubits: Qubits per circuit.
        widths: The number of circuits at the input and after each layer.
        interaction: Whether circuits feed each other.
        activation: ``"normalize"`` follows every layer. ``"scale"`` is applied once, at the end:
            the paper repeats it in each layer, which makes the gradients vanish.

    Example:
        >>> net = CStarNet(num_qubits=2, widths=[3, 5, 1])
        >>> net(torch.randn(8, 3, 4, dtype=torch.complex64)).shape
        torch.Size([8, 1, 4])
    """

    def __init__(
        self,
        num_qubits: int,
        widths: Sequence[int],
        *,
        interaction: bool = True,
        activation: str = "normalize",
    ) -> None:
        check_choice("activation", activation, ("normalize", "scale"))
        if len(widths) < 2:
            raise ValueError(f"widths must give the input's and each layer's; got {widths!r}.")
        super().__init__()
        for inputs, outputs in pairwise(widths):
            self.append(CStarLayer(num_qubits, inputs, outputs, interaction=interaction))
            if activation == "normalize":
                self.append(Normalize())
        if activation == "scale":
            self.append(Scale())

    def __getitem__(self, index: int | slice) -> Any:
        """Return one module, or a slice of them as a plain ``Sequential``."""
        parts = list(self)
        return nn.Sequential(*parts[index]) if isinstance(index, slice) else parts[index]
