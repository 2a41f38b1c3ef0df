"""The path to a real device, against a stand-in for the service."""

import copy
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import zz_feature_map
from qiskit_ibm_runtime.accounts import AccountNotFoundError
from qiskit_ibm_runtime.exceptions import IBMRuntimeError

from qc_cstar_qiskit import (
    AmplitudeEncoder,
    CircuitEncoder,
    CStarEncoder,
    EncoderKernel,
    FidelitySVC,
    Runner,
    load,
    save,
    state_circuit,
)
from qc_cstar_qiskit.runtime import jobs, plans

from ..oracles import literal_kernel, random_states
from .stand_in import TOKEN, Server

STATES = random_states(3, 4)
SHOTS = 500


@pytest.fixture(autouse=True)
def waits(monkeypatch, tmp_path):
    """Three jobs of two circuits for each kernel, no real waiting, and a home of its own."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(plans, "MAX_EXECUTIONS", 2 * SHOTS)
    monkeypatch.setattr(jobs, "sleep", (waited := []).append)
    return waited


@pytest.fixture
def server(tmp_path):
    return Server(tmp_path / "server")


def measure(server, states=STATES, name="ibm_stand_in", **options):
    runner = Runner(server.backend(name), **{"shots": SHOTS, **options})
    return EncoderKernel(AmplitudeEncoder().fit(states), runner).evaluate(states)


def assert_right(kernel):
    np.testing.assert_allclose(kernel, literal_kernel(STATES, STATES), atol=0.1)


def journal_file(home):
    (file,) = home.glob(".qc_cstar_qiskit/journal/*.jsonl")
    return file


def test_a_batch_is_submitted_whole_before_any_wait_and_matches_its_plan(server):
    kernel = EncoderKernel(AmplitudeEncoder().fit(STATES), Runner(server.backend(), shots=SHOTS))
    plan = kernel.plan(STATES)
    assert not server.log
    server.faults["job_get"] = ["QUEUED"] * 2
    assert_right(kernel.evaluate(STATES))
    assert server.log[:6] == ["open batch", *["program_run"] * 3, "close", "job_get"]
    assert [job["executions"] for job in server.jobs()] == [2 * SHOTS] * plan.num_jobs
    assert {job["session_id"] for job in server.jobs()} == {"batch"}
    assert (plan.num_circuits, plan.num_executions, plan.two_qubit_gates) == (6, 6 * SHOTS, 2)
    assert 6 + 6 * SHOTS * 250e-6 < plan.estimated_seconds < 6 + 6 * SHOTS * 350e-6


def test_the_same_call_again_asks_nothing_of_the_service(server):
    first = measure(server)
    server.log.clear()
    assert np.array_equal(measure(server, max_seconds=0), first)
    assert not server.log


def test_sampled_circuits_are_journalled_too(server):
    def sample(index):
        return Runner(server.backend(), shots=SHOTS).sample([state_circuit(np.eye(4)[index])] * 3)

    counts = sample(2)
    assert [max(c, key=c.get) for c in counts] == ["10"] * 3
    assert (sample(2), len(server.jobs())) == (counts, 2)
    assert max(sample(1)[0].items(), key=lambda item: item[1])[0] == "01"


@pytest.mark.parametrize(
    "change",
    [
        {"states": STATES + np.eye(3, 4) * 1e-9},
        {"states": STATES[:, :2]},
        {"shots": SHOTS - 1},
        {"name": "ibm_other"},
        {"seed": 1},
        {"dynamical_decoupling": True},
        {"twirling": True, "shots": 448},
        {"journal": None},
    ],
    ids=lambda change: next(iter(change)),
)
def test_changed_work_never_reuses_a_result(server, change):
    measure(server)
    measure(server, **change)
    assert len(server.jobs()) == 6


def test_a_new_calibration_and_new_job_sizes_still_reattach(server, monkeypatch):
    server.faults["job_get"] = [KeyboardInterrupt()]
    with pytest.raises(KeyboardInterrupt):
        measure(server)
    expected = measure(Server(server.folder.with_name("undisturbed")), journal=None)
    for qubit in server.device.properties().qubits:
        for fact in qubit:
            fact.value = 0.3 if fact.name.startswith("prob_meas") else fact.value
    monkeypatch.setattr("qc_cstar_qiskit.runtime.devices.choose_qubits", lambda *_: (1, 0))
    monkeypatch.setattr(plans, "MAX_EXECUTIONS", 5 * SHOTS)
    assert np.array_equal(measure(server), expected)
    assert len(server.jobs()) == 3


@pytest.mark.parametrize(
    "fault", [("program_run", [None, "kill after"]), ("job_results", [None, "kill"])], ids=str
)
def test_a_killed_process_pays_for_nothing_twice(server, fault):
    script = (
        "from pathlib import Path; from tests.runtime.test_real_devices import *\n"
        f"plans.MAX_EXECUTIONS = {2 * SHOTS}; server = Server(Path({str(server.folder)!r}))\n"
        f"server.faults.update([{fault!r}]); measure(server)"
    )
    killed = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2])
    assert killed.returncode == -signal.SIGKILL
    assert len(server.jobs()) >= 2
    assert_right(measure(server))
    assert len(server.jobs()) == 3
    assert server.log.count("job_results") == (2 if fault[0] == "job_results" else 3)


def test_a_journal_torn_in_any_record_loses_nothing(server, tmp_path):
    expected = measure(server)
    file = journal_file(tmp_path)
    lines = file.read_bytes().splitlines(keepends=True)
    # From the record of the last job's id on; before it, that job would not have been submitted.
    for whole in range(6, len(lines)):
        file.write_bytes(b"".join(lines[:whole]) + lines[whole][:-5])
        for _ in range(2):
            assert np.array_equal(measure(server), expected)
    assert len(server.jobs()) == 3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b'"job": 1', b'"job" 1', "damaged in line 4"), (b'"version": 1', b'"version": 2', "Upgrade")],
)
def test_a_journal_that_cannot_be_read_is_not_paid_over(server, tmp_path, old, new, message):
    measure(server)
    file = journal_file(tmp_path)
    file.write_bytes(content := file.read_bytes().replace(old, new))
    with pytest.raises(ValueError, match=message):
        measure(server)
    assert (len(server.jobs()), file.read_bytes()) == (3, content)


def test_a_second_caller_waits_and_shares_the_results(server):
    script = (
        "from pathlib import Path; from tests.runtime.test_real_devices import *\n"
        f"plans.MAX_EXECUTIONS = {2 * SHOTS}; server = Server(Path({str(server.folder)!r}))\n"
        "print(flush=True); input(); print(measure(server).tobytes().hex())"
    )
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command, root = [sys.executable, "-c", script], Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, text=True, **pipes) as other:

        def start_the_other():
            print(file=other.stdin, flush=True)
            assert any("Waiting for another process" in line for line in other.stderr)

        other.stdout.readline()
        server.faults["program_run"] = [None, start_the_other]
        ours = measure(server)
        assert other.stdout.readline().strip() == ours.tobytes().hex()
    assert len(server.jobs()) == 3


def test_an_interrupted_fit_resumes_even_without_a_seed(server, iris):
    def fit():
        runner = Runner(server.backend(), shots=SHOTS)
        return FidelitySVC(CStarEncoder(1, epochs=2)).fit(iris[0][::50], [0, 1, 2], runner=runner)

    server.faults["job_get"] = [KeyboardInterrupt()]
    with pytest.raises(KeyboardInterrupt):
        fit()
    fit()
    assert len(server.jobs()) == 3


@pytest.mark.parametrize("encoder", [CircuitEncoder(zz_feature_map(2)), CStarEncoder(2, epochs=2)])
def test_a_loaded_model_and_reordered_rows_reuse_results(server, tmp_path, encoder):
    X, runner = np.array([[0.1, 0.7], [1.3, 0.4]]), Runner(server.backend(), shots=SHOTS)
    model = FidelitySVC(encoder).fit(X, [0, 1])
    save(model, tmp_path / "model")
    first = model.decision_function(X + 1, runner=runner)
    server.log.clear()
    again = load(tmp_path / "model").decision_function(X[::-1] + 1, runner=runner)
    np.testing.assert_allclose(again[::-1], first)
    assert not server.log


def test_a_deleted_job_does_not_block_the_others(server, tmp_path):
    server.faults["job_get"] = [KeyboardInterrupt()]
    with pytest.raises(KeyboardInterrupt):
        measure(server)
    server.faults["job_get"] = [404]
    with pytest.raises(RuntimeError, match=r'delete the lines that start \{"job": 0,'):
        measure(server)
    assert server.log.count("job_results") == 2
    lines = (file := journal_file(tmp_path)).read_text().splitlines(keepends=True)
    file.write_text("".join(line for line in lines if not line.startswith('{"job": 0,')))
    assert_right(measure(server))
    assert len(server.jobs()) == 4


def test_brief_errors_over_a_long_queue_do_not_add_up(server):
    server.faults["job_get"] = ["QUEUED", 502] * 20
    assert_right(measure(server))


def test_twirled_jobs_match_their_plan(server):
    assert_right(measure(server, shots=440, twirling=True))
    assert [job["executions"] for job in server.jobs()] == [2 * 448] * 3


def test_delays_count_toward_the_budget(server):
    circuit = QuantumCircuit(1)
    circuit.delay(0.4, 0, unit="s")
    with pytest.raises(ValueError, match="about 202 s"):
        Runner(server.backend(), shots=SHOTS).sample(circuit)


def test_calibration_is_read_again_after_an_hour(server, monkeypatch):
    runner, refreshed = Runner(server.backend(), shots=SHOTS), []
    runner.backend.refresh = lambda: refreshed.append(True)
    for now, count in (0, 0), (3000, 0), (4000, 1), (5000, 1):
        monkeypatch.setattr("qc_cstar_qiskit.runtime.devices.monotonic", lambda now=now: now)
        runner.plan(state_circuit([0, 1]))
        assert len(refreshed) == count


def test_journals_of_every_released_format_still_open(server):
    folder = Path(__file__).parents[1] / "fixtures" / "v1"
    home = server.folder.with_name("journal")
    home.mkdir()
    for file in folder.glob("*.jsonl"):
        (home / file.name).write_bytes(file.read_bytes())
    kernel, counts = fixture_calls(server, home)
    np.testing.assert_allclose(kernel, [[1, 0], [0, 1]], atol=0.1)
    assert counts["1"] > 0.9 * SHOTS
    assert not server.log


def fixture_calls(server, journal):
    """The calls that the stored journals hold. Their angles are exact on any machine."""
    runner = Runner(server.backend(), shots=SHOTS, journal=journal)
    return measure(server, np.eye(2), journal=journal), runner.sample(state_circuit([0, 1]))[0]


def test_passing_errors_are_retried_with_backoff_and_never_resubmit(server, waits):
    server.faults.update(
        {
            "open batch": [503],
            "program_run": [429, 502, None, "lost"],
            "jobs_get": [None, -1],
            "close": [500],
            "job_get": [500, -1],
            "job_results": [504, "empty"],
        }
    )
    assert_right(measure(server))
    assert len(server.jobs()) == 3
    assert waits == [1, 2, 4, 8, 1, 1, 2, 1, 2]


def test_an_outage_ends_in_an_error_and_keeps_the_jobs(server, waits):
    server.faults["job_results"] = [None, *[503] * 9]
    with pytest.raises(ConnectionError, match=r"503.*same call again"):
        measure(server)
    assert tuple(waits) == jobs.RETRY_SECONDS
    assert_right(measure(server))
    assert len(server.jobs()) == 3


def test_a_refused_job_is_not_retried(server, waits):
    server.faults["program_run"] = [None, 400]
    with pytest.raises(IBMRuntimeError, match="400"):
        measure(server)
    assert (waits, server.log[-1]) == ([], "close")
    assert_right(measure(server))
    assert len(server.jobs()) == 3


@pytest.mark.parametrize(
    ("fault", "why"), [("FAILED", "hardware fault"), ("CANCELLED", "cancelled")]
)
def test_a_failed_job_is_named_and_only_it_runs_again(server, fault, why):
    server.faults["program_run"] = [None, fault]
    with pytest.raises(RuntimeError, match=f"Job job001 failed: .*{why}"):
        measure(server)
    server.log.clear()
    assert_right(measure(server))
    assert server.log.count("program_run") == server.log.count("job_results") == 1


def test_another_account_does_not_pay_again(server):
    server.faults["job_get"] = [KeyboardInterrupt()]
    with pytest.raises(KeyboardInterrupt):
        measure(server)
    other = Server(server.folder.with_name("other"))
    with pytest.raises(RuntimeError, match=r"job000 is not in this account"):
        measure(other)
    assert not other.jobs()


def test_work_over_the_budget_is_refused_with_its_plan(server):
    with pytest.raises(ValueError, match=r"max_seconds=120.* 210 circuits .* 105,000 executions"):
        measure(server, random_states(20, 4), method="overlap")
    assert not server.log


@pytest.mark.usefixtures("no_training")
def test_a_fit_over_the_budget_is_refused_before_training(server, iris):
    with pytest.raises(ValueError, match="over the budget"):
        FidelitySVC().fit(*iris, runner=Runner(server.backend(), shots=SHOTS))


def test_a_name_connects_on_first_use_and_no_token_is_ever_stored(server, monkeypatch, tmp_path):
    asked = []

    class SavedAccount:
        def backend(self, name, instance):
            asked.append((name, instance))
            return server.backend(name)

    monkeypatch.setattr("qiskit_ibm_runtime.QiskitRuntimeService", SavedAccount)
    named, given = Runner("ibm_stand_in", shots=SHOTS), Runner(server.backend(), shots=SHOTS)
    assert copy.deepcopy(given).backend is given.backend
    assert not asked
    for runner in named, given:
        counts = runner.sample(state_circuit([0, 1]))
        stored = pickle.dumps(runner)
        assert TOKEN.encode() not in stored + repr(runner).encode()
        assert pickle.loads(stored).sample(state_circuit([0, 1])) == counts
    assert asked == [("ibm_stand_in", None), ("ibm_stand_in", None), ("ibm_stand_in", "instance")]
    assert TOKEN not in journal_file(tmp_path).read_text()


def test_a_missing_account_is_explained(monkeypatch):
    def no_account():
        raise AccountNotFoundError("Unable to find account.")

    monkeypatch.setattr("qiskit_ibm_runtime.QiskitRuntimeService", no_account)
    with pytest.raises(ValueError, match="save_account"):
        Runner("ibm_boston").sample(state_circuit([0, 1]))


def test_a_real_device_is_never_emulated(server):
    with pytest.raises(ValueError, match="emulate"):
        measure(server, emulate=True)
