"""``n_jobs`` on threads, on processes and on a local Dask cluster."""

import os

import numpy as np
import pytest
from distributed import Client, LocalCluster
from joblib import cpu_count, parallel_config
from threadpoolctl import threadpool_info, threadpool_limits

from qc_cstar_qiskit import AmplitudeEncoder, FidelitySVC, compile_states
from qc_cstar_qiskit._jobs import spread

from .oracles import random_states

STATES = random_states(3200, 8)
LABELS = np.abs(STATES[:, :4]).argmax(axis=1)


def fit(**settings):
    return FidelitySVC(AmplitudeEncoder(), **settings).fit(STATES, LABELS)


def assert_same_model(found, expected):
    assert np.array_equal(found.support_, expected.support_)
    np.testing.assert_allclose(found.dual_coef_, expected.dual_coef_, atol=1e-9)
    np.testing.assert_allclose(found.intercept_, expected.intercept_, atol=1e-9)


def forbid(monkeypatch, name):
    """Make a function fail in this process. Workers import their own."""
    monkeypatch.setattr(f"qc_cstar_qiskit.{name}", lambda *a, **k: pytest.fail("ran locally"))


def executed(client):
    return np.array(list(client.run(lambda dask_worker: dask_worker.state.executed_count).values()))


@pytest.fixture(scope="module")
def serial():
    return fit(n_jobs=1)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path_factory.mktemp("dask")),
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("n_jobs", [None, -1])
def test_pairs_are_solved_on_a_cluster_that_is_sent_each_class_once(
    n_jobs, client, serial, monkeypatch
):
    sent, scatter, before = [], client.scatter, executed(client)
    monkeypatch.setattr(client, "scatter", lambda x, **k: sent.append(x) or scatter(x, **k))
    forbid(monkeypatch, "kernels.svm.solve_pair")
    with parallel_config(backend="dask"):
        assert_same_model(fit(n_jobs=n_jobs), serial)
    assert (executed(client) - before).sum() > 1
    assert sum(array.nbytes for array in sent if array.ndim == 2) == STATES.nbytes


@pytest.mark.filterwarnings("ignore:.*tasks")
def test_states_are_compiled_on_a_cluster(client, monkeypatch):
    states = random_states(130, 4)
    expected, before = compile_states(states), executed(client)
    forbid(monkeypatch, "circuits.short.compile._best")
    with parallel_config(backend="dask"):
        assert compile_states(states, n_jobs=-1) == expected
        assert (executed(client) - before).sum() > 1
        with pytest.raises(ValueError, match="row 0 reached"):
            compile_states(states, max_cx=0, min_fidelity=0.9999)


def test_pairs_are_solved_on_threads_and_on_processes(serial, monkeypatch):
    assert_same_model(fit(n_jobs=2), serial)
    with threadpool_limits(2):
        assert_same_model(fit(), serial)
    forbid(monkeypatch, "kernels.svm.solve_pair")
    with parallel_config(backend="loky", n_jobs=2):
        assert_same_model(fit(), serial)


@pytest.mark.parametrize("threads", [0, 4], ids=["processes", "threads"])
def test_workers_divide_the_cores(threads, monkeypatch):
    def report():
        pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
        return os.getpid(), max(pool["num_threads"] for pool in pools)

    monkeypatch.setenv("OPENBLAS_NUM_THREADS", str(cores := max(2, cpu_count())))
    with threadpool_limits(cores):
        for process, count in spread(report, [()] * 4, 4, 2, threads=threads):
            assert (process == os.getpid(), count) == (bool(threads), cores // 2)
        assert report()[1] == cores


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all", True])
def test_bad_numbers_of_jobs(n_jobs):
    with pytest.raises(ValueError, match="n_jobs must be"):
        fit(n_jobs=n_jobs)
    with pytest.raises(ValueError, match="n_jobs must be"):
        compile_states([1, 0], n_jobs=n_jobs)
