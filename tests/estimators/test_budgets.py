"""A budget of gates, in the encoders and the runner."""

import numpy as np
import pytest
from qiskit.quantum_info import Statevector

from qc_cstar_qiskit import (
    AmplitudeEncoder,
    CStarEncoder,
    EncoderKernel,
    FidelitySVC,
    Runner,
    load,
    save,
)

from ..oracles import infidelity, random_states


@pytest.mark.parametrize(
    ("width", "real", "coupling"),
    [(60, True, "all"), (300, True, "line"), (300, False, "all"), (30, False, "line")],
)
def test_transform_gives_the_states_that_one_layout_really_prepares(
    width, real, coupling, tmp_path
):
    X = np.cumsum(random_states(6, width, real=real), axis=1)
    encoder = AmplitudeEncoder(max_cx=12, coupling=coupling).fit(X)
    save(encoder, tmp_path / "model")
    assert np.array_equal(load(tmp_path / "model").angles(X[:1]), encoder.angles(X[:1]))
    states, template = encoder.transform(X), encoder.feature_map()
    assert 10 <= template.count_ops()["cx"] <= 12
    assert np.array_equal(encoder.angles(X[4:5]), encoder.angles(X)[4:5])
    for circuit, angles, state in zip(
        encoder.to_circuits(X), encoder.angles(X), states, strict=True
    ):
        np.testing.assert_allclose(Statevector(circuit).data, state, atol=1e-9)
        assert infidelity(template.assign_parameters(angles), state) < 1e-9
    exact, product = (AmplitudeEncoder(max_cx).fit_transform(X) for max_cx in (None, 0))
    near, far = (np.mean(np.abs(np.vecdot(rows, exact)) ** 2) for rows in (states, product))
    assert far + 0.05 < near < 1 - 1e-6
    assert near > 0.85


def test_a_layouts_simulator_is_built_once_per_fit(monkeypatch):
    X = random_states(3, 16)
    encoder = AmplitudeEncoder(max_cx=3).fit(X)
    expected = encoder.transform(X)
    monkeypatch.setattr("qc_cstar_qiskit.estimators.amplitude_encoder.StateSimulator", None)
    assert np.array_equal(encoder.transform(X), expected)
    np.testing.assert_allclose(encoder.set_params(max_cx=None).fit_transform(X), X)


def test_a_generous_budget_is_exact():
    X = random_states(4, 16)
    for coupling in "all", "line":
        states = AmplitudeEncoder(100, coupling=coupling).fit_transform(X)
        np.testing.assert_allclose(np.abs(np.vecdot(states, X)), 1, atol=1e-9)


def test_short_amplitude_circuits_classify_digits(digits):
    X_train, X_test, y_train, y_test = digits
    model = FidelitySVC(AmplitudeEncoder(max_cx=14), C=10).fit(X_train[:400], y_train[:400])
    assert model.score(X_test[:100], y_test[:100]) > 0.85


def test_a_dense_export_takes_a_budget(iris):
    encoder = CStarEncoder(4, "dense", epochs=2, random_state=0).fit(*iris)
    X, state = iris[0][:1], encoder.transform(iris[0][:1])[0]
    (exact,), (short,) = encoder.to_circuits(X, coupling="line"), encoder.to_circuits(X, max_cx=4)
    assert short.num_nonlocal_gates() == 4 < exact.num_nonlocal_gates() <= 8
    assert infidelity(exact, state) < 1e-9 < infidelity(short, state) < 0.3


def test_a_runner_uses_the_shorter_circuits(iris_encoder, iris):
    X = random_states(4, 32)
    kernel = EncoderKernel(AmplitudeEncoder().fit(X))
    long, short = (
        Runner("fake_boston", seed=0, shots=4000, emulate=True, max_cx=n) for n in (None, 16)
    )
    assert (
        kernel.plan(X, runner=short).two_qubit_gates
        == 32
        < kernel.plan(X, runner=long).two_qubit_gates / 2
    )
    np.testing.assert_allclose(
        EncoderKernel(kernel.encoder, short).evaluate(X), kernel.evaluate(X), atol=0.03
    )
    assert EncoderKernel(iris_encoder, short).plan(iris[0][:2]).two_qubit_gates == 18


@pytest.mark.parametrize("dim", [32, 512])
def test_an_approximating_runner_treats_each_row_alone(dim):
    X = np.cumsum(random_states(4, dim, real=True), axis=1) * [[1], [1], [1], [1j]]
    runner = Runner(shots=10**7, seed=0, max_cx=6, method="overlap")
    kernel = EncoderKernel(AmplitudeEncoder().fit(X), runner)
    assert kernel.plan(X).two_qubit_gates == 12
    np.testing.assert_allclose(
        kernel.evaluate(X[:1], X[1:2]), kernel.evaluate(X)[:1, 1:2], atol=2e-3
    )


def test_bad_budgets():
    X = random_states(3, 32, real=True)
    for encoder, message in (
        (AmplitudeEncoder(-1), "max_cx"),
        (AmplitudeEncoder(coupling="line"), "needs max_cx"),
    ):
        with pytest.raises(ValueError, match=message):
            encoder.fit(X)
    with pytest.raises(ValueError, match="row 1 is complex"):
        AmplitudeEncoder(4).fit(X).transform(
            X * np.array([[1j], [1], [1]]) + np.outer([0, 1j, 0], X[0])
        )
