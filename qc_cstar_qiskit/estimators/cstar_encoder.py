"""The learned encoder."""

from typing import Any

import numpy as np
import torch
from qiskit import QuantumCircuit

from .._checks import check_choice, check_qubits
from ..circuits.ansatz import dense_circuits, line_template
from ..nn import DenseAnsatz, LineAnsatz, ReconstructObjective, StateEncoder
from . import recipe
from .encoder import Encoder
from .trained import Trained
from .validation import read_targets


class CStarEncoder(Trained, Encoder):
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
        device: Where to train: ``"auto"``, ``"cpu"`` or ``"cuda"``. Fitted models use the CPU.
        random_state: The same seed gives the same model on the same machine.
        entangler: The line's blocks: ``"unitary"`` (learned, 3 CX each), ``"cz"`` or ``None``.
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

    _trains = True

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
        front_end: str | torch.nn.Module = "auto",
        target_type: str = "auto",
        batch_size: int = 128,
        learning_rate: float = 3e-3,
        standardize: bool = True,
        augment: bool = True,
        progress: bool | None = None,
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
        self.front_end = front_end
        self.target_type = target_type
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.standardize = standardize
        self.augment = augment
        self.progress = progress
        self.output = output

    @property
    def network_(self) -> StateEncoder:
        """The trained Torch module from raw samples to states."""
        return self._network().encoder

    def reconstruct(self, X: Any) -> np.ndarray:
        """Return each sample as decoded from its state, with the shape and units of ``X``.

        Raises:
            ValueError: If the encoder was not fitted with the ``"reconstruct"`` objective.
        """
        samples, trained = self._read(X), self._trained
        if not isinstance(trained, ReconstructObjective):
            raise ValueError("This encoder has no decoder. Fit it with objective='reconstruct'.")

        def decode(batch: torch.Tensor) -> torch.Tensor:
            states = trained.encoder(batch).to(trained.probes.dtype.to_complex())
            return trained.encoder.standardize.inverse(trained.decode(states))

        return self._apply(decode, samples).reshape(np.shape(X))

    def _count_qubits(self, samples: np.ndarray) -> int:
        check_choice("ansatz", self.ansatz, ("line", "dense"))
        return check_qubits(self.num_qubits, dense=self.ansatz == "dense")

    def _fit(self, samples: np.ndarray, y: Any, class_weights: np.ndarray | None) -> None:
        self.objective_ = self._check_settings(labelled=y is not None)
        self.input_shape_ = recipe.choose_shape(self.input_shape_, self.input_shape)
        if class_weights is not None and not class_weights.all():
            used = class_weights > 0
            samples, y, class_weights = samples[used], y[used], class_weights[used]
        if len(samples) < 2:
            raise ValueError("X must have at least 2 rows to learn from; got 1 sample.")
        data, weights = [samples], None
        objective: dict[str, Any] = {"kind": "reconstruct", "width": 256}
        if self.objective_ == "supervised":
            kind = self.target_type if class_weights is None else "classes"
            objective, targets = recipe.choose_target(read_targets(y, len(samples)), kind)
            data, weights = [samples, targets], class_weights
        with self._seeded():
            self.architecture_ = self._choose_architecture(objective)
            self._train(samples, data, sample_weight=weights)

    def _check_settings(self, *, labelled: bool) -> str:
        """Check what can be checked without data, and return the objective."""
        check_choice("objective", self.objective, ("auto", "supervised", "reconstruct"))
        check_choice("target_type", self.target_type, ("auto", "classes", "continuous"))
        check_choice("entangler", self.entangler, ("unitary", "cz", None))
        self._check_training_settings()
        if self.ansatz == "dense" and self.entangler != "unitary":
            raise ValueError(f"entangler={self.entangler!r} needs ansatz='line'; got 'dense'.")
        if self.objective == "supervised" and not labelled:
            raise ValueError(
                "objective='supervised' requires y to be passed, but the target y is None. "
                "Pass y, or use objective='reconstruct'."
            )
        return "supervised" if labelled and self.objective != "reconstruct" else "reconstruct"

    def _choose_architecture(self, objective: dict[str, Any]) -> dict[str, Any]:
        ansatz = {"num_qubits": self.num_qubits_, "num_layers": int(self.num_layers)}
        blocks = {"entangler": self.entangler} if self.ansatz == "line" else {}
        supervised = self.objective_ == "supervised"
        return {
            "input_shape": list(self.input_shape_),
            "front_end": recipe.choose_front_end(
                self.front_end, self.input_shape_, supervised=supervised, augment=self.augment
            ),
            "ansatz": {"kind": self.ansatz, **ansatz, **blocks},
            "objective": objective,
        }

    def _encode(self, samples: np.ndarray) -> np.ndarray:
        """The line's code is its angles."""
        line = isinstance(self.network_.ansatz, LineAnsatz)
        return self._apply(self.network_.ansatz_inputs if line else self.network_, samples)

    def _states(self, codes: np.ndarray) -> np.ndarray:
        ansatz = self.network_.ansatz
        return self._apply(ansatz, codes) if isinstance(ansatz, LineAnsatz) else codes

    def _angles(self, codes: np.ndarray) -> np.ndarray:
        return codes if isinstance(self.network_.ansatz, LineAnsatz) else super()._angles(codes)

    def _template(self, *, elementary: bool = True) -> QuantumCircuit:
        ansatz = self.network_.ansatz
        if isinstance(ansatz, DenseAnsatz):
            return super()._template()
        blocks = ansatz.unitaries().numpy(force=True)
        return line_template(self.num_qubits_, ansatz.layout, blocks, elementary=elementary)

    def _circuits(self, samples: np.ndarray, elementary: bool) -> list[QuantumCircuit]:
        network, ansatz = self.network_, self.network_.ansatz
        if isinstance(ansatz, LineAnsatz):
            template = self._template(elementary=elementary)
            return [template.assign_parameters(row) for row in self._encode(samples).tolist()]
        if elementary:
            return super()._circuits(samples, elementary)
        prepared = self._apply(lambda batch: ansatz.prepare(network.ansatz_inputs(batch)), samples)
        return dense_circuits(prepared, ansatz.unitaries().numpy(force=True))
