import copy
import tracemalloc

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from qc_cstar_qiskit import AmplitudeEncoder, CStarEncoder, FidelitySVC, Runner

from ..oracles import random_states


def noisy_classes(count, dim, num_classes, *, real=False):
    states = random_states(count, dim, real=real)
    noise = 0.1 * np.random.default_rng(1).normal(size=(count, num_classes))
    return states, np.argmax(np.abs(states[:, :num_classes]) + noise, axis=1)


@pytest.mark.parametrize("count", [300, 3500], ids=["one matrix", "working sets"])
@pytest.mark.parametrize(
    ("num_classes", "real", "class_weight", "weighted"),
    [(2, False, None, False), (3, True, "balanced", True), (4, False, {0: 3, 2: 0.2}, True)],
)
def test_agrees_with_libsvm(count, num_classes, real, class_weight, weighted):
    states, y = noisy_classes(count + 200, 5, num_classes, real=real)
    train, test, y = states[:count], states[count:], y[:count]
    weights = np.random.default_rng(2).uniform(0.1, 3, count) if weighted else None
    options = {"C": 2.0, "class_weight": class_weight, "tol": 1e-5}
    model = FidelitySVC(AmplitudeEncoder(), **options).fit(train, y, weights)
    gram = np.abs(states.conj() @ train.T) ** 2
    reference = SVC(kernel="precomputed", **options).fit(gram[:count], y, weights)

    # A decision within the tolerance of zero can fall either way.
    reference.decision_function_shape = "ovo"
    clear = np.abs(reference.decision_function(gram[count:])).reshape(200, -1).min(axis=1) > 1e-3
    test, gram = test[clear], gram[count:][clear]
    assert len(test) > 190
    assert np.array_equal(model.predict(test), reference.predict(gram))
    for shape in ("ovr", "ovo"):
        model.decision_function_shape = reference.decision_function_shape = shape
        expected = reference.decision_function(gram)
        np.testing.assert_allclose(model.decision_function(test), expected, atol=1e-3)
    np.testing.assert_allclose(model.intercept_, reference.intercept_, atol=1e-2)
    assert len(np.setxor1d(model.support_, reference.support_)) <= 0.01 * count
    assert np.array_equal(np.bincount(y[model.support_]), model.n_support_)


def test_twenty_thousand_noisy_rows_never_need_their_gram_matrix():
    states, y = noisy_classes(20_000, 4, 2)
    tracemalloc.start()
    model = FidelitySVC(AmplitudeEncoder(), C=0.1).fit(states, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(model.support_) > 6000
    assert peak < 8 * 20_000**2 / 10


def test_memory_mapped_rows_are_predicted_in_bounded_memory(tmp_path):
    tile = np.random.default_rng(0).integers(1, 256, (50, 1024), dtype=np.uint8)
    model = FidelitySVC(AmplitudeEncoder(), C=100).fit(tile[:6], np.arange(6) % 3)
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.uint8, (60_000, 1024))
    X.reshape(-1, *tile.shape)[:] = tile
    tracemalloc.start()
    labels, decisions = model.predict(X), model.decision_function(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * 8 * X.size
    assert np.array_equal(labels, np.tile(model.predict(tile), 1200))
    np.testing.assert_allclose(decisions[-50:], model.decision_function(tile), atol=1e-9)
    X[20_001] = 0
    with pytest.raises(ValueError, match="zeros in row 20001,"):
        model.predict(X)


def test_rows_of_zero_weight_are_left_out_of_the_encoder_too(iris):
    X, y = iris
    model = FidelitySVC(CStarEncoder(epochs=3, random_state=0))
    weighted = copy.deepcopy(model).fit(X, y, sample_weight=y != 0)
    model.fit(X[50:], y[50:])
    assert weighted.classes_.tolist() == [1, 2]
    assert np.array_equal(weighted.support_, model.support_ + 50)
    np.testing.assert_allclose(weighted.decision_function(X), model.decision_function(X), atol=1e-9)


def test_class_weight_moves_the_boundary_of_a_learned_model():
    rng = np.random.default_rng(0)
    y = (rng.random(1500) < 0.1).astype(int)
    X = rng.normal(size=(1500, 2)) + 0.7 * y[:, None]
    plain, balanced = (
        FidelitySVC(CStarEncoder(2, epochs=10, random_state=0), class_weight=weight)
        .fit(X[:1000], y[:1000])
        .predict(X[1000:][y[1000:] == 1])
        for weight in (None, "balanced")
    )
    assert plain.mean() < 0.3 < 0.55 < balanced.mean()


def test_a_frozen_encoder_is_used_as_it_is(iris, iris_encoder):
    X, y = iris
    encoder = copy.deepcopy(iris_encoder)
    model = FidelitySVC(FrozenEstimator(encoder)).fit(X[::2], y[::2])
    assert np.array_equal(model.encoder_.transform(X), iris_encoder.transform(X))
    before = model.decision_function(X)
    encoder.set_params(epochs=1).fit(X)
    assert np.array_equal(model.decision_function(X), before)
    assert np.array_equal(model.encoder_.transform(X), iris_encoder.transform(X))


def test_the_default_encoders_settings_can_be_searched():
    assert FidelitySVC().set_params(encoder__num_qubits=2).encoder.num_qubits == 2


def test_cross_validation_refits_the_encoder_so_random_labels_stay_unpredictable():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 30)), np.arange(120) % 2
    encoder = CStarEncoder(2, epochs=40, random_state=0).fit(X, y)
    assert cross_val_score(FidelitySVC(encoder), X, y, cv=3).mean() < 0.7
    assert cross_val_score(FidelitySVC(FrozenEstimator(encoder)), X, y, cv=3).mean() > 0.95


