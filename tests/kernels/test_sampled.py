import numpy as np
import pytest
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError
from sklearn.frozen import FrozenEstimator

from qc_cstar_qiskit import AmplitudeEncoder, EncoderKernel, FidelitySVC, Runner
from qc_cstar_qiskit.kernels.sampled import nearest_psd

from ..oracles import literal_kernel, random_states


@pytest.mark.parametrize("mitigate", [False, True])
@pytest.mark.parametrize("method", ["overlap", "pauli", "few"])
@pytest.mark.parametrize("dim", [2, 3, 8])
def test_each_method_converges_on_the_exact_values(dim, method, mitigate, circuits_run):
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


@pytest.mark.parametrize("backend", ["aer", "fake_manila"])
def test_ten_circuits_find_a_state_of_four_qubits(backend, iris, iris_encoder):
    runner = Runner(backend, seed=0, method="few", emulate=True)
    model = FidelitySVC(FrozenEstimator(iris_encoder), decision_function_shape="ovo").fit(*iris)
    X, plan = iris[0], model.plan(iris[0][:1], runner)
    assert (plan.method, plan.num_circuits, plan.two_qubit_gates) == ("few", 10, 9)
    measured = model.decision_function(X, runner=runner)
    np.testing.assert_allclose(measured, model.decision_function(X), atol=0.15)


@pytest.mark.parametrize("qubits", [3, 4, 5])
def test_few_settings_tell_symmetric_states_apart(qubits):
    dim = 2**qubits
    basis, ends = np.eye(dim), np.eye(dim)[[0, -1]]
    ghz = np.array([[1, 1], [1, -1], [1, 1j], [1, -1j]]) @ ends
    w = basis[2 ** np.arange(qubits)].sum(axis=0)
    states = np.vstack([basis[:3], ghz, w, np.ones(dim), random_states(4, dim)])
    encoder, runner = AmplitudeEncoder().fit(states), Runner(seed=0, shots=10**5, method="few")
    measured, unit = EncoderKernel(encoder, runner).evaluate(states), encoder.transform(states)
    np.testing.assert_allclose(measured, literal_kernel(unit, unit), atol=0.01)


@pytest.mark.parametrize("mitigate", [False, True])
def test_few_settings_refuse_states_that_noise_has_nearly_erased(mitigate):
    noise, states = NoiseModel(), random_states(3, 8)
    noise.add_all_qubit_readout_error(ReadoutError([[0.62, 0.38], [0.38, 0.62]]))
    runner = Runner(AerSimulator(noise_model=noise), seed=0, method="few", mitigate=mitigate)
    with pytest.raises(RuntimeError, match=r"need 0\.20: the device returned noise"):
        EncoderKernel(AmplitudeEncoder().fit(states), runner).evaluate(states)


@pytest.mark.parametrize(
    ("dim", "shots", "message"),
    [(128, 1024, "'few' takes at most 6 qubits; got 7"), (16, 32, "at least 160 .* got 32")],
)
def test_few_settings_refuse_too_many_qubits_and_too_few_shots(dim, shots, message):
    states, runner = random_states(2, dim), Runner(method="few", shots=shots)
    with pytest.raises(ValueError, match=message):
        EncoderKernel(AmplitudeEncoder().fit(states), runner).plan(states)
