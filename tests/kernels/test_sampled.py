import numpy as np
import pytest
from qiskit.quantum_info import random_hermitian

from qc_cstar_qiskit import AmplitudeEncoder, Runner
from qc_cstar_qiskit.kernels.sampled import nearest_psd, sample_expectations

from ..oracles import random_states


@pytest.mark.parametrize("qubits", [1, 2, 3])
def test_pauli_settings_recover_any_observable(qubits):
    states = random_states(4, 2**qubits)
    encoder = AmplitudeEncoder().fit(states)
    matrices = np.array([random_hermitian(2**qubits, seed=seed).data for seed in range(3)])
    runner = Runner(shots=10**7, seed=0)
    measured = sample_expectations(runner, encoder.feature_map(), encoder.angles(states), matrices)
    exact = [[np.vdot(state, matrix @ state).real for matrix in matrices] for state in states]
    np.testing.assert_allclose(measured, exact, atol=3e-3)


def test_repair_keeps_a_valid_matrix_with_repeated_eigenvalues():
    matrix = np.full((15, 15), 0.3) + 0.7 * np.eye(15)
    np.testing.assert_allclose(nearest_psd(matrix), matrix, atol=1e-12)


def test_repair_drops_the_negative_eigenvalue():
    np.testing.assert_allclose(nearest_psd(np.array([[1.0, 2], [2, 1]])), np.full((2, 2), 1.5))
