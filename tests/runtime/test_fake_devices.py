from itertools import pairwise

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpile
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import InstructionProperties
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error
from qiskit_ibm_runtime.fake_provider import FakeBelemV2, FakeFez, FakeManilaV2
from qiskit_ibm_runtime.utils import validate_isa_circuits
from scipy.stats import chi2_contingency

from qc_cstar_qiskit import (
    AmplitudeEncoder,
    EncoderKernel,
    Runner,
    state_circuit,
    unitary_circuit,
)
from qc_cstar_qiskit.circuits.measurements import basis_template, overlap_template
from qc_cstar_qiskit.kernels.tomography import pauli_settings
from qc_cstar_qiskit.runtime.compiling import compile_circuit
from qc_cstar_qiskit.runtime.placement import choose_qubits
from qc_cstar_qiskit.runtime.work import Sweep

from ..oracles import assert_binomial, literal_kernel, random_states


def noisy_aer():
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.04, 2), ["cx"])
    noise.add_all_qubit_quantum_error(depolarizing_error(0.01, 1), ["sx", "rz"])
    noise.add_all_qubit_readout_error(ReadoutError([[0.97, 0.03], [0.1, 0.9]]))
    return AerSimulator(noise_model=noise)


BACKENDS = {
    "aer": lambda: "aer",
    "named fake": lambda: "fake_boston",
    "fake with ecr": lambda: "fake_brisbane",
    "fake": FakeManilaV2,
    "generic": lambda: GenericBackendV2(4, seed=0),
    "plain simulator": AerSimulator,
    "noisy simulator": noisy_aer,
    "device simulator": lambda: AerSimulator.from_backend(FakeManilaV2()),
    "other provider": BasicSimulator,
}


@pytest.mark.parametrize("name", BACKENDS)
def test_any_backend_gives_counts_in_qiskits_order_and_a_kernel(name):
    runner, states = Runner(BACKENDS[name](), shots=2000, seed=0), random_states(3, 4)
    shift = unitary_circuit(np.roll(np.eye(4), 1, axis=0))
    circuits = [state_circuit(np.eye(8)[6]), state_circuit([0, 1, 0, 0]).compose(shift)]
    assert [max(counts, key=counts.get) for counts in runner.sample(circuits)] == ["110", "10"]
    kernel = EncoderKernel(AmplitudeEncoder().fit(states), runner).evaluate(states)
    np.testing.assert_allclose(kernel, literal_kernel(states, states), atol=0.06)


def test_the_line_is_the_best_one_and_avoids_dead_couplers():
    target = FakeFez().target
    line = choose_qubits(target, 4)
    errors = [properties.error for properties in target["cz"].values()]
    assert max(errors) == 1
    assert all(target["cz"][pair].error < np.median(errors) for pair in pairwise(line))
    for pair in line[1:3], line[2:0:-1]:
        target.update_instruction_properties("cz", pair, InstructionProperties(error=1.0))
    assert all(target["cz"][pair].error < 0.01 for pair in pairwise(choose_qubits(target, 4)))


def test_a_device_without_a_long_enough_line_is_still_used_whole():
    (counts,) = Runner(FakeBelemV2(), seed=0, min_fidelity=0).sample(state_circuit(np.eye(32)[19]))
    assert max(counts, key=counts.get) == "10011"
    with pytest.raises(ValueError, match="6 qubits and the backend only 5"):
        Runner(FakeBelemV2()).sample(state_circuit(np.eye(64)[0]))


def test_the_cut_noise_model_is_the_fake_devices_own():
    device, circuit = FakeManilaV2(), state_circuit(random_states(1, 8)[0])
    circuit.measure_all()
    placed = transpile(circuit, device, initial_layout=[4, 3, 2], seed_transpiler=0)
    theirs = device.run(placed, shots=200_000, seed_simulator=0).result().get_counts()
    (ours,) = Runner(device, shots=200_000, seed=0).sample(placed)
    assert chi2_contingency([[c[key] for key in sorted(theirs)] for c in (ours, theirs)])[1] > 1e-3


