import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit.library import CXGate, SwapGate, UnitaryGate
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import Operator, random_hermitian, random_unitary
from qiskit_machine_learning.state_fidelities import ComputeUncompute
from scipy.linalg import expm, polar

from qc_cstar_qiskit import Runner, unitary_circuit

from ..oracles import exported_forms, lowered

SWAP = SwapGate().to_matrix()


def assert_applies(circuit, unitary):
    for name, form in exported_forms(circuit):
        overlap = np.vdot(Operator(form).data, unitary) / len(unitary)
        assert abs(1 - abs(overlap) ** 2) < 1e-9, name


@given(st.integers(1, 3), st.integers(0, 2**31), st.booleans())
def test_single_precision_unitaries_in_every_form(qubits, seed, elementary):
    unitary = random_unitary(2**qubits, seed=seed).data
    rounded = torch.tensor(unitary, dtype=torch.complex64, requires_grad=True)
    assert_applies(unitary_circuit(rounded, elementary=elementary), unitary)


def test_drift_is_projected_away_and_the_matrix_is_copied():
    drifted = random_unitary(8, seed=0).data + 2e-4 * np.random.default_rng(0).normal(size=(8, 8))
    nearest, circuit = polar(drifted)[0], unitary_circuit(drifted)
    drifted[:] = 0
    (instruction,) = circuit.data
    assert isinstance(instruction.operation, UnitaryGate)
    np.testing.assert_allclose(Operator(circuit).data, nearest, atol=1e-12)


@pytest.mark.parametrize("elementary", [False, True])
@pytest.mark.parametrize(
    "unitary",
    [
        SWAP,
        np.kron(random_unitary(2, seed=1).data, random_unitary(2, seed=2).data) @ SWAP,
        SWAP @ expm(1e-9j * random_hermitian(4, seed=0).data),
        np.kron(np.eye(2), SWAP),
        np.kron(SWAP, SWAP),
        CXGate().to_matrix(),
    ],
    ids=["swap", "dressed", "near", "three qubits", "two swaps", "cx"],
)
def test_swaps_are_not_turned_into_relabellings(unitary, elementary):
    assert_applies(unitary_circuit(unitary, elementary=elementary), unitary)


@pytest.mark.parametrize("level", range(4))
def test_swap_counts(level):
    circuit = QuantumCircuit(2)
    circuit.x(0)
    circuit = lowered(circuit.compose(unitary_circuit(SWAP)), level)
    assert circuit.count_ops()["cx"] == 3
    assert Runner(shots=10).sample(circuit) == [{"10": 10}]


@pytest.mark.parametrize("elementary", [False, True])
def test_compute_uncompute_tells_two_large_unitaries_apart(elementary):
    first = np.eye(32)[:, np.roll(np.arange(32), -15)]
    second = first[[*range(15), 16, 15, *range(17, 32)]]
    first, second = (unitary_circuit(matrix, elementary=elementary) for matrix in (first, second))
    job = ComputeUncompute(StatevectorSampler()).run(
        [first] * 2, [first, second], [[], []], [[], []]
    )
    assert job.result().fidelities == [1, 0]


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((2, 2)), "must be unitary"),
        (np.zeros((2, 2)), "must be unitary"),
        ([[1, 0], [0, np.inf]], "row 1"),
        (np.eye(3), r"shape \(3, 3\)"),
        (np.eye(4, 2), r"shape \(4, 2\)"),
        ([[1, 0], [1]], "rectangular"),
        (np.broadcast_to(0.0, (2**20, 2**20)), "at most 12"),
    ],
    ids=range(7),
)
def test_bad_matrices(matrix, message):
    with pytest.raises(ValueError, match=message):
        unitary_circuit(matrix)
