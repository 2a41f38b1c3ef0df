"""One-vs-one SVMs, in the layout and with the signs of scikit-learn's ``SVC``."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
from joblib import Parallel, delayed
from scipy.sparse import csr_array, eye_array
from threadpoolctl import ThreadpoolController

from .exact import fidelities
from .working_set import WORKING_ROWS, fit_libsvm, solve_pair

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
    states: np.ndarray, labels: np.ndarray, bounds: np.ndarray, tol: float
) -> Solution:
    """Fit to the exact fidelities of ``states``, holding only working sets' Gram matrices."""
    if len(states) <= WORKING_ROWS:
        return solve_gram(fidelities(states), labels, bounds, tol)
    members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    pairs = list(combinations(range(len(members)), 2))
    first_sign = 1.0 if len(members) > 2 else -1.0
    coefficients = np.zeros((len(members) - 1, len(states)))

    def solve(first: int, second: int) -> float:
        rows = np.concatenate([members[first], members[second]])
        signs = np.where(labels[rows] == first, first_sign, -first_sign)
        alpha, intercept = solve_pair(states[rows], signs, bounds[rows], tol)
        coefficients[np.where(labels[rows] == first, second - 1, first), rows] = signs * alpha
        return intercept

    # libsvm uses one core, so the cores that BLAS may use are better spent on a pair each.
    blas = ThreadpoolController().select(user_api="blas")
    cores = min((library["num_threads"] for library in blas.info()), default=1)
    threads = min(cores, len(pairs), _MAX_THREADS)
    with blas.limit(limits=cores // threads):
        intercepts = Parallel(threads, require="sharedmem")(delayed(solve)(*pair) for pair in pairs)
    used = np.count_nonzero(coefficients, axis=0) > 0
    support = np.concatenate([rows[used[rows]] for rows in members])
    n_support = np.bincount(labels[support], minlength=len(members))
    return Solution(support, n_support, coefficients[:, support], np.array(intercepts))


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
