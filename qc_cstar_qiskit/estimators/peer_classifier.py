"""The paper's classifier, spread over processes that each keep their own data."""

from typing import Any

import numpy as np
import torch

from ..circuits.dilations import BlockEncoding
from ..nn.team import Team
from .cstar_classifier import CStarClassifier
from .trained import Step
from .validation import read_classes

# Every peer must cut its rows into the same blocks, whatever its number of columns.
_BLOCK_WIDTH = 512


class PeerClassifier(CStarClassifier):
    """One peer's part of a ``CStarClassifier`` whose circuits are spread over ``torchrun``'s ranks.

    Each peer passes its own ``X`` and ``y``, with equally many rows, and owns ``num_circuits``
    circuits, their rows of each layer, and its front end. Row ``i`` of every peer enters the net
    together. States and their gradients cross between peers, as do the gradients of the shared
    projectors. That is not private: states tell much about their samples.

    With interaction, every method that takes ``X`` must be called by all the peers, with equally
    many rows. Each gets the result of its own circuits. ``save`` writes one peer's part.

    The arguments are those of ``CStarClassifier``, apart from ``shard_size`` and ``distributed``,
    which keep their defaults.
    """

    def block_encoding(self, layer: int) -> BlockEncoding:
        """Raise ``ValueError``: no peer holds a whole layer."""
        raise ValueError("A peer holds only its own rows of a layer. Use diagonal_block.")

    def _team(self) -> Team:
        if not self.distributed or (team := Team.join()).size < 2:
            raise ValueError(
                "PeerClassifier needs at least two processes and distributed=True. Start it with "
                "torchrun, or use CStarClassifier(views=…) in one process."
            )
        return team

    def _read_labels(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A peer may lack a class, so the classes are those of all."""
        own, labels = read_classes(targets)
        everyone = self._team().gather(own)
        if len({isinstance(classes[0], str) for classes in everyone}) > 1:
            raise ValueError("y is text in one peer and numbers in another. Make them one type.")
        classes = np.unique(np.concatenate(everyone))
        return classes, np.searchsorted(classes, own)[labels]

    def _choose_architecture(self, circuits: int) -> dict[str, Any]:
        if self.shard_size is not None:
            raise ValueError("A peer's circuits get all its rows. Leave out shard_size.")
        architecture, team = super()._choose_architecture(circuits), self._team()
        net = architecture["classifier"]
        net["interaction"] = bool(self.interaction)
        team.agree({**net, "views": None}, "their net", "Give every peer the same settings.")
        net["peer"] = [team.rank, team.size]
        return architecture

    def _deal(self, num_rows: int, circuits: int) -> None:
        self._team().agree(num_rows, "their number of rows", "Give every peer as many.")

    def _shared_part(self) -> torch.nn.Module:
        return self._trained.readout

    def _distinct(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows that are equal here may differ in another peer."""
        return np.arange(len(samples)), np.arange(len(samples))

    def _apply(self, function: Step, rows: np.ndarray, *, width: int | None = None) -> np.ndarray:
        net = self.architecture_["classifier"]
        if net["interaction"]:
            team = self._team()
            if any(team.gather([team.rank, team.size] != net["peer"])):
                raise ValueError(
                    f"This is peer {net['peer'][0]} of {net['peer'][1]}, in rank {team.rank} of "
                    f"{team.size}. Load each peer's model in the rank that trained it."
                )
            # The loss is summed over the peers, so it is the same in all the parts of one model.
            team.agree(self.loss_history_, "their training run", "Load the parts of one model.")
            team.agree(len(rows), "their number of rows", "Give every peer as many.")
        return super()._apply(function, rows, width=_BLOCK_WIDTH)
