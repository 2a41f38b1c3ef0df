import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from qiskit import qasm2, qasm3, transpile
from qiskit.circuit.library import StatePreparation
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import Statevector
from qiskit_aer import AerSimulator
from qiskit_machine_learning.state_fidelities import ComputeUncompute

from qc_cstar_qiskit import Runner, state_circuit

from ..oracles import assert_prepares, infidelity, lowered, random_states, through_qpy


def unit(vector):
    return vector / np.linalg.norm(vector)


@st.composite
def awkward_states(draw):
    """Real or complex, dense or sparse, over up to 30 decades, or nearly a simple state."""
    dim, seed = 2 ** draw(st.integers(1, 5)), draw(st.integers(0, 2**32))
    rng = np.random.default_rng(seed)
    state = random_states(1, dim, seed, real=draw(st.booleans()))[0]
    state *= 10 ** rng.uniform(-draw(st.sampled_from([0, 6, 16, 30])), 0, dim)
    state[1:] *= rng.random(dim - 1) < draw(st.sampled_from([0, 0.3, 1, 1]))
    state = unit(rng.permutation(state))
    if draw(st.booleans()):
        state = rng.choice([-1, 1], dim) + 10.0 ** draw(st.integers(-12, -2)) * state
    return unit(state)


@given(awkward_states(), st.booleans())
def test_any_state_is_prepared_in_every_form(state, elementary):
    circuit = state_circuit(state, elementary=elementary)
    np.testing.assert_allclose(Statevector(circuit).data, state, atol=1e-12)
    assert_prepares(circuit, state)


@pytest.mark.parametrize("qubits", range(1, 8))
def test_two_qubit_gates_are_no_more_than_qiskit_uses(qubits):
    circuit = state_circuit(random_states(1, 2**qubits)[0])
    assert isinstance(circuit.data[0].operation, StatePreparation)
    assert lowered(circuit, 0).num_nonlocal_gates() == 2**qubits - qubits - 1


@pytest.mark.parametrize(
    "convert",
    [
        lambda v: v.astype(np.complex64),
        lambda v: torch.tensor(v, dtype=torch.complex64, requires_grad=True),
        lambda v: torch.tensor(v.conj()).conj(),
        Statevector,
        list,
    ],
)
def test_any_kind_of_array(convert):
    state = random_states(1, 32)[0]
    assert_prepares(state_circuit(convert(state)), state)


def test_half_precision():
    state = random_states(1, 8, real=True)[0]
    assert infidelity(state_circuit(torch.tensor(state).bfloat16()), state) < 1e-4


@pytest.mark.parametrize("qubits", [7, 8, 9, 10])
def test_wide_ranges_on_many_qubits(qubits):
    rng, dim = np.random.default_rng(qubits), 2**qubits
    image = rng.random(dim) * (rng.random(dim) < 0.2) + 1e-9 * rng.normal(size=dim)
    for state in unit(np.exp(-10 * np.linspace(-1, 1, dim) ** 2)), unit(image):
        for level in (1, 3):
            assert infidelity(lowered(through_qpy(state_circuit(state)), level), state) < 1e-9


def test_a_deep_circuit_survives_openqasm():
    state = random_states(1, 512)[0]
    assert infidelity(qasm2.loads(qasm2.dumps(state_circuit(state))), state) < 1e-9
    assert infidelity(qasm3.loads(qasm3.dumps(state_circuit(state, elementary=True))), state) < 1e-9


def test_the_inverse_is_the_inverse_on_aer_and_in_every_form():
    first, second = random_states(2, 8)
    undo = state_circuit(second).inverse()
    assert_prepares(state_circuit(second).compose(undo), np.eye(8)[0])
    circuit = state_circuit(first).compose(through_qpy(undo))
    (counts,) = Runner(shots=20_000, seed=0).sample(circuit)
    assert counts["000"] / 20_000 == pytest.approx(abs(np.vdot(first, second)) ** 2, abs=0.015)


@pytest.mark.parametrize("elementary", [False, True])
@pytest.mark.parametrize("qubits", [8, 10])
def test_a_state_and_its_own_inverse(qubits, elementary):
    circuit = state_circuit(random_states(1, 2**qubits)[0], elementary=elementary)
    circuit = circuit.compose(circuit.inverse())
    circuit.measure_all()
    simulator = AerSimulator()
    for level in range(4 if qubits == 10 else 3):
        job = simulator.run(transpile(circuit, simulator, optimization_level=level), shots=50)
        assert job.result().get_counts() == {"0" * qubits: 50}


def test_compute_uncompute_tells_two_states_apart():
    first, second = (state_circuit(row) for row in np.eye(32)[:2] * 1j)
    fidelity = ComputeUncompute(StatevectorSampler())
    assert fidelity.run(
        [first, first], [first, second], [[], []], [[], []]
    ).result().fidelities == [1, 0]


def test_the_state_is_copied():
    state = random_states(1, 4)[0]
    kept, circuit = state.copy(), state_circuit(state)
    state[:] = [1, 0, 0, 0]
    np.testing.assert_allclose(circuit.data[0].operation.state, kept)
    assert infidelity(circuit, kept) < 1e-12


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ([0, 0], "zero vector"),
        ([1, 1], "Divide it by its length"),
        ([1, np.nan], "amplitude 1"),
        ([1, 0, 0], "pads rows"),
        ([[1, 0]], r"shape \(1, 2\)"),
        ([], "shape"),
        (["1", "0"], "numbers"),
        (np.broadcast_to(0.0, 2**40), "at most 20"),
    ],
    ids=range(8),
)
def test_bad_states(state, message):
    with pytest.raises(ValueError, match=message):
        state_circuit(state)
