import numpy as np
import pytest

from qc_cstar_qiskit.kernels.margins import Decision, Margins
from qc_cstar_qiskit.kernels.working_set import solve_pair

from ..oracles import random_states


def clustered_states(count, dim, num_classes, *, real=False):
    """Overlapping classes near a few directions, with a tenth of the rows far from them."""
    labels = np.arange(count) % num_classes
    weights = np.eye(12)[labels] + 1.5 * random_states(count, 12, 1, real=real)
    far = np.where(np.arange(count) % 11, 0.5, 3)[:, None]
    rows = weights @ random_states(12, dim, 2, real=real) + far * random_states(
        count, dim, 3, real=real
    )
    return rows / np.linalg.norm(rows, axis=1, keepdims=True), labels


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("real", [False, True])
def test_an_estimate_never_hides_a_row_that_violates_the_conditions(real, single):
    states, labels = clustered_states(900, 256, 2, real=real)
    signs, bounds, gram = 1.0 - 2 * labels, np.ones(900), np.abs(states.conj() @ states.T) ** 2
    alpha, intercept = solve_pair(states[:500], signs[:500], bounds[:500], 1e-3)
    alpha = np.pad(alpha, (0, 400))
    scores, known = gram @ (alpha * signs), np.arange(50)
    decision = Decision(alpha, intercept, known, scores[known], scores @ (alpha * signs))
    rounded = states.astype(np.float32 if real else np.complex64) if single else states

    found = Margins(rounded, signs, bounds).excess(decision)

    expected = signs * (scores + intercept) - 1
    guessed = np.abs(found - expected) > 1e-4
    assert guessed.sum() > 100
    assert np.array_equal(np.sign(found[guessed]), np.sign(expected[guessed]))
    assert np.array_equal(alpha[guessed], expected[guessed] < 0)
