import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import efficient_su2, pauli_feature_map, zz_feature_map
from qiskit.quantum_info import Statevector, random_unitary
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_machine_learning.algorithms import QSVC
from qiskit_machine_learning.circuit.library import raw_feature_vector
from qiskit_machine_learning.kernels import FidelityStatevectorKernel

from qc_cstar_qiskit import CircuitEncoder, EncoderKernel, FidelitySVC, Runner, load, save


def handmade():
    b, a, c = Parameter("b"), Parameter("a"), Parameter("c")
    circuit = QuantumCircuit(3, global_phase=a / 3)
    circuit.ry(a.arcsin() * b**2, 0)
    circuit.crx((b + 2).log() / (c + 3), 0, 2)
    circuit.barrier()
    circuit.swap(0, 1)
    circuit.unitary(random_unitary(4, seed=0), [2, 1])
    circuit.rxx(abs(c - a).cos() + c.exp(), 0, 2)
    circuit.measure_all()
    return circuit


CIRCUITS = {
    "zz": zz_feature_map(3),
    "nested": pauli_feature_map(2, paulis=["X", "YZ"]).repeat(2),
    "many parameters": efficient_su2(3, reps=1),
    "handmade": handmade(),
}


@pytest.mark.parametrize("name", CIRCUITS)
def test_states_are_qiskits_own_and_survive_saving(name, tmp_path):
    circuit = CIRCUITS[name]
    X = np.random.default_rng(0).uniform(-1, 1, (4, circuit.num_parameters))
    encoder, unitary = CircuitEncoder(circuit).fit(X), circuit.remove_final_measurements(False)
    expected = [Statevector(unitary.assign_parameters(row)).data for row in X]
    np.testing.assert_allclose(encoder.transform(X), expected, atol=1e-10)
    save(encoder, tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_allclose(loaded.transform(X), encoder.transform(X), atol=0, rtol=0)
    np.testing.assert_allclose(
        [Statevector(c).data for c in loaded.to_circuits(X)], expected, atol=1e-10
    )


def test_one_changed_line_gives_the_stock_qsvc(iris):
    X, y = iris[0] / 3, iris[1]
    stock = QSVC(quantum_kernel=FidelityStatevectorKernel(feature_map=zz_feature_map(4)))
    ours = FidelitySVC(CircuitEncoder(zz_feature_map(4)))
    expected = stock.fit(X[::3], y[::3]).decision_function(X[1::3])
    np.testing.assert_allclose(
        ours.fit(X[::3], y[::3]).decision_function(X[1::3]), expected, atol=1e-3
    )


@pytest.mark.parametrize("emulate", [False, True])
@pytest.mark.parametrize("method", ["overlap", "pauli"])
def test_on_a_fake_device(method, emulate):
    X = np.random.default_rng(0).uniform(-1, 1, (3, 3))
    encoder = CircuitEncoder(handmade()).fit(X)
    runner = Runner("fake_boston", shots=2000, seed=0, method=method, emulate=emulate)
    exact = EncoderKernel(encoder).evaluate(X)
    np.testing.assert_allclose(EncoderKernel(encoder, runner).evaluate(X), exact, atol=0.05)


def test_changing_the_circuit_after_a_fit_changes_nothing():
    circuit, X = zz_feature_map(2), [[0.1, 0.2]]
    encoder = CircuitEncoder(circuit).fit(X)
    circuit.x(0)
    assert Statevector(encoder.to_circuits(X)[0]).equiv(encoder.transform(X)[0])


def test_bad_input():
    X, resets = np.ones((2, 2)), zz_feature_map(2)
    resets.reset(0)
    wide = QuantumCircuit(40)
    wide.r(*ParameterVector("x", 2), 0)
    for circuit, message in [
        (zz_feature_map(3), "2 features, but circuit has 3"),
        (resets, "must be unitary"),
        (transpile(zz_feature_map(2), FakeManilaV2()), "transpiled"),
        (wide, "at most 20"),
        (raw_feature_vector(2), "AmplitudeEncoder"),
    ]:
        with pytest.raises(ValueError, match=message):
            CircuitEncoder(circuit).fit(X)
    with pytest.raises(TypeError, match="QuantumCircuit"):
        CircuitEncoder(zz_feature_map).fit(X)
    with pytest.raises(ValueError, match="row 1 makes an angle"):
        CircuitEncoder(handmade()).fit_transform([[0, 0, 0], [2, 0, 0]])
