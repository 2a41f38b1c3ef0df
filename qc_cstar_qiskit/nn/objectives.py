"""What an encoder is trained for. Each objective maps a batch to one loss per sample.

Several circuits share the readout, and their losses are averaged.
"""

import math

import torch
from torch import Tensor, nn

from .._checks import check_int
from .encoder import StateEncoder
from .layers import Normalize
from .readouts import Observables, Projectors
from .recurrent import SequenceEncoder, count_steps
from .weights import complex_parameter, squared_abs

Encoder = StateEncoder | SequenceEncoder


class ClassObjective(nn.Module):
    """Cross-entropy of ``softmax(sharpness · |⟨p_c|q⟩|²)``, with a learned state ``p_c`` per class.

    It draws each class toward its own state, which is what the fidelity kernel needs. The states
    are the paper's orthonormal projectors, unless there are more classes than dimensions.
    """

    def __init__(self, encoder: Encoder, num_classes: int, *, sharpness: float = 6.0) -> None:
        super().__init__()
        num_qubits = encoder.ansatz.num_qubits
        fits = check_int("num_classes", num_classes, low=2) <= 2**num_qubits
        self.encoder = encoder
        self.readout = (Projectors if fits else _Prototypes)(num_qubits, num_classes)
        # The logits are bounded, so outweighing more rivals takes a wider range.
        self.sharpness = sharpness + max(0.0, 2 * math.log(num_classes / 10))

    def forward(self, samples: Tensor, labels: Tensor) -> Tensor:
        logits = self.sharpness * self.readout(self.encoder.circuit_states(samples))
        labels = labels.long()[:, None].expand(logits.shape[:2])
        return nn.functional.cross_entropy(logits.mT, labels, reduction="none").mean(1)


class RegressionObjective(nn.Module):
    """Squared error between learned observables and standardised ``(batch, num_targets)`` values.

    A target that is an observable of the state is one that the fidelity kernel can express.
    """

    def __init__(self, encoder: Encoder, num_targets: int = 1) -> None:
        super().__init__()
        self.encoder = encoder
        self.readout = Observables(encoder.ansatz.num_qubits, num_targets)

    def forward(self, samples: Tensor, targets: Tensor) -> Tensor:
        # Observables start with eigenvalues in [−2, 2]; standardised targets reach further.
        values = 2 * self.readout(self.encoder.circuit_states(samples))
        return (values - targets.to(values.dtype).reshape(len(values), 1, -1)).square().mean((1, 2))


class ReconstructObjective(nn.Module):
    """Squared error of the scaled sample, decoded from learned measurements of its state.

    The decoder sees only the density matrix, as the kernel does. Reconstruction alone is content
    with nearly equal states, which the kernel cannot tell apart, so two terms spread them out.

    Args:
        encoder: The encoder to train.
        width: The number of measurements, and of the decoder's hidden units.
        noise: The length of the random vector added to each state in training.
        repulsion: The weight of the mean fidelity between the states of a batch.
    """

    def __init__(
        self, encoder: Encoder, *, width: int = 256, noise: float = 0.3, repulsion: float = 0.3
    ) -> None:
        super().__init__()
        self.encoder, self.noise, self.repulsion = encoder, noise, repulsion
        self.probes = complex_parameter(2**encoder.ansatz.num_qubits, width, std=0.4)
        self.decoder = nn.Sequential(
            nn.BatchNorm1d(width),
            nn.Linear(width, width),
            nn.GELU(),
            nn.Linear(width, self._num_outputs()),
        )

    def decode(self, states: Tensor) -> Tensor:
        """Return the flat, scaled samples that ``states`` describe."""
        probes = torch.view_as_complex(self.probes)
        return self.decoder(squared_abs(states.to(probes.dtype) @ probes))

    def forward(self, samples: Tensor) -> Tensor:
        assert isinstance(self.encoder, StateEncoder)
        vectors = self.encoder.vectors(samples)
        wanted = self.encoder.standardize(samples).flatten(1)
        return self._errors(vectors, wanted) + self._crowding(vectors)

    def _num_outputs(self) -> int:
        return math.prod(self.encoder.standardize.input_shape)

    def _errors(self, vectors: Tensor, wanted: Tensor) -> Tensor:
        if self.training:
            spread = squared_abs(vectors).mean(-1, keepdim=True).sqrt()
            vectors = vectors + torch.randn_like(vectors) * (self.noise * spread)
        decoded = self.decode(vectors.flatten(0, 1)).unflatten(0, vectors.shape[:2])
        return (decoded - wanted.to(decoded.dtype)[:, None]).square().mean((1, 2))

    def _crowding(self, vectors: Tensor) -> Tensor:
        states = nn.functional.normalize(vectors, dim=-1).transpose(0, 1)
        return self.repulsion * squared_abs(states @ states.mH).mean((0, 2))


