"""What the two learned encoders share: their objectives, and the choice among circuits."""

from abc import abstractmethod
from copy import copy
from typing import Any, Self

import numpy as np
from qiskit import QuantumCircuit

from .._checks import check_choice, check_int
from . import recipe
from .encoder import Encoder
from .trained import Trained
from .validation import read_targets


class LearnedEncoder(Trained, Encoder):
    """An encoder with a Torch network of one or more circuits. Kernels use circuit 0."""

    objective: str
    target_type: str
    num_circuits: int
    interaction: bool

    _trains = True
    _circuit = 0

    @property
    def network_(self) -> Any:
        """The trained Torch module from raw samples to states."""
        return self._network().encoder

    def transform(self, X: Any, circuit: int = 0) -> np.ndarray:
        """Return one circuit's unit states, complex128 ``(n, 2**num_qubits)``.

        With ``output="features"`` it returns ``features(X)``, for the next step of a pipeline.
        """
        return self._select(circuit)._transform(X)

    def features(self, X: Any, circuit: int = 0) -> np.ndarray:
        """Return the ``4**num_qubits`` real coordinates of one circuit's density matrices.

        The dot product of two rows is the fidelity of their states, so any linear model on these
        is a fidelity-kernel model.
        """
        return Encoder.features(self._select(circuit), X)

    def angles(self, X: Any, circuit: int = 0) -> np.ndarray:
        """Return the parameters with which ``feature_map()`` prepares ``transform(X, circuit)``."""
        return Encoder.angles(self._select(circuit), X)

    def to_circuits(self, X: Any, circuit: int = 0, **options: Any) -> list[QuantumCircuit]:
        """Return one unmeasured circuit per row, which prepares ``transform(X, circuit)``.

        Args:
            X: The samples.
            circuit: Which of the net's circuits.
            **options: ``elementary``, ``max_cx``, ``min_fidelity`` and ``coupling``, as for every
                encoder.
        """
        return Encoder.to_circuits(self._select(circuit), X, **options)

    def _select(self, circuit: int) -> Self:
        """Return a view of this encoder whose states are those of ``circuit``.

        For 0 it is ``self``, so that a view keeps its circuit through its own public methods.
        """
        count = getattr(self.network_.ansatz, "num_circuits", 1)
        if not (index := check_int("circuit", circuit, low=0, high=count - 1)):
            return self
        view = copy(self)
        view._circuit = index
        return view

    def _fit(self, samples: np.ndarray, y: Any, class_weights: np.ndarray | None) -> None:
        self.objective_ = self._check_settings(labelled=y is not None)
        if class_weights is not None and not class_weights.all():
            used = class_weights > 0
            samples, y, class_weights = samples[used], y[used], class_weights[used]
        if len(samples) < 2:
            raise ValueError("X must have at least 2 rows to learn from; got 1 sample.")
        objective, labels, weights = None, [], None
        if self.objective_ == "supervised":
            kind = self.target_type if class_weights is None else "classes"
            objective, targets = recipe.choose_target(read_targets(y, len(samples)), kind)
            labels, weights = [targets], class_weights
        with self._seeded():
            self.architecture_ = self._choose_architecture(samples, objective)
            batches, scaling = self._training_input(samples)
            data = [batches, *labels]
            self._train(data, scaling=scaling, num_rows=len(samples), sample_weight=weights)

    def _check_settings(self, *, labelled: bool) -> str:
        """Check what can be checked without data, and return the objective."""
        check_choice("objective", self.objective, ("auto", "supervised", "reconstruct"))
        check_choice("target_type", self.target_type, ("auto", "classes", "continuous"))
        check_choice("interaction", self.interaction, (True, False))
        check_int("num_circuits", self.num_circuits)
        self._check_training_settings()
        if self.objective == "supervised" and not labelled:
            raise ValueError(
                "objective='supervised' requires y to be passed, but the target y is None. "
                "Pass y, or use objective='reconstruct'."
            )
        return "supervised" if labelled and self.objective != "reconstruct" else "reconstruct"

    def _dense_ansatz(self) -> dict[str, Any]:
        return {
            "kind": "dense",
            "num_qubits": self.num_qubits_,
            "num_layers": int(self.num_layers),
            "num_circuits": int(self.num_circuits),
            "interaction": bool(self.interaction),
        }

    def _training_input(self, samples: np.ndarray) -> tuple[Any, np.ndarray]:
        """Return what batches are taken from, and the rows that set the scaling."""
        return samples, samples

    @abstractmethod
    def _choose_architecture(
        self, samples: np.ndarray, objective: dict[str, Any] | None
    ) -> dict[str, Any]:
        """Return the architecture, for a supervised ``objective`` or else for reconstruction."""
