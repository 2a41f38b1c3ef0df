"""The exact two-class SVM with the fidelity kernel, in memory that is linear in the rows.

libsvm solves the dual on a working set, every row is checked against the optimality conditions,
and the set is chosen anew until none fails. If more rows matter than a working set holds, the
others stay in the problem as a few mixed states, each the weighted mean of rows that are alike.
Their dual weights can then only move together, but the last solution stays feasible, so the dual
objective keeps rising.
"""

import numpy as np
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.svm import SVC

from .._devices import Array, to_device
from .exact import ProjectorSums, fidelities
from .margins import Margins

WORKING_ROWS = 3072
"""The usual limit of a working set, whose Gram matrix then takes 72 MiB."""

_PATIENCE = 3


def fit_libsvm(gram: np.ndarray, labels: np.ndarray, bounds: np.ndarray, tol: float) -> SVC:
    """Run libsvm on a kernel matrix, with ``bounds`` as each row's ``C``."""
    with config_context(assume_finite=True):
        # Without a seed of its own, SVC draws one from NumPy's global generator.
        solver = SVC(kernel="precomputed", tol=tol, random_state=0)
        return solver.fit(gram, labels, sample_weight=bounds)


def in_working_precision(states: np.ndarray, total_bound: float, tol: float) -> np.ndarray:
    """Return long states in single precision, if a whole margin's rounding stays below ``tol``."""
    if total_bound * np.finfo(np.float32).eps / 2 < tol and states.shape[1] > 32:
        return states.astype(np.complex64 if np.iscomplexobj(states) else np.float32, copy=False)
    return states


