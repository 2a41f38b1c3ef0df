from functools import partial

import numpy as np
import pytest
from sklearn.svm import SVC

from qc_cstar_qiskit.kernels import working_set

from ..oracles import random_states
from .test_margins import clustered_states

# dimension, real, label noise, label offset, C
PROBLEMS = {
    "separable": (2, False, 0, 0, 100),
    "noisy": (4, False, 0.2, 0, 1),
    "random labels": (4, True, 100, 0, 1),
    "no signal in a minority": (4, False, 100, 100, 1),
    "tiny minority": (4, False, 0, 0.85, 1),
    "every row at its bound": (4, False, 0.2, 0, 1e-3),
    "every row on the margin": (64, False, 100, 0, 1),
    "single precision": (40, True, 0.02, 0, 1),
}


@pytest.mark.parametrize("problem", PROBLEMS)
def test_small_working_sets_reach_the_solution_of_libsvm(problem, monkeypatch):
    dim, real, noise, offset, C = PROBLEMS[problem]
    rng, states = np.random.default_rng(0), random_states(1500, dim, real=real)
    signal = np.abs(states[:, 0]) ** 2 - np.abs(states[:, 1]) ** 2
    signs = np.sign(signal + offset + noise * rng.normal(size=1500))
    bounds, gram = C * rng.uniform(0.5, 2, 1500), np.abs(states.conj() @ states.T) ** 2
    sizes, fit = [], working_set.fit_libsvm
    monkeypatch.setattr(working_set, "fit_libsvm", lambda K, *a: sizes.append(len(K)) or fit(K, *a))

    alpha, intercept = working_set.solve_pair(states, signs, bounds, 1e-3, limit=400)

    reference = SVC(kernel="precomputed", tol=1e-4).fit(gram, signs, sample_weight=bounds)
    scores = gram @ (alpha * signs) + intercept
    np.testing.assert_allclose(scores, reference.decision_function(gram), atol=5e-3)
    assert ((alpha >= 0) & (alpha <= bounds)).all()
    assert alpha @ signs == pytest.approx(0, abs=1e-8)
    assert (signs * scores)[alpha < bounds].min() > 1 - 1e-3
    assert (signs * scores)[alpha > 0].max() < 1 + 1e-3
    assert max(sizes) < 450


def noisy_clusters(count, centres, width):
    """Return rows within ``width`` of a few states, with a fifth of their labels flipped."""
    rng = np.random.default_rng(0)
    own = rng.integers(centres, size=count)
    states = random_states(centres, 8, 1)[own] + width * (around := random_states(count, 8, 2))
    labels = own % 2 if centres > 1 else around[:, 0].real > 0
    return states / np.linalg.norm(states, axis=1, keepdims=True), labels ^ (
        rng.random(count) < 0.2
    )


# the data, C, the working set's limit, the most rounds
CROWDED = {
    "many rows": (lambda: clustered_states(30_000, 8, 2, real=False), 1, 600, 40),
    "long states": (lambda: clustered_states(1500, 256, 2, real=True), 1, 400, 20),
    "fidelities near 1": (lambda: noisy_clusters(6000, 1, 0.01), 1000, 600, 40),
    "tight clusters": (lambda: noisy_clusters(8000, 16, 1e-4), 1, 900, 30),
}


@pytest.mark.parametrize("problem", CROWDED)
def test_crowded_margins_meet_the_optimality_conditions_in_few_rounds(problem, monkeypatch):
    make, C, limit, most = CROWDED[problem]
    states, labels = make()
    signs, bounds = 1.0 - 2 * labels, C * np.random.default_rng(0).uniform(0.5, 2, len(states))
    rounds, fit = iter(range(most)), working_set.fit_libsvm
    monkeypatch.setattr(working_set, "fit_libsvm", lambda *a: (next(rounds), fit(*a))[1])

    alpha, intercept = working_set.solve_pair(states, signs, bounds, 1e-3, limit=limit)

    observable = (states.T * alpha * signs) @ states.conj()
    margins = signs * (np.sum(states.conj() @ observable * states, axis=1).real + intercept)
    assert np.count_nonzero(alpha) > limit
    assert ((alpha >= 0) & (alpha <= bounds)).all()
    assert alpha @ signs == pytest.approx(0, abs=1e-7 * C)
    assert margins[alpha < bounds].min() > 1 - 1e-3
    assert margins[alpha > 0].max() < 1 + 1e-3


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_libsvm_does_not_cycle_between_heavy_rows_that_are_nearly_equal(monkeypatch):
    states, labels = noisy_clusters(60, 6, 1e-6)
    monkeypatch.setattr(working_set, "SVC", partial(SVC, max_iter=10_000))
    signs, bounds = 1.0 - 2 * labels, np.full(60, 1e4)

    alpha, intercept = working_set.solve_pair(states, signs, bounds, 1e-3)

    margins = signs * (np.abs(states.conj() @ states.T) ** 2 @ (alpha * signs) + intercept)
    assert margins[alpha < bounds].min() > 0.99
    assert margins[alpha > 0].max() < 1.01