def test_in_a_pipeline_and_a_search_with_text_labels(iris):
    X, y = iris[0], np.array(["a", "b", "c"])[iris[1]]
    pipeline = make_pipeline(StandardScaler(), FidelitySVC(CStarEncoder(epochs=25, random_state=0)))
    search = GridSearchCV(pipeline, {"fidelitysvc__encoder__num_qubits": [2, 3]}, cv=2).fit(X, y)
    assert search.best_score_ > 0.9


def test_shots_go_to_support_vectors_only(iris, iris_encoder, circuits_run):
    X, y = iris
    model = FidelitySVC(FrozenEstimator(iris_encoder), decision_function_shape="ovo").fit(X, y)
    test, support = X[[0, 60, 120, 0]] + 0.01, np.unique(X[model.support_], axis=0)
    measured = model.decision_function(test, runner=Runner(shots=10**6, seed=0))
    assert len(circuits_run) == 3 * len(support) < 3 * 81
    np.testing.assert_allclose(measured, model.decision_function(test), atol=0.02)


def test_equal_wide_rows_are_one_measurement():
    X = np.random.default_rng(0).normal(size=(20, 784))
    model = FidelitySVC(CStarEncoder(epochs=1)).fit(X, np.arange(20) % 2)
    assert model.plan(X[[3] * 7] + 1, Runner(method="pauli")).num_circuits == 81


def test_many_support_vectors_cost_only_the_pauli_settings(circuits_run):
    states, y = noisy_classes(400, 7, 3)
    model = FidelitySVC(AmplitudeEncoder(), decision_function_shape="ovo").fit(states, y)
    measured = model.decision_function(states[:5], runner=Runner(shots=10**6, seed=0))
    assert len(circuits_run) == 5 * 27 < 5 * len(model.support_)
    np.testing.assert_allclose(measured, model.decision_function(states[:5]), atol=0.02)


def test_fit_and_score_wholly_from_shots(iris, circuits_run):
    (X, y), runner = iris, Runner(seed=0)
    model = FidelitySVC(CStarEncoder(epochs=40, random_state=0)).fit(X[::3], y[::3], runner=runner)
    assert len(circuits_run) == 50 * 51 // 2
    assert model.score(X[1::3], y[1::3], runner=runner) > 0.9
    assert not any(isinstance(value, Runner) for value in vars(model).values())


@pytest.mark.usefixtures("no_training")
@pytest.mark.parametrize(
    ("settings", "arguments", "error", "message"),
    [
        ({"C": 0}, {}, ValueError, "C must be"),
        ({"tol": 10}, {}, ValueError, "tol must be"),
        ({"class_weight": {"0": 2}}, {}, ValueError, "such as 0"),
        ({"tol": -1}, {}, ValueError, "tol must be"),
        ({"class_weight": {0: -1}}, {}, ValueError, "class_weight"),
        ({"class_weight": "even"}, {}, ValueError, "class_weight"),
        ({"encoder": SVC()}, {}, TypeError, "encoder must be"),
        ({"encoder": CStarEncoder(40)}, {}, ValueError, "num_qubits"),
        ({"encoder": FrozenEstimator(CStarEncoder())}, {}, NotFittedError, "not fitted"),
        ({}, {"y": ["a"] * 4}, ValueError, "got 1 class, 'a'"),
        ({}, {"y": [0.1, 0.2, 0.3, 0.4]}, ValueError, "continuous"),
        ({}, {"sample_weight": [1, 1, -1, 1]}, ValueError, "row 2"),
        ({}, {"sample_weight": [1, np.nan, 1, 1]}, ValueError, "row 1"),
        ({}, {"sample_weight": [1, 0, 1, 0]}, ValueError, "fewer than two classes"),
        ({}, {"runner": "aer"}, TypeError, "runner must be"),
        (
            {},
            {
                "X": np.arange(1e6)[:, None],
                "y": np.arange(10**6) % 2,
                "runner": Runner(method="overlap"),
            },
            ValueError,
            "GiB",
        ),
        (
            {"encoder": CStarEncoder(20)},
            {"X": np.ones((10**6, 1)), "y": np.arange(10**6) % 2},
            ValueError,
            "states of 1,000,000 rows",
        ),
    ],
)
def test_bad_input_fails_before_training(settings, arguments, error, message):
    model = FidelitySVC(**settings)
    with pytest.raises(error, match=message):
        model.fit(**{"X": np.eye(4), "y": [0, 1, 0, 1], **arguments})
    with pytest.raises(NotFittedError):
        model.predict(np.eye(4))
