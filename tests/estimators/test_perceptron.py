from itertools import product

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import CXGate, HGate, XGate
from qiskit.quantum_info import Operator, Statevector, random_unitary
from scipy.linalg import polar
from sklearn.exceptions import NotFittedError

from qc_cstar_qiskit import QuantumPerceptron, Runner, load, save, state_circuit
from qc_cstar_qiskit.estimators.perceptron_rule import iterative_rule

from ..oracles import random_states


def strings(bits):
    return [f"{value:0{bits}b}" for value in range(2**bits)]


TABLES = {
    "not": (strings(1), ["1", "0"]),
    "cnot": (strings(2), ["00", "01", "11", "10"]),
    "controlled swap": (strings(3), ["00", "01", "10", "11", "00", "10", "01", "11"]),
    "xor": (strings(2), ["0", "1", "1", "0"]),
    "widening": (strings(1), ["101", "010"]),
}


def assert_table(inputs, outputs, *, simulate_register=True):
    """Check the prediction and both circuits against the table, with Qiskit's simulator."""
    model, width = QuantumPerceptron().fit(inputs, outputs), len(outputs[0])
    assert model.predict(inputs).tolist() == outputs
    success = [1 / outputs.count(output) for output in outputs]
    np.testing.assert_allclose(model.success_probability(inputs), success)
    columns = Operator(model.to_circuit()).data[: 2**width, [int(x, 2) for x in inputs]]
    expected = np.eye(2**width)[:, [int(y, 2) for y in outputs]] * success
    np.testing.assert_allclose(np.abs(columns) ** 2, expected, atol=1e-10)
    register = model.to_circuit(postselect=False)
    if simulate_register:
        # Distinct amplitudes show where each input went.
        marks = np.arange(1.0, len(inputs) + 1)
        before, after = np.zeros((2, 2**register.num_qubits))
        before[[int(x, 2) for x in inputs]] = marks
        after[[int(y + x, 2) for x, y in zip(inputs, outputs, strict=True)]] = marks
        np.testing.assert_allclose(Statevector(before).evolve(register).data, after, atol=1e-9)
    return model


@pytest.mark.parametrize("backend", ["aer", "fake_boston"])
@pytest.mark.parametrize("name", TABLES)
def test_the_papers_tables_exactly_and_from_shots(name, backend):
    inputs, outputs = TABLES[name]
    model, runner = assert_table(inputs, outputs), Runner(backend, shots=200, seed=0)
    assert model.predict(inputs, runner).tolist() == outputs
    assert model.predict(np.eye(len(inputs)), runner).tolist() == outputs
    assert model.plan(inputs * 2, runner).num_circuits == len(inputs)


@pytest.mark.parametrize(
    ("examples", "gate", "qubits"),
    [
        (TABLES["not"], XGate(), [0]),
        (TABLES["cnot"], CXGate(), [1, 0]),
        ((strings(1), HGate().to_matrix()), HGate(), [0]),
    ],
)
def test_the_gate_is_qiskits(examples, gate, qubits):
    expected, model = QuantumCircuit(len(qubits)), QuantumPerceptron().fit(*examples)
    expected.append(gate, qubits)
    assert dict(model.to_circuit().count_ops()) == {"unitary": 1}
    assert Operator(model.to_circuit()) == Operator(expected) == Operator(model.weights_)


@pytest.mark.parametrize("backend", ["aer", "fake_boston"])
def test_hadamard_and_the_post_selected_xor_from_shots(backend):
    hadamard = QuantumPerceptron().fit(strings(1), HGate().to_matrix()).to_circuit()
    xor = QuantumPerceptron().fit(*TABLES["xor"]).to_circuit()
    minus = state_circuit(np.array([1, -1]) / 2**0.5)
    circuits = [hadamard, minus.compose(hadamard), state_circuit(np.eye(4)[2]).compose(xor)]
    even, one, parity = Runner(backend, shots=4000, seed=0).sample(circuits)
    assert xor.metadata == {"output_qubits": [0], "flag_qubits": [1]}
    shares = np.array([even["0"], one["1"], parity["01"], parity.get("00", 0)]) / 4000
    np.testing.assert_allclose(shares, [0.5, 1, 0.5, 0], atol=0.04)


def test_all_256_functions_of_three_bits_and_of_two_bits_to_two():
    for outputs in product("01", repeat=8):
        assert_table(strings(3), list(outputs))
    for outputs in product(strings(2), repeat=4):
        assert_table(strings(2), list(outputs))


@pytest.mark.parametrize(("bits", "width"), [(4, 6), (5, 5), (8, 1), (8, 8)])
def test_random_and_partial_tables(bits, width):
    rng = np.random.default_rng(bits)
    inputs = rng.permutation(strings(bits))[: 2**bits - 3].tolist()
    outputs = rng.choice(strings(width), len(inputs)).tolist()
    model = assert_table(inputs, outputs, simulate_register=bits + width < 11)
    assert model.predict(inputs[:3], Runner(shots=5)).tolist() == outputs[:3]


