"""Checkpoints in one process, memory-mapped input, and GPUs."""

import tracemalloc

import numpy as np
import pytest
import torch
from sklearn.base import clone

from qc_cstar_qiskit import (
    CStarClassifier,
    CStarEncoder,
    CStarSequenceEncoder,
    load,
    save,
)
from qc_cstar_qiskit.estimators import trained
from qc_cstar_qiskit.nn import checkpoints
from qc_cstar_qiskit.nn.updates import Updates

MODELS = {
    "images": CStarEncoder(input_shape=(8, 8), batch_size=32),
    "dense": CStarEncoder(7, "dense", 1, "reconstruct", batch_size=32),
    "classifier": CStarClassifier(num_circuits=2, batch_size=16),
    "series": CStarSequenceEncoder(2, 2),
}


@pytest.fixture
def rows(digits):
    return digits[0][:100].reshape(100, -1), digits[2][:100]


def result(model, X):
    return (getattr(model, "predict_proba", None) or model.transform)(X)


@pytest.fixture
def steps(monkeypatch):
    """The steps taken so far. The fit is interrupted once, at the eighth."""
    taken, apply = [], Updates.apply

    def counted(self, step):
        taken.append(step)
        if len(taken) == 8:
            raise KeyboardInterrupt
        apply(self, step)

    monkeypatch.setattr(Updates, "apply", counted)
    monkeypatch.setattr(checkpoints.Checkpoints, "due", lambda self: True)
    return taken


@pytest.mark.parametrize("name", MODELS)
def test_an_interrupted_fit_resumes_to_the_same_model(name, rows, steps, tmp_path):
    model = clone(MODELS[name]).set_params(epochs=4, checkpoint=tmp_path / "new" / "folder")
    with pytest.raises(KeyboardInterrupt):
        model.fit(*rows)
    model.fit(*rows)
    assert steps == [*range(8), *range(7, 12)]
    model.fit(*rows)
    assert len(steps) == 13
    plain = clone(model).set_params(checkpoint=None, random_state=0).fit(*rows)
    assert np.array_equal(result(model, rows[0]), result(plain, rows[0]))
    assert model.loss_history_ == plain.loss_history_
    save(model, tmp_path / "model")


def test_another_run_never_takes_a_checkpoint_for_its_own(rows, tmp_path):
    X, y = rows
    base, changed = CStarEncoder(2, epochs=2, checkpoint=tmp_path), y.copy()
    changed[-1] += 1
    runs = [({}, y), ({}, changed), ({"learning_rate": 0.01}, y), ({"random_state": 1}, y)]
    runs += [({"entangler": "cz"}, y), ({"entangler": None}, y), ({"epochs": 3}, y)]
    for settings, labels in runs:
        clone(base).set_params(**settings).fit(X, labels)
    files = list(tmp_path.iterdir())
    assert len(files) == len(runs)
    for file in files:
        file.write_bytes(file.read_bytes()[:-99])
    with pytest.raises(ValueError, match=r"\.pt is damaged\. Delete it"):
        base.fit(X, y)


@pytest.mark.parametrize(
    "model", [CStarEncoder(2, epochs=1), CStarClassifier(epochs=1, batch_size=64)]
)
def test_memory_mapped_input_is_never_copied_whole(model, tmp_path):
    rng = np.random.default_rng(0)
    y = np.arange(24_000) % 2
    np.save(tmp_path / "X.npy", rng.random((len(y), 1000), np.float32) + np.float32(y[:, None]))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    clone(model).fit(X[:10], y[:10])  # Imports are not counted.
    tracemalloc.start()
    try:
        assert len(result(model.fit(X, y), X)) == len(X)
        assert tracemalloc.get_traced_memory()[1] < X.nbytes * 0.6
    finally:
        tracemalloc.stop()


def test_a_model_from_a_gpu_works_where_there_is_none(rows, tmp_path, monkeypatch):
    encoder = CStarEncoder(epochs=1, device="cpu").fit(*rows)
    expected = encoder.transform(rows[0])
    save(encoder.set_params(device="cuda:99"), tmp_path / "model")
    monkeypatch.setattr(trained, "_GPU_VALUES", 0)
    assert np.array_equal(load(tmp_path / "model").transform(rows[0]), expected)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", MODELS)
def test_a_gpu_trains_and_encodes_as_the_cpu_does(name, rows, tmp_path, monkeypatch):
    model = clone(MODELS[name]).set_params(epochs=20, device="cuda", random_state=0).fit(*rows)
    assert model.loss_history_[-1] < model.loss_history_[0]
    save(model, tmp_path / "model")
    on_cpu = result(load(tmp_path / "model").set_params(device="cpu"), rows[0])
    monkeypatch.setattr(trained, "_GPU_VALUES", 0)
    np.testing.assert_allclose(result(model, rows[0]), on_cpu, atol=1e-5)
