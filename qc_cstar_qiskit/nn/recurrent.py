"""The recurrent encoder: series in, a state for each step out.

A batch of series is ``(batch, time, channels)``, with NaN after the end of the shorter ones.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .._checks import check_choice, check_int
from .ansatz import DenseAnsatz
from .encoder import Standardize
from .front_ends import FrontEnd
from .layers import CStarNet, Normalize
from .weights import weight_dtype


class TemporalFrontEnd(FrontEnd):
    """Residual causal convolutions over ``(batch, time, channels)``, with an output at each step.

    Args:
        num_inputs: Channels.
        num_outputs: Numbers to emit at each step.
        width: The hidden channels.
        dilations: The spacing of each convolution's three taps. With 0 it sees one step only.
        dropout: The share of each hidden layer that is dropped in training.

    Attributes:
        reach: How many earlier steps an output depends on.
    """

    def __init__(
        self,
        num_inputs: int,
        num_outputs: int,
        *,
        width: int = 64,
        dilations: Sequence[int] = (1, 2, 4, 8),
        dropout: float = 0.1,
    ) -> None:
        layers: list[nn.Module] = [nn.Linear(check_int("num_inputs", num_inputs), width)]
        layers += [_CausalBlock(width, dilation, dropout) for dilation in dilations]
        super().__init__([*layers, nn.LayerNorm(width)], width, num_outputs)
        self.reach = 2 * sum(dilations)

    def resume(
        self, steps: Tensor, lengths: Tensor, recent: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Return the outputs at new steps, and ``recent`` after each row's ``lengths`` of them.

        ``recent`` is ``(batch, reach, width)``: each convolution's last inputs, if any.
        """
        first, *blocks, norm = self.hidden.children()
        steps, rows, kept = first(steps), torch.arange(len(steps))[:, None], []
        if recent is None:
            recent = steps.new_zeros(()).expand(len(steps), self.reach, steps.shape[2])
        sizes = [2 * block.dilation for block in blocks if isinstance(block, _CausalBlock)]
        for block, before in zip(blocks, recent.split(sizes, 1), strict=True):
            padded = torch.cat([before, steps], 1)
            kept.append(padded[rows, lengths[:, None] + torch.arange(before.shape[1]).to(lengths)])
            steps = block(steps, padded)
        return self.output(norm(steps)), torch.cat(kept, 1)


class GatedMemory(nn.Module):
    """``h_t = λ h_{t−1} + g_t q̂_t``, where ``g_t`` is the length of the front end's output.

    Each amplitude learns its own ``λ``: a phase gate, and a memory that starts between three steps
    and ten thousand. The length of ``h`` is kept, and weighs the past against each new step.
    """

    def __init__(self, num_qubits: int, num_circuits: int) -> None:
        super().__init__()
        shape = num_circuits, 2**num_qubits
        # The first amplitudes forget slowest.
        self.fading = nn.Parameter(torch.linspace(-math.log(1e4), -1, shape[1]).repeat(shape[0], 1))
        self.turning = nn.Parameter(torch.randn(shape))

    def forward(self, inputs: Tensor, held: Tensor | None = None) -> Tensor:
        rate = self.fading.exp()
        factor = torch.polar((-rate).exp(), rate * self.turning)
        terms = inputs[:, :, None].expand(-1, -1, *factor.shape)
        if held is not None:
            terms = torch.cat([terms[:, :1] + (factor * held)[:, None], terms[:, 1:]], 1)
        return _scan(factor, terms)


class HalfMemory(nn.Module):
    """The paper's rule, ``q_t ∝ f(q_{t−1}) + q̂_t`` with a C*-algebra net ``f``. It forgets fast."""

    def __init__(
        self, num_qubits: int, num_circuits: int, num_layers: int, interaction: bool
    ) -> None:
        super().__init__()
        self.net = CStarNet(num_qubits, [num_circuits] * (num_layers + 1), interaction=interaction)
        self.normalize, self.num_circuits = Normalize(), num_circuits

    def forward(self, inputs: Tensor, held: Tensor | None = None) -> Tensor:
        news = self.normalize(inputs)[:, :, None].expand(-1, -1, self.num_circuits, -1)
        state, states = torch.zeros_like(news[:, 0]) if held is None else held, []
        for new in news.unbind(1):
            carried = self.net(state) * (state != 0).any(-1, keepdim=True)
            states.append(state := self.normalize(carried + new))
        return torch.stack(states, 1)


