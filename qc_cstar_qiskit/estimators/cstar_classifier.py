"""The paper's classifier."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from qiskit import QuantumCircuit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._checks import check_choice, check_int, check_memory, check_positive, check_qubits
from .._linalg import distinct_rows
from ..circuits.ansatz import dense_circuits
from ..circuits.dilations import BlockEncoding, block_encoding, complete
from ..circuits.measurements import measured_template
from ..circuits.states import state_circuits
from ..circuits.synthesis import preparation_angles, preparation_template
from ..circuits.unitaries import marked_circuit
from ..nn import CircuitClassifier, CStarLayer, Normalize
from ..runtime.plans import Plan
from ..runtime.runner import Runner, check_runner
from ..runtime.work import Sweep
from . import recipe
from .plumbing import restored_on_error
from .trained import Trained
from .validation import accuracy, read_classes, read_samples, read_targets


class CStarClassifier(Trained, ClassifierMixin, BaseEstimator):
    """Several quantum circuits with a shared front end and shared projectors, one per class.

    Each circuit trains on its own shard of the rows, or with ``views`` on its own part of every
    row. In prediction all get the same sample, and their class probabilities are averaged.

    Args:
        num_qubits: Qubits per circuit, up to 12. ``"auto"`` is the fewest that hold the classes,
            and at least 2.
        num_circuits: How many circuits.
        num_layers: How many C*-algebra layers.
        interaction: Whether circuits feed each other. The net is then no longer a circuit itself.
        activation: ``"normalize"`` or ``"scale"``.
        views: One list of columns for each circuit, which then has a small front end of its own;
            or ``"patches"``, to cut images into a grid. A data frame's columns may be named.
        shard_size: Rows per circuit. By default the rows are shared out evenly.
        loss: ``"log"``, the paper's ``"squared"``, or ``"auto"``: the first unless scaling.
        schedule: ``"cycle"``, or the paper's ``"constant"`` rates with plain Adam.
        unitary_learning_rate: ``CayleyAdam``'s rate; by default ten times ``learning_rate``.
        batch_size: Rows per circuit in a training step.

    The other arguments are those of ``CStarEncoder``.

    Attributes:
        classes_: The classes, sorted.
        network_: The trained ``nn.CircuitClassifier``.
        loss_history_: The mean loss of each epoch.
    """

    n_features_in_: int
    input_shape_: tuple[int, ...]

    def __init__(
        self,
        num_qubits: int | str = "auto",
        num_circuits: int = 4,
        num_layers: int = 2,
        interaction: bool = True,
        activation: str = "normalize",
        *,
        views: Any = None,
        shard_size: int | None = None,
        input_shape: tuple[int, ...] | None = None,
        front_end: str | torch.nn.Module = "auto",
        loss: str = "auto",
        epochs: int | str = "auto",
        batch_size: int = 32,
        learning_rate: float = 3e-3,
        unitary_learning_rate: float | None = None,
        schedule: str = "cycle",
        standardize: bool = True,
        augment: bool = True,
        device: str = "auto",
        progress: bool | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        distributed: bool = True,
        random_state: Any = None,
    ) -> None:
        self.num_qubits = num_qubits
        self.num_circuits = num_circuits
        self.num_layers = num_layers
        self.interaction = interaction
        self.activation = activation
        self.views = views
        self.shard_size = shard_size
        self.input_shape = input_shape
        self.front_end = front_end
        self.loss = loss
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.unitary_learning_rate = unitary_learning_rate
        self.schedule = schedule
        self.standardize = standardize
        self.augment = augment
        self.device = device
        self.progress = progress
        self.checkpoint = checkpoint
        self.distributed = distributed
        self.random_state = random_state

    @property
    def network_(self) -> CircuitClassifier:
        """The trained Torch module."""
        return self._network()

    def fit(self, X: Any, y: Any) -> Self:
        """Train. A failed fit leaves the model as it was.

        Raises:
            ValueError: If a setting or the data is invalid, or the job cannot fit in memory.
        """
        self._check_training_settings()
        check_choice("interaction", self.interaction, (True, False))
        check_choice("loss", self.loss, ("auto", "log", "squared"))
        if self.unitary_learning_rate is not None:
            check_positive("unitary_learning_rate", self.unitary_learning_rate)
        circuits = check_int("num_circuits", self.num_circuits)
        with restored_on_error(self), self._seeded():
            samples = read_samples(self, X, reset=True, allow_complex=False)
            self.classes_, labels = self._read_labels(read_targets(y, len(samples)))
            self.input_shape_ = recipe.choose_shape(self.input_shape_, self.input_shape)
            self.num_qubits_ = self._count_qubits()
            self.architecture_ = self._choose_architecture(circuits)
            rows = self._deal(len(samples), circuits)
            if rows is None:
                data: list[Any] = [
                    samples,
                    np.broadcast_to(labels[:, None], (len(labels), circuits)),
                ]
            else:
                data = [_Shards(samples, rows), labels[rows]]
                samples = samples if self.shard_size is None else samples[np.sort(rows.ravel())]
            options = {"schedule": self.schedule, "isometry_rate": self.unitary_learning_rate}
            self._train(data, scaling=samples, num_rows=len(samples), **options)
        return self

    def predict_proba(self, X: Any, *, runner: Runner | None = None) -> np.ndarray:
        """Return the mean over the circuits of each class's probability, ``(n, classes)``.

        Outcomes past the last class are discarded, so each row sums to 1.
        """
        return self._probabilities(X, runner).mean(axis=1)

    def predict(self, X: Any, *, runner: Runner | None = None) -> np.ndarray:
        """Return the likeliest class of each row."""
        likeliest = self.predict_proba(X, runner=runner).argmax(axis=1)
        return self.classes_[likeliest]

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, runner: Runner | None = None
    ) -> float:
        """Return the accuracy on ``X``."""
        return accuracy(self, X, y, sample_weight, runner)

    def circuit_scores(self, X: Any, y: Any) -> np.ndarray:
        """Return each circuit's own accuracy. The paper reports their mean."""
        likeliest = self._probabilities(X, None).argmax(axis=2)
        targets = read_targets(y, len(likeliest))
        return np.array([accuracy_score(targets, own) for own in self.classes_[likeliest.T]])

    def to_circuits(
        self, X: Any, circuit: int = 0, *, elementary: bool = False
    ) -> list[QuantumCircuit]:
        """Return, for each row, a measured circuit whose outcome ``i`` stands for ``classes_[i]``.

        Without interaction it is a ``StatePreparation``, a ``UnitaryGate`` per layer and one for
        the measurement basis. With interaction the net is not unitary, so the circuit prepares its
        output state and then changes basis. ``elementary`` folds it all into one state's gates.
        """
        samples, network = self._read(X), self.network_
        index = check_int("circuit", circuit, low=0, high=network.num_circuits - 1)
        if elementary:
            states = self._apply(_final_states, samples)[:, index] @ self._basis().conj()
            circuits = state_circuits(states, elementary=True)
        else:
            layers = [] if self.architecture_["classifier"]["interaction"] else self._layers()
            stage = CircuitClassifier.initial_states if layers else CircuitClassifier.final_states
            states = self._apply(lambda net, x: Normalize()(stage(net, x)[:, index]), samples)
            gates = [layer.unitaries()[index].numpy() for layer in layers]
            circuits = dense_circuits(states, np.array([*gates, self._basis().conj().T]))
        return [circuit.measure_all(inplace=False) for circuit in circuits]

    def diagonal_block(self, layer: int, circuit: int = 0) -> QuantumCircuit:
        """Return a circuit's own unitary in one layer. With interaction, that is not the layer."""
        unitaries = self._layer(layer).unitaries().numpy()
        index = check_int("circuit", circuit, low=0, high=len(unitaries) - 1)
        return marked_circuit(unitaries[index], elementary=False)

    def block_encoding(self, layer: int) -> BlockEncoding:
        """Return one whole layer as a block of a unitary, with its scale and chance of success."""
        return block_encoding(self._layer(layer).blocks().numpy())

    def plan(self, X: Any, runner: Runner) -> Plan:
        """Return what ``predict(X, runner=runner)`` would cost, without running anything."""
        check_runner(runner, needed=True)
        sweep, _ = self._sweep(self._read(X))
        return runner._plan_sweep("circuits", sweep.template, len(sweep.pairs))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _read_labels(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return read_classes(targets)

    def _count_qubits(self) -> int:
        least = (len(self.classes_) - 1).bit_length()
        count = check_qubits(
            max(2, least) if self.num_qubits == "auto" else self.num_qubits, dense=True
        )
        if count < least:
            raise ValueError(
                f"num_qubits must be at least {least} for {len(self.classes_)} classes; "
                f"got {count}."
            )
        return count

    def _choose_views(self, circuits: int) -> list[list[int]]:
        views = self.views
        if not isinstance(views, Sequence | np.ndarray):
            raise ValueError(f"views must be lists of columns, or 'patches'; got {views!r}.")
        if hasattr(self, "columns_") and not isinstance(views, str):
            views = [_features_of(view, self.columns_) for view in views]
        return recipe.choose_views(views, self.input_shape_, circuits)

    def _choose_architecture(self, circuits: int) -> dict[str, Any]:
        views = None if self.views is None else self._choose_views(circuits)
        if views and (self.front_end not in ("auto", "mlp") or self.shard_size is not None):
            raise ValueError(
                "views gives each circuit an MLP and every row. Leave out front_end and shard_size."
            )
        usual_loss = "squared" if self.activation == "scale" else "log"
        shapes = [(len(view),) for view in views] if views else [self.input_shape_]
        return {
            "input_shape": list(self.input_shape_),
            "front_ends": [
                recipe.choose_front_end(
                    self.front_end, shape, supervised=True, augment=self.augment
                )
                for shape in shapes
            ],
            "classifier": {
                "num_qubits": self.num_qubits_,
                "num_circuits": circuits,
                "num_layers": int(self.num_layers),
                "interaction": bool(self.interaction) and circuits > 1,
                "activation": self.activation,
                "num_classes": len(self.classes_),
                "loss": usual_loss if self.loss == "auto" else self.loss,
                "views": views,
            },
        }

    def _deal(self, num_rows: int, circuits: int) -> np.ndarray | None:
        """Return ``(shard size, circuits)`` row numbers, unless every circuit gets every row.

        An uneven split repeats a few rows.
        """
        if self.views is not None:
            return None
        size = max(2, math.ceil(num_rows / circuits))
        if self.shard_size is not None:
            size = check_int("shard_size", self.shard_size, low=2)
            if size * circuits > num_rows:
                raise ValueError(
                    f"shard_size={size} for each of {circuits} circuits needs "
                    f"{size * circuits:,} rows; X has {num_rows:,}."
                )
        return np.resize(torch.randperm(num_rows).numpy(), (size, circuits))

    def _read(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        samples = read_samples(self, X, reset=False, allow_complex=False)
        size = 8 * len(samples) * self.network_.num_circuits * len(self.classes_)
        check_memory(size, f"The probabilities of {len(samples):,} rows", "Pass fewer rows.")
        return samples

    def _layers(self) -> list[CStarLayer]:
        check_is_fitted(self)
        return [part for part in self.network_.net.modules() if isinstance(part, CStarLayer)]

    def _layer(self, layer: int) -> CStarLayer:
        layers = self._layers()
        return layers[check_int("layer", layer, low=0, high=len(layers) - 1)]

    def _basis(self) -> np.ndarray:
        return complete(self.network_.readout.vectors().numpy())

    def _distinct(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return distinct_rows(samples)

    def _sweep(self, samples: np.ndarray) -> tuple[Sweep, np.ndarray]:
        """Return a run for each circuit and distinct row, and each row's index among those."""
        firsts, ids = self._distinct(samples)
        states = self._apply(_final_states, samples[firsts]) @ self._basis().conj()
        angles, _ = preparation_angles(states.reshape(-1, states.shape[-1]))
        template = measured_template(preparation_template(self.num_qubits_))
        return Sweep(template, angles, np.empty((1, 0)), np.arange(len(angles))), ids

    def _probabilities(self, X: Any, runner: Runner | None) -> np.ndarray:
        """Return ``(n, circuits, classes)``."""
        check_runner(runner)
        samples = self._read(X)
        if runner is None:
            chances = self._apply(lambda net, x: net.readout(_final_states(net, x)), samples)
        else:
            sweep, ids = self._sweep(samples)
            shares = runner._sweep("circuits", sweep, len(self.classes_)).clip(min=0)
            chances = shares.reshape(-1, self.network_.num_circuits, len(self.classes_))[ids]
        totals = chances.sum(axis=2, keepdims=True)
        if not totals.all():
            row = np.argmin(totals.all(axis=(1, 2)))
            raise RuntimeError(f"No outcome for X in row {row} was a class. Raise shots.")
        return np.divide(chances, totals, out=chances)


@dataclass(frozen=True)
class _Shards:
    """``samples[rows]``, read a batch at a time."""

    samples: np.ndarray
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> np.ndarray:
        return self.samples[self.rows[index]]


def _features_of(view: Any, columns: list[dict[str, Any]]) -> list[int]:
    """Return where the numbers are that a frame's columns, by name or position, have become."""
    from .columns import count_features, used_columns  # Arrays need no pandas.

    names = [column["name"] for column in columns]
    owners = [c["name"] for c in used_columns(columns) for _ in range(count_features(c))]
    features = []
    for key in np.array(view, dtype=object).flat:
        if not isinstance(key, str):
            key = names[check_int("views", key, low=0, high=len(names) - 1)]
        if key not in owners:
            raise ValueError(f"views must list columns of X that the model reads; got {key!r}.")
        features += [place for place, owner in enumerate(owners) if owner == key]
    return features


def _final_states(network: CircuitClassifier, batch: torch.Tensor) -> torch.Tensor:
    return Normalize()(network.final_states(batch))
