import numpy as np
import pandas as pd
import pytest
import torch
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator, Statevector

from qc_cstar_qiskit import CStarClassifier, Runner, load, save, state_circuit
from qc_cstar_qiskit.circuits.dilations import block_encoding

from ..oracles import lowered

SETTINGS = {
    "interacting": {},
    "separate": {"interaction": False},
    "scaled": {"interaction": False, "activation": "scale"},
    "views": {"views": [[0], [1, 2], range(3, 4)]},
}


@pytest.fixture(scope="module", params=SETTINGS)
def model(request, iris):
    settings = SETTINGS[request.param]
    return CStarClassifier(3, 3, epochs=80, random_state=0, **settings).fit(
        iris[0][::2], iris[1][::2]
    )


def test_learns_iris_and_saves(model, iris, tmp_path):
    X, y = iris[0][1::2], iris[1][1::2]
    assert model.score(X, y) > 0.9
    assert model.circuit_scores(X, y).shape == (3,)
    assert model.circuit_scores(X, y).min() > 0.8
    save(model, tmp_path / "model")
    assert np.array_equal(load(tmp_path / "model").predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("elementary", [False, True])
def test_the_circuits_outcomes_are_the_probabilities(model, iris, elementary):
    X = iris[0][[1, 77, 133]]
    chances = np.array(
        [
            [
                Statevector(lowered(c.remove_final_measurements(False), 1)).probabilities()
                for c in row
            ]
            for row in (model.to_circuits(X, index, elementary=elementary) for index in range(3))
        ]
    )[..., :3]
    expected = (chances / chances.sum(axis=2, keepdims=True)).mean(axis=0)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-8)
    gates = model.to_circuits(X[:1])[0].count_ops()["unitary"]
    assert gates == (1 if model.interaction else 3)


@pytest.mark.parametrize(("backend", "tolerance"), [("aer", 0.02), ("fake_boston", 0.06)])
def test_from_shots(model, iris, backend, tolerance):
    X, runner = iris[0][[1, 77, 133]], Runner(backend, shots=4000, seed=0)
    expected = model.predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X, runner=runner), expected, atol=tolerance)
    assert model.plan(np.vstack([X, X]), runner).num_circuits == 9
    counts = runner.sample([model.to_circuits(X[1:2], index)[0] for index in range(3)])
    hits = np.array([[own.get(f"{k:03b}", 0) for k in range(3)] for own in counts])
    shares = (hits / hits.sum(axis=1, keepdims=True)).mean(axis=0)
    if backend == "aer":
        np.testing.assert_allclose(shares, expected[1], atol=tolerance)
    assert shares.argmax() == expected[1].argmax()


def test_a_block_encoding_on_aer_is_the_layer_in_torch(model, iris):
    layer, encoding = model.network_.net[0], model.block_encoding(0)
    states = model.network_.initial_states(torch.tensor(iris[0][:1]))[0]
    expected = np.pad(layer(states).numpy().ravel(), (0, 8)) / states.norm().item() / encoding.scale
    start = state_circuit(np.pad(states.numpy().ravel(), (0, 8)) / states.norm().item())
    circuit = QuantumCircuit(6).compose(start, range(5)).compose(encoding.circuit)
    np.testing.assert_allclose(Statevector(circuit).data[:32], expected, atol=1e-10)
    (counts,) = Runner(shots=20_000, seed=0).sample(circuit)
    succeeded = sum(count for key, count in counts.items() if key[0] == "0") / 20_000
    assert succeeded == pytest.approx(encoding.success_probability(states), abs=0.015)
    np.testing.assert_allclose(Operator(model.diagonal_block(0, 2)).data, layer.blocks()[2, 2])


def test_only_interaction_lets_views_solve_xor():
    X = np.random.default_rng(0).choice([-1.0, 1.0], (400, 2))
    y = X[:, 0] == X[:, 1]
    together, apart = (
        CStarClassifier(2, 2, interaction=interaction, views=[[0], [1]], epochs=30, random_state=0)
        .fit(X, y)
        .circuit_scores(X, y)
        for interaction in (True, False)
    )
    assert together.min() == 1
    assert apart.max() < 0.6


