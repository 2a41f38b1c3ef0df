import numpy as np
import pytest

from qc_cstar_qiskit import AmplitudeEncoder, EncoderKernel, FidelitySVC, Runner
from qc_cstar_qiskit.kernels.sampled import nearest_psd

from ..oracles import literal_kernel, random_states


@pytest.mark.parametrize("mitigate", [False, True])
@pytest.mark.parametrize("method", ["overlap", "pauli"])
@pytest.mark.parametrize("dim", [2, 3, 8])
def test_either_method_converges_on_the_exact_values(dim, method, mitigate, circuits_run):
    states, y = random_states(6, dim), [0, 1, 2] * 2
    runner = Runner(shots=10**7, seed=0, method=method, mitigate=mitigate)
    kernel = EncoderKernel(AmplitudeEncoder().fit(states), runner)
    measured = kernel.evaluate(states[:4], states[2:])
    assert len(circuits_run) == kernel.plan(states[:4], states[2:]).num_circuits
    np.testing.assert_allclose(measured, literal_kernel(states[:4], states[2:]), atol=2e-3)

    model = FidelitySVC(AmplitudeEncoder(), decision_function_shape="ovo")
    expected = model.fit(states, y).decision_function(states)
    model.fit(states, y, runner=runner)
    circuits_run.clear()
    np.testing.assert_allclose(model.decision_function(states, runner=runner), expected, atol=0.01)
    assert len(circuits_run) == model.plan(states, runner).num_circuits


@pytest.mark.parametrize(
    ("rows", "method", "circuits"), [(17, "overlap", 17 * 18 // 2), (18, "pauli", 18 * 9)]
)
def test_the_method_with_fewer_circuits_is_chosen(rows, method, circuits):
    states = random_states(rows, 4)
    plan = EncoderKernel(AmplitudeEncoder().fit(states)).plan(states, runner=Runner())
    assert (plan.method, plan.num_circuits) == (method, circuits)
    assert method in str(plan)


def test_a_plan_counts_the_self_overlaps_that_mitigation_adds(circuits_run):
    states = random_states(4, 4)
    kernel = EncoderKernel(AmplitudeEncoder().fit(states), Runner("fake_manila", shots=100))
    kernel.evaluate(states[:2], states[2:])
    assert len(circuits_run) == kernel.plan(states[:2], states[2:]).num_circuits == 4 + 4


def test_repair_keeps_a_valid_matrix_with_repeated_eigenvalues():
    matrix = np.full((15, 15), 0.3) + 0.7 * np.eye(15)
    np.testing.assert_allclose(nearest_psd(matrix), matrix, atol=1e-12)


def test_repair_drops_the_negative_eigenvalue():
    np.testing.assert_allclose(nearest_psd(np.array([[1.0, 2], [2, 1]])), np.full((2, 2), 1.5))
