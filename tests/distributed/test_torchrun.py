"""Real processes on this machine, joined by gloo."""

import os
import pickle
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from qc_cstar_qiskit import PeerClassifier, load

from . import worker
from .worker import X, Y

ROOT = Path(__file__).parents[2]
PIPES = {"cwd": ROOT, "text": True, "stderr": subprocess.PIPE}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def results(folder):
    return [pickle.loads(path.read_bytes()) for path in sorted(folder.glob("*.pickle"))]


def start_by_hand(folder, size, **extra):
    """Start ranks as on separate machines, where no launcher stops one when another dies."""
    folder.mkdir(exist_ok=True)
    place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "TORCHELASTIC_RUN_ID": "0"}
    place |= {"WORLD_SIZE": str(size), "LOCAL_WORLD_SIZE": "1", "LOCAL_RANK": "0"}
    command = [sys.executable, "-m", worker.__name__, "resumable", folder]
    ranks = [
        subprocess.Popen(command, env=os.environ | place | extra | {"RANK": str(rank)}, **PIPES)
        for rank in range(size)
    ]
    try:
        return [(rank.communicate(timeout=200)[1], rank.returncode) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("torchrun")
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    job = [f"--master-port={free_port()}", "-m", worker.__name__, "together", folder]
    done = subprocess.run([sys.executable, *launch, *job], timeout=400, check=False, **PIPES)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.mark.xdist_group("torchrun")
class TestUnderTorchrun:
    def test_weights_stay_equal_and_unitary_and_reach_the_accuracy_of_one_process(self, folder):
        first, second = results(folder)
        assert first["trace"] == second["trace"]
        assert len(set(first["trace"])) == 8 * 9 * 3
        decisions = (rank["model"].decision_function(X[1200:]) for rank in (first, second))
        assert np.array_equal(*decisions)
        blocks = first["model"].encoder_.network_.ansatz.unitaries()
        assert (blocks.mH @ blocks - torch.eye(4)).abs().max() < 1e-12
        alone = worker.images(0).fit(X[:1200], Y[:1200]).score(X[1200:], Y[1200:])
        assert first["model"].score(X[1200:], Y[1200:]) > max(0.93, alone - 0.025)

    def test_slices_of_a_batch_add_up_to_the_whole(self, folder):
        shared, alone = results(folder)[1]["without noise"], worker.without_noise()
        assert shared.loss_history_ == pytest.approx(alone.loss_history_, rel=1e-5)
        np.testing.assert_allclose(shared.transform(X), alone.transform(X), atol=1e-3)

    def test_ranks_that_differ_are_refused_unless_they_train_alone(self, folder):
        for index, rank in enumerate(results(folder)):
            assert "differ in their data" in rank["other data"]
            assert "distributed=False" in rank["other settings"]
            assert len(rank["alone"].loss_history_) == 1 + index

    def test_peers_train_as_the_single_process_net_does(self, folder):
        history, layers, projectors = worker.train_part(None)
        for index, rank in enumerate(results(folder)):
            found = rank["peer training"]
            assert found[0] == pytest.approx(history, rel=1e-4)
            rows = [weights[index : index + 1] for weights in layers]
            torch.testing.assert_close(found[1:], (rows, projectors), atol=1e-4, rtol=0)
        assert history[-1] < 0.9 * history[0]

    def test_peers_predict_together_and_gain_from_it(self, folder):
        for rank in results(folder):
            assert np.mean(rank["peer"].argmax(1) == Y[1200:]) > rank["peer isolated"] + 0.02
            assert np.array_equal(rank["peer loaded"], rank["peer"])
            np.testing.assert_allclose(rank["peer on Aer"], rank["peer"][:3], atol=0.02)
            assert rank["peer classes"].tolist() == list(range(10))
            assert "number of rows" in rank["peer rows"]
            assert "rank that trained it" in rank["peer swapped"]
        for call in load(folder / "peer0").predict, lambda rows: PeerClassifier().fit(rows, Y):
            with pytest.raises(ValueError, match="torchrun"):
                call(X[:, :24])


def test_a_killed_run_fails_at_once_and_resumes_to_the_same_model(tmp_path):
    whole, broken, size = tmp_path / "whole", tmp_path / "broken", 2
    assert [code for _, code in start_by_hand(whole, size)] == [0] * size
    *survivors, (_, code) = start_by_hand(broken, size, LIFE="60")
    assert code == 9
    assert all(code and "Lost contact with another rank" in text for text, code in survivors)
    assert [code for _, code in start_by_hand(broken, size)] == [0] * size
    for (states, history, steps), resumed in zip(results(whole), results(broken), strict=True):
        assert np.array_equal(resumed[0], states)
        assert resumed[1] == history
        assert resumed[2] < steps == 84
    assert len(list((broken / "checkpoints").iterdir())) == size
