"""What every encoder promises."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.circuit.library import StatePreparation, UnitaryGate, real_amplitudes
from qiskit.quantum_info import Statevector
from qiskit_machine_learning.kernels import FidelityQuantumKernel
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from qc_cstar_qiskit import AmplitudeEncoder, CircuitEncoder, CStarEncoder, EncoderKernel

from ..oracles import assert_prepares, infidelity, literal_kernel, lowered, random_states

ENCODERS = {
    "amplitude": AmplitudeEncoder(),
    "amplitude budget": AmplitudeEncoder(max_cx=6),
    "circuit": CircuitEncoder(real_amplitudes(5, reps=4)),
    "line": CStarEncoder(epochs=3),
    "line cz": CStarEncoder(3, entangler="cz", num_layers=3, epochs=3),
    "line product": CStarEncoder(2, entangler=None, objective="reconstruct", epochs=3),
    "dense": CStarEncoder(3, "dense", epochs=3),
    "dense images": CStarEncoder(2, "dense", objective="reconstruct", input_shape=(5, 5), epochs=2),
}
X = np.random.default_rng(0).normal(size=(30, 25))
Y = np.arange(30) % 3


@pytest.fixture(scope="module", params=ENCODERS)
def encoder(request):
    encoder = clone(ENCODERS[request.param])
    if isinstance(encoder, CStarEncoder):
        encoder.set_params(random_state=0)
    return encoder.fit(X, Y)


def test_states_are_unit_rows_that_do_not_depend_on_their_batch(encoder):
    states = encoder.transform(X)
    assert states.dtype == np.complex128
    assert states.shape == (30, 2**encoder.num_qubits_)
    np.testing.assert_allclose(np.linalg.norm(states, axis=1), 1, atol=1e-13)
    np.testing.assert_allclose(encoder.transform(X[7:8]), states[7:8], atol=1e-5)


@pytest.mark.parametrize("elementary", [False, True])
def test_circuits_prepare_the_states_in_every_form(encoder, elementary):
    circuits = encoder.to_circuits(X[:2], elementary=elementary)
    for circuit, state in zip(circuits, encoder.transform(X[:2]), strict=True):
        assert_prepares(circuit, state)
        assert not elementary or set(circuit.count_ops()) <= {"u3", "cx", "cz"}


@settings(max_examples=12)
@given(
    st.sampled_from(["line", "dense"]), st.integers(1, 4), st.integers(1, 3), st.integers(0, 999)
)
def test_any_architecture_exports(ansatz, qubits, layers, seed):
    encoder = CStarEncoder(qubits, ansatz, layers, epochs=1, random_state=seed).fit(X, Y)
    row = X[:1] * 10.0 ** (seed % 4)
    assert_prepares(
        encoder.to_circuits(row, elementary=bool(seed % 2))[0], encoder.transform(row)[0]
    )


def test_feature_map_with_angles_prepares_the_states(encoder):
    feature_map, angles = encoder.feature_map(), encoder.angles(X[:3])
    assert set(feature_map.count_ops()) <= {"u3", "cx", "cz"}
    for row, state in zip(angles, encoder.transform(X[:3]), strict=True):
        assert infidelity(feature_map.assign_parameters(row), state) < 1e-12


def test_the_stock_kernel_ours_and_the_features_agree(encoder):
    states, features = encoder.transform(X[:5]), encoder.features(X[:5])
    expected, angles = literal_kernel(states, states), encoder.angles(X[:5])
    stock, ours = FidelityQuantumKernel(feature_map=encoder.feature_map()), EncoderKernel(encoder)
    np.testing.assert_allclose(stock.evaluate(angles[:2], angles[2:]), expected[:2, 2:], atol=1e-5)
    np.testing.assert_allclose(ours.evaluate(X[:2], X[2:5]), expected[:2, 2:], atol=1e-5)
    np.testing.assert_allclose(ours.evaluate(X[:5]), expected, atol=1e-12)
    assert features.shape == (5, 4**encoder.num_qubits_)
    np.testing.assert_allclose(features @ features.T, expected, atol=1e-12)


def test_the_gates_are_qiskits_own():
    dense = CStarEncoder(3, "dense", epochs=1).fit(X).to_circuits(X[:1])[0]
    for instruction, kind in zip(
        dense.data, [StatePreparation, UnitaryGate, UnitaryGate], strict=True
    ):
        assert isinstance(instruction.operation, kind)


@pytest.mark.parametrize(("entangler", "gates"), [("unitary", 9), ("cz", 3), (None, 0)])
def test_two_qubit_gates_of_the_line(entangler, gates):
    (circuit,) = CStarEncoder(entangler=entangler, epochs=1).fit(X).to_circuits(X[:1])
    assert circuit.count_ops().get("unitary", 0) == (3 if entangler == "unitary" else 0)
    assert lowered(circuit, 1).num_nonlocal_gates() == gates


def test_changing_an_exported_circuit_changes_nothing_else(encoder):
    first, second = encoder.to_circuits(X[:2])
    first.x(0)
    encoder.feature_map().x(0)
    state = encoder.transform(X[:2])[1]
    assert infidelity(second, state) < 1e-9
    assert (
        infidelity(encoder.feature_map().assign_parameters(encoder.angles(X[:2])[1]), state) < 1e-9
    )


@pytest.mark.parametrize("method", ["transform", "features", "angles", "to_circuits"])
def test_bad_rows_are_named(encoder, method):
    with pytest.raises(NotFittedError):
        getattr(clone(encoder), method)(X)
    call, damaged = getattr(encoder, method), X.copy()
    damaged[17, 3] = np.nan
    for bad, message in [
        (damaged, "X contains NaN in row 17, column 3. Drop"),
        (np.ma.masked_where(np.isnan(damaged), X), "row 17"),
        (X[:, :24], "X has 24 features.* expecting 25"),
        (X[:0], "X must be a non-empty"),
        ([["a"] * 25], "X must be .* numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(bad)


def test_amplitudes_are_padded_and_normalised_at_any_scale():
    rows = np.array([[3, 0, 4j], [3e-200, 0, 4e-200j], [3e200, 0, 4e200j]])
    kept = rows.copy()
    np.testing.assert_allclose(AmplitudeEncoder().fit_transform(rows), [[0.6, 0, 0.8j, 0]] * 3)
    assert np.array_equal(rows, kept)
    assert AmplitudeEncoder().fit_transform([[-2]]).tolist() == [[-1, 0]]
    pixels = np.full((1, 2, 2), 200, dtype=np.uint8)
    assert AmplitudeEncoder().fit_transform(pixels).tolist() == [[0.5] * 4]


def test_amplitude_circuits_keep_the_global_phase():
    states = random_states(3, 8)
    circuits = AmplitudeEncoder().fit(states).to_circuits(states, elementary=True)
    np.testing.assert_allclose([Statevector(c).data for c in circuits], states, atol=1e-12)


def test_a_zero_row_is_named():
    for call in AmplitudeEncoder().fit, AmplitudeEncoder().fit([[1, 0]]).to_circuits:
        with pytest.raises(ValueError, match=r"all zeros in row 1.* Drop"):
            call([[1, 0], [0, 0]])


def test_features_that_cannot_fit_are_refused():
    rows = np.ones((2, 2**20), dtype=np.uint8)
    with pytest.raises(ValueError, match=r"features.* GiB"):
        AmplitudeEncoder().fit(rows).features(rows)
