"""An SVM's decision values, computed in full only for rows that may be near the margin.

Long states from real data lie close to a few directions. Split each as ``p + r``, along those
directions and across them. Of ``⟨ψ|M|ψ⟩``, all but ``⟨r|M|r⟩`` is then cheap, and that rest is at
most ``‖r‖²`` times the Frobenius norm of ``M`` across the directions. A row that is further than
this from the margin is on a known side of it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from .._devices import Array, beside, namespace, to_host
from .exact import ProjectorSums, real_like

LONG = 256
"""The fewest amplitudes at which an estimate from the main directions saves time."""

_DIRECTIONS = 48


def main_directions(states: Array) -> Array | None:
    """Return orthonormal ``(dim, few)`` columns that span most of a typical long state, if any."""
    if states.shape[1] < LONG:
        return None
    sample = to_host(states[:: max(1, len(states) // 768)])
    basis = np.random.default_rng(0).normal(size=(sample.shape[1], _DIRECTIONS))
    for _ in range(2):
        basis = np.linalg.qr(sample.T @ (sample.conj() @ basis.astype(sample.dtype)))[0]
    held = np.linalg.norm(sample @ basis.conj(), axis=1) ** 2
    return beside(basis, states) if np.median(held) > 0.5 else None


@dataclass(frozen=True)
class Decision:
    """``f(φ) = ⟨φ|M|φ⟩ + intercept``, where ``M = Σ αᵢ signsᵢ |ψᵢ⟩⟨ψᵢ|``.

    Attributes:
        rows, scores: The rows whose ``⟨ψ|M|ψ⟩`` is known already, and those values.
        squared_norm: ``Tr(M²)``.
    """

    alpha: np.ndarray
    intercept: float
    rows: np.ndarray
    scores: np.ndarray
    squared_norm: float

    @property
    def objective(self) -> float:
        """The dual objective."""
        return float(self.alpha.sum()) - self.squared_norm / 2


class Margins:
    """Gives each row's ``signsᵢ f(ψᵢ) − 1``, for one decision function after another."""

    def __init__(self, states: Array, signs: np.ndarray, bounds: np.ndarray) -> None:
        self.states, self.signs, self.bounds, self.along = states, signs, bounds, None
        if (basis := main_directions(states)) is not None:
            self.along = along = states @ basis.conj()
            held = to_host(namespace(states).vecdot(along, along).real)
            self.across = np.maximum(1 - held, 0) + 1e-5

    def excess(self, decision: Decision, *, rough: bool = False) -> np.ndarray:
        """Return the values. A row that surely meets the optimality conditions gets an estimate.

        If ``rough``, any row may.
        """
        states, signs, alpha = self.states, self.signs, decision.alpha
        support, offsets = np.flatnonzero(alpha), signs * decision.intercept - 1
        weights = (signs * alpha)[support]
        sums = ProjectorSums(states[support], csr_array(weights[None]))
        if self.along is None or len(support) < 2 * _DIRECTIONS:
            return signs * sums.expectations(states)[:, 0] + offsets
        xp, along, own = namespace(states), self.along, self.along[support]
        weighted = own.T * real_like(weights, states)
        band, corner = weighted @ sums.states.conj(), weighted @ own.conj()
        estimates = xp.vecdot(along, 2 * (states @ band.T) - along @ corner.T).real
        excess = signs * to_host(estimates) + offsets
        if rough:
            return excess
        whole = max(decision.squared_norm, 0)
        rest = max(whole - 2 * _squared_norm(band) + _squared_norm(corner), 0)
        # The small terms cover rounding: in that difference, and in the estimates.
        error = self.across * np.sqrt(rest + 1e-3 * whole) + 1e-4 * np.sqrt(whole)
        unsure = np.where(alpha > 0, (alpha < self.bounds) | (excess > -error), excess < error)
        unsure[decision.rows] = False
        if len(near := np.flatnonzero(unsure)):
            excess[near] = signs[near] * sums.expectations(states[near])[:, 0] + offsets[near]
        excess[decision.rows] = signs[decision.rows] * decision.scores + offsets[decision.rows]
        return excess


def _squared_norm(matrix: Array) -> float:
    return float(np.sum(np.abs(to_host(matrix)) ** 2, dtype=float))
