import copy
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from qiskit_machine_learning.algorithms import QSVR
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from qc_cstar_qiskit import CStarEncoder, EncoderKernel, FidelitySVC, Runner, nn


@pytest.mark.parametrize(
    ("settings", "least"),
    [
        ({"epochs": 4}, 0.96),
        ({"ansatz": "dense", "front_end": "mlp", "epochs": 15}, 0.95),
        ({"num_qubits": 3, "front_end": "mlp", "epochs": 25}, 0.93),
        ({"ansatz": "dense", "objective": "reconstruct", "epochs": 8}, 0.95),
    ],
    ids=["default", "dense", "more classes than dimensions", "no labels"],
)
def test_learns_digits(digits, settings, least):
    X_train, X_test, y_train, y_test = digits
    model = FidelitySVC(CStarEncoder(random_state=0, **settings)).fit(X_train, y_train)
    assert model.score(X_test, y_test) >= least
    assert len(model.encoder_.loss_history_) == settings["epochs"]


def test_reconstruction_beats_as_many_principal_components_as_qubits(digits):
    X_train, X_test = (X.reshape(-1, 64) for X in digits[:2])
    encoder = CStarEncoder(ansatz="dense", epochs=20, random_state=0).fit(X_train)
    pca = PCA(4).fit(X_train)
    linear = np.mean((pca.inverse_transform(pca.transform(X_test)) - X_test) ** 2)
    assert np.mean((encoder.reconstruct(X_test) - X_test) ** 2) < linear / 2


def test_a_continuous_target_in_the_stock_qsvr():
    X = np.random.default_rng(0).uniform(-2, 2, (400, 3))
    y = np.sin(2 * X[:, 0]) * X[:, 1]
    encoder = CStarEncoder(epochs=100, random_state=0).fit(X[:300], 1e6 + 1e3 * y[:300])
    model = QSVR(quantum_kernel=EncoderKernel(encoder)).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.9


@pytest.mark.parametrize(
    ("y", "target_type", "kind"),
    [
        (np.arange(120) % 3, "auto", "classes"),
        (np.arange(120) % 3 * 1.0, "auto", "classes"),
        (np.arange(120) % 30, "auto", "classes"),
        (pd.Series(["a", "b"] * 60, dtype="category"), "auto", "classes"),
        ((np.arange(120) % 3).astype(object), "auto", "classes"),
        (np.array(["a", "b"] * 60, dtype="T"), "auto", "classes"),
        (np.arange(120), "auto", "continuous"),
        (np.arange(120) % 30 * 7, "auto", "continuous"),
        (np.arange(120) % 3 / 2, "auto", "continuous"),
        (np.arange(240.0).reshape(120, 2), "auto", "continuous"),
        (np.arange(120) % 3, "continuous", "continuous"),
        (np.arange(120) % 30 * 7, "classes", "classes"),
        (None, "auto", "reconstruct"),
    ],
)
def test_the_objective_follows_the_target(iris, y, target_type, kind):
    encoder = CStarEncoder(2, epochs=1, target_type=target_type).fit(iris[0][:120], y)
    assert encoder.architecture_["objective"]["kind"] == kind


def test_reconstruct_reads_no_labels(iris):
    X, y = iris
    encoder = CStarEncoder(objective="reconstruct", epochs=2, random_state=0)
    model = FidelitySVC(encoder, class_weight={0: 9}).fit(X, y)
    assert np.array_equal(model.encoder_.transform(X), encoder.fit(X).transform(X))


def test_units_do_not_matter(iris):
    X, y = iris
    rescaled = X * [1e-8, 1, 255, 1e9] + [0, 1e6, 0, 0]
    first, second = (
        CStarEncoder(epochs=5, random_state=0).fit_transform(A, y) for A in (X, rescaled)
    )
    np.testing.assert_allclose(first, second, atol=1e-3)


def test_images_in_any_layout_give_the_same_model(digits):
    X, y = digits[0][:40], digits[2][:40]
    flat = X.reshape(40, 64)
    first = CStarEncoder(epochs=1, random_state=0).fit(X, y)
    assert isinstance(first.network_.front_end, nn.ConvFrontEnd)
    for data, shape in (X[:, None].astype(np.uint8), None), (flat, (8, 8)), (torch.tensor(X), None):
        other = CStarEncoder(input_shape=shape, epochs=1, random_state=0).fit(data, y)
        assert np.array_equal(other.transform(X), first.transform(flat))
    with pytest.raises(ValueError, match=r"shape \(4, 16\)"):
        first.transform(X.reshape(40, 4, 16))


def global_random_state():
    numpy = np.random.get_state()  # noqa: NPY002
    return random.getstate(), numpy[1].tolist(), numpy[2], torch.get_rng_state().tolist()


def test_seeds_repeat_even_in_threads_and_leave_global_state_alone(iris):
    X, y = iris
    before = global_random_state()

    def fit(seed):
        return FidelitySVC(CStarEncoder(epochs=3), random_state=seed).fit(X, y).decision_function(X)

    with ThreadPoolExecutor(2) as pool:
        first, again, other, free, free_again = pool.map(fit, [0, 0, 1, None, None])
    assert global_random_state() == before
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert not np.array_equal(free, free_again)


def test_a_users_front_end_is_copied_and_trained(iris):
    X, y = iris
    module = torch.nn.Sequential(torch.nn.Linear(4, 9), torch.nn.Tanh())
    before = copy.deepcopy(module.state_dict())
    with torch.no_grad():
        encoder = CStarEncoder(front_end=module, epochs=5, random_state=0).fit(X, y)
    assert torch.equal(module[0].weight, before["0.weight"])
    assert not torch.equal(encoder.network_.front_end[0][0].weight, before["0.weight"])


