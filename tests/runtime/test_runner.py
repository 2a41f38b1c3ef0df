import pickle

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import Parameter

from qc_cstar_qiskit import Runner, state_circuit

from ..oracles import assert_binomial

COIN = state_circuit([0.6, 0.8])


def test_counts_are_in_order_with_qubit_zero_on_the_right():
    circuits = [state_circuit(row) for row in np.eye(4)]
    assert Runner(shots=7).sample(circuits) == [{"00": 7}, {"01": 7}, {"10": 7}, {"11": 7}]
    assert not circuits[0].num_clbits
    assert Runner().sample([]) == []


def test_a_circuits_own_measurements_are_kept():
    circuit = state_circuit([0, 0, 1, 0])
    circuit.add_register(ClassicalRegister(1))
    circuit.measure(1, 0)
    assert Runner(shots=5).sample([circuit]) == [{"1": 5}]


def test_seeds_repeat_while_circuits_and_jobs_are_independent():
    runner = Runner(seed=3)
    first, second = runner.sample([COIN] * 200), runner.sample([COIN] * 200)
    assert first == Runner(seed=3).sample([COIN] * 200)
    ones = np.array([[counts["1"] for counts in job] for job in (first, second)]) / 1024
    assert_binomial(ones, 0.64, 1024)
    assert abs(np.corrcoef(ones)[0, 1]) < 0.3
    assert Runner().sample([COIN] * 20) != Runner().sample([COIN] * 20)


def test_registers_are_spaced_as_in_qiskit():
    circuit = state_circuit(np.eye(8)[1])
    circuit.add_register(ClassicalRegister(1), ClassicalRegister(2))
    circuit.measure([0, 1, 2], [0, 1, 2])
    assert Runner(shots=5).sample(circuit) == [{"00 1": 5}]


def test_a_dynamic_circuit():
    circuit = QuantumCircuit(2, 2)
    circuit.h(0)
    circuit.measure(0, 0)
    with circuit.if_test((circuit.clbits[0], 1)):
        circuit.x(1)
    circuit.measure(1, 1)
    assert Runner(seed=0).sample(circuit)[0].keys() == {"00", "11"}


def test_a_used_runner_pickles_and_carries_on():
    runner = Runner(shots=500, seed=1)
    runner.sample(COIN)
    assert pickle.loads(pickle.dumps(runner)).sample([COIN] * 5) == runner.sample([COIN] * 5)


def test_bad_arguments():
    with pytest.raises(ValueError, match="backend must be"):
        Runner("fake-boston")
    with pytest.raises(ValueError, match="shots must be"):
        Runner(shots=0)
    with pytest.raises(TypeError, match=r"circuits\[1\]"):
        Runner().sample([COIN, "h"])
    with pytest.raises(ValueError, match="measures nothing"):
        Runner().sample(QuantumCircuit(1, 1))
    free = QuantumCircuit(1)
    free.rx(Parameter("theta"), 0)
    with pytest.raises(ValueError, match="assign_parameters"):
        Runner().sample(free)