class SequenceEncoder(nn.Module):
    """Scaling, a front end at each step, a memory, then a C*-algebra net.

    Args:
        standardize: The scaling of each channel.
        front_end: Emits ``ansatz.num_inputs`` numbers at each step.
        ansatz: The net that turns the memory into the states that leave.
        mixing: ``"gated"`` for ``GatedMemory``, or the ``"paper"``'s ``HalfMemory``.
    """

    def __init__(
        self,
        standardize: Standardize,
        front_end: TemporalFrontEnd,
        ansatz: DenseAnsatz,
        mixing: str = "gated",
    ) -> None:
        super().__init__()
        check_choice("mixing", mixing, ("gated", "paper"))
        self.standardize, self.front_end, self.ansatz = standardize, front_end, ansatz
        shape = ansatz.num_qubits, ansatz.num_circuits
        self.memory = (
            GatedMemory(*shape)
            if mixing == "gated"
            else HalfMemory(*shape, len(ansatz.layers), ansatz.interaction)
        )

    def scaled(self, series: Tensor) -> Tensor:
        """Return the scaled series, with zeros after their ends."""
        scaled = self.standardize(series.nan_to_num()).view(series.shape)
        return (scaled * ~series.isnan()).to(weight_dtype(self.front_end))

    def memories(self, series: Tensor) -> Tensor:
        """Return the memory after each step, ``(batch, time, circuits, dim)``.

        Those after a series' end mean nothing.
        """
        return self._remember(self.front_end(self.scaled(series)), None)

    def resume(
        self, series: Tensor, held: Tensor | None = None, recent: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return ``memories`` for steps that follow the memory ``held``, and the next ``recent``.

        ``recent`` is the front end's. At the start of a series, both are ``None`` or zeros.
        """
        parts, recent = self.front_end.resume(self.scaled(series), count_steps(series), recent)
        return self._remember(parts, held), recent

    def states(self, memories: Tensor) -> Tensor:
        """Return the unit states ``(..., circuits, dim)`` that memories stand for."""
        return self.ansatz.evolve(self.ansatz.normalize(memories))

    def circuit_states(self, series: Tensor) -> Tensor:
        """Return each series' last states, ``(batch, circuits, dim)``."""
        last = count_steps(series) - 1
        return self.states(self.memories(series)[torch.arange(len(series)), last])

    def forward(self, series: Tensor) -> Tensor:
        return self.circuit_states(series)[:, 0]

    def _remember(self, parts: Tensor, held: Tensor | None) -> Tensor:
        parts = parts.to(weight_dtype(self.ansatz))
        return self.memory(torch.complex(parts[..., 0::2], parts[..., 1::2]), held)


def count_steps(series: Tensor) -> Tensor:
    """Return the length of each series of a batch."""
    return (~series[..., 0].isnan()).sum(1)


class _CausalBlock(nn.Module):
    def __init__(self, width: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.dilation = check_int("dilations", dilation, low=0)
        self.taps = nn.Linear((3 if dilation else 1) * width, width)
        self.dropout = nn.Dropout1d(dropout)

    def forward(self, steps: Tensor, padded: Tensor | None = None) -> Tensor:
        seen = steps
        if gap := self.dilation:
            padded = nn.functional.pad(steps, (0, 0, 2 * gap, 0)) if padded is None else padded
            seen = torch.cat([padded[:, : -2 * gap], padded[:, gap:-gap], steps], -1)
        return steps + self.dropout(self.taps(seen).relu().mT).mT


def _scan(factor: Tensor, terms: Tensor) -> Tensor:
    """Return every ``h_t = factor · h_{t−1} + terms_t``, in linear work and logarithmic depth."""
    if (length := terms.shape[1]) == 1:
        return terms
    if length % 2:
        terms = torch.cat([terms, torch.zeros_like(terms[:, :1])], 1)
    even, odd = terms.unflatten(1, (-1, 2)).unbind(2)
    at_odd = _scan(factor * factor, factor * even + odd)
    before = torch.cat([torch.zeros_like(at_odd[:, :1]), at_odd[:, :-1]], 1)
    return torch.stack([factor * before + even, at_odd], 2).flatten(1, 2)[:, :length]
