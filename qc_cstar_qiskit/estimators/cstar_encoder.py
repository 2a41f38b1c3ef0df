"""The learned encoder."""

import math
import os
from typing import Any

import numpy as np
import torch
from qiskit import QuantumCircuit

from .._checks import check_choice, check_qubits
from ..circuits.ansatz import dense_circuits, line_template
from ..nn import DenseAnsatz, LineAnsatz, ReconstructObjective
from . import recipe
from .learned_encoder import LearnedEncoder


class CStarEncoder(LearnedEncoder):
    """Learns to turn samples into states: a classical front end, then layers of unitaries.

    Input is scaled for you. ``X`` of shape ``(n, h, w)`` or ``(n, c, h, w)``, or flat with
    ``input_shape``, is images and gets a convolutional front end.

    Args:
        num_qubits: Up to 20 for ``"line"`` and 12 for ``"dense"``, as memory allows.
        ansatz: ``"line"``, made for devices: rotations by the front end's angles, between
            two-qubit blocks on neighbours. Or ``"dense"``, the paper's: the front end emits every
            amplitude and each layer is a full unitary.
        num_layers: Layers of blocks, or of full unitaries.
        objective: ``"supervised"``, ``"reconstruct"`` (which reads no labels), or ``"auto"``:
            supervised when ``y`` is given.
        input_shape: ``(h, w)`` or ``(c, h, w)``, for flat rows that are images.
        epochs: Passes over the data. ``"auto"`` is ``2400 / √n``, from 213 for the smallest sets.
        device: Where to train, and to encode large inputs: ``"auto"``, ``"cpu"`` or ``"cuda"``.
        random_state: The same seed gives the same model on the same machine.
        entangler: The line's blocks: ``"unitary"`` (learned, 3 CX each), ``"cz"`` or ``None``.
        num_circuits: With ``"dense"``, how many circuits. All get the same sample.
        interaction: Whether those circuits feed each other.
        activation: With ``"dense"``: ``"normalize"``, or ``"scale"``, which leaves each vector a
            length outside its state; see ``norms``.
        loss: For reconstruction: ``"auto"`` decodes the sample with a small network. The paper's
            ``"probabilities"`` fits measurement probabilities to non-negative values.
        front_end: ``"auto"``, ``"mlp"``, ``"conv"``, or a Torch module that maps a batch of
            samples to features. A copy of it is trained, followed by a linear layer.
        target_type: ``"classes"``, ``"continuous"`` or ``"auto"``. Text, and up to 20 distinct
            whole numbers, are classes; so are more, if they are integers without gaps that repeat.
        batch_size: Rows per training step.
        learning_rate: The peak rate; see ``nn.train``.
        standardize: Whether to centre and scale each column, or each channel of images.
        augment: Whether the convolutional front end trains on slightly shifted images. Turn it
            off if a shift by a fourteenth of the image can change the label.
        progress: Whether to show a progress bar. By default, only on a terminal.
        checkpoint: A folder from which the same ``fit`` resumes if it is killed. With one,
            ``random_state=None`` means 0.
        distributed: Whether processes started by ``torchrun`` share the work of one model.
        output: What ``transform`` returns: ``"states"``, or ``"features"`` for a pipeline.

    Attributes:
        network_: The trained ``nn.StateEncoder``.
        architecture_: Every resolved size and choice, as plain data.
        objective_: ``"supervised"`` or ``"reconstruct"``.
        loss_history_: The mean loss of each epoch.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> encoder = CStarEncoder(num_qubits=2, epochs=20, random_state=0).fit(X, y)
        >>> encoder.transform(X).shape
        (150, 4)
        >>> dict(encoder.to_circuits(X[:1])[0].count_ops())
        {'u3': 6, 'unitary': 1}
    """

    def __init__(
        self,
        num_qubits: int = 4,
        ansatz: str = "line",
        num_layers: int = 2,
        objective: str = "auto",
        input_shape: tuple[int, ...] | None = None,
        epochs: int | str = "auto",
        device: str = "auto",
        random_state: Any = None,
        *,
        entangler: str | None = "unitary",
        num_circuits: int = 1,
        interaction: bool = True,
        activation: str = "normalize",
        loss: str = "auto",
        front_end: str | torch.nn.Module = "auto",
        target_type: str = "auto",
        batch_size: int = 128,
        learning_rate: float = 3e-3,
        standardize: bool = True,
        augment: bool = True,
        progress: bool | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        distributed: bool = True,
        output: str = "states",
    ) -> None:
        self.num_qubits = num_qubits
        self.ansatz = ansatz
        self.num_layers = num_layers
        self.objective = objective
        self.input_shape = input_shape
        self.epochs = epochs
        self.device = device
        self.random_state = random_state
        self.entangler = entangler
        self.num_circuits = num_circuits
        self.interaction = interaction
        self.activation = activation
        self.loss = loss
        self.front_end = front_end
        self.target_type = target_type
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.standardize = standardize
        self.augment = augment
        self.progress = progress
        self.checkpoint = checkpoint
        self.distributed = distributed
        self.output = output

    def norms(self, X: Any, circuit: int = 0) -> np.ndarray:
        """Return the length of each row's vector, which is 1 unless ``activation="scale"``.

        The vector is this times ``transform``'s state. No circuit or kernel here includes it.
        """
        samples, index = self._read(X), self._select(circuit)._circuit
        return self._apply(lambda net, x: net.encoder.vectors(x)[:, index].norm(dim=1), samples)

    def reconstruct(self, X: Any, circuit: int = 0) -> np.ndarray:
        """Return each sample as decoded from its state and norm, in the shape and units of ``X``.

        A data frame's columns come in the order that they had in ``fit``.

        Raises:
            ValueError: If the encoder was not fitted with the ``"reconstruct"`` objective.
        """
        samples, index = self._read(X), self._select(circuit)._circuit
        if self.objective_ != "reconstruct":
            raise ValueError("This encoder has no decoder. Fit it with objective='reconstruct'.")

        def decode(net: Any, batch: torch.Tensor) -> torch.Tensor:
            decoded = net.decode(net.encoder.vectors(batch)[:, index])
            scaled = isinstance(net, ReconstructObjective)
            return net.encoder.standardize.inverse(decoded) if scaled else decoded.double()

        # A table with text columns comes back as the numbers that stood for them.
        shape = np.shape(X) if math.prod(np.shape(X)) == samples.size else samples.shape
        return self._apply(decode, samples).reshape(shape)

    def _count_qubits(self, samples: np.ndarray) -> int:
        check_choice("ansatz", self.ansatz, ("line", "dense"))
        return check_qubits(self.num_qubits, dense=self.ansatz == "dense")

    def _check_settings(self, *, labelled: bool) -> str:
        objective = super()._check_settings(labelled=labelled)
        check_choice("entangler", self.entangler, ("unitary", "cz", None))
        check_choice("activation", self.activation, ("normalize", "scale"))
        check_choice("loss", self.loss, ("auto", "probabilities"))
        if self.ansatz == "dense" and self.entangler != "unitary":
            raise ValueError(f"entangler={self.entangler!r} needs ansatz='line'; got 'dense'.")
        if self.ansatz == "line" and (self.num_circuits, self.activation) != (1, "normalize"):
            raise ValueError(
                f"num_circuits={self.num_circuits} with activation={self.activation!r} needs "
                "ansatz='dense'; got 'line'."
            )
        if self.loss != "auto" and objective == "supervised":
            raise ValueError("loss='probabilities' reads no labels. Pass objective='reconstruct'.")
        return objective

    def _choose_architecture(
        self, samples: np.ndarray, objective: dict[str, Any] | None
    ) -> dict[str, Any]:
        self.input_shape_ = recipe.choose_shape(self.input_shape_, self.input_shape)
        ansatz = {**self._dense_ansatz(), "activation": self.activation}
        if self.ansatz == "line":
            sizes = {name: ansatz[name] for name in ("num_qubits", "num_layers")}
            ansatz = {"kind": "line", **sizes, "entangler": self.entangler}
        supervised = objective is not None
        return {
            "input_shape": list(self.input_shape_),
            "front_end": recipe.choose_front_end(
                self.front_end, self.input_shape_, supervised=supervised, augment=self.augment
            ),
            "ansatz": ansatz,
            "objective": objective or self._choose_reconstruction(samples),
        }

    def _choose_reconstruction(self, samples: np.ndarray) -> dict[str, Any]:
        if self.loss == "auto":
            return {"kind": "reconstruct", "width": 256}
        low, peak, least = samples.min(), samples.max(), (samples.shape[1] - 1).bit_length()
        if low < 0 or not peak or check_qubits(self.num_qubits_, dense=True) < least:
            raise ValueError(
                f"loss='probabilities' needs values of at least 0, not all 0, and an outcome for "
                f"each: {least} qubits. Got values from {low} to {peak} and {self.num_qubits_}."
            )
        return {"kind": "probabilities", "peak": float(peak)}

    def _encode(self, samples: np.ndarray) -> np.ndarray:
        """The line's code is its angles."""
        if isinstance(self.network_.ansatz, LineAnsatz):
            return self._apply(lambda net, x: net.encoder.ansatz_inputs(x), samples)
        return self._apply(lambda net, x: net.encoder.circuit_states(x)[:, self._circuit], samples)

    def _states(self, codes: np.ndarray) -> np.ndarray:
        if isinstance(self.network_.ansatz, DenseAnsatz):
            return codes
        width = max(codes.shape[1], 2**self.num_qubits_)
        return self._apply(lambda net, angles: net.encoder.ansatz(angles), codes, width=width)

    def _angles(self, codes: np.ndarray) -> np.ndarray:
        return codes if isinstance(self.network_.ansatz, LineAnsatz) else super()._angles(codes)

    def _template(self, *, elementary: bool = True) -> QuantumCircuit:
        ansatz = self.network_.ansatz
        if isinstance(ansatz, DenseAnsatz):
            return super()._template()
        blocks = ansatz.unitaries().numpy(force=True)
        return line_template(self.num_qubits_, ansatz.layout, blocks, elementary=elementary)

    def _circuits(self, samples: np.ndarray, elementary: bool) -> list[QuantumCircuit]:
        ansatz = self.network_.ansatz
        if isinstance(ansatz, LineAnsatz):
            template = self._template(elementary=elementary)
            return [template.assign_parameters(row) for row in self._encode(samples).tolist()]
        if elementary or ansatz.interaction:  # Then the unitaries alone are not the net.
            return super()._circuits(samples, elementary)
        prepared = self._apply(
            lambda net, x: net.encoder.ansatz.prepare(net.encoder.ansatz_inputs(x)), samples
        )
        return dense_circuits(prepared, ansatz.unitaries(self._circuit).numpy(force=True))
