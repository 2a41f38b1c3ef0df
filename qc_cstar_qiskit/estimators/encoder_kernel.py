"""An encoder's fidelity kernel, in the form that Qiskit Machine Learning takes."""

from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit_machine_learning.kernels import FidelityQuantumKernel

from .._checks import untensor
from .._devices import choose_device, to_device
from .._linalg import distinct_rows
from ..kernels.exact import check_kernel_size, fidelities
from ..kernels.sampled import Experiment
from ..runtime.plans import Plan
from ..runtime.runner import Runner, check_runner
from .encoder import check_states_size, snapshot


class EncoderKernel(FidelityQuantumKernel):
    """``K(x, y) = |⟨ψ(x)|ψ(y)⟩|²`` on raw data, for the stock ``QSVC`` and ``QSVR``.

    Args:
        encoder: A fitted encoder. The kernel keeps it as it is now, even if it is fitted again.
        runner: Where to measure the entries. Without one they are exact.
        enforce_psd: Whether a measured symmetric matrix is replaced by the nearest positive
            semidefinite one. An exact matrix is never changed.
        device: Where exact entries are computed: ``"cpu"``, ``"cuda"`` or ``"auto"``. A kernel
            that is unpickled where its GPU is missing uses the CPU.

    Raises:
        NotFittedError: If ``encoder`` is not fitted.
        ValueError: If ``device`` is a GPU that Torch does not see.

    Example:
        >>> from qc_cstar_qiskit import AmplitudeEncoder
        >>> X = [[1, 0], [1, 1]]
        >>> EncoderKernel(AmplitudeEncoder().fit(X)).evaluate(X)
        array([[1. , 0.5],
               [0.5, 1. ]])
    """

    device = "cpu"

    def __init__(
        self,
        encoder: Any,
        runner: Runner | None = None,
        *,
        enforce_psd: bool = True,
        device: str = "cpu",
    ) -> None:
        check_runner(runner)
        choose_device(device)
        self._encoder, self.runner, self.device = snapshot(encoder), runner, device
        # The real feature map can be large and exact kernels never use it, so it is built on use.
        super().__init__(feature_map=QuantumCircuit(1), enforce_psd=enforce_psd)

    @property
    def encoder(self) -> Any:
        """The fitted encoder."""
        return self._encoder

    @cached_property
    def feature_map(self) -> QuantumCircuit:
        """The encoder's parameterised circuit."""
        return self._encoder.feature_map()

    @property
    def num_features(self) -> int:
        """The number of values in one raw sample."""
        return self._encoder.n_features_in_

    def evaluate(self, x_vec: Any, y_vec: Any = None) -> np.ndarray:
        """Return the ``(len(x_vec), len(y_vec))`` kernel matrix. A 1-D array is one sample.

        If ``y_vec`` is missing or equals ``x_vec``, the matrix is symmetric. With a runner, equal
        samples are measured once.

        Raises:
            ValueError: If the samples are invalid, or the matrix cannot fit in memory.
        """
        sides = self._read_sides(x_vec, y_vec)
        check_kernel_size(len(sides[0]), len(sides[-1]))
        if self.runner is not None:
            experiment = self._experiment(sides, self.runner)
            return experiment.kernel(repair=len(sides) == 1 and self.enforce_psd)
        left, *right = (self._encoder._states(self._encoder._encode(side)) for side in sides)
        return fidelities(to_device(left, choose_device(self.device, fall_back=True)), *right)

    def plan(self, x_vec: Any, y_vec: Any = None, *, runner: Runner | None = None) -> Plan:
        """Return what ``evaluate`` would cost on ``runner``, or on the kernel's own."""
        runner = self.runner if runner is None else runner
        return self._experiment(self._read_sides(x_vec, y_vec), runner).plan()

    def _read_sides(self, x_vec: Any, y_vec: Any) -> list[np.ndarray]:
        """Return both sets of samples, or only one if they are equal."""
        left = self._read("x_vec", x_vec)
        right = left if y_vec is None or y_vec is x_vec else self._read("y_vec", y_vec)
        check_states_size(max(len(left), len(right)), self._encoder.num_qubits_)
        same = right is left or (len(left) == len(right) and all(map(np.array_equal, left, right)))
        return [left] if same else [left, right]

    def _experiment(self, sides: list[np.ndarray], runner: Any) -> Experiment:
        check_runner(runner, needed=True)
        codes = np.concatenate([self._encoder._codes(side, measured=True) for side in sides])
        firsts, ids = distinct_rows(np.concatenate(sides))
        template, angles = self._encoder._runnable(codes[firsts], runner.max_cx)
        return Experiment(runner, template, angles, ids[: len(sides[0])], ids[-len(sides[-1]) :])

    def _read(self, name: str, X: Any) -> np.ndarray:
        X = untensor(X)
        if hasattr(X, "to_frame") and hasattr(self._encoder, "feature_names_in_"):
            X = X.to_frame().T  # One row of a table keeps its column names.
        try:
            single = getattr(X, "ndim", 1) == 1 and np.iterable(X) and not any(map(np.ndim, X))
            return self._encoder._read(np.asarray(X)[None] if single else X)
        except ValueError as error:
            raise ValueError(f"In {name}: {error}") from error
