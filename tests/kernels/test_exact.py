import numpy as np
import pytest
from scipy.sparse import random_array

from qc_cstar_qiskit.kernels.exact import ProjectorSums, fidelities

from ..oracles import literal_kernel, random_states


@pytest.mark.parametrize("left_real", [False, True])
@pytest.mark.parametrize("right_real", [False, True])
def test_fidelities_match_the_definition(left_real, right_real):
    left, right = random_states(9, 8, 0, real=left_real), random_states(5, 8, 1, real=right_real)
    np.testing.assert_allclose(fidelities(left, right), literal_kernel(left, right), atol=1e-14)


@pytest.mark.parametrize(("dim", "real"), [(4, False), (4, True), (256, False)])
def test_a_gram_matrix_of_many_blocks_is_exactly_symmetric(dim, real):
    states = random_states(1001, dim, real=real)
    np.testing.assert_allclose(fidelities(states.real, states), np.abs(states.real @ states.T) ** 2)
    untouched = states.real.copy()
    fidelities(untouched, states)
    assert np.array_equal(untouched, states.real)
    gram = fidelities(states)
    assert np.array_equal(gram, gram.T)
    np.testing.assert_allclose(gram, np.abs(states.conj() @ states.T) ** 2, atol=1e-14)


@pytest.mark.parametrize(("size", "dim"), [(200, 2), (6, 32)], ids=["matrices", "fidelities"])
@pytest.mark.parametrize("real", [False, True])
def test_both_routes_to_expectations_match_the_definition(size, dim, real):
    states, rows = random_states(size, dim, 0, real=real), random_states(20, dim, 1)
    weights = random_array((3, size), density=0.6, format="csr", rng=0)
    sums, expected = ProjectorSums(states, weights), literal_kernel(rows, states) @ weights.T
    np.testing.assert_allclose(sums.expectations(rows), expected, atol=1e-12)
    outer = np.array([np.outer(state, state.conj()) for state in states])
    np.testing.assert_allclose(
        sums.matrices(), np.tensordot(weights.toarray(), outer, 1), atol=1e-12
    )


@pytest.mark.parametrize("real", [False, True])
def test_long_states_fold_into_strips_that_give_the_same_expectations(real):
    states, rows = random_states(900, 301, 0, real=real), random_states(1400, 301, 1)
    weights = random_array((2, 900), density=0.6, format="csr", rng=0)
    sums, expected = ProjectorSums(states, weights), np.abs(rows.conj() @ states.T) ** 2 @ weights.T
    np.testing.assert_allclose(sums.expectations(rows), expected, atol=1e-12)
    np.testing.assert_allclose(sums.subset([1]).expectations(rows), expected[:, 1:], atol=1e-12)