def test_a_transpiled_circuit_is_read_where_its_qubits_ended_and_checked():
    device = FakeManilaV2()
    placed = transpile(
        state_circuit(np.eye(4)[1]), device, initial_layout=[4, 0], seed_transpiler=0
    )
    (counts,) = Runner(device, seed=0).sample(placed)
    assert max(counts, key=counts.get) == "01"
    placed.cx(0, 4)
    with pytest.raises(ValueError, match="not supported by the target"):
        Runner(device).sample(placed)


@pytest.mark.parametrize("backend", ["fake_boston", "fake_fez"])
def test_the_default_kernel_circuit_takes_18_gates_on_heavy_hex(iris, iris_encoder, backend):
    runner = Runner(backend)
    plan = EncoderKernel(iris_encoder, runner).plan(iris[0][:5])
    assert (plan.method, plan.two_qubit_gates) == ("overlap", 18)
    assert 0.8 < plan.expected_fidelity < 1
    compiled = compile_circuit(overlap_template(iris_encoder.feature_map()), runner.device)
    wide = QuantumCircuit(runner.device.target.num_qubits, 4)
    validate_isa_circuits([wide.compose(compiled.circuit, compiled.qubits)], runner.device.target)


@pytest.mark.parametrize("shots", [1000, 6000])
@pytest.mark.parametrize("backend", [FakeManilaV2, noisy_aer])
def test_seeded_noise_repeats_and_is_independent_between_pubs_and_calls(backend, shots):
    coin, runner = state_circuit([0.6, 0.8]), Runner(backend(), shots=shots, seed=0)
    first, second = runner.sample([coin] * 15), runner.sample([coin] * 15)
    assert Runner(backend(), shots=shots, seed=0).sample([coin] * 15) == first
    shares = np.array([counts["1"] for counts in first + second]) / shots
    assert_binomial(shares, shares.mean(), shots)
    assert first != second


@pytest.mark.parametrize("option", ["twirling", "dynamical_decoupling"])
def test_twirling_and_decoupling(option):
    runner, states = (
        Runner("fake_manila", shots=1000, seed=0, **{option: True}),
        random_states(2, 4),
    )
    (counts,) = runner.sample(state_circuit(states[0]))
    assert sum(counts.values()) == runner.plan(state_circuit(states[0])).num_executions
    assert sum(counts.values()) == (1024 if option == "twirling" else 1000)
    kernel = EncoderKernel(AmplitudeEncoder().fit(states), runner).evaluate(states)
    np.testing.assert_allclose(kernel, literal_kernel(states, states), atol=0.06)
    with pytest.raises(ValueError, match=option):
        Runner("aer", **{option: True}).sample(state_circuit([1, 0]))


def test_a_circuit_that_would_return_noise_is_refused_unless_insisted_on():
    circuit = state_circuit(random_states(1, 32)[0])
    for _ in range(4):
        circuit.barrier()
        circuit = circuit.compose(circuit)
    with pytest.raises(ValueError, match=r"expected fidelity .*ansatz='line'.*min_fidelity=0"):
        Runner("fake_manila").sample(circuit)
    assert sum(Runner("fake_manila", shots=40, min_fidelity=0).sample(circuit)[0].values()) == 40


@pytest.mark.parametrize(("shots", "twirling"), [(1024, False), (16, False), (4096, True)])
def test_jobs_stay_within_the_services_limits(iris_encoder, shots, twirling):
    runner = Runner("fake_boston", shots=shots, twirling=twirling)
    plan = EncoderKernel(iris_encoder, runner).plan(np.random.default_rng(0).random((20_000, 4)))
    per_job = plan.num_circuits / plan.num_jobs
    assert (plan.method, plan.num_circuits) == ("pauli", 81 * 20_000)
    assert per_job * shots <= 10**7
    assert per_job * (32 if twirling else 1) * 100 <= 26.8e6
    assert plan.estimated_seconds / plan.num_jobs < 3 * 3600


