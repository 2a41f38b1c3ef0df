"""One-vs-one SVMs, in the layout and with the signs of scikit-learn's ``SVC``."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array, eye_array

from .._devices import to_device, to_host
from .._jobs import spread
from .exact import ProjectorSums, fidelities
from .margins import main_directions
from .working_set import WORKING_ROWS, fit_libsvm, in_working_precision, solve_pair

# Each thread holds a working set, so this bounds memory on a machine with many cores.
_MAX_THREADS = 4


@dataclass(frozen=True)
class Solution:
    """The fitted attributes of an ``SVC``, without their trailing underscores."""

    support: np.ndarray
    n_support: np.ndarray
    dual_coef: np.ndarray
    intercept: np.ndarray

    def pair_weights(self) -> csr_array:
        """Return the support vectors' coefficients as ``(pairs of classes, support vectors)``."""
        size = len(self.n_support)
        pair = np.zeros((size, size), dtype=np.intp)
        pair[np.triu_indices(size, 1)] = np.arange(len(self.intercept))
        slots, columns = np.nonzero(self.dual_coef)
        own = np.repeat(np.arange(size), self.n_support)[columns]
        rows = (pair + pair.T)[own, slots + (slots >= own)]
        shape = len(self.intercept), len(self.support)
        return csr_array((self.dual_coef[slots, columns], (rows, columns)), shape=shape)


def solve_gram(gram: np.ndarray, labels: np.ndarray, bounds: np.ndarray, tol: float) -> Solution:
    """Fit to a kernel matrix. ``labels`` count from 0, and ``bounds`` is each row's ``C``."""
    model = fit_libsvm(gram, labels, bounds, tol)
    return Solution(model.support_, model.n_support_, model.dual_coef_, model.intercept_)


def solve_states(
    states: np.ndarray,
    labels: np.ndarray,
    bounds: np.ndarray,
    tol: float,
    *,
    n_jobs: int | None = None,
    device: str = "cpu",
) -> Solution:
    """Fit to the exact fidelities of ``states``, holding only working sets' Gram matrices."""
    if len(states) <= WORKING_ROWS:
        return solve_gram(fidelities(to_device(states, device)), labels, bounds, tol)
    members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    pairs = list(combinations(range(len(members)), 2))
    # Pairs share their classes' arrays, so that each is sent to the workers once.
    limits = [bounds[rows] for rows in members]
    most = sum(sorted(map(np.sum, limits))[-2:]) if device == "cpu" else np.inf
    classes = [in_working_precision(states[rows], most, tol) for rows in members]
    sign = 1.0 if len(members) > 2 else -1.0
    tasks = ((classes[i], classes[j], limits[i], limits[j], sign, tol, device) for i, j in pairs)
    # libsvm uses one core, so the cores that BLAS may use are better spent on a pair each.
    solved = list(spread(_solve_classes, tasks, len(pairs), n_jobs, threads=_MAX_THREADS))

    found = [
        np.concatenate([members[first], members[second]])[places]
        for (first, second), (places, _, _) in zip(pairs, solved, strict=True)
    ]
    used = np.unique(np.concatenate(found))
    support = used[np.argsort(labels[used], kind="stable")]
    columns, dual_coef = np.empty(len(states), np.intp), np.zeros((len(members) - 1, len(support)))
    columns[support] = np.arange(len(support))
    for (first, second), rows, (_, values, _) in zip(pairs, found, solved, strict=True):
        dual_coef[np.where(labels[rows] == first, second - 1, first), columns[rows]] = values
    n_support = np.bincount(labels[support], minlength=len(members))
    return Solution(support, n_support, dual_coef, np.array([b for *_, b in solved]))


def _solve_classes(
    first: np.ndarray,
    second: np.ndarray,
    first_bounds: np.ndarray,
    second_bounds: np.ndarray,
    first_sign: float,
    tol: float,
    device: str,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the support vectors' places in the two classes, their coefficients, and ``b``."""
    signs = np.repeat([first_sign, -first_sign], [len(first), len(second)])
    states, bounds = np.concatenate([first, second]), np.concatenate([first_bounds, second_bounds])
    alpha, intercept = solve_pair(states, signs, bounds, tol, device=device)
    places = np.flatnonzero(alpha)
    return places, (signs * alpha)[places], intercept


def winners(
    observables: ProjectorSums, intercepts: np.ndarray, rows: np.ndarray, num_classes: int
) -> np.ndarray:
    """Return the class with the most votes for each state; the first such class in a tie.

    A class that wins all its own pairs has won, whatever the other pairs say. So for many long
    states, the winner is guessed from their main directions, and only its pairs are computed.
    """

    def elect(sums: ProjectorSums, states: np.ndarray) -> np.ndarray:
        return tally(sums.expectations(states) + intercepts, num_classes)[0].argmax(axis=1)

    many = num_classes >= 5 and len(rows) >= 100 * num_classes
    if not many or (basis := main_directions(observables.states)) is None:
        return elect(observables, rows)
    shadows = ProjectorSums(observables.states @ basis.conj(), observables.weights)
    guesses = elect(shadows, rows @ to_host(basis).conj())
    first, second = np.triu_indices(num_classes, 1)
    sure = np.zeros(len(rows), dtype=bool)
    for guess in np.unique(guesses):
        own, chosen = np.flatnonzero((first == guess) | (second == guess)), guesses == guess
        decisions = observables.subset(own).expectations(rows[chosen]) + intercepts[own]
        sure[chosen] = ((decisions > 0) == (first[own] == guess)).all(axis=1)
    if not sure.all():
        guesses[~sure] = elect(observables, rows[~sure])
    return guesses


def tally(decisions: np.ndarray, num_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Turn ``(n, pairs)`` decision values into each class's votes and its summed margin."""
    if num_classes == 2:
        decisions = -decisions
    first, second = _sides(num_classes)
    wins = (decisions > 0).T.astype(np.float64)
    return (first @ wins + second @ (1 - wins)).T, (first @ decisions.T - second @ decisions.T).T


@lru_cache(8)
def _sides(num_classes: int) -> list[csr_array]:
    """Return ``(classes, pairs)`` indicators of each pair's first class, and of its second."""
    identity = eye_array(num_classes, format="csr")
    return [identity[:, side] for side in np.triu_indices(num_classes, 1)]
