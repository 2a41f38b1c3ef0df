"""CStarEncoder with several circuits, either activation, and the paper's loss."""

import numpy as np
import pytest
import torch

from qc_cstar_qiskit import CStarEncoder, FidelitySVC, load, save

from ..oracles import assert_prepares


@pytest.mark.parametrize("objective", ["supervised", "reconstruct"])
@pytest.mark.parametrize("activation", ["normalize", "scale"])
@pytest.mark.parametrize("interaction", [True, False])
def test_every_circuit_matches_the_literal_net(iris, tmp_path, interaction, activation, objective):
    options = {"num_circuits": 3, "interaction": interaction, "activation": activation}
    fitted = CStarEncoder(2, "dense", 2, objective, epochs=5, random_state=0, **options).fit(*iris)
    save(fitted, tmp_path / "model")
    encoder, X = load(tmp_path / "model"), iris[0][::40]

    def activate(vectors):
        lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
        return vectors / lengths if activation == "normalize" else vectors

    start = fitted.network_.ansatz_inputs(torch.tensor(X)).numpy().view(complex)
    vectors = activate(np.repeat(start[:, None], 3, axis=1))
    for layer in fitted.network_.ansatz.layers:
        assert layer.blocks()[0, 1].any() == interaction
        vectors = activate(np.einsum("ikab,nkb->nia", layer.blocks().numpy(), vectors))
    vectors /= 2 if activation == "scale" else 1
    for circuit in range(3):
        states, norms = encoder.transform(X, circuit=circuit), encoder.norms(X, circuit)
        np.testing.assert_allclose(states * norms[:, None], vectors[:, circuit], atol=1e-10)
        np.testing.assert_allclose(np.linalg.norm(states, axis=1), 1, atol=1e-12)
    for elementary in True, False:
        (exported,) = encoder.to_circuits(X[:1], circuit=2, elementary=elementary)
        assert_prepares(exported, states[0])
    assert exported.count_ops().get("unitary", 0) == (0 if interaction else 2)
    assert np.array_equal(encoder.transform(X), encoder.transform(X, 0))
    assert_prepares(encoder.feature_map().assign_parameters(encoder.angles(X, 2)[0]), states[0])
    density = np.outer(states[0], states[0].conj()).ravel()
    for features in encoder.features(X, 2), encoder.set_params(output="features").transform(X, 2):
        np.testing.assert_allclose(features[0], density.real + density.imag, atol=1e-10)
    if objective == "reconstruct":
        decoded = fitted._trained.decode(torch.tensor(vectors[:, 2]))
        expected = fitted.network_.standardize.inverse(decoded)
        np.testing.assert_allclose(encoder.reconstruct(X, 2), expected, atol=1e-4)


def test_the_svm_works_on_interacting_circuits(iris):
    X, y = iris
    encoder = CStarEncoder(2, "dense", num_circuits=2, activation="scale", random_state=0)
    assert FidelitySVC(encoder).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9


@pytest.mark.parametrize("activation", ["normalize", "scale"])
def test_the_papers_loss_is_the_squared_error_of_the_probabilities(digits, activation):
    X = digits[0][:256, 1:7].reshape(256, -1)
    options = {"loss": "probabilities", "activation": activation, "random_state": 0}
    encoder = CStarEncoder(6, "dense", 1, epochs=60, **options).fit(X)
    basis = encoder._trained.readout.vectors().numpy()
    values = np.abs(encoder.transform(X) @ basis.conj()) ** 2 * encoder.norms(X)[:, None] ** 2
    np.testing.assert_allclose(encoder.reconstruct(X), 16 * values[:, :48], atol=1e-3)
    loss = ((values - np.pad(X / 16, ((0, 0), (0, 16)))) ** 2).sum(1).mean()
    assert encoder.loss_history_[-1] == pytest.approx(loss, rel=0.01)
    # Only the scaled vector can be as bright as the image.
    assert (loss < (X / 16).var(0).sum() / 2) == (activation == "scale")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_circuits": 2}, "needs ansatz='dense'"),
        ({"activation": "scale"}, "needs ansatz='dense'"),
        ({"ansatz": "dense", "num_circuits": 0}, "num_circuits"),
        ({"ansatz": "dense", "activation": "relu"}, "activation"),
        ({"ansatz": "dense", "num_qubits": 12, "num_circuits": 500}, "GiB"),
        ({"loss": "probabilities"}, "reads no labels"),
        ({"loss": "probabilities", "objective": "reconstruct", "num_qubits": 1}, "2 qubits"),
    ],
)
def test_bad_settings(iris, no_training, options, message):
    with pytest.raises(ValueError, match=message):
        CStarEncoder(**options).fit(*iris)
