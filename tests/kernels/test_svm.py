import numpy as np
import pytest
from scipy.sparse import random_array

from qc_cstar_qiskit.kernels.exact import ProjectorSums
from qc_cstar_qiskit.kernels.svm import solve_states, winners

from .test_margins import clustered_states


@pytest.mark.parametrize("fitted", [True, False], ids=["an SVM", "many ties"])
@pytest.mark.parametrize("real", [False, True])
def test_guessing_the_winner_first_changes_no_prediction(real, fitted):
    states, labels = clustered_states(1000, 256, 6, real=real)
    solution, rows = solve_states(states[:300], labels[:300], np.ones(300), 1e-3), states[300:]
    support, weights, intercepts = (
        states[solution.support],
        solution.pair_weights(),
        solution.intercept,
    )
    if not fitted:
        weights = random_array(weights.shape, density=0.2, format="csr", rng=0)
        weights.data -= 0.5
        intercepts = np.zeros(15)
    decisions = np.abs(rows.conj() @ support.T) ** 2 @ weights.T + intercepts
    chosen = np.where(decisions > 0, *np.triu_indices(6, 1))
    expected = [np.bincount(votes).argmax() for votes in chosen]
    assert winners(ProjectorSums(support, weights), intercepts, rows, 6).tolist() == expected
