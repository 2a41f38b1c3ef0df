import numpy as np
import pytest

from qc_cstar_qiskit.runtime.mitigation import (
    correct_depolarizing,
    correct_readout,
    nearest_pure_states,
)

from ..oracles import literal_kernel, random_states


def test_readout_correction_inverts_each_bits_own_errors():
    readout = np.array([[[0.9, 0.1], [0.2, 0.8]], [[1, 0], [0.3, 0.7]], [[0.95, 0.05], [0, 1]]])
    true = np.abs(random_states(4, 8)) ** 2
    read = true @ np.kron(readout[2], np.kron(readout[1], readout[0]))
    np.testing.assert_allclose(correct_readout(read, readout), true, atol=1e-12)


def test_depolarised_states_are_recovered_both_ways():
    states, survival = random_states(3, 4), np.array([0.9, 0.5, 0.2])[:, None, None]
    mixed = (
        survival * np.einsum("ni,nj->nij", states, states.conj()) + (1 - survival) * np.eye(4) / 4
    )
    noisy = np.einsum("aij,bji->ab", mixed, mixed).real
    corrected = correct_depolarizing(noisy[:2], noisy.diagonal()[:2], noisy.diagonal(), dim=4)
    np.testing.assert_allclose(corrected, literal_kernel(states[:2], states), atol=1e-12)
    np.testing.assert_allclose(np.abs(np.vecdot(nearest_pure_states(mixed, 1000), states)), 1)


def test_pure_noise_is_not_rescaled_into_a_result():
    with pytest.raises(RuntimeError, match="noise"):
        correct_depolarizing(np.full((1, 1), 0.3), np.array([0.24]), np.array([0.9]), dim=4)
