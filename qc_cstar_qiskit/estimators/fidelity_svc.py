"""The fidelity-kernel SVM."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from .._checks import check_choice, check_number, check_positive, row_blocks
from .._devices import choose_device, to_device
from .._jobs import check_jobs
from .._linalg import distinct_rows
from ..kernels.exact import ProjectorSums
from ..kernels.sampled import Experiment, check_fit_cost
from ..kernels.svm import Solution, solve_gram, solve_states, tally, winners
from ..runtime.plans import Plan
from ..runtime.runner import Runner, check_runner
from .encoder import Encoder, check_states_size, snapshot, unfrozen
from .plumbing import Storable, restored_on_error
from .validation import accuracy, read_classes, read_targets, read_weights


class FidelitySVC(Storable, ClassifierMixin, BaseEstimator):
    """Fits an encoder, then a one-vs-one SVM with the kernel ``|⟨ψ(x)|ψ(y)⟩|²``.

    The result is that of ``SVC(kernel="precomputed")``, but the full Gram matrix is never held.
    A runner is passed per call and never stored.

    Args:
        encoder: The encoder, of which a clone is fitted; ``CStarEncoder()`` by default. One that
            is wrapped in scikit-learn's ``FrozenEstimator`` is used as it is.
        C: The penalty for violating the margin.
        class_weight: A dictionary from class to a factor on ``C``, or ``"balanced"``. A supervised
            encoder's loss is weighted too.
        tol: libsvm's tolerance.
        decision_function_shape: ``"ovr"`` for a column per class, ``"ovo"`` for one per pair.
        random_state: The seed for an encoder that has none of its own. With a runner that keeps a
            journal, ``None`` means 0.
        n_jobs: How many workers share the pairs of classes, as in joblib. They are threads unless
            ``parallel_config`` names a backend, such as Dask. ``None`` follows ``parallel_config``
            or, without one, takes up to 4 of BLAS's cores.
        device: Where states are compared: ``"cpu"``, ``"cuda"`` or ``"auto"``. The encoder has a
            setting of its own. A fitted model predicts on the CPU if its GPU is missing.

    Attributes:
        encoder_: The fitted encoder.
        classes_: The classes, sorted. One whose rows all have zero weight is left out.
        support_, n_support_, dual_coef_, intercept_: As in ``SVC``.

    Example:
        >>> from qc_cstar_qiskit import AmplitudeEncoder
        >>> model = FidelitySVC(AmplitudeEncoder()).fit([[1, 0], [0, 1]], ["up", "down"])
        >>> model.predict([[9, 1]], runner=Runner("aer", seed=0)).tolist()
        ['up']
    """

    n_features_in_: int

    def __init__(
        self,
        encoder: Any = None,
        C: float = 1.0,
        *,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-3,
        decision_function_shape: str = "ovr",
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.encoder = encoder
        self.C = C
        self.class_weight = class_weight
        self.tol = tol
        self.decision_function_shape = decision_function_shape
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, runner: Runner | None = None
    ) -> Self:
        """Fit the encoder and the SVM. A failed fit leaves the model as it was.

        Args:
            X: Rows of a table, or images.
            y: One label per row.
            sample_weight: A factor on ``C`` for each row. Rows of weight 0 are left out.
            runner: Where to measure the Gram matrix. Without one it is exact.

        Raises:
            ValueError: If a setting or the data is invalid, or the job cannot fit in memory.
        """
        check_runner(runner)
        penalty, tol = check_positive("C", self.C), check_number("tol", self.tol, 1e-12, 0.5)
        self._check_shape_setting()
        check_jobs(self.n_jobs)
        solve = partial(solve_states, n_jobs=self.n_jobs, device=choose_device(self.device))
        encoder = self._new_encoder(runner)
        inner = unfrozen(encoder)
        with restored_on_error(self):
            frozen = isinstance(encoder, FrozenEstimator)
            samples = inner._read(X) if frozen else inner._read_first(X)
            classes, labels, weights = self._read_labels(y, sample_weight, len(samples))
            used = np.flatnonzero(weights)
            check_states_size(len(samples), inner.num_qubits_)
            if runner is not None and not frozen and inner._trains:
                check_fit_cost(runner, len(distinct_rows(samples[used])[0]), inner.num_qubits_)
            if not frozen:
                inner._fit(samples, labels, weights)
            inner = snapshot(inner)
            codes = inner._codes(samples, measured=runner is not None)
            if len(used) < len(codes):
                codes = codes[used]
            present, labels = np.unique(labels[used], return_inverse=True)
            bounds = penalty * weights[used]
            if runner is None:
                solution = solve(inner._states(codes), labels, bounds, tol)
            else:
                experiment = _experiment(runner, inner, codes)
                if experiment.gives_states:
                    solution = solve(experiment.states(), labels, bounds, tol)
                else:
                    solution = solve_gram(experiment.kernel(repair=True), labels, bounds, tol)
            self.encoder_ = FrozenEstimator(inner) if frozen else inner
            self.classes_ = classes[present]
            self._describe_input(inner)
            self.support_, self.n_support_ = used[solution.support], solution.n_support
            self.dual_coef_, self.intercept_ = solution.dual_coef, solution.intercept
            self._keep_support(inner, codes[solution.support])
        return self

    def decision_function(self, X: Any, *, runner: Runner | None = None) -> np.ndarray:
        """Return decision values as ``SVC`` does: ``(n,)`` for two classes, else one column each.

        With a runner, each row is measured against the support vectors, or in some settings of its
        own, as the runner's ``method`` says.
        """
        self._check_shape_setting()
        blocks = self._decide(X, runner)
        if len(self.classes_) == 2:
            return np.concatenate(list(blocks))[:, 0]
        if self.decision_function_shape == "ovo":
            return np.concatenate(list(blocks))
        tallies = (tally(block, len(self.classes_)) for block in blocks)
        # The margins, squeezed into ±1/3, order classes with equal votes.
        return np.concatenate([votes + sums / (3 * (np.abs(sums) + 1)) for votes, sums in tallies])

    def predict(self, X: Any, *, runner: Runner | None = None) -> np.ndarray:
        """Return the class with the most votes for each row; the first such class in a tie."""
        if runner is not None:
            (decisions,) = self._decide(X, runner)
            return self.classes_[tally(decisions, len(self.classes_))[0].argmax(axis=1)]
        blocks = self._state_blocks(self._read(X))
        sums, count = self._placed_observables(), len(self.classes_)
        found = [winners(sums, self.intercept_, states, count) for states in blocks]
        return self.classes_[np.concatenate(found)]

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, runner: Runner | None = None
    ) -> float:
        """Return the accuracy on ``X``."""
        return accuracy(self, X, y, sample_weight, runner)

    def plan(self, X: Any, runner: Runner) -> Plan:
        """Return what ``predict(X, runner=runner)`` would cost, without running anything."""
        check_runner(runner, needed=True)
        samples = self._read(X)
        codes = self._encoder._codes(samples, measured=True)
        return _experiment(runner, self._encoder, codes, self._support_codes).plan()

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``encoder__…`` reaches the default encoder too."""
        if params.get("encoder", self.encoder) is None and any("__" in name for name in params):
            params["encoder"] = _default_encoder()
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _check_shape_setting(self) -> None:
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))

    def _new_encoder(self, runner: Runner | None) -> Any:
        given = _default_encoder() if self.encoder is None else self.encoder
        unfrozen(given)
        encoder = clone(given)
        if encoder.get_params().get("random_state", 0) is None:
            # A journal can only resume a fit whose encoder comes out the same again.
            resumable = (
                self.random_state is None and runner is not None and runner._journal_folder()
            )
            encoder.set_params(random_state=0 if resumable else self.random_state)
        return encoder

    def _read_labels(
        self, y: Any, sample_weight: Any, num_rows: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the classes, each row's index among them, and each row's factor on ``C``."""
        classes, labels = read_classes(read_targets(y, num_rows))
        if (
            isinstance(self.class_weight, dict)
            and self.class_weight
            and not set(self.class_weight) & set(classes.tolist())
        ):
            raise ValueError(
                f"class_weight must have classes as its keys, such as {classes.tolist()[0]!r}; "
                f"got {list(self.class_weight)}."
            )
        factors = compute_class_weight(self.class_weight, classes=classes, y=classes[labels])
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise ValueError(
                f"class_weight must be finite and at least 0; got {self.class_weight}."
            )
        weights = factors[labels] * read_weights(sample_weight, num_rows)
        if len(np.unique(labels[weights > 0])) < 2:
            raise ValueError(
                "sample_weight and class_weight leave fewer than two classes with any weight. "
                "Give rows of another class a weight above 0."
            )
        return classes, labels, weights

    def _describe_input(self, encoder: Encoder) -> None:
        for name in ("input_shape_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
            if hasattr(encoder, name):
                setattr(self, name, getattr(encoder, name))

    def _keep_support(self, encoder: Encoder, codes: np.ndarray) -> None:
        solution = Solution(self.support_, self.n_support_, self.dual_coef_, self.intercept_)
        self._encoder, self._support_codes = encoder, codes
        self._observables = ProjectorSums(encoder._states(codes), solution.pair_weights())

    def _read(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._encoder._read(X)

    def _decide(self, X: Any, runner: Runner | None) -> Iterable[np.ndarray]:
        """Check the arguments now, and return blocks of ``(rows, pairs)`` decision values."""
        check_runner(runner)
        samples = self._read(X)
        if runner is not None:
            codes = self._encoder._codes(samples, measured=True)
            experiment = _experiment(runner, self._encoder, codes, self._support_codes)
            return [experiment.decisions(self._observables) + self.intercept_]
        sums = self._placed_observables()
        return (sums.expectations(rows) + self.intercept_ for rows in self._state_blocks(samples))

    def _placed_observables(self) -> ProjectorSums:
        """They are not kept on a GPU, so that a pickled model opens anywhere."""
        device = choose_device(self.device, fall_back=True)
        return replace(self._observables, states=to_device(self._observables.states, device))

    def _state_blocks(self, samples: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the states of a bounded number of samples at a time."""
        encoder = self._encoder
        size = max(samples[:1].size, 2**encoder.num_qubits_, 8 * len(self.intercept_))
        for rows in row_blocks(len(samples), size, entries=2**24):
            try:
                yield encoder._states(encoder._encode(samples[rows]))
            except ValueError as error:
                raise _renumbered(error, rows.start) from None

    def _dump(self) -> dict[str, Any]:
        return {**super()._dump(), "support_codes": self._support_codes}

    def _restore(self, learned: dict[str, Any]) -> None:
        codes = learned.pop("support_codes")
        super()._restore(learned)
        self._keep_support(snapshot(self.encoder_), codes)


def _renumbered(error: ValueError, start: int) -> ValueError:
    """Make an error about a block's row name it as the user numbered it."""
    error.args = (re.sub(r"(?<=in row )\d+", lambda row: str(start + int(row[0])), str(error)),)
    return error


def _default_encoder() -> Encoder:
    from .cstar_encoder import CStarEncoder  # Other encoders need no Torch.

    return CStarEncoder()


def _experiment(
    runner: Runner, encoder: Encoder, codes: np.ndarray, support: np.ndarray | None = None
) -> Experiment:
    """Compare ``codes`` with the support vectors or, without any, with themselves."""
    both = codes if support is None else np.concatenate([codes, support])
    firsts, ids = distinct_rows(both)
    left, right = ids[: len(codes)], ids if support is None else ids[len(codes) :]
    template, angles = encoder._runnable(both[firsts], runner.max_cx)
    return Experiment(runner, template, angles, left, right, support=support is not None)