@pytest.mark.filterwarnings("ignore:Column .empty")
def test_views_of_a_frame_are_its_own_columns_by_name_or_position():
    frame = pd.DataFrame({"town": list("abc") * 10, "empty": np.nan, "x": range(30), "z": 1.5})
    labels, model = np.arange(30) % 2, CStarClassifier(num_circuits=2, epochs=1)
    for views in [[0, 3], [2]], [["town", 3], ["x"]]:
        model.set_params(views=views).fit(frame, labels)
        assert model.network_.views == [[0, 1, 2, 4], [3]]
    with pytest.raises(ValueError, match="'empty'"):
        model.set_params(views=[[0], [1]]).fit(frame, labels)


def test_labels_of_another_type_do_not_score_zero(model, iris):
    with pytest.raises((TypeError, ValueError)):
        model.circuit_scores(iris[0], iris[1].astype(str))


def test_a_block_encoding_that_is_too_wide_says_so():
    with pytest.raises(ValueError, match="32 circuits of 7 qubits would have 13"):
        block_encoding(np.broadcast_to(0.0, (32, 32, 128, 128)))


def test_patches_tile_the_image(digits):
    X, y = digits[0][:40], digits[2][:40]
    model = CStarClassifier(num_circuits=4, views="patches", epochs=1).fit(X, y)
    grid = np.arange(64).reshape(8, 8)
    quarters = [grid[:4, :4], grid[:4, 4:], grid[4:, :4], grid[4:, 4:]]
    assert model.network_.views == [quarter.ravel().tolist() for quarter in quarters]


def test_each_circuit_trains_on_a_shard_of_its_own(iris, monkeypatch):
    seen = {}

    def train(network, data, **options):
        seen.update(options, rows=data[0][:][..., 0], labels=data[1])
        return []

    monkeypatch.setattr("qc_cstar_qiskit.estimators.trained.train", train)
    paper = {"schedule": "constant", "learning_rate": 1e-4, "unitary_learning_rate": 1.0}
    CStarClassifier(shard_size=30, **paper).fit(np.arange(150)[:, None], iris[1])
    assert seen["rows"].shape == (30, 4)
    assert len(np.unique(seen["rows"])) == 120
    assert np.array_equal(iris[1][seen["rows"]], seen["labels"])
    assert (seen["schedule"], seen["isometry_rate"]) == ("constant", 1.0)


def test_learns_digits_as_images_and_with_the_papers_optimiser(digits):
    X_train, X_test, y_train, y_test = digits
    paper = {"loss": "squared", "schedule": "constant", "unitary_learning_rate": 1.0}
    for settings in (
        {"epochs": 5},
        {"epochs": 30, "front_end": "mlp", "learning_rate": 1e-3, **paper},
    ):
        model = CStarClassifier(random_state=0, **settings).fit(X_train, y_train)
        assert model.score(X_test, y_test) > 0.93


@pytest.mark.usefixtures("no_training")
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_qubits": 1}, "at least 2 for 3 classes"),
        ({"num_qubits": 40}, "at most 12"),
        ({"num_qubits": 12, "num_circuits": 64}, "GiB"),
        ({"shard_size": 100}, "shard_size=100 .* needs 400 rows"),
        ({"unitary_learning_rate": 0}, "unitary_learning_rate"),
        ({"views": {0: [3], 1: [2], 2: [1], 3: [0]}}, "views must be lists"),
        ({"views": [[0], [1]]}, "num_circuits=4"),
        ({"views": [[0], [1], [2], [9]]}, "views must be a whole number from 0 to 3"),
        ({"views": "patches"}, "images"),
        ({"activation": "relu"}, "activation"),
        ({"activation": "scale", "loss": "log"}, "loss='squared'"),
    ],
)
def test_bad_settings_fail_before_training(iris, settings, message):
    with pytest.raises(ValueError, match=message):
        CStarClassifier(**settings).fit(*iris)
