"""The paper's classifier: front ends, a C*-algebra net, and projectors shared by its circuits."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .._checks import check_choice
from .encoder import Standardize
from .layers import CStarLayer, CStarNet, Normalize
from .readouts import Projectors
from .team import Exchange
from .weights import Isometry, weight_dtype


class CircuitClassifier(nn.Module):
    """Gives each circuit's class probabilities, and its own loss for ``train``.

    Args:
        standardize: The scaling of raw samples.
        front_ends: One that all circuits share, or with ``views`` one for each. Each emits the
            real and the imaginary part of every amplitude.
        num_qubits, num_circuits, num_layers, interaction, activation: The ``CStarNet``'s shape.
        num_classes: The number of projectors.
        loss: ``"squared"``, the paper's, between the probabilities and a one-hot label; or
            ``"log"``, the negative logarithm of the label's probability.
        views: For each circuit, the columns of the flat sample that it sees.
        peer: ``(rank, size)``, if each of ``size`` processes holds ``num_circuits`` circuits.
    """

    def __init__(
        self,
        standardize: Standardize,
        front_ends: Sequence[nn.Module],
        *,
        num_qubits: int,
        num_circuits: int,
        num_layers: int,
        interaction: bool,
        activation: str,
        num_classes: int,
        loss: str = "squared",
        views: Sequence[Sequence[int]] | None = None,
        peer: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        check_choice("loss", loss, ("squared", "log"))
        if loss == "log" and activation == "scale":
            raise ValueError(
                "activation='scale' has no probabilities to take the log of. Pass loss='squared'."
            )
        self.standardize, self.front_ends = standardize, nn.ModuleList(front_ends)
        self.num_circuits, self.loss, self.views = num_circuits, loss, views
        self.prepare = Normalize() if activation == "normalize" else nn.Identity()
        widths = [num_circuits] * (num_layers + 1)
        self.net = CStarNet(num_qubits, widths, interaction=interaction, activation=activation)
        if peer is not None and interaction:
            self._hold_own_rows(num_qubits, *peer)
        # Circuits that start alike ask the same of the front end and the projectors they share.
        for part in self.net.modules():
            if isinstance(part, Isometry):
                part.pairs.data[1:] = part.pairs.data[0]
        self.readout = Projectors(num_qubits, num_classes)

    def initial_states(self, samples: Tensor) -> Tensor:
        """Return ``(batch, circuits, dim)`` for flat samples.

        ``(batch, values)`` gives all circuits the same sample, and ``(batch, circuits, values)``
        gives each its own.
        """
        scaled = self.standardize(samples).to(weight_dtype(self.front_ends))
        if self.views is None:
            parts = self.front_ends[0](scaled).unflatten(0, (len(samples), -1))
        else:
            pairs = zip(self.front_ends, self.views, strict=True)
            parts = torch.stack([part(scaled.flatten(1)[:, view]) for part, view in pairs], dim=1)
        parts = parts.to(weight_dtype(self.net))
        states = self.prepare(torch.complex(parts[..., 0::2], parts[..., 1::2]))
        return states.expand(-1, self.num_circuits, -1)

    def final_states(self, samples: Tensor) -> Tensor:
        """Return the net's output, ``(batch, circuits, dim)``."""
        return self.net(self.initial_states(samples))

    def forward(self, samples: Tensor, labels: Tensor) -> Tensor:
        """Return the loss of each row. ``labels`` is ``(batch, circuits)``."""
        if self.training and samples.ndim == 3:
            # Each circuit meets its own shard in an order of its own.
            order = torch.rand(labels.shape, device=labels.device).argsort(0)
            rows = order, torch.arange(self.num_circuits, device=labels.device)
            samples, labels = samples[rows], labels[rows]
        chances = self.readout(self.final_states(samples))
        wanted = nn.functional.one_hot(labels.long(), chances.shape[-1])
        if self.loss == "squared":
            losses = (chances - wanted).square().sum(-1)
        else:
            # The floor bounds the pull of a row whose label is wrong.
            losses = -((chances * wanted).sum(-1) + 1e-2).log()
        return losses.mean(-1)

    def _hold_own_rows(self, num_qubits: int, rank: int, size: int) -> None:
        own = self.num_circuits
        for index, part in enumerate(self.net):
            if isinstance(part, CStarLayer):
                rows = CStarLayer(num_qubits, own * size, own, first=own * rank)
                self.net[index] = nn.Sequential(Exchange(), rows)