def test_a_frozen_part_of_a_front_end_does_not_move(iris):
    module = torch.nn.Sequential(torch.nn.Linear(4, 9), torch.nn.BatchNorm1d(9))
    encoder = CStarEncoder(front_end=module.requires_grad_(False), epochs=3).fit(*iris)
    for name, value in encoder.network_.front_end[0].state_dict().items():
        assert torch.equal(value, module.state_dict()[name])


def test_a_sentinel_value_does_not_ruin_the_scaling(iris):
    X, y = iris[0].copy(), iris[1]
    X[0] = 9999
    model = FidelitySVC(CStarEncoder(epochs=60, random_state=0)).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.9


def test_sixteen_qubits_train():
    encoder = CStarEncoder(16, epochs=8, random_state=0).fit(np.eye(4), [0, 1, 0, 1])
    assert encoder.loss_history_[-1] < encoder.loss_history_[0]


def test_unusual_channels_first_images_are_taken():
    for shape, confirmed in ((13, 4, 4), None), ((9, 7, 3), (9, 7, 3)):
        encoder = CStarEncoder(input_shape=confirmed, epochs=1).fit(np.ones((2, *shape)))
        assert encoder.input_shape_ == shape


def test_features_feed_a_pipeline(iris):
    encoder = CStarEncoder(2, epochs=40, output="features", random_state=0)
    pipeline = make_pipeline(encoder, LogisticRegression()).set_output(transform="pandas")
    assert pipeline.fit(iris[0][::2], iris[1][::2]).score(iris[0][1::2], iris[1][1::2]) > 0.9
    assert pipeline[-1].feature_names_in_[-1] == "feature15"


def test_a_failed_fit_and_new_settings_leave_the_fitted_model_alone(iris, iris_encoder):
    X, y = iris
    encoder = copy.deepcopy(iris_encoder)
    with pytest.raises(FloatingPointError, match="learning_rate"):
        encoder.set_params(num_qubits=2, ansatz="dense", learning_rate=1e30).fit(X[:, :2], y)
    assert np.array_equal(encoder.angles(X), iris_encoder.angles(X))


def test_an_overflowing_row_is_named(digits):
    X = digits[0][:20].copy()
    encoder = CStarEncoder(epochs=1, standardize=False).fit(X)
    X[13] *= 1e300
    with pytest.raises(ValueError, match="row 13"):
        encoder.transform(X)
    with pytest.raises(ValueError, match="row 13"):
        EncoderKernel(encoder, Runner()).evaluate(X)


@pytest.mark.usefixtures("no_training")
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_qubits": 40}, "num_qubits must be at most 20; got 40"),
        ({"num_qubits": 13, "ansatz": "dense"}, "at most 12"),
        ({"num_qubits": 20, "num_layers": 1000}, "GiB.* Lower num_qubits"),
        ({"num_qubits": 2.5}, "num_qubits"),
        ({"num_layers": 0}, "num_layers"),
        ({"ansatz": "ring"}, "ansatz must be one of 'line', 'dense'; got 'ring'"),
        ({"ansatz": "dense", "entangler": "cz"}, "entangler"),
        ({"objective": "contrast"}, "objective"),
        ({"epochs": 0}, "epochs"),
        ({"batch_size": 1}, "batch_size"),
        ({"learning_rate": np.nan}, "learning_rate"),
        ({"device": "tpu"}, "device"),
        ({"device": "cuda:99"}, "GPUs"),
        ({"random_state": "0"}, "random_state"),
        ({"input_shape": (3, 3)}, "input_shape .* 9 values"),
        ({"front_end": "conv"}, "input_shape"),
        ({"front_end": torch.nn.Linear(5, 2)}, r"front_end must take .*\(n, 4\)"),
    ],
)
def test_bad_settings_fail_before_training(iris, settings, message):
    with pytest.raises(ValueError, match=message):
        CStarEncoder(**settings).fit(*iris)


@pytest.mark.usefixtures("no_training")
@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.ones((4, 8, 8, 3)), [0, 1, 0, 1], "channels-last.*moveaxis"),
        (np.ones((4, 16, 16, 6)), [0, 1, 0, 1], "channels-last"),
        (pd.DataFrame({"a": [1, 2], "b": [0, np.inf]}), [0, 1], "Column 'b'"),
        (np.zeros((2, 1), dtype="M8[s]"), [0, 1], "dates"),
        (np.ones((4, 2, 2, 2, 2)), [0, 1, 0, 1], r"\(n, c, h, w\)"),
        (np.eye(4), [1, 1, 1, 1], "at least two classes"),
        (np.eye(4), [0.5] * 4, "same in every row"),
        (np.eye(4), [0, 1], "each of the 4 rows"),
        (np.eye(4), [0, 1, np.nan, 1], "y contains NaN in row 2"),
        (np.eye(4), ["a", "b", np.nan, "a"], "y is missing in row 2"),
        (np.eye(4), pd.array(["a", None, "b", "a"], dtype="string"), "y is missing in row 1"),
        (np.eye(4), None, "requires y"),
        (np.eye(4) * 1j, [0, 1, 0, 1], "Complex"),
    ],
)
def test_bad_data_fails_before_training(X, y, message):
    with pytest.raises(ValueError, match=message):
        CStarEncoder(objective="supervised").fit(X, y)
