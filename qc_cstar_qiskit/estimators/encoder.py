"""What every encoder shares."""

from abc import ABC, abstractmethod
from copy import copy
from typing import Any, Self

import numpy as np
from qiskit import QuantumCircuit
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._checks import check_choice, check_memory, row_blocks
from .._linalg import density_coordinates, distinct_rows, pad_states
from ..circuits.short.compile import check_budget, compile_states
from ..circuits.short.layouts import line_layout
from ..circuits.states import state_circuits
from ..circuits.synthesis import num_preparation_angles, preparation_angles, preparation_template
from .plumbing import Storable, restored_on_error
from .validation import read_samples


class Encoder(Storable, TransformerMixin, BaseEstimator, ABC):
    """Turns samples into quantum states, and into the circuits that prepare them.

    A subclass reduces each sample to a *code*, from which its state, its angles and its circuit
    all follow. Unless it says otherwise the code is the state itself, real if it can be and
    without the zeros that pad it.

    Attributes:
        num_qubits_: The number of qubits.
        input_shape_: The shape of one sample.
        n_features_in_: The number of values in one sample.
        feature_names_in_: The column names, if ``fit`` was given a data frame.
    """

    output: str
    num_qubits_: int
    input_shape_: tuple[int, ...]
    n_features_in_: int

    _allow_complex = False
    _trains = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to ``X``: rows of a table, or images. A failed fit leaves the encoder as it was.

        Raises:
            ValueError: If a setting, ``X`` or ``y`` is invalid, or the job cannot fit in memory.
        """
        with restored_on_error(self):
            self._fit(self._read_first(X), y, None)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the unit states, complex128 ``(n, 2**num_qubits)``, in Qiskit's qubit order.

        With ``output="features"`` it returns ``features(X)``, for the next step of a pipeline.
        """
        return self._transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return a name for each column of ``transform``."""
        check_is_fitted(self)
        name, side = ("feature", 4) if self._gives_features() else ("amplitude", 2)
        return np.array([f"{name}{index}" for index in range(side**self.num_qubits_)], dtype=object)

    def features(self, X: Any) -> np.ndarray:
        """Return each density matrix's ``4**num_qubits`` real coordinates, ``Re ρ + Im ρ``.

        The dot product of two rows is the fidelity of their states, so any linear model on these
        is a fidelity-kernel model.
        """
        samples = self._read(X)
        check_memory(
            8 * len(samples) * 4**self.num_qubits_,
            f"features(X) of {len(samples):,} rows at {self.num_qubits_} qubits",
            "Pass fewer rows, or use FidelitySVC or EncoderKernel, which work from the states.",
        )
        return density_coordinates(self._padded_states(samples))

    def to_circuits(
        self,
        X: Any,
        *,
        elementary: bool = False,
        max_cx: int | None = None,
        min_fidelity: float | None = None,
        coupling: str | None = None,
    ) -> list[QuantumCircuit]:
        """Return one unmeasured circuit per row, which prepares that row's state.

        Args:
            X: The samples.
            elementary: Give only ``u3``, ``cx`` and ``cz`` gates, with as few two-qubit gates as
                we can, in place of ``StatePreparation`` and ``UnitaryGate``.
            max_cx, min_fidelity, coupling: If any is given, the circuits are ``compile_states``'s
                for ``transform``'s states, and under a budget they only come near to them.
        """
        if (max_cx, min_fidelity, coupling) != (None, None, None):
            states = self._padded_states(self._read(X))
            budget: dict[str, Any] = {
                "max_cx": max_cx,
                "min_fidelity": min_fidelity,
                "coupling": getattr(self, "coupling", "all") if coupling is None else coupling,
            }
            return [result.circuit for result in compile_states(states, **budget)]
        return self._circuits(self._read(X), elementary)

    def feature_map(self) -> QuantumCircuit:
        """Return one flat circuit that prepares any sample's state when given its ``angles``."""
        check_is_fitted(self)
        return self._template()

    def angles(self, X: Any) -> np.ndarray:
        """Return each row's real parameters, in the order of ``feature_map().parameters``."""
        samples = self._read(X)
        return self._angles(self._encode(samples))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "num_qubits_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        tags.input_tags.three_d_array = True
        return tags

    def _read_first(self, X: Any) -> np.ndarray:
        """Begin a fit: return the samples, and record their form and the number of qubits."""
        self._gives_features()
        samples = self._samples(X, reset=True)
        self.num_qubits_ = self._count_qubits(samples)
        return samples

    def _transform(self, X: Any) -> np.ndarray:
        return self.features(X) if self._gives_features() else self._padded_states(self._read(X))

    def _gives_features(self) -> bool:
        check_choice("output", self.output, ("states", "features"))
        return self.output == "features"

    def _padded_states(self, samples: np.ndarray) -> np.ndarray:
        check_states_size(len(samples), self.num_qubits_)
        return pad_states(self._states(self._encode(samples)), self.num_qubits_)

    def _read(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._samples(X, reset=False)

    def _samples(self, X: Any, *, reset: bool) -> np.ndarray:
        return read_samples(self, X, reset=reset, allow_complex=self._allow_complex)

    @abstractmethod
    def _count_qubits(self, samples: np.ndarray) -> int:
        """Return the number of qubits that a fit to ``samples`` will have."""

    @abstractmethod
    def _fit(self, samples: np.ndarray, y: Any, class_weights: np.ndarray | None) -> None:
        """Learn. A classifier passes each row's weight, and then ``y`` holds class indices."""

    @abstractmethod
    def _encode(self, samples: np.ndarray) -> np.ndarray:
        """Return one code per checked, flat sample."""

    def _codes(self, samples: np.ndarray, *, measured: bool) -> np.ndarray:
        """Return the codes. If they are to be measured, equal rows get equal ones in any order."""
        if not (measured and self._trains):
            return self._encode(samples)
        # A network's last digits depend on a row's place in its batch.
        firsts, ids = distinct_rows(samples)
        try:
            return self._encode(samples[firsts])[ids]
        except ValueError:
            self._encode(samples)  # Fails too, and names the row as the user numbered it.
            raise

    def _runnable(self, codes: np.ndarray, max_cx: int | None) -> tuple[QuantumCircuit, np.ndarray]:
        """Return the feature map and the angles, refitted on a line if they are over ``max_cx``."""
        template = self._template()
        if max_cx is None or template.num_nonlocal_gates() <= max_cx:
            return template, self._angles(codes)
        check_budget(self.num_qubits_, max_cx, "line")
        # A layout chosen from the data would make an entry depend on the other rows in the call.
        layout = line_layout(self.num_qubits_, max_cx)
        return layout.template(), layout.fit(pad_states(self._states(codes), self.num_qubits_))

    def _states(self, codes: np.ndarray) -> np.ndarray:
        return codes

    def _template(self) -> QuantumCircuit:
        return preparation_template(self.num_qubits_)

    def _angles(self, codes: np.ndarray) -> np.ndarray:
        check_states_size(len(codes), self.num_qubits_)
        angles = np.empty((len(codes), num_preparation_angles(self.num_qubits_)))
        for rows in row_blocks(*angles.shape):
            angles[rows], _ = preparation_angles(pad_states(codes[rows], self.num_qubits_))
        return angles

    def _circuits(self, samples: np.ndarray, elementary: bool) -> list[QuantumCircuit]:
        states = pad_states(self._encode(samples), self.num_qubits_)
        return state_circuits(states, elementary=elementary)


def unfrozen(encoder: Any) -> Encoder:
    """Return ``encoder`` without any ``FrozenEstimator`` around it, or raise ``TypeError``."""
    while isinstance(encoder, FrozenEstimator):
        encoder = encoder.estimator
    if not isinstance(encoder, Encoder):
        raise TypeError(
            "encoder must be one of this package's, such as CStarEncoder or AmplitudeEncoder; "
            f"got {type(encoder).__name__}. Wrap a feature map as CircuitEncoder(circuit)."
        )
    return encoder


def snapshot(encoder: Any) -> Encoder:
    """Return a fitted encoder as it is now. Fitting the original again does not change it."""
    check_is_fitted(unfrozen(encoder))
    return copy(unfrozen(encoder))


def check_states_size(num_rows: int, num_qubits: int) -> None:
    """Raise ``ValueError`` if this many states cannot fit in memory."""
    check_memory(
        2 * 16 * num_rows * 2**num_qubits,
        f"The states of {num_rows:,} rows at {num_qubits} qubits",
        "Pass fewer rows, or use fewer qubits.",
    )
