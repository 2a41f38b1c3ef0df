"""An SVM's decision values, computed in full only for rows that may be near the margin.

Long states from real data lie close to a few directions. Split each as ``p + r``, along those
directions and across them. Of ``⟨ψ|M|ψ⟩``, all but ``⟨r|M|r⟩`` is then cheap, and that rest is at
most ``‖r‖²`` times the Frobenius norm of ``M`` across the directions. A row that is further than
this from the margin is on a known side of it.
"""

import numpy as np
from scipy.sparse import csr_array

from .._checks import MAX_DENSE_QUBITS
from .._devices import Array, beside, namespace, to_host
from .exact import ProjectorSums

LONG = 256
"""The fewest amplitudes at which an estimate from the main directions saves time."""

_DIRECTIONS = 48


def main_directions(states: Array) -> Array:
    """Return orthonormal ``(dim, few)`` columns whose span holds much of a typical state."""
    sample = to_host(states[:: max(1, len(states) // 768)])
    basis = np.random.default_rng(0).normal(size=(sample.shape[1], _DIRECTIONS))
    for _ in range(2):
        basis = np.linalg.qr(sample.T @ (sample.conj() @ basis.astype(sample.dtype)))[0]
    return beside(basis, states)


class Margins:
    """Gives each row's ``signsᵢ f(ψᵢ) − 1``, for one solution ``f`` after another."""

    def __init__(self, states: Array, signs: np.ndarray) -> None:
        self.states, self.signs, self.along = states, signs, None
        if LONG <= states.shape[1] <= 2**MAX_DENSE_QUBITS:
            xp, along = namespace(states), states @ main_directions(states).conj()
            self.across = np.maximum(1 - to_host(xp.vecdot(along, along).real), 0) + 1e-5
            self.along = along if np.median(self.across) < 0.5 else None

    def excess(self, alpha: np.ndarray, intercept: float, *, rough: bool = False) -> np.ndarray:
        """Return the values: exact where ``α > 0``, and elsewhere exact or surely above zero.

        If ``rough``, all may be estimates.
        """
        states, signs, support = self.states, self.signs, np.flatnonzero(alpha)
        weights = (signs * alpha)[support]
        sums = ProjectorSums(states[support], csr_array(weights[None]))
        if self.along is None or len(support) < 2 * _DIRECTIONS:
            return signs * (sums.expectations(states)[:, 0] + intercept) - 1
        xp, along, own = namespace(states), self.along, self.along[support]
        weighted = own.T * beside(weights.astype(f"f{states.real.itemsize}"), states)
        band, corner = weighted @ sums.states.conj(), weighted @ own.conj()
        estimates = xp.vecdot(along, 2 * (states @ band.T) - along @ corner.T).real
        excess = signs * (to_host(estimates).astype(float) + intercept) - 1
        if rough:
            return excess
        folded = sums.fold()
        whole = folded.squared_norms()[0]
        inside = 2 * _squared_norm(band) - _squared_norm(corner)
        # The small terms cover rounding: in this difference, and in the estimates.
        rest = np.sqrt(max(whole - inside, 0) + 1e-4 * whole)
        near = np.flatnonzero((alpha > 0) | (excess < self.across * rest + 1e-4 * whole**0.5))
        exact = folded if len(support) > states.shape[1] / 2 else sums
        excess[near] = signs[near] * (exact.expectations(states[near])[:, 0] + intercept) - 1
        return excess


def _squared_norm(matrix: Array) -> float:
    return float(np.sum(np.abs(to_host(matrix)) ** 2, dtype=float))
