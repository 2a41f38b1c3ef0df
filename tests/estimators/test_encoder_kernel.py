import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from qiskit_machine_learning.algorithms import QSVC, QSVR
from qiskit_machine_learning.kernels import FidelityQuantumKernel
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC, SVR

from qc_cstar_qiskit import AmplitudeEncoder, CStarEncoder, EncoderKernel, Runner
from qc_cstar_qiskit.runtime.services import AerService

from ..oracles import assert_binomial, literal_kernel, random_states


def amplitude_kernel(rows, runner=None, **options):
    return EncoderKernel(AmplitudeEncoder().fit(rows), runner, **options)


@pytest.mark.parametrize(("stock", "plain"), [(QSVC, SVC), (QSVR, SVR)])
def test_in_the_stock_estimators(iris, iris_encoder, stock, plain):
    X, y = iris
    kernel, states = EncoderKernel(FrozenEstimator(iris_encoder)), iris_encoder.transform(X)
    assert isinstance(kernel, FidelityQuantumKernel)
    assert (kernel.num_features, kernel.feature_map.num_parameters) == (4, 24)
    gram = literal_kernel(states, states[::2])
    expected = plain(kernel="precomputed").fit(gram[::2], y[::2]).predict(gram[1::2])
    model = stock(quantum_kernel=kernel).fit(X[::2], y[::2])
    np.testing.assert_allclose(model.predict(X[1::2]), expected, atol=1e-3)


def test_qsvc_from_shots_measures_each_training_pair_once(iris, iris_encoder, circuits_run):
    X, y = iris
    model = QSVC(quantum_kernel=EncoderKernel(iris_encoder, Runner(seed=0))).fit(X[::5], y[::5])
    assert len(circuits_run) == 30 * 31 // 2
    assert model.score(X[1::5], y[1::5]) > 0.9


def test_equal_overlaps_are_left_exact():
    states = np.hstack([np.ones((15, 1)), np.eye(15)])
    expected = np.where(np.eye(15), 1, 0.25)
    np.testing.assert_allclose(amplitude_kernel(states).evaluate(states), expected, atol=1e-14)
    sampled = amplitude_kernel(states, Runner(shots=100_000, seed=0)).evaluate(states)
    np.testing.assert_allclose(sampled, expected, atol=0.01)


def test_sampled_entries_are_independent_binomials():
    left, right = random_states(30, 4, 0), random_states(30, 4, 1)
    measured = amplitude_kernel(left, Runner(shots=4000, seed=0, method="overlap")).evaluate(
        left, right
    )
    assert_binomial(measured, literal_kernel(left, right), 4000)


def test_a_sampled_gram_matrix_is_symmetric_and_repaired():
    states = random_states(20, 2)
    raw = amplitude_kernel(
        states, Runner(shots=50, seed=0, method="overlap"), enforce_psd=False
    ).evaluate(states)
    repaired = amplitude_kernel(states, Runner(shots=50, seed=0, method="overlap")).evaluate(
        states, states.copy()
    )
    assert np.array_equal(raw, raw.T)
    assert np.array_equal(repaired, repaired.T)
    assert np.linalg.eigvalsh(raw)[0] < -0.1 < -1e-12 < np.linalg.eigvalsh(repaired)[0]
    exact = literal_kernel(states, states)
    assert np.linalg.norm(repaired - exact) < np.linalg.norm(raw - exact)


def test_duplicates_are_measured_once_and_give_one(circuits_run):
    a, b = random_states(2, 8)
    kernel = amplitude_kernel([a], Runner(seed=0))
    matrix = kernel.evaluate([a, b, a], [b, a])
    assert len(circuits_run) == 3
    assert matrix[0, 1] == matrix[1, 0] == matrix[2, 1] == 1
    assert matrix[0, 0] == matrix[1, 1] == matrix[2, 0] < 0.9
    assert kernel.evaluate(a).tolist() == [[1]]


def test_ten_qubits_against_themselves():
    states = random_states(2, 1024)
    measured = amplitude_kernel(states, Runner(seed=0)).evaluate(states[:1], states)
    np.testing.assert_allclose(measured, [[1, 0]], atol=0.02)


def test_pairs_are_streamed(monkeypatch):
    """300 × 300 pairs of 2,046 angles each would take 2.9 GB if they were all built."""
    left, right = random_states(300, 1024, 0), random_states(300, 1024, 1)
    monkeypatch.setattr(AerService, "_counts", lambda _, pub, __: np.ones((len(pub.values), 1)))
    kernel = amplitude_kernel(left, Runner())
    tracemalloc.start()
    kernel.evaluate(left, right)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6


def test_two_encoders_never_share_a_result(iris, iris_encoder):
    X, runner = iris[0][::30], Runner(shots=10**6, seed=0)
    for encoder in iris_encoder, CStarEncoder(epochs=5, random_state=1).fit(iris[0]):
        exact = EncoderKernel(encoder).evaluate(X)
        np.testing.assert_allclose(EncoderKernel(encoder, runner).evaluate(X), exact, atol=4e-3)


def test_clone_pickle_and_parallel_search_after_use(iris):
    X, y = iris[0][::6], iris[1][::6]
    kernel = amplitude_kernel(X, Runner(shots=10**5, seed=0))
    model = QSVC(quantum_kernel=kernel, C=100).fit(X, y)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X[:9]), model.predict(X[:9]))
    search = GridSearchCV(clone(model), {"C": [0.01, 100]}, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(X, y).best_params_ == {"C": 100}


def test_refitting_the_encoder_does_not_change_the_kernel(iris, iris_encoder):
    encoder, X = copy.deepcopy(iris_encoder), iris[0]
    kernel = EncoderKernel(encoder)
    before = kernel.evaluate(X)
    encoder.set_params(epochs=1).fit(X)
    assert np.array_equal(kernel.evaluate(X), before)


def test_bad_arguments(iris_encoder):
    with pytest.raises(NotFittedError):
        EncoderKernel(CStarEncoder())
    with pytest.raises(TypeError, match="encoder must be"):
        EncoderKernel(SVC())
    with pytest.raises(TypeError, match="runner must be"):
        EncoderKernel(iris_encoder, "aer")
    with pytest.raises(ValueError, match=r"y_vec.* row 1"):
        EncoderKernel(iris_encoder).evaluate(np.ones((2, 4)), [[1] * 4, [np.inf] * 4])
    with pytest.raises(ValueError, match=r"2,000,000 × 2,000,000.* FidelitySVC"):
        EncoderKernel(iris_encoder).evaluate(np.ones((2_000_000, 4), dtype=np.uint8))
