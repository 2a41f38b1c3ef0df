"""The two ways in which a front end's ``num_inputs`` real numbers become a state."""

import torch
from torch import Tensor, nn

from .._checks import check_choice, check_int, check_qubits
from .layers import CStarLayer, Normalize, Scale
from .weights import Isometry


class DenseAnsatz(nn.Module):
    """The paper's ansatz: ``U_L … U_1 |q⟩``, each layer a learned unitary on all qubits.

    The input holds the real and imaginary part of each amplitude of ``q``. Several circuits all
    start from that ``q``, and calling the module gives the first one's unit state.

    Args:
        num_qubits: Qubits per circuit.
        num_layers: How many ``CStarLayer``s.
        num_circuits: How many circuits.
        interaction: Whether circuits feed each other.
        activation: ``"normalize"``, on ``q`` and after every layer; or ``"scale"``, once.
    """

    def __init__(
        self,
        num_qubits: int,
        num_layers: int = 2,
        *,
        num_circuits: int = 1,
        interaction: bool = True,
        activation: str = "normalize",
    ) -> None:
        super().__init__()
        check_choice("activation", activation, ("normalize", "scale"))
        self.num_qubits = check_qubits(num_qubits, dense=True)
        self.num_inputs = 2 * 2**self.num_qubits
        self.num_circuits = check_int("num_circuits", num_circuits)
        self.interaction, self.scales = interaction and num_circuits > 1, activation == "scale"
        self.normalize, self.scale = Normalize(), Scale()
        self.layers = nn.Sequential(
            *(
                CStarLayer(num_qubits, num_circuits, interaction=interaction)
                for _ in range(check_int("num_layers", num_layers))
            )
        )

    def prepare(self, inputs: Tensor) -> Tensor:
        """Return the unit states ``(batch, dim)`` that enter the first layer."""
        return self.normalize(self._amplitudes(inputs))

    def unitaries(self, circuit: int = 0) -> Tensor:
        """Return one circuit's diagonal blocks ``(num_layers, dim, dim)``, in the order applied."""
        return torch.stack(
            [part()[circuit] for part in self.modules() if isinstance(part, Isometry)]
        )

    def evolve(self, states: Tensor) -> Tensor:
        """Pass ``(..., circuits, dim)`` through the layers and the activation."""
        for layer in self.layers:
            states = layer(states)
            if self.interaction and not self.scales:  # A unitary alone keeps the length.
                states = self.normalize(states)
        return self.scale(states) if self.scales else states

    def vectors(self, inputs: Tensor) -> Tensor:
        """Return every circuit's output ``(batch, circuits, dim)``; scaled ones are not unit."""
        first = self._amplitudes(inputs) if self.scales else self.prepare(inputs)
        return self.evolve(first[:, None].expand(-1, self.num_circuits, -1))

    def circuit_states(self, inputs: Tensor) -> Tensor:
        """Return every circuit's unit state, ``(batch, circuits, dim)``."""
        return self.normalize(self.vectors(inputs)) if self.scales else self.vectors(inputs)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.circuit_states(inputs)[:, 0]

    def _amplitudes(self, inputs: Tensor) -> Tensor:
        _check_inputs(inputs, self.num_inputs)
        return torch.complex(inputs[:, 0::2], inputs[:, 1::2])


class LineAnsatz(nn.Module):
    """Rotations by the input angles, alternating with two-qubit blocks on a line.

    Each of ``num_layers + 1`` rounds applies ``u3(θ, φ, 0)`` to every qubit, and the input is
    ordered as ``(round, qubit, [θ, φ])``. After each round but the last come blocks on the
    neighbours ``(0, 1), (2, 3), …`` or, after odd rounds, ``(1, 2), (3, 4), …``.

    Args:
        num_qubits: The length of the line.
        num_layers: How many layers of blocks.
        entangler: ``"unitary"`` for learned blocks, ``"cz"``, or ``None`` for no blocks.

    Attributes:
        layout: For each layer, the lower qubit of each block.
    """

    def __init__(
        self, num_qubits: int, num_layers: int = 2, entangler: str | None = "unitary"
    ) -> None:
        super().__init__()
        check_choice("entangler", entangler, ("unitary", "cz", None))
        self.num_qubits, self.entangler = check_qubits(num_qubits), entangler
        self.layout = [
            list(range(layer % 2, self.num_qubits - 1, 2)) if entangler else []
            for layer in range(check_int("num_layers", num_layers))
        ]
        self.num_inputs = 2 * self.num_qubits * (len(self.layout) + 1)
        count = sum(map(len, self.layout)) if entangler == "unitary" else 0
        self.blocks = Isometry(4, 4, stack=(count,))

    def unitaries(self) -> Tensor:
        """Return the blocks ``(count, 4, 4)`` in ``layout``'s order; the lower qubit is bit 0."""
        if self.entangler != "cz":
            return self.blocks()
        cz = self.blocks().new_tensor([1, 1, 1, -1]).diag()
        return cz.expand(sum(map(len, self.layout)), 4, 4)

    def forward(self, inputs: Tensor) -> Tensor:
        _check_inputs(inputs, self.num_inputs)
        batch = len(inputs)
        theta, phi = inputs.reshape(batch, -1, self.num_qubits, 2).permute(3, 1, 2, 0)
        cos, sin = (theta / 2).cos(), (theta / 2).sin()
        phase = torch.complex(phi.cos(), phi.sin())
        # Transposed, because they multiply row vectors: (round, qubit, batch, 2, 2).
        rotations = torch.stack([cos, phase * sin, -sin, phase * cos], -1).unflatten(-1, (2, 2))
        first, *later = rotations
        states = first.new_ones(batch, 1)
        for column in first[:, :, 0]:
            states = (column[:, :, None] * states[:, None, :]).flatten(1)
        blocks = iter(self.unitaries())
        for lows, gates in zip(self.layout, later, strict=True):
            for low in lows:
                pairs = states.reshape(-1, 4, 2**low).mT
                states = (pairs.reshape(-1, 4) @ next(blocks).mT).view(pairs.shape).mT
            # Each product turns the top qubit and moves it to the bottom; all n restore the order.
            for gate in reversed(gates.unbind()):
                states = states.reshape(batch, 2, -1).mT @ gate
        return states.reshape(batch, -1)


def _check_inputs(inputs: Tensor, count: int) -> None:
    if inputs.shape[1:] != (count,):
        raise ValueError(f"inputs must have shape (batch, {count}); got {tuple(inputs.shape)}.")