@pytest.mark.parametrize("template", [overlap_template, basis_template])
@pytest.mark.parametrize("name", ["aer", "fake", "noisy simulator", "device simulator"])
def test_emulation_has_the_distribution_of_running_every_circuit(name, template):
    """Three qubits on a line need routing, so the measured qubits are permuted too."""
    states, shots = random_states(3, 8), 20_000
    encoder = AmplitudeEncoder().fit(states)
    angles = encoder.angles(states)
    probes = angles if template is overlap_template else pauli_settings(3)[[5, 15, 19]]
    sweep = Sweep(template(encoder.feature_map()), angles, probes, np.array([1, 2, 3, 5, 6, 7]))
    run, emulated = (
        Runner(BACKENDS[name](), shots=shots, seed=0, mitigate=False, emulate=emulate)
        ._sweep("overlap", sweep, 8)
        for emulate in (False, True)
    )  # fmt: skip
    assert not np.array_equal(run, emulated) or name == "aer"
    for rows in zip(run, emulated, strict=True):
        assert chi2_contingency(np.array(rows) * shots + 1e-9).pvalue > 1e-4


def test_emulated_entries_have_independent_shot_noise():
    left, right = random_states(25, 4, 0), random_states(25, 4, 1)
    options = {"seed": 0, "mitigate": False, "emulate": True, "method": "overlap"}
    few, many = (
        EncoderKernel(AmplitudeEncoder().fit(left), Runner("fake_manila", shots=shots, **options))
        .evaluate(left, right)
        for shots in (1000, 10**7)
    )  # fmt: skip
    assert_binomial(few, many, 1000)


@pytest.mark.parametrize("method", ["overlap", "pauli"])
def test_mitigation_cuts_the_error_of_a_kernel(iris, iris_encoder, method):
    X, options = iris[0][::10], {"shots": 8000, "seed": 0, "emulate": True, "method": method}
    exact = EncoderKernel(iris_encoder).evaluate(X, X + 0.2)
    raw, mitigated = (
        EncoderKernel(iris_encoder, Runner("fake_manila", mitigate=mitigate, **options))
        .evaluate(X, X + 0.2)
        for mitigate in (False, True)
    )  # fmt: skip
    assert np.linalg.norm(mitigated - exact) < np.linalg.norm(raw - exact) / 5


def test_a_simulators_journal_tells_noise_models_apart(tmp_path):
    coin = state_circuit([0, 1])
    first, again, ideal = (
        Runner(backend, journal=tmp_path).sample(coin)
        for backend in (noisy_aer(), noisy_aer(), AerSimulator())
    )
    assert first == again != ideal == [{"1": 1024}]


def test_an_unknown_fake_lists_the_known_ones():
    with pytest.raises(ValueError, match="fake_boston"):
        Runner("fake_bostn").sample(state_circuit([1, 0]))


def test_a_changed_noise_model_is_noticed(tmp_path):
    simulator, coin = AerSimulator(), state_circuit([0, 1])
    runner = Runner(simulator, journal=tmp_path, seed=0)
    assert runner.sample(coin) == [{"1": 1024}]
    simulator.set_options(noise_model=noisy_aer().options.noise_model)
    assert runner.sample(coin)[0]["0"] > 50


@pytest.mark.parametrize("method", ["overlap", "pauli"])
def test_a_dead_device_gives_an_error_with_the_raw_values(method):
    noise, states = NoiseModel(), random_states(8, 4)
    noise.add_all_qubit_quantum_error(depolarizing_error(1, 2), ["cx"])
    runner = Runner(AerSimulator(noise_model=noise), seed=0, method=method, emulate=True)
    with pytest.raises(RuntimeError, match="returned noise") as caught:
        EncoderKernel(AmplitudeEncoder().fit(states), runner).evaluate(states)
    assert len(caught.value.raw) == 8


@pytest.mark.parametrize("backend", ["aer", "fake_boston"])
def test_a_condition_on_a_register(backend, tmp_path):
    first, second = ClassicalRegister(1), ClassicalRegister(2)
    circuit = QuantumCircuit(QuantumRegister(2), first, second)
    circuit.x(0)
    circuit.measure(0, first)
    with circuit.if_test((first, 1)):
        circuit.x(1)
    circuit.measure(1, second[1])
    (counts,) = Runner(backend, shots=50, seed=0, journal=tmp_path).sample(circuit)
    assert max(counts, key=counts.get) == "10 1"


def test_a_plan_counts_the_gates_inside_loops():
    circuit = QuantumCircuit(2)
    with circuit.for_loop(range(2000)):
        circuit.cx(0, 1)
    plan = Runner(GenericBackendV2(2, control_flow=True, seed=0)).plan(circuit)
    assert plan.two_qubit_gates == 2000
    assert plan.expected_fidelity < 0.5
