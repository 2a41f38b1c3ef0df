import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.svm import SVC

from qc_cstar_qiskit import AmplitudeEncoder, CStarEncoder, FidelitySVC, Runner, load, save, saving
from qc_cstar_qiskit._arrayfile import read_arrays, write_arrays

from .fixtures.write import outputs
from .oracles import random_states

FIXTURES = Path(__file__).parent / "fixtures"
X = np.random.default_rng(0).normal(size=(24, 36))
Y = np.arange(24) % 3


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.safetensors"
    save(FidelitySVC(AmplitudeEncoder()).fit(X, Y), path)
    return path


def test_loaded_models_give_identical_results_in_a_new_process(tmp_path):
    models = [
        AmplitudeEncoder().fit(X),
        CStarEncoder(epochs=2).fit(X, X[:, 0]),
        CStarEncoder(3, "dense", input_shape=(6, 6), epochs=2).fit(X),
        FidelitySVC(CStarEncoder(input_shape=(6, 6), epochs=2)).fit(X, Y),
        FidelitySVC(FrozenEstimator(CStarEncoder(1, entangler="cz", epochs=2).fit(X, Y))).fit(X, Y),
        FidelitySVC(AmplitudeEncoder()).fit(random_states(24, 36), Y),
    ]
    np.save(tmp_path / "X.npy", X)
    for index, model in enumerate(models):
        save(model, tmp_path / str(index))
    script = (
        "import numpy as np; from qc_cstar_qiskit import load; X = np.load('X.npy')\n"
        f"for i in range({len(models)}):\n"
        "    m = load(str(i)); f = getattr(m, 'decision_function', None) or m.transform\n"
        "    np.save(f'{i}.npy', f(X))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for index, model in enumerate(models):
        method = getattr(model, "decision_function", None) or model.transform
        assert np.array_equal(np.load(tmp_path / f"{index}.npy"), method(X))


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("v*/*.safetensors")), ids=lambda p: p.stem)
def test_files_of_every_released_format_still_open(file):
    expected = json.loads(file.with_suffix(".json").read_text())
    found = outputs(load(file), np.array(expected.pop("X")))
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-4, err_msg=name)


def test_there_is_a_fixture_of_each_estimator_in_the_current_format():
    files = (FIXTURES / f"v{saving.FORMAT_VERSION}").glob("*.safetensors")
    assert {type(load(file)).__name__ for file in files} == set(saving._ESTIMATORS)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["é", "=1+1", "c"]),
        np.array(["a", "b", "c"], dtype=object),
        np.array([-1, 2**62, 7]),
        np.array([1, 2, 3], dtype=np.uint8),
        np.array([1.0, 2.0, 3.0]),
        np.array([True, False, True]),
    ],
)
def test_labels_settings_and_column_names_survive(path, labels):
    table = pd.DataFrame(X).add_prefix("c")
    encoder = CStarEncoder(np.int64(2), input_shape=(6, 6), epochs=1, random_state=3)
    model = FidelitySVC(encoder, class_weight={labels[0]: 2.0}).fit(table, labels[Y])
    save(model, path)
    loaded = load(path)
    assert loaded.classes_.dtype == model.classes_.dtype
    assert np.array_equal(loaded.predict(table), model.predict(table))
    assert loaded.encoder.get_params() == encoder.get_params()
    assert loaded.class_weight == model.class_weight
    assert loaded.encoder_.loss_history_ == model.encoder_.loss_history_
    assert np.array_equal(clone(loaded).fit(table, labels[Y]).dual_coef_, model.dual_coef_)
    assert np.array_equal(loaded.predict(table.iloc[:, ::-1]), model.predict(table))


def test_a_loaded_model_runs_the_same_circuits(path):
    model = FidelitySVC(CStarEncoder(2, epochs=2)).fit(X, Y)
    save(model, path)
    first, second = (m.decision_function(X[:2], runner=Runner(seed=0)) for m in (model, load(path)))
    assert np.array_equal(first, second)


def test_the_architecture_is_stored_not_the_settings(path):
    encoder = CStarEncoder(2, epochs=1).fit(X)
    save(encoder.set_params(num_qubits=5, ansatz="dense", front_end=torch.nn.Tanh()), path)
    state = torch.get_rng_state()
    assert np.array_equal(load(path, front_end=torch.nn.Tanh()).transform(X), encoder.transform(X))
    assert torch.equal(torch.get_rng_state(), state)


def test_a_users_front_end_is_passed_to_load(path):
    with pytest.raises(ValueError, match="front_end was given"):
        load(path, front_end=torch.nn.Linear(36, 5))
    model = FidelitySVC(CStarEncoder(front_end=torch.nn.Linear(36, 5), epochs=2)).fit(X, Y)
    save(model, path)
    module = torch.nn.Linear(36, 5)
    before = module.weight.clone()
    assert np.array_equal(
        load(path, front_end=module).decision_function(X), model.decision_function(X)
    )
    assert torch.equal(module.weight, before)
    for wrong in None, torch.nn.Linear(36, 6), torch.nn.Tanh():
        with pytest.raises(ValueError, match=r"load\(path, front_end=module\)"):
            load(path, front_end=wrong)


def test_a_front_end_that_computes_something_else_is_refused(path):
    def module(activation):
        return torch.nn.Sequential(torch.nn.Linear(36, 5), activation)

    encoder = CStarEncoder(front_end=module(torch.nn.ReLU()), epochs=2).fit(X, Y)
    save(encoder.set_params(front_end="auto"), path)
    loaded = load(path, front_end=module(torch.nn.ReLU()))
    assert np.array_equal(loaded.transform(X), encoder.transform(X))
    with pytest.raises(ValueError, match="computes something else"):
        load(path, front_end=module(torch.nn.Tanh()))


def test_a_failed_write_keeps_the_old_file(path, monkeypatch):
    before = path.read_bytes()

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        save(AmplitudeEncoder().fit(X), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_overwriting_keeps_a_private_file_private(path):
    path.chmod(0o600)
    save(AmplitudeEncoder().fit(X), path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:100], "truncated"),
        (lambda data: b"", "truncated"),
        (lambda data: pickle.dumps(SVC()), "is not a qc-cstar-qiskit model"),
        (lambda data: safetensors.numpy.save({"w": np.ones(3)}), "not a qc-cstar-qiskit model"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "checksum"),
        (lambda data: re.sub(rb'(?<=version":")\d', b"9", data), "Upgrade"),
    ],
)
def test_bad_files(path, damage, message):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=message) as caught:
        load(path)
    assert path.name in str(caught.value)


def test_a_file_cannot_name_another_class(path):
    form = {"kind": saving.FORMAT, "version": saving.FORMAT_VERSION}
    arrays, document = read_arrays(path, **form)
    write_arrays(path, arrays, {**document, "class": "this.s"}, **form)
    with pytest.raises(ValueError, match="valid model"):
        load(path)
    assert "this" not in sys.modules


def test_bad_arguments(tmp_path):
    with pytest.raises(NotFittedError):
        save(CStarEncoder(), tmp_path / "model")
    with pytest.raises(TypeError, match="model must be"):
        save(SVC(), tmp_path / "model")
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        save(AmplitudeEncoder().fit(X), tmp_path / "missing" / "model")
    with pytest.raises(OSError, match="folder"):
        save(AmplitudeEncoder().fit(X), tmp_path)
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "model")
    assert not list(tmp_path.iterdir())
