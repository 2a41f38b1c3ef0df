import io

import numpy as np
import pytest
import torch

from qc_cstar_qiskit import nn
from qc_cstar_qiskit.nn._muon import _orthogonalize


class Mean(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.value = torch.nn.Parameter(torch.zeros(()))
        self.seen = []

    def forward(self, values):
        self.seen += values.tolist()
        return (values - self.value) ** 2


def test_every_row_is_seen_once_an_epoch_and_the_history_is_the_mean_loss():
    objective, values = Mean(), np.arange(37.0)
    history = nn.train(objective, [values], epochs=2, batch_size=8, learning_rate=1e-9)
    assert sorted(objective.seen[:37]) == sorted(objective.seen[37:]) == values.tolist()
    assert history == pytest.approx([np.mean(values**2)] * 2)
    assert not objective.training


def test_weights_give_the_weighted_mean():
    objective = Mean()
    weights = np.array([3.0, 1.0])
    nn.train(
        objective, [np.array([0.0, 1.0])], epochs=300, learning_rate=0.02, sample_weight=weights
    )
    assert objective.value.item() == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize(
    "make",
    [
        lambda encoder: nn.ClassObjective(encoder, 3),
        lambda encoder: nn.RegressionObjective(encoder),
        lambda encoder: nn.ReconstructObjective(encoder, width=32),
    ],
    ids=["classes", "continuous", "reconstruct"],
)
@pytest.mark.parametrize("ansatz_class", [nn.LineAnsatz, nn.DenseAnsatz])
def test_every_learned_unitary_moves_and_stays_unitary(iris, ansatz_class, make):
    torch.manual_seed(0)
    X, y = iris
    ansatz = ansatz_class(3, 3)
    objective = make(
        nn.StateEncoder(nn.Standardize([4]), nn.MLPFrontEnd(4, ansatz.num_inputs), ansatz)
    )
    objective.encoder.standardize.fit(X)
    targets = {nn.ClassObjective: [y], nn.RegressionObjective: [y[:, None] - 1.0]}
    before = ansatz.unitaries().detach().clone()
    history = nn.train(objective, [X, *targets.get(type(objective), [])], epochs=40)
    after = ansatz.unitaries().detach()
    assert ((after - before).abs().amax((1, 2)) > 1e-3).all()  # Rounding moves them by 1e-6.
    assert (after.mH @ after - torch.eye(after.shape[-1])).abs().max() < 1e-5
    assert history[-1] < history[0] / 2


def test_a_loss_that_is_not_finite_stops_training():
    with pytest.raises(FloatingPointError, match=r"epoch 1 .* learning_rate"):
        nn.train(Mean(), [np.array([1.0, np.inf])], epochs=3)


@pytest.mark.parametrize(
    ("terminal", "progress", "shown"),
    [(True, None, True), (False, None, False), (False, True, True), (True, False, False)],
)
def test_progress_bar(monkeypatch, terminal, progress, shown):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    nn.train(Mean(), [np.ones(4)], epochs=2, progress=progress)
    assert ("Training" in stream.getvalue()) == shown


def test_arrays_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match=r"lengths \[3, 4\]"):
        nn.train(Mean(), [np.ones(3), np.ones(4)], epochs=1)


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_orthogonalized_update_is_near_the_polar_factor(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.linalg.matrix_norm(_orthogonalize(matrix) - left @ right, 2) < 0.35
