"""The perceptron's learning rules, on examples given as rows of unit states."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

ROUNDING = 1e-6
"""A residual up to this counts as rounding in the examples."""

_MAX_SPECTRAL_EXAMPLES = 4096


@dataclass(frozen=True)
class Rule:
    """``W = Σ |y⟩⟨x|`` with its non-zero singular values set to 1: ``outputs @ keptᴴ``.

    Attributes:
        outputs: ``(output dim, rank)``, the left singular vectors.
        inputs: An orthonormal basis of the examples' span, as columns. The first ``rank`` are the
            right singular vectors, ``kept``; the rule sends the others to zero.
    """

    outputs: np.ndarray
    inputs: np.ndarray

    def apply(self, states: np.ndarray) -> np.ndarray:
        """Return each row's image, whose squared length is the chance of success."""
        return states @ self.inputs[:, : self.outputs.shape[1]].conj() @ self.outputs.T

    def outside(self, states: np.ndarray) -> np.ndarray:
        """Return the weight of each unit row outside the span."""
        return 1 - np.linalg.norm(states @ self.inputs.conj(), axis=1) ** 2

    def infidelity(self, states: np.ndarray, targets: np.ndarray) -> float:
        """Return the mean infidelity of the renormalised images with ``targets``."""
        images = self.apply(states)
        lengths = np.maximum(np.vecdot(images, images).real, 1e-30)
        return max(0.0, 1 - float(np.mean(np.abs(np.vecdot(targets, images)) ** 2 / lengths)))


def fit_rule(states: np.ndarray, targets: np.ndarray) -> Rule:
    """Return the closed-form rule. The targets' phases are refitted only if they are to blame."""
    _, values, rows = np.linalg.svd(states, full_matrices=False)
    strong = values > 1e-6 * values[0]
    rule = _fit_on_span(states, targets, rows[strong].T)
    if (error := rule.infidelity(states, targets)) <= ROUNDING:
        # Along a direction that the examples barely touch, their rounding decides the answer.
        # It can also make two targets equal, which looks like a map that loses that direction.
        lossy = rule.outputs.shape[1] < rule.inputs.shape[1]
        determined = strong & (values > max(20 * np.sqrt(error), 1e-2 * lossy))
        if determined.sum() < strong.sum():
            return _fit_on_span(states, targets, rows[determined].T)
    return rule


def _fit_on_span(states: np.ndarray, targets: np.ndarray, span: np.ndarray) -> Rule:
    coordinates = states @ span.conj()

    def solve(phases: np.ndarray) -> tuple[float, Rule]:
        summed = (targets.T * phases) @ coordinates.conj()
        left, singular, right = np.linalg.svd(summed, full_matrices=len(summed) < len(span.T))
        # Setting zero singular values to 1 as well, as the paper does, gets many tables wrong.
        rank = np.count_nonzero(singular > 1e-13 * max(1, singular[0]))
        rule = Rule(left[:, :rank], span @ right.conj().T)
        return rule.infidelity(states, targets), rule

    plain_error, plain = solve(np.ones(len(states)))
    if plain_error < 1e-12:
        return plain
    error, rule = solve(_synchronize(states, targets))
    for _ in range(100):
        previous = error
        if error > 1e-12:
            error, rule = solve(np.exp(1j * np.angle(np.vecdot(targets, rule.apply(states)))))
        if error >= 0.95 * previous:
            break
    return rule if error < plain_error / 10 else plain


def iterative_rule(
    weights: np.ndarray, states: np.ndarray, targets: np.ndarray, *, rate: float, steps: int
) -> np.ndarray:
    """Return ``weights`` after ``steps`` passes of ``W ← W + rate · (|y⟩ − W|x⟩)⟨x|``.

    This is the baseline that the closed form replaces. Its weights are not unitary on the way.
    """
    for _ in range(steps):
        for state, target in zip(states, targets, strict=True):
            weights = weights + rate * np.outer(target - weights @ state, np.conj(state))
    return weights


def _synchronize(states: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return phases that make the targets' overlaps most like the inputs'.

    Overlaps cannot relate groups of examples that are orthogonal to each other, so the first
    target of each group keeps the phase that it was given.
    """
    phases = np.ones(len(states), dtype=np.complex128)
    if len(states) > _MAX_SPECTRAL_EXAMPLES:
        return phases
    agreement = (targets.conj() @ targets.T) * (states @ states.conj().T)
    count, groups = connected_components(np.abs(agreement) > ROUNDING**2, directed=False)
    for rows in (np.flatnonzero(groups == group) for group in range(count)):
        block = agreement[np.ix_(rows, rows)]
        if len(rows) < 3:  # Too few for ARPACK.
            vectors = np.linalg.eigh(block).eigenvectors
        else:
            start = np.random.default_rng(0).normal(size=len(rows))
            vectors = eigsh(block, k=1, v0=start, tol=1e-10)[1]
        angles = np.angle(vectors[:, -1])
        phases[rows] = np.exp(1j * (angles - angles[0]))
    return phases
