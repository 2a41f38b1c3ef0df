"""Which optimiser moves which weight, at what rate, and how often."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn
from torch.optim import AdamW, Optimizer

from ._muon import Muon
from .cayley import CayleyAdam
from .front_ends import FrontEnd
from .layers import CStarLayer
from .weights import split_parameters

_WARM_UP = 0.1
_WEIGHT_DECAY = 0.05

# Steps relative to AdamW's. These two move a whole matrix by their rate, not each entry.
_CAYLEY_RATE = 10.0
_MUON_RATE = 20 / 3

# Adam moves each entry by its rate, so off-diagonal blocks with more inputs than this are slowed
# in proportion. Otherwise their noise drowns each circuit's own state.
_CROSS_INPUTS = 32

# Updating a unitary costs about as much as passing four rows through it for each of its columns.
_ROWS_PER_COLUMN = 4
_LARGE_COLUMNS = 128


class Updates:
    """The optimisers of one run of ``steps`` steps. ``train`` explains the arguments."""

    def __init__(
        self,
        objective: nn.Module,
        *,
        steps: int,
        batch_size: int,
        learning_rate: float,
        isometry_rate: float | None,
        schedule: str,
    ) -> None:
        self.steps, self.cycle = steps, schedule == "cycle"
        decay = _WEIGHT_DECAY if self.cycle else 0.0
        isometries, ordinary = split_parameters(objective)
        front_ends = [part for part in objective.modules() if isinstance(part, FrontEnd)]
        chosen = {id(weight) for part in front_ends for weight in part.hidden_weights()}
        self.optimizers: list[Optimizer] = []
        if isometries:
            rate = isometry_rate or learning_rate * _CAYLEY_RATE
            self.optimizers.append(CayleyAdam(isometries, rate))
        if hidden := [p for p in ordinary if id(p) in chosen]:
            self.optimizers.append(Muon(hidden, learning_rate * _MUON_RATE, decay))
        if rest := [p for p in ordinary if id(p) not in chosen]:
            layers = (part for part in objective.modules() if isinstance(part, CStarLayer))
            crossing = {id(layer.cross) for layer in layers if self.cycle}
            groups: list[dict[str, Any]] = [{"params": [p for p in rest if id(p) not in crossing]}]
            groups += [
                {"params": [p], "lr": learning_rate * min(1, _CROSS_INPUTS / p.shape[2])}
                for p in rest
                if id(p) in crossing
            ]
            fused = not any(p.is_complex() for p in rest)
            self.optimizers.append(AdamW(groups, learning_rate, weight_decay=decay, fused=fused))
        for group in self._groups():
            group["peak"] = group["lr"]
        self.periods = [
            (pairs, math.ceil(_ROWS_PER_COLUMN * columns / batch_size))
            for pairs in isometries
            if self.cycle and (columns := pairs.shape[-2]) >= _LARGE_COLUMNS
        ]

    @contextmanager
    def resting(self, step: int) -> Iterator[None]:
        """Give no gradient to the large isometries that sit this step out."""
        idle = [pairs for pairs, period in self.periods if step % period]
        if len(idle) == sum(len(group["params"]) for group in self._groups()):
            idle = []  # Nothing else would learn.
        try:
            for pairs in idle:
                pairs.requires_grad_(False)
            yield
        finally:
            for pairs in idle:
                pairs.requires_grad_(True)

    def apply(self, step: int) -> None:
        """Move every weight that has a gradient, and drop the gradients."""
        rising = (step + 1) / (_WARM_UP * self.steps)
        falling = (self.steps - step) / ((1 - _WARM_UP) * self.steps)
        for group in self._groups():
            group["lr"] = group["peak"] * (min(1, rising, falling) if self.cycle else 1)
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()

    def state_dict(self) -> list[dict[str, Any]]:
        """Return the optimisers' moments."""
        return [optimizer.state_dict() for optimizer in self.optimizers]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        """Take back what ``state_dict`` gave."""
        for optimizer, state in zip(self.optimizers, states, strict=True):
            optimizer.load_state_dict(state)

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]
