"""The two ways in which a front end's ``num_inputs`` real numbers become a state."""

from functools import reduce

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
        batch, dim = len(inputs), 2**self.num_qubits
        theta, phi = inputs.T.reshape(-1, self.num_qubits, 2, batch).contiguous().unbind(2)
        cos, sin = (theta / 2).cos(), (theta / 2).sin()
        phase = torch.complex(phi.cos(), phi.sin())
        # Transposed, because they multiply row vectors: (round, qubit, 2, 2, batch). With the
        # batch last, arithmetic on such small matrices is vectorised.
        rotations = torch.stack([cos, phase * sin, -sin, phase * cos], 2).unflatten(2, (2, 2))
        first, *later = rotations
        blocks = self.unitaries().mT.split(list(map(len, self.layout)))
        layers = map(_factors, later, self.layout, blocks)
        # The first layer leaves a product of small states, so it never touches a long vector.
        starts = zip(_factors(first[:, :1], self.layout[0], None), next(layers), strict=True)
        parts = [(start.transpose(0, 1) * gate).sum(0).T.contiguous() for start, gate in starts]
        states = reduce(lambda low, high: (high[:, :, None] * low[:, None]).flatten(1), parts)
        for factors in layers:
            # Each product turns the top qubits and moves them to the bottom, in a full circle.
            for gate in reversed(_merged(factors, dim)):
                states = (
                    states.reshape(batch, len(gate), -1).mT @ gate.permute(2, 0, 1).contiguous()
                )
        return states.reshape(batch, dim)


def _factors(turns: Tensor, lows: list[int], blocks: Tensor | None) -> list[Tensor]:
    """Return a layer as a matrix for each pair or lone qubit, lowest first: blocks, then turns."""
    if not lows:
        return list(turns)
    below, paired, above = turns.tensor_split([lows[0], lows[-1] + 2])
    pairs = _kron(*paired.unflatten(0, (-1, 2)).unbind(1))
    if blocks is not None:
        pairs = (blocks @ pairs.flatten(2)).view(pairs.shape)
    return [*below, *pairs, *above]


def _merged(factors: list[Tensor], dim: int) -> list[Tensor]:
    """Join neighbours into larger matrices, which take fewer and quicker passes over a state."""
    merged = factors[:1]
    for factor in factors[1:]:
        if (side := len(merged[-1]) * len(factor)) <= 16 and side**2 <= dim:
            merged[-1] = _kron(merged[-1], factor)
        else:
            merged.append(factor)
    return merged


def _kron(low: Tensor, high: Tensor) -> Tensor:
    """Return the Kronecker product of ``(..., rows, columns, batch)`` matrices."""
    product = high[..., :, None, :, None, :] * low[..., None, :, None, :, :]
    return product.flatten(-3, -2).flatten(-4, -3)


def _check_inputs(inputs: Tensor, count: int) -> None:
    if inputs.shape[1:] != (count,):
        raise ValueError(f"inputs must have shape (batch, {count}); got {tuple(inputs.shape)}.")