def solve_pair(
    states: np.ndarray,
    signs: np.ndarray,
    bounds: np.ndarray,
    tol: float,
    *,
    limit: int = WORKING_ROWS,
    device: str = "cpu",
) -> tuple[np.ndarray, float]:
    """Return the dual weights ``α`` and the ``b`` of ``f(φ) = Σ αᵢ signsᵢ |⟨ψᵢ|φ⟩|² + b``.

    Args:
        states: ``(n, dim)`` unit rows.
        signs: ``±1`` for each row; both occur.
        bounds: Each row's ``C``, above zero.
        tol: libsvm's tolerance: the widest gap left in the optimality conditions.
        limit: The most rows in a working set. It is raised if progress stalls.
        device: Where the products of states are taken.
    """
    if device == "cpu":
        states = in_working_precision(states, bounds.sum(), tol)
    states = to_device(states, device)
    if len(states) <= limit // 3:
        return _solve(states, signs, bounds, tol, np.arange(len(states)), None)

    # A sample of each class, weighted to stand for all of it, gives the first margins.
    samples = [_spread(np.flatnonzero(signs == sign), limit // 8) for sign in (1, -1)]
    work, inflated = np.concatenate(samples), bounds.copy()
    for rows in samples:
        inflated[rows] *= bounds[signs == signs[rows[0]]].sum() / bounds[rows].sum()
    rough, intercept = _solve(states, signs, inflated, 10 * tol, work, None)
    margins = Margins(states, signs)
    excess = margins.excess(rough, intercept, rough=True)
    best, least, stalls, kept = 0.0, np.inf, 0, np.flatnonzero(rough)
    alpha, violation = np.zeros(len(states)), np.maximum(-excess, 0)

    while True:
        failing = violation > tol / 2
        active = (alpha > 0) | failing
        active[kept] = True
        num_free = int(np.count_nonzero((alpha > 0) & (alpha < bounds)))
        work = _choose(excess, violation, active, signs, num_free, limit)
        active[work] = False
        groups = _group(np.flatnonzero(active), alpha, bounds, signs, failing)
        precision = tol / 2 / 4 ** min(stalls, _PATIENCE)
        alpha, intercept = _solve(states, signs, bounds, precision, work, groups)
        excess = margins.excess(alpha, intercept)
        # Inside the margin a row needs all its weight, and outside it none.
        violation = np.where(excess < 0, -excess * (alpha < bounds), excess * (alpha > 0))
        worst = np.delete(violation, work).max(initial=0)
        # libsvm keeps the kernel in single precision, which bounds how exact it can be.
        if worst <= max(tol / 2, np.finfo(np.float32).eps / 4 * float(np.linalg.norm(alpha))):
            return alpha, intercept

        # libsvm is exact only to its tolerance, so sets could repeat. When a round gains nothing,
        # ask for more precision; if that fails too, let the set grow, which has to end.
        objective, kept = alpha @ (1 - excess + signs * intercept) / 2, work[:0]
        if objective <= best * (1 + 1e-9) and worst > 0.99 * least:
            stalls += 1
            if stalls > 2 * _PATIENCE:
                kept, limit = work, max(limit, len(work) + len(work) // 8)
        best, least = max(best, objective), min(least, worst)


def _spread(rows: np.ndarray, count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(rows)[:count]


def _choose(
    excess: np.ndarray,
    violation: np.ndarray,
    active: np.ndarray,
    signs: np.ndarray,
    num_free: int,
    limit: int,
) -> np.ndarray:
    """Pick the next working set: every active row if they fit, and those nearest the margin."""
    priority, count = np.abs(excess), int(active.sum())
    if count <= limit:
        priority[active] = -1
    else:
        # With more rows on the margin than fit, nearness to it says little.
        worst = np.argsort(-violation)[: limit // 3 if num_free < limit else limit]
        priority[worst[violation[worst] > 0]] = -1
    for sign in (1, -1):
        priority[np.argmin(np.where(signs == sign, priority, np.inf))] = -2
    size = min(count + count // 4 + limit // 16, limit + 2)
    return np.sort(np.argsort(priority, kind="stable")[:size])


def _group(
    rows: np.ndarray, alpha: np.ndarray, bounds: np.ndarray, signs: np.ndarray, failing: np.ndarray
) -> csr_array | None:
    """Merge ``rows`` that are alike. Each result row holds its members' shares, summing to 1."""
    if not len(rows):
        return None
    unused, full = alpha[rows] == 0, alpha[rows] == bounds[rows]
    kinds = 8 * (signs[rows] > 0) + 4 * failing[rows] + 2 * full + unused
    _, group = np.unique(kinds, return_inverse=True)
    mass = np.where(unused, bounds[rows], alpha[rows])
    shares = mass / np.bincount(group, mass)[group]
    return csr_array((shares, (group, rows)), shape=(group.max() + 1, len(alpha)))


def _solve(
    states: Array,
    signs: np.ndarray,
    bounds: np.ndarray,
    tol: float,
    work: np.ndarray,
    groups: csr_array | None,
) -> tuple[np.ndarray, float]:
    """Solve the dual over the rows ``work`` and the mixed states ``groups``."""
    gram, labels, limits = fidelities(states[work]), signs[work], bounds[work]
    if groups is not None:
        members, starts = groups.indices, groups.indptr[:-1]
        mixed = ProjectorSums(states[members], groups[:, members])
        values = mixed.expectations(states[np.concatenate([work, members])])
        border, corner = values[: len(work)], mixed.weights @ values[len(work) :]
        gram = np.block([[gram, border], [border.T, (corner + corner.T) / 2]])
        labels = np.append(labels, signs[members[starts]])
        limits = np.append(limits, np.minimum.reduceat(bounds[members] / groups.data, starts))
    model = fit_libsvm(gram, labels, limits, tol)
    solution = np.zeros(len(labels))
    solution[model.support_] = np.abs(model.dual_coef_[0])
    alpha = np.zeros(len(states)) if groups is None else solution[len(work) :] @ groups
    alpha[work] = solution[: len(work)]
    # Undo the rounding of the shares, so that a full weight equals its bound.
    return np.where(alpha > bounds * (1 - 1e-12), bounds, alpha), float(model.intercept_[0])