@pytest.mark.parametrize(("qubits", "phases"), [(1, False), (3, False), (3, True), (8, True)])
def test_a_unitary_is_recovered_from_examples_that_are_not_orthogonal(qubits, phases, tmp_path):
    dim = 2**qubits
    unitary, states = random_unitary(dim, seed=0).data, random_states(dim + 2, dim)
    turns = np.exp(2j * np.pi * np.random.default_rng(0).random((dim + 2, 1)) * phases)
    save(QuantumPerceptron().fit(states, turns * (states @ unitary.T)), tmp_path / "model")
    model, new = load(tmp_path / "model"), random_states(5, dim, seed=1)
    assert model.residual_ < 1e-10
    overlaps = np.vecdot(model.predict(new), new @ unitary.T)
    np.testing.assert_allclose(np.abs(overlaps) if phases else overlaps, 1, atol=1e-8)
    assert Operator(model.to_circuit()).equiv(unitary, atol=1e-6)


@pytest.mark.parametrize("size", [2, 3])
def test_each_orthogonal_group_keeps_the_phase_of_its_first_target(size):
    states = np.kron(np.eye(2), random_states(size, 2, seed=155))
    unitary, turns = random_unitary(4, seed=0).data, np.exp(2j * (np.arange(2 * size) % size))
    model = QuantumPerceptron().fit(states, turns[:, None] * (states @ unitary.T))
    np.testing.assert_allclose(Operator(model.to_circuit()).data, unitary, atol=1e-8)


def test_a_frame_is_read_by_its_rows():
    frame = pd.DataFrame([[0, 1], [1, 0]], columns=["0", "1"])
    assert QuantumPerceptron().fit(frame, pd.Series(["0", "1"])).predict(["0"]) == ["1"]


def test_data_that_no_unitary_fits_gets_the_procrustes_solution():
    states, targets = random_states(30, 4, 0), random_states(30, 4, 1)
    with pytest.warns(UserWarning, match="residual_"):
        model = QuantumPerceptron().fit(states, targets)
    best = polar(sum(np.outer(y, x.conj()) for x, y in zip(states, targets, strict=True)))[0]
    np.testing.assert_allclose(Operator(model.to_circuit()).data, best, atol=1e-10)
    expected = 1 - np.mean(np.abs(np.vecdot(targets, states @ best.T)) ** 2)
    assert model.residual_ == pytest.approx(expected)


def test_a_direction_that_rounding_decides_gets_no_answer():
    unitary, (first, second) = random_unitary(2, seed=0).data, random_states(2, 2)
    states = np.array([first, first + 1e-4 * second])
    model = QuantumPerceptron().fit(states, (states @ unitary.T).round(3))
    np.testing.assert_allclose(model.predict(states), states @ unitary.T, atol=2e-3)
    with pytest.raises(ValueError, match="say nothing"):
        model.predict([second])


def test_the_iterative_rule_gives_the_papers_values():
    start, options = np.diag([1.0, -1.0]), {"rate": 0.1, "steps": 25}
    weights = iterative_rule(start, np.array([[0, 1]]), np.array([[1, 0]]), **options)
    np.testing.assert_allclose(weights, [[1, 0.9282102], [0, -0.0717898]], atol=1e-7)
    weights = iterative_rule(start, np.array([[1, 0]]), np.full((1, 2), 0.5**0.5), **options)
    np.testing.assert_allclose(weights, [[0.72813353, 0], [0.65634373, -1]], atol=1e-8)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (["0", "1", "0"], ["1", "1", "0"], "Rows 0 and 2 contradict"),
        (["00", "1"], ["0", "1"], "one length; row 1"),
        (["0", "2"], ["0", "1"], "row 1 is '2'"),
        (["0", "1"], ["0"], "2 rows"),
        ([], [], "non-empty"),
        (["0", "1"], {"0": "1", "1": "0"}, "y must .* got dict"),
        ({"0", "1"}, ["1", "0"], "X must .* got set"),
        ([[0, 0], [0, 1]], ["0", "1"], "row 0 .* strings"),
        ([[1, 0], [1]], ["0", "1"], "rectangular"),
        (["0", "1"], [0, 1], "y must be one or more rows"),
        (["0" * 40], ["0"], "at most 11"),
    ],
)
def test_bad_examples(X, y, message):
    model = QuantumPerceptron()
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.to_circuit()


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (["00", "10"], "say nothing about X in row 1"),
        ([[0.6, 0, 0.8, 0]], "say nothing"),
        (np.array([[1, 0, 0, -1]]) / 2**0.5, "cancel"),
        (np.array([[1, 0.5**0.5, 0, 0]]) / 1.5**0.5, "equally likely"),
        (["0"], "2 qubits"),
    ],
)
def test_no_answer_is_arbitrary(X, message):
    with pytest.raises(ValueError, match=message):
        QuantumPerceptron().fit(["00", "01", "11"], ["0", "1", "0"]).predict(X)
