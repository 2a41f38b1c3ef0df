"""The recurrent encoder."""

import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.utils.validation import validate_data

from .._checks import check_choice, check_memory, check_qubits
from ..nn.team import fingerprint
from .encoder import check_states_size
from .learned_encoder import LearnedEncoder
from .series import Batches, alike_in_length, names_channels, padded, read_series
from .trained import check_in_range

_WIDTH = 64
_STEPS_AT_ONCE = 4096


@dataclass(frozen=True)
class SeriesMemory:
    """All that ``CStarSequenceEncoder.advance`` keeps of the steps so far. Its size is bounded.

    Attributes:
        held: Each series' recurrent vectors, ``(n, circuits, 2**num_qubits)``.
        recent: What the front end made of each series' last steps, as far back as it looks.
        owner: Identifies the fitted encoder.
    """

    held: np.ndarray
    recent: np.ndarray
    owner: str


class CStarSequenceEncoder(LearnedEncoder):
    """Learns to turn time series into states: one for each step, from that step and its past.

    ``X`` is ``(n, channels, time)``, ``(n, time)`` for one channel, or a list of
    ``(channels, time)`` arrays of any lengths. Each channel is scaled for you. A series' state is
    that of its last step, and its circuit is a ``StatePreparation``.

    Args:
        num_qubits: Qubits per circuit, up to 12.
        num_circuits: How many circuits. All get the same series.
        num_layers: C*-algebra layers between the memory and the state.
        objective: ``"supervised"`` trains the last state on ``y``. ``"reconstruct"`` reads no
            labels, and trains every step's state to recall that step and its past. ``"auto"`` is
            supervised when ``y`` is given.
        interaction: Whether circuits feed each other.
        mixing: ``"gated"``: temporal convolutions, and a memory that learns how long to last. Or
            the ``"paper"``'s: one step at a time, mixed half and half with the last state.

    The other arguments are those of ``CStarEncoder``.

    Attributes:
        network_: The trained ``nn.SequenceEncoder``.
        n_features_in_: The number of channels.

    Example:
        >>> time = np.arange(40)
        >>> X = [np.sin(time[:length] * rate) for length in (30, 40) for rate in (0.2, 0.9)]
        >>> encoder = CStarSequenceEncoder(num_qubits=2, epochs=5).fit(X, [0, 1, 0, 1])
        >>> encoder.transform(X).shape, encoder.transform_steps(X)[0].shape
        ((4, 4), (30, 4))
    """

    def __init__(
        self,
        num_qubits: int = 4,
        num_circuits: int = 1,
        num_layers: int = 1,
        objective: str = "auto",
        *,
        interaction: bool = True,
        mixing: str = "gated",
        target_type: str = "auto",
        epochs: int | str = "auto",
        batch_size: int = 32,
        learning_rate: float = 3e-3,
        standardize: bool = True,
        device: str = "auto",
        progress: bool | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        distributed: bool = True,
        output: str = "states",
        random_state: Any = None,
    ) -> None:
        self.num_qubits = num_qubits
        self.num_circuits = num_circuits
        self.num_layers = num_layers
        self.objective = objective
        self.interaction = interaction
        self.mixing = mixing
        self.target_type = target_type
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.standardize = standardize
        self.device = device
        self.progress = progress
        self.checkpoint = checkpoint
        self.distributed = distributed
        self.output = output
        self.random_state = random_state

    def transform_steps(self, X: Any, circuit: int = 0) -> np.ndarray | list[np.ndarray]:
        """Return the state after every step: ``(n, time, 2**num_qubits)``, or a list for a list."""
        return _like(X, self._select(circuit)._run(self._read(X), every_step=True))

    def advance(
        self, X: Any, memory: SeriesMemory | None = None, circuit: int = 0
    ) -> tuple[np.ndarray | list[np.ndarray], SeriesMemory]:
        """Carry series forward by new steps, at a cost that does not grow with their past.

        Args:
            X: The new steps of each series, at least one.
            memory: What the last call returned, which is left as it is; ``None`` to start.
            circuit: Which of the net's circuits gives the states.

        Returns:
            The new steps' states, as from ``transform_steps``, and the memory for the next call.

        Raises:
            ValueError: If ``memory`` is of other series or of another encoder.
        """
        series = self._read(X)
        memory = self._copy_memory(len(series), memory)
        states = self._select(circuit)._run(series, every_step=True, memory=memory)
        return _like(X, states), memory

    def _samples(self, X: Any, *, reset: bool) -> np.ndarray:
        series = read_series(X, None if reset else self.n_features_in_)
        named = X if names_channels(X) else series
        validate_data(self, named, reset=reset, skip_check_array=True, ensure_2d=False)
        if reset:
            self.n_features_in_, self.input_shape_ = series[0].shape[1], series[0].shape[1:]
        return series

    def _count_qubits(self, samples: np.ndarray) -> int:
        return check_qubits(self.num_qubits, dense=True)

    def _choose_architecture(
        self, samples: np.ndarray, objective: dict[str, Any] | None
    ) -> dict[str, Any]:
        check_choice("mixing", self.mixing, ("gated", "paper"))
        rows, longest = min(len(samples), 2 * self.batch_size), max(map(len, samples))
        if longest == 1 < self.n_features_in_:
            raise ValueError(
                f"X must be (n, channels, time); got {self.n_features_in_} channels of one step. "
                "If it is (n, time, 1), pass X[:, :, 0]."
            )
        per_step = 160 * _WIDTH + 160 * self.num_circuits * 2**self.num_qubits_
        check_memory(
            rows * longest * (per_step + 40 * self.n_features_in_),
            f"Training on batches of series of {longest:,} steps",
            "Lower batch_size, or cut the series into windows.",
        )
        dilations = [1, 2, 4, 8] if self.mixing == "gated" else [0, 0]
        return {
            "input_shape": [self.n_features_in_],
            "front_end": {
                "kind": "temporal",
                "num_inputs": self.n_features_in_,
                "width": _WIDTH,
                "dilations": dilations,
                "dropout": 0.1 if objective else 0.0,
            },
            "mixing": self.mixing,
            "ansatz": self._dense_ansatz(),
            "objective": objective or {"kind": "recall", "width": 128},
        }

    def _training_input(self, samples: np.ndarray) -> tuple[Any, np.ndarray]:
        return Batches(samples), np.concatenate(samples)

    def _encode(self, samples: np.ndarray) -> np.ndarray:
        return np.concatenate(self._run(samples, every_step=False))

    def _copy_memory(self, count: int, memory: Any) -> SeriesMemory:
        """Return a copy of ``memory`` or, for ``None``, the zeros that series start from."""
        front_end, ansatz = self.network_.front_end, self.network_.ansatz
        owner = fingerprint(front_end.output.bias)
        if memory is None:
            shape = count, front_end.reach, front_end.output.in_features
            check_memory(16 * math.prod(shape), "The memory of these series", "Pass fewer of them.")
            held = np.zeros((count, ansatz.num_circuits, 2**self.num_qubits_), np.complex128)
            return SeriesMemory(held, np.zeros(shape), owner)
        if not isinstance(memory, SeriesMemory) or memory.owner != owner:
            raise ValueError("memory must be what this fitted encoder's advance returned, or None.")
        if len(memory.held) != count:
            raise ValueError(f"memory is of {len(memory.held)} series, but X has {count}.")
        return SeriesMemory(memory.held.copy(), memory.recent.copy(), owner)

    def _run(
        self, series: np.ndarray, *, every_step: bool, memory: SeriesMemory | None = None
    ) -> list[np.ndarray]:
        """Return each series' states, or only its last, and bring any ``memory`` up to date."""
        lengths = np.array([len(values) for values in series])
        check_states_size(lengths.sum() if every_step else len(series), self.num_qubits_)
        found: list[list[np.ndarray]] = [[] for _ in series]
        with self._inference(lengths.sum() * _WIDTH) as (network, device):
            encoder = network.encoder
            for rows in alike_in_length(lengths + encoder.front_end.reach, _STEPS_AT_ONCE):
                kept = () if memory is None else (memory.held, memory.recent)
                carried = [torch.from_numpy(part[rows]).to(device) for part in kept]
                for start in range(0, lengths[rows[0]], _STEPS_AT_ONCE):
                    new = [values[start : start + _STEPS_AT_ONCE] for values in series[rows]]
                    batch, ends = torch.from_numpy(padded(new)).to(device), [*map(len, new)]
                    memories, recent = encoder.resume(batch, *carried)
                    held = memories[np.arange(len(rows)), np.array(ends) - 1]
                    check_in_range(held.numpy(force=True), rows)
                    states = encoder.states(memories if every_step else held[:, None])
                    states, carried = states[:, :, self._circuit].numpy(force=True), [held, recent]
                    for row, end, own in zip(rows, ends, states, strict=True):
                        found[row].append(own[:end])
                for part, values in zip(kept, carried, strict=False):
                    part[rows] = values.numpy(force=True)
        return [np.concatenate(parts if every_step else parts[-1:]) for parts in found]


def _like(X: Any, states: list[np.ndarray]) -> np.ndarray | list[np.ndarray]:
    """Return the series' states as a list if ``X`` is one or their lengths differ, else stacked."""
    ragged = isinstance(X, list | tuple) or len(set(map(len, states))) > 1
    return states if ragged else np.stack(states)
