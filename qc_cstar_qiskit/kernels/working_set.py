"""The exact two-class SVM with the fidelity kernel, in memory that is linear in the rows.

libsvm solves the dual on a working set, every row is checked against the optimality conditions,
and the set is chosen anew until none fails. If more rows matter than a working set holds, the
others stay in the problem as a few mixed states, each the weighted mean of rows that are alike.
Their dual weights can then only move together, but the last solution stays feasible, so the dual
objective keeps rising.

That is slow from a poor start when far more rows are inside the margin than a set holds, since
each solution overshoots the last. A line search on the primal objective then comes first.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.svm import SVC

from .._checks import row_blocks
from .._devices import Array, to_device
from .._linalg import distinct_rows
from .exact import ProjectorSums, fidelities
from .margins import LONG, Decision, Margins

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
    if len(states) > limit and _many_copies(states):
        # Copies of a few rows would fill a working set, so each row's copies become one.
        firsts, ids = distinct_rows(np.column_stack([signs, states]))
        totals = np.bincount(ids, bounds)
        alpha, intercept = _solve_distinct(
            states[firsts], signs[firsts], totals, tol, limit, device
        )
        return (alpha / totals)[ids] * bounds, intercept
    return _solve_distinct(states, signs, bounds, tol, limit, device)


def _solve_distinct(
    states: np.ndarray, signs: np.ndarray, bounds: np.ndarray, tol: float, limit: int, device: str
) -> tuple[np.ndarray, float]:
    if device == "cpu":
        states = in_working_precision(states, bounds.sum(), tol)
    states = to_device(states, device)
    solve = _Solver(states, signs)
    if len(states) <= limit // 3:
        decision = solve(bounds, tol, np.arange(len(states)), None)
        return decision.alpha, decision.intercept

    # A sample of each class, weighted to stand for all of it, gives the first margins.
    samples = [_spread(np.flatnonzero(signs == sign), limit // 5) for sign in (1, -1)]
    work, inflated = np.concatenate(samples), bounds.copy()
    for rows in samples:
        inflated[rows] *= bounds[signs == signs[rows[0]]].sum() / bounds[rows].sum()
    rough, margins = solve(inflated, 10 * tol, work, None), Margins(states, signs, bounds)
    excess = margins.excess(rough, rough=True)
    alpha, kept = np.zeros(len(states)), np.flatnonzero(rough.alpha)
    crowded = np.count_nonzero(excess < 0) > 2 * limit
    # Each cell costs some rows of a working set, and as many matrices of dim × dim.
    cells = _cells(states, signs, min(limit // 48, 2**16 // states.shape[1] ** 2) if crowded else 0)
    if crowded and (near := _approach(solve, margins, cells, rough.alpha, excess, tol, limit)):
        (alpha, excess), kept = near, kept[:0]
    best, least, stalls, violation = 0.0, np.inf, 0, _violation(excess, alpha, bounds)

    while True:
        failing = violation > tol / 2
        active = (alpha > 0) | failing
        active[kept] = True
        num_free = int(np.count_nonzero((alpha > 0) & (alpha < bounds)))
        work = _choose(excess, violation, active, signs, num_free, limit)
        active[work] = False
        groups = _group(np.flatnonzero(active), alpha, bounds, cells, failing)
        precision = tol / 2 / 4 ** min(stalls, _PATIENCE)
        decision = solve(bounds, precision, work, groups)
        alpha, excess = decision.alpha, margins.excess(decision)
        violation = _violation(excess, alpha, bounds)
        worst = np.delete(violation, work).max(initial=0)
        # libsvm keeps the kernel in single precision, which bounds how exact it can be.
        if worst <= max(tol / 2, np.finfo(np.float32).eps / 4 * float(np.linalg.norm(alpha))):
            return alpha, decision.intercept

        # libsvm is exact only to its tolerance, so sets could repeat. When a round gains nothing,
        # ask for more precision; if that fails too, let the set grow, which has to end.
        objective, kept = decision.objective, work[:0]
        if objective <= best * (1 + 1e-9) and worst > 0.99 * least:
            stalls += 1
            if stalls > 2 * _PATIENCE:
                kept, limit = work, max(limit, len(work) + len(work) // 8)
        best, least = max(best, objective), min(least, worst)


def _approach(
    solve: "_Solver",
    margins: Margins,
    cells: np.ndarray,
    point: np.ndarray,
    held: np.ndarray,
    tol: float,
    limit: int,
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return dual weights near the optimum and their excess margins; ``None`` if it stalls.

    Around the best primal ``point`` so far, with excess margins ``held``, the objective is that of
    the rows nearest the margin and of each cell's mean row inside it. So the solution of that
    small problem lies downhill, and the point moves toward it for as long as the objective falls.
    If that stalls, the set doubles and the mean rows outside the margin join in.
    """
    signs, bounds, none = margins.signs, margins.bounds, np.zeros(len(point))
    primals, dual, best, wide = [np.inf] * 2, 0.0, None, False
    while True:
        work, inside = _nearest(np.abs(held), signs, limit if wide else limit // 2), held < 0
        others = inside | wide
        others[work] = False
        groups = _group(np.flatnonzero(others), none, bounds, cells, inside)
        decision = solve(bounds, tol / 2 if wide else 10 * tol, work, groups)
        alpha, excess = decision.alpha, margins.excess(decision)
        failing = np.delete(_violation(excess, alpha, bounds), work) > tol
        if np.count_nonzero(failing) <= limit // 32:
            return alpha, excess
        if decision.objective > dual:
            dual, best = decision.objective, (alpha, excess)
        step = _line_search(bounds, point, held, alpha - point, excess - held)
        point, held = point + step * (alpha - point), held + step * (excess - held)
        primals.append(primal := point @ (held + 1) / 2 + bounds @ np.maximum(-held, 0))
        if not primals[-5 if wide else -3] - primal > max(0.005 * (primal - dual), 1e-7 * primal):
            if wide:
                return best if dual > 0.9 * primal else None
            primals, wide = [np.inf] * 4, True


def _line_search(
    bounds: np.ndarray, alpha: np.ndarray, excess: np.ndarray, move: np.ndarray, change: np.ndarray
) -> float:
    """Return the share of a ``move`` of ``α``, from 0 to 1, that lowers the primal most."""
    start, curvature, gains = alpha @ change, move @ change, bounds * change

    def slope(step: float) -> float:
        return start + step * curvature - gains @ (excess + step * change < 0)

    if slope(0) >= 0:
        return 0.0
    return 1.0 if slope(1) <= 0 else brentq(slope, 0, 1, xtol=1e-6, rtol=0.01)


def _violation(excess: np.ndarray, alpha: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Inside the margin a row needs all its weight, and outside it none."""
    return np.where(excess < 0, -excess * (alpha < bounds), excess * (alpha > 0))


def _many_copies(states: np.ndarray) -> bool:
    """Return whether a sample of the rows has a tenth or more that repeat others."""
    sample = states[_spread(np.arange(len(states)), max(64, 2**20 // max(256, states.shape[1])))]
    return len({row.tobytes() for row in sample}) < 0.9 * len(sample)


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
    return _nearest(priority, signs, min(count + count // 4 + limit // 16, limit + 2))


def _nearest(priority: np.ndarray, signs: np.ndarray, size: int) -> np.ndarray:
    """Return the ``size`` rows that come first, with one of each class among them."""
    for sign in (1, -1):
        priority[np.argmin(np.where(signs == sign, priority, np.inf))] = -2
    return np.sort(np.argpartition(priority, min(size, len(priority)) - 1)[:size])


def _cells(states: Array, signs: np.ndarray, count: int) -> np.ndarray:
    """Number the rows by their class and by which of up to ``count`` tight clusters they are in.

    A mixed state that spanned several could not move weight between them. Centres are drawn as
    in k-means++. Rows that are not close to one stay together, which takes fewer rounds.
    """
    cells, gaps, rng = np.zeros(len(signs), np.intp), np.ones(len(signs)), np.random.default_rng(0)
    for cell in range(count):
        row = rng.choice(len(gaps), p=gaps / gaps.sum())
        distances = np.maximum(1 - fidelities(states, states[row : row + 1])[:, 0], 1e-12)
        cells[distances < np.minimum(gaps, distances.mean() / 8)] = cell + 1
        gaps = np.minimum(gaps, distances)
    return 2 * cells + (signs > 0)


def _group(
    rows: np.ndarray, alpha: np.ndarray, bounds: np.ndarray, cells: np.ndarray, failing: np.ndarray
) -> csr_array | None:
    """Merge ``rows`` that are alike. Each result row holds its members' shares, summing to 1."""
    if not len(rows):
        return None
    unused, full = alpha[rows] == 0, alpha[rows] == bounds[rows]
    kinds = 8 * cells[rows] + 4 * failing[rows] + 2 * full + unused
    _, group = np.unique(kinds, return_inverse=True)
    mass = np.where(unused, bounds[rows], alpha[rows])
    shares = mass / np.bincount(group, mass)[group]
    return csr_array((shares, (group, rows)), shape=(group.max() + 1, len(alpha)))


def _solve_dual(
    gram: np.ndarray, signs: np.ndarray, bounds: np.ndarray, tol: float
) -> tuple[np.ndarray, float]:
    """Return libsvm's ``α`` and ``b``.

    It rounds the kernel to single precision, and a heavy row multiplies that error. Moving the
    origin to the weighted mean state makes the heavy rows' entries small, and changes only ``b``.
    """
    shift, alpha = np.zeros((2, len(gram)))
    if np.linalg.norm(bounds) * np.finfo(np.float32).eps > tol:
        shift = gram @ (shares := bounds / bounds.sum())
        shift -= shift @ shares / 2
        gram = gram - shift
        gram -= shift[:, None]
    # Its step size reads the diagonal unrounded, so between close rows it could overshoot forever.
    np.fill_diagonal(gram, gram.diagonal().astype(np.float32))
    model = fit_libsvm(gram, signs, bounds, tol)
    alpha[model.support_] = np.abs(model.dual_coef_[0])
    return alpha, float(model.intercept_[0] - shift @ (signs * alpha))


class _Solver:
    """Solves the dual on one working set after another."""

    def __init__(self, states: Array, signs: np.ndarray) -> None:
        self.states, self.signs, self.long = states, signs, states.shape[1] >= LONG
        self._work, self._gram = np.empty(0, np.intp), np.empty((0, 0))

    def __call__(
        self, bounds: np.ndarray, tol: float, work: np.ndarray, groups: csr_array | None
    ) -> Decision:
        """Solve over the rows ``work`` and the mixed states ``groups``."""
        states, size = self.states, len(work)
        gram = np.empty([size + (0 if groups is None else groups.shape[0])] * 2)
        work = self._fill(gram[:size, :size], work)
        labels, limits = self.signs[work], bounds[work]
        if groups is not None:
            members, starts = groups.indices, groups.indptr[:-1]
            mixed = ProjectorSums(states[members], groups[:, members])
            if self.long:  # Small groups are cheap by fidelities, and large ones by matrices.
                rows = states[np.concatenate([work, members])]
                parts = map(mixed.subset, np.arange(len(starts))[:, None])
                values = np.hstack([part.expectations(rows) for part in parts])
                border, corner = values[:size], mixed.weights @ values[size:]
            else:
                flat = mixed.matrices().reshape(len(starts), -1)
                border, corner = mixed.expectations(states[work]), (flat @ flat.conj().T).real
            gram[:size, size:], gram[size:, :size] = border, border.T
            gram[size:, size:] = (corner + corner.T) / 2
            labels = np.append(labels, self.signs[members[starts]])
            limits = np.append(limits, np.minimum.reduceat(bounds[members] / groups.data, starts))
        solution, intercept = _solve_dual(gram, labels, limits, tol)
        alpha = np.zeros(len(states)) if groups is None else solution[size:] @ groups
        alpha[work] = solution[:size]
        # Undo the rounding of the shares, so that a full weight equals its bound.
        alpha = np.where(alpha > bounds * (1 - 1e-12), bounds, alpha)
        scores = gram @ (labels * solution)
        squared_norm = float(scores @ (labels * solution))
        return Decision(alpha, intercept, work, scores[:size], squared_norm)

    def _fill(self, gram: np.ndarray, work: np.ndarray) -> np.ndarray:
        """Write the Gram matrix of ``work``, and return the order of its rows.

        Long states' entries cost more to compute than to copy from the last set's matrix.
        """
        old = np.flatnonzero(np.isin(self._work, work))
        if len(old) <= len(work) // 3:
            gram[:] = fidelities(self.states[work])
        else:
            work, count = np.append(self._work[old], np.setdiff1d(work, self._work)), len(old)
            for rows in row_blocks(count, count, entries=2**16):
                gram[rows, :count] = self._gram[old[rows]].take(old, axis=1)
            if count < len(work):
                states = self.states[work]
                border = fidelities(states[count:], states[:count])
                gram[count:, :count], gram[:count, count:] = border, border.T
                gram[count:, count:] = fidelities(states[count:])
        if self.long:
            self._work, self._gram = work, gram
        return work
