import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from qiskit_machine_learning.algorithms import QSVC
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from qc_cstar_qiskit import CStarSequenceEncoder, EncoderKernel, FidelitySVC, Runner, load, save
from qc_cstar_qiskit.estimators import sequence_encoder
from qc_cstar_qiskit.nn import CStarLayer

from ..oracles import assert_prepares, literal_kernel


def waves(count, seed=0):
    """Two channels of 5 to 60 steps, whose class is their frequency."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    series = []
    for label in labels:
        phase = np.arange(rng.integers(5, 60)) * (0.3 + label) + rng.uniform(0, 6)
        series.append(np.array([100 + 9 * np.sin(phase), np.cos(phase)]))
    return series, labels


X, Y = waves(40)
SETTINGS = {
    "default": {},
    "interacting": {"num_qubits": 2, "num_circuits": 3, "num_layers": 2},
    "paper": {"num_qubits": 2, "num_circuits": 2, "mixing": "paper"},
    "no labels": {"num_circuits": 2, "interaction": False, "objective": "reconstruct"},
}


@pytest.fixture(scope="module", params=SETTINGS)
def encoder(request):
    return CStarSequenceEncoder(epochs=3, random_state=0, **SETTINGS[request.param]).fit(X, Y)


def literal_net(module, states):
    for layer in (part for part in module.modules() if isinstance(part, CStarLayer)):
        states = np.einsum("ikab,kb->ia", layer.blocks().numpy(), states)
        states /= np.linalg.norm(states, axis=1, keepdims=True)
    return states


def test_states_follow_the_recurrence_written_step_by_step(encoder):
    net, series = encoder.network_, X[1]
    inputs = net.front_end(net.scaled(torch.tensor(series.T[None])))[0].numpy().view(complex)
    held, expected = np.zeros((encoder.num_circuits, inputs.shape[1])), []
    for step, new in enumerate(inputs):
        if encoder.mixing == "paper":
            carried = literal_net(net.memory, held) if step else held
            held = (carried + new / np.linalg.norm(new)) / 2**0.5
            held /= np.linalg.norm(held, axis=1, keepdims=True)
        else:
            rate = np.exp(net.memory.fading.numpy())
            held = np.exp(rate * (1j * net.memory.turning.numpy() - 1)) * held + new
        expected.append(literal_net(net.ansatz, held / np.linalg.norm(held, axis=1, keepdims=True)))
    for circuit in range(encoder.num_circuits):
        (steps,) = encoder.transform_steps([series], circuit=circuit)
        np.testing.assert_allclose(steps, np.array(expected)[:, circuit], atol=1e-10)
        np.testing.assert_allclose(encoder.transform(X, circuit=circuit)[1], steps[-1], atol=1e-10)


def test_a_steps_state_is_that_of_the_series_cut_there(encoder):
    (steps,) = encoder.transform_steps(X[:1])
    prefixes = [X[0][:, : end + 1] for end in range(len(steps))]
    np.testing.assert_allclose(encoder.transform(prefixes), steps, atol=1e-10)
    # Training pads its batches in another way.
    last = encoder.network_(torch.tensor(sequence_encoder.padded([p.T for p in prefixes])))
    np.testing.assert_allclose(last, steps, atol=1e-10)


def test_carrying_forward_in_uneven_pieces_gives_the_same_states(encoder):
    long = np.random.default_rng(0).normal(size=(3, 2, 90))
    cuts, memory, pieces = [[0, 1, 2, 90], [0, 40, 89, 90], [0, 29, 31, 90]], None, []
    for k in range(3):
        new = [series[:, cut[k] : cut[k + 1]] for series, cut in zip(long, cuts, strict=True)]
        encoder.advance(new, memory)  # It must leave the memory as it is.
        states, memory = encoder.advance(new, pickle.loads(pickle.dumps(memory)))
        pieces.append(states)
    joined = [np.concatenate(parts) for parts in zip(*pieces, strict=True)]
    np.testing.assert_allclose(joined, encoder.transform_steps(long), atol=1e-10)
    assert max(map(len, memory.recent)) <= 30


def test_long_series_are_worked_in_pieces(encoder, monkeypatch):
    states, steps = encoder.transform(X[:6]), encoder.transform_steps(X[:6])
    monkeypatch.setattr(sequence_encoder, "_STEPS_AT_ONCE", 16)
    np.testing.assert_allclose(encoder.transform(X[:6]), states, atol=1e-10)
    for found, expected in zip(encoder.transform_steps(X[:6]), steps, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-10)


def test_it_exports_saves_and_gives_a_kernel(encoder, tmp_path):
    last = encoder.num_circuits - 1
    states = encoder.transform(X[:5])
    assert_prepares(encoder.to_circuits(X[:1], circuit=last)[0], encoder.transform(X[:1], last)[0])
    kernel = EncoderKernel(encoder).evaluate(X[:2], X[2:5])
    np.testing.assert_allclose(kernel, literal_kernel(states[:2], states[2:]), atol=1e-10)
    measured = EncoderKernel(encoder, Runner(shots=20_000, seed=0)).evaluate([*X[:2], X[0]])
    np.testing.assert_allclose(measured, literal_kernel(*[states[[0, 1, 0]]] * 2), atol=0.03)
    save(encoder, tmp_path / "model")
    _, memory = encoder.advance(X[:5])
    for model in load(tmp_path / "model"), pickle.loads(pickle.dumps(encoder)):
        assert np.array_equal(model.transform(X[:5]), states)
        assert np.array_equal(
            model.advance(X[:5], memory)[0][0], encoder.advance(X[:5], memory)[0][0]
        )


@pytest.mark.parametrize("settings", [{}, {"mixing": "paper"}, {"objective": "reconstruct"}])
def test_the_svm_classifies_new_series(settings):
    model = FidelitySVC(CStarSequenceEncoder(epochs=40, random_state=0, **settings), C=10).fit(X, Y)
    new, labels = waves(30, seed=1)
    assert model.score(new, labels) >= 0.85
    assert (model.predict(new[:3], runner=Runner(seed=0)) == model.predict(new[:3])).all()
    assert (
        QSVC(quantum_kernel=EncoderKernel(model.encoder_), C=10).fit(X, Y).score(new, labels)
        >= 0.85
    )


def test_the_default_remembers_the_start_of_hundreds_of_steps():
    rng, labels = np.random.default_rng(0), np.arange(96) % 2
    series = rng.normal(size=(96, 300)) / 10
    series[:, :10] += (2 * labels - 1)[:, None]
    model = FidelitySVC(CStarSequenceEncoder(epochs=12, random_state=0)).fit(
        series[:48], labels[:48]
    )
    assert model.score(series[48:], labels[48:]) >= 0.95


def test_cross_validation_and_continuous_targets():
    model = FidelitySVC(CStarSequenceEncoder(2, epochs=30, random_state=0))
    assert cross_val_score(model, X, Y, cv=2).mean() > 0.8
    encoder = CStarSequenceEncoder(2, epochs=40, random_state=0).fit(X, Y + 0.5)
    assert encoder.architecture_["objective"]["kind"] == "continuous"
    assert encoder.loss_history_[-1] < 0.2


def test_every_form_of_one_channel_is_the_same():
    rows = np.random.default_rng(0).integers(9, size=(6, 7))
    first, *others = (
        CStarSequenceEncoder(1, epochs=1, random_state=0).fit_transform(form)
        for form in (rows, rows[:, None], list(rows), rows.tolist(), torch.tensor(rows) * 1.0)
    )
    assert all(np.array_equal(first, other) for other in others)


def test_a_pipeline_on_the_features_is_the_svm():
    encoder = CStarSequenceEncoder(2, epochs=2, random_state=0)
    expected = FidelitySVC(encoder, tol=1e-8).fit(X, Y).decision_function(X)
    steps = encoder.set_params(output="features"), SVC(kernel="linear", tol=1e-8)
    found = make_pipeline(*steps).fit(X, Y).decision_function(X)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_channels_in_the_wrong_place_are_refused():
    nested = pd.DataFrame({"a": [series[0] for series in X], "b": [series[1] for series in X]})
    encoder = CStarSequenceEncoder(1, epochs=1, random_state=0)
    assert np.array_equal(encoder.fit_transform(X, Y), encoder.fit_transform(nested, Y))
    with pytest.raises(ValueError, match="same order"):
        encoder.transform(nested[["b", "a"]])
    with pytest.raises(ValueError, match="9 channels of one step"):
        encoder.fit(np.ones((4, 9, 1)))


def test_bad_input(encoder):
    gap = X[1].copy()
    gap[1, 3] = np.nan
    for bad, message in [
        ([X[0], gap], "NaN in row 1, channel 1, step 3"),
        ([X[0].T], "row 0 has .* channels, where 2"),
        ([X[0], X[1][:, :0]], "none of them empty; row 1"),
        ([], "non-empty"),
        (X[0], r"\[series\]"),
        ([pd.DataFrame(X[0][:, :2].T)], "data frame"),
        (np.ones((2, 2, 2, 2)), r"\(n, channels, time\)"),
        ([[["a"], ["b"]]], "numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            encoder.transform(bad)
    _, memory = encoder.advance(X[:2])
    with pytest.raises(ValueError, match="2 series, but X has 3"):
        encoder.advance(X[:3], memory)
    with pytest.raises(ValueError, match="this fitted encoder"):
        clone(encoder).set_params(random_state=1, epochs=1).fit(X, Y).advance(X[:2], memory)
    with pytest.raises(ValueError, match="circuit must be"):
        encoder.transform(X, circuit=3)
