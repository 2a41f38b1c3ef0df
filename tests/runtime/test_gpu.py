"""``Runner(device="gpu")``: on Aer's GPU build, and on its CPU build posing as one."""

import pickle

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.providers.basic_provider import BasicSimulator
from qiskit_aer import AerSimulator

from qc_cstar_qiskit import AmplitudeEncoder, EncoderKernel, Runner

from ..oracles import literal_kernel, random_states

HAS_GPU = "GPU" in AerSimulator().available_devices()
# A Clifford circuit, which Aer would rather give to a method that has no GPU version.
FLIP = QuantumCircuit(2)
FLIP.x(0)


@pytest.fixture
def claims_gpu(monkeypatch):
    monkeypatch.setattr(AerSimulator, "_AVAILABLE_DEVICES", ("CPU", "GPU"))


@pytest.fixture(params=["stand-in", "gpu"])
def requests(request, monkeypatch):
    """The device and the method that Aer's engine is asked for, each time that it runs."""
    if request.param == "stand-in":
        request.getfixturevalue("claims_gpu")
    elif not HAS_GPU:
        pytest.skip("needs Aer's GPU build")
    seen, execute = [], AerSimulator._execute_circuits

    def watched(self, circuits, noise, config):
        seen.append((config.device, config.method))
        if request.param == "stand-in":
            config.device = "CPU"
        return execute(self, circuits, noise, config)

    monkeypatch.setattr(AerSimulator, "_execute_circuits", watched)
    return seen


@pytest.mark.parametrize(
    ("backend", "method"), [("aer", "statevector"), ("fake_manila", "density_matrix")]
)
def test_every_simulation_goes_to_the_gpu(backend, method, requests):
    runner, states = Runner(backend, seed=0, shots=4000, device="gpu"), random_states(3, 4)
    runner = pickle.loads(pickle.dumps(runner))
    assert runner.sample(FLIP)[0]["01"] > 3500
    measured = EncoderKernel(AmplitudeEncoder().fit(states), runner).evaluate(states)
    np.testing.assert_allclose(measured, literal_kernel(states, states), atol=0.06)
    assert set(requests) == {("GPU", method)}
    assert runner.device.name == backend
    Runner(backend, shots=2, device="gpu").sample(FLIP)
    assert requests[-1] == ("GPU", "statevector")


def test_a_missing_gpu_fails_at_once_and_says_what_to_install(claims_gpu, monkeypatch):
    pickled = pickle.dumps(Runner(device="gpu"))
    monkeypatch.setattr(AerSimulator, "_AVAILABLE_DEVICES", ("CPU",))
    for backend in "aer", "fake_manila":
        with pytest.raises(ValueError, match="pip install qiskit-aer-gpu"):
            Runner(backend, device="gpu")
    with pytest.raises(ValueError, match="pip install qiskit-aer-gpu"):
        pickle.loads(pickled).sample(FLIP)


@pytest.mark.skipif(HAS_GPU, reason="needs Aer's CPU build")
@pytest.mark.parametrize("backend", ["aer", "fake_manila"])
def test_a_gpu_that_fails_is_not_replaced_by_the_cpu(backend, claims_gpu):
    with pytest.raises(Exception, match="GPU"):
        Runner(backend, device="gpu").sample(FLIP)


def test_what_cannot_run_on_a_gpu_is_refused(claims_gpu):
    for backend in "ibm_boston", AerSimulator(), BasicSimulator():
        with pytest.raises(ValueError, match="'aer' or a fake device"):
            Runner(backend, device="gpu")
    with pytest.raises(ValueError, match="emulate=True runs on the CPU"):
        Runner("fake_manila", emulate=True, device="gpu")
    with pytest.raises(ValueError, match="device must be one of 'cpu', 'gpu'"):
        Runner(device="cuda")
