"""What an encoder is trained for. Each objective maps a batch to one loss per sample."""

import math

import torch
from torch import Tensor, nn

from .._checks import check_int
from .encoder import StateEncoder
from .layers import Normalize
from .readouts import Observables, Projectors
from .weights import complex_parameter, squared_abs


class ClassObjective(nn.Module):
    """Cross-entropy of ``softmax(sharpness · |⟨p_c|q⟩|²)``, with a learned state ``p_c`` per class.

    It draws each class toward its own state, which is what the fidelity kernel needs. The states
    are the paper's orthonormal projectors, unless there are more classes than dimensions.
    """

    def __init__(self, encoder: StateEncoder, num_classes: int, *, sharpness: float = 6.0) -> None:
        super().__init__()
        num_qubits = encoder.ansatz.num_qubits
        fits = check_int("num_classes", num_classes, low=2) <= 2**num_qubits
        self.encoder = encoder
        self.readout = (Projectors if fits else _Prototypes)(num_qubits, num_classes)
        # The logits are bounded, so outweighing more rivals takes a wider range.
        self.sharpness = sharpness + max(0.0, 2 * math.log(num_classes / 10))

    def forward(self, samples: Tensor, labels: Tensor) -> Tensor:
        logits = self.sharpness * self.readout(self.encoder(samples))
        return nn.functional.cross_entropy(logits, labels.long(), reduction="none")


class RegressionObjective(nn.Module):
    """Squared error between learned observables and standardised ``(batch, num_targets)`` values.

    A target that is an observable of the state is one that the fidelity kernel can express.
    """

    def __init__(self, encoder: StateEncoder, num_targets: int = 1) -> None:
        super().__init__()
        self.encoder = encoder
        self.readout = Observables(encoder.ansatz.num_qubits, num_targets)

    def forward(self, samples: Tensor, targets: Tensor) -> Tensor:
        # Observables start with eigenvalues in [−2, 2]; standardised targets reach further.
        values = 2 * self.readout(self.encoder(samples))
        return (values - targets.to(values.dtype)).square().mean(-1)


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
        self, encoder: StateEncoder, *, width: int = 256, noise: float = 0.3, repulsion: float = 0.3
    ) -> None:
        super().__init__()
        self.encoder, self.noise, self.repulsion = encoder, noise, repulsion
        self.probes = complex_parameter(2**encoder.ansatz.num_qubits, width, std=0.4)
        self.decoder = nn.Sequential(
            nn.BatchNorm1d(width),
            nn.Linear(width, width),
            nn.GELU(),
            nn.Linear(width, math.prod(encoder.standardize.input_shape)),
        )

    def decode(self, states: Tensor) -> Tensor:
        """Return the flat, scaled samples that ``states`` describe."""
        return self.decoder(squared_abs(states @ torch.view_as_complex(self.probes)))

    def forward(self, samples: Tensor) -> Tensor:
        states = seen = self.encoder(samples)
        if self.training:
            seen = states + torch.randn_like(states) * (self.noise / states.shape[-1] ** 0.5)
        decoded = self.decode(seen)
        wanted = self.encoder.standardize(samples).flatten(1).to(decoded.dtype)
        crowding = squared_abs(states @ states.mH).mean(-1)
        return (decoded - wanted).square().mean(-1) + self.repulsion * crowding


class _Prototypes(nn.Module):
    """Fidelities with learned states that need not be orthogonal."""

    def __init__(self, num_qubits: int, count: int) -> None:
        super().__init__()
        self.vectors = complex_parameter(count, 2**num_qubits, std=2 ** (-num_qubits / 2))
        self.normalize = Normalize()

    def forward(self, states: Tensor) -> Tensor:
        return squared_abs(states @ self.normalize(torch.view_as_complex(self.vectors)).mH)