class RecallObjective(ReconstructObjective):
    """Reconstruction for series: each step's state must give back that step and its past.

    The past is some earlier steps, and the mean and the root mean square of all so far. The loss
    is taken at each series' last step and at a few random ones.
    """

    encoder: SequenceEncoder

    _LAGS = (0, 1, 2, 4, 8, 16)
    _STEPS = 8

    def forward(self, samples: Tensor) -> Tensor:
        scaled, lengths = self.encoder.scaled(samples), count_steps(samples)[:, None]
        rows = torch.arange(len(samples), device=samples.device)[:, None]
        steps = (torch.rand(len(rows), self._STEPS, device=rows.device) * lengths).long()
        steps = torch.cat([lengths - 1, steps[:, 1:].minimum(lengths - 1)], 1)
        states = self.encoder.states(self.encoder.memories(samples)[rows, steps])
        earlier = [scaled[rows, (steps - lag).clamp(min=0)] for lag in self._LAGS]
        mean, square = (
            s.cumsum(1)[rows, steps] / (steps[..., None] + 1) for s in (scaled, scaled**2)
        )
        wanted = torch.cat([*earlier, 2 * mean, 2 * square.sqrt()], -1)
        errors = self._errors(states.flatten(0, 1), wanted.flatten(0, 1))
        return errors.view(steps.shape).mean(1) + self._crowding(states[:, 0])

    def _num_outputs(self) -> int:
        return (len(self._LAGS) + 2) * super()._num_outputs()


class ProbabilityObjective(nn.Module):
    """The paper's loss, ``Σᵢ (|⟨pᵢ|q⟩|² − xᵢ)²`` over a learned basis, with ``x`` padded by zeros.

    Args:
        encoder: The encoder to train. Its states have at least as many amplitudes as ``x`` values.
        peak: What the raw samples are divided by, to lie in ``[0, 1]``.
    """

    def __init__(self, encoder: StateEncoder, *, peak: float = 1.0) -> None:
        super().__init__()
        self.encoder, self.peak = encoder, peak
        self.readout = Projectors(encoder.ansatz.num_qubits, 2**encoder.ansatz.num_qubits)

    def decode(self, vectors: Tensor) -> Tensor:
        """Return the flat, raw samples that ``vectors`` describe."""
        values = self.readout(vectors.to(self.readout.vectors().dtype))
        return self.peak * values[..., : math.prod(self.encoder.standardize.input_shape)]

    def forward(self, samples: Tensor) -> Tensor:
        values = self.readout(self.encoder.vectors(samples))
        wanted = samples.flatten(1).to(values.dtype) / self.peak
        wanted = nn.functional.pad(wanted, (0, values.shape[-1] - wanted.shape[-1]))
        return (values - wanted[:, None]).square().sum(-1).mean(1)


class _Prototypes(nn.Module):
    """Fidelities with learned states that need not be orthogonal."""

    def __init__(self, num_qubits: int, count: int) -> None:
        super().__init__()
        self.vectors = complex_parameter(count, 2**num_qubits, std=2 ** (-num_qubits / 2))
        self.normalize = Normalize()

    def forward(self, states: Tensor) -> Tensor:
        return squared_abs(states @ self.normalize(torch.view_as_complex(self.vectors)).mH)
