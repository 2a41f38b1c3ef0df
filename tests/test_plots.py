import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist
from sklearn.neighbors import NearestNeighbors

from qc_cstar_qiskit.plots import (
    plot_kernel,
    plot_loss,
    plot_measured,
    plot_reconstructions,
    plot_states,
)

# Matplotlib would fail to parse the first, and can leave the second out of a legend.
AWKWARD = [r"$\nonsense{$", "_hidden"]


@pytest.fixture
def ax():
    return Figure().subplots()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_losses_are_drawn_from_epoch_one(ax):
    (line,) = plot_loss(ax, [3.0, 2.0, 0.1])
    assert line.get_xydata().tolist() == [[1, 3], [2, 2], [3, 0.1]]
    assert (ax.get_yscale(), ax.get_legend()) == ("log", None)


def test_a_loss_of_zero_is_not_lost_on_a_log_scale(ax):
    assert len(plot_loss(ax, {"a": [30, 1], "b": [5, 1, 0]})) == 2
    assert (ax.get_yscale(), legend(ax)) == ("linear", ["a", "b"])


def test_the_kernel_is_sorted_by_class(ax):
    labels = np.array(["b", "a", "b"])
    image = plot_kernel(ax, (labels[:, None] == labels).astype(float), labels)
    assert image.get_array().tolist() == [[1, 0, 0], [0, 1, 1], [0, 1, 1]]
    assert ax.get_xticks().tolist() == [0, 1.5]


def test_of_many_classes_some_are_named_in_their_places(ax):
    plot_kernel(ax, np.eye(100), np.arange(100)[::-1])
    assert [label.get_text() for label in ax.get_yticklabels()] == [*map(str, range(0, 100, 5))]
    assert ax.get_yticks().tolist() == [*range(0, 100, 5)]


def test_symmetric_entries_count_once(ax):
    exact = np.array([[1, 0.5], [0.5, 1]])
    (cloud,) = plot_measured(ax, exact, [[1, 0.2], [0.2, 1]])
    assert cloud.get_offsets().tolist() == [[1, 1], [0.5, 0.2], [1, 1]]
    assert legend(ax) == ["measured: RMSE 0.17"]  # 0.3 / √3
    (cloud,) = plot_measured(ax, exact, [[1, 0.5], [0.2, 1]])
    assert (len(cloud.get_offsets()), legend(ax)) == (4, ["measured: RMSE 0.15"])


def test_the_band_holds_95_percent_of_simulated_shots(ax):
    rng = np.random.default_rng(0)
    exact = rng.uniform(size=(50, 80))
    (cloud,) = plot_measured(ax, exact, rng.binomial(400, exact) / 400, shots=400)
    inside = ax.collections[-1].get_paths()[0].contains_points(cloud.get_offsets())
    assert inside.mean() == pytest.approx(0.954, abs=0.012)


@pytest.mark.parametrize("dim", [2, 16])  # From density matrices, and from the kernel.
def test_the_map_keeps_the_distances_of_states_on_a_great_circle(ax, dim):
    rng = np.random.default_rng(0)
    angles, phases = rng.uniform(0, 2 * np.pi, (2, 30))
    basis = np.linalg.qr(rng.normal(size=(dim, 2, 2)) @ [1, 1j]).Q
    states = np.exp(1j * phases)[:, None] * np.c_[np.cos(angles), np.sin(angles)] @ basis.T
    (cloud,) = plot_states(ax, states)
    expected = np.sqrt(2) * np.abs(np.sin(pdist(angles[:, None])))
    assert pdist(cloud.get_offsets()) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("copies", [1, 10])
def test_the_axes_give_their_share_of_the_variance(ax, copies):
    plot_states(ax, np.tile(np.eye(5, 6), (copies, 1)))  # A simplex has 4 equal directions.
    assert "25%" in ax.get_xlabel()
    assert "25%" in ax.get_ylabel()


def test_tsne_keeps_orthogonal_classes_apart(ax):
    labels = np.arange(96) % 12
    states = np.eye(16)[labels] + 0.02 * np.random.default_rng(0).normal(size=(96, 16))
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    clouds = plot_states(ax, states, labels, method="tsne")
    points = np.concatenate([cloud.get_offsets() for cloud in clouds])
    nearest = NearestNeighbors(n_neighbors=1).fit(points).kneighbors()[1][:, 0]
    assert (nearest // 8 == np.arange(96) // 8).all()
    assert legend(ax) == [*map(str, range(12))]


def test_a_quantity_gets_a_colour_scale(ax):
    (cloud,) = plot_states(ax, np.eye(4), [0.5, 0.1, 0.5, 2])
    assert (cloud.get_array().tolist(), ax.get_legend()) == ([0.5, 0.1, 0.5, 2], None)


def test_reconstructions_lie_under_their_originals_on_one_scale(ax):
    images = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    image = plot_reconstructions(ax, images, images + 0.5)
    sheet = image.get_array()
    assert (sheet.shape, image.get_clim()) == ((5, 7), (0, 11))
    assert sheet[:2, 4:].tolist() == images[1].tolist()
    assert sheet[3:, :3].tolist() == (images[0] + 0.5).tolist()


def test_colour_images_keep_their_channels(ax):
    red = np.zeros((1, 3, 2, 2))
    red[:, 0] = 255
    sheet = plot_reconstructions(ax, red, 2 * red[:, ::-1]).get_array()
    assert (sheet[0, 0].tolist(), sheet[-1, -1].tolist()) == ([1, 0, 0], [0, 0, 1])


@pytest.mark.parametrize(
    "draw",
    [
        lambda ax: plot_loss(ax, dict.fromkeys(AWKWARD, (1.0,))),
        lambda ax: plot_kernel(ax, np.eye(2), AWKWARD),
        lambda ax: plot_measured(ax, np.eye(2), dict.fromkeys(AWKWARD, np.eye(2))),
        lambda ax: plot_states(ax, np.eye(4), AWKWARD * 2),
    ],
)
def test_names_stay_literal(ax, draw):
    draw(ax)
    ax.figure.savefig(io.BytesIO(), format="png")
    shown = legend(ax) if ax.get_legend() else [text.get_text() for text in ax.get_xticklabels()]
    assert [text.split(":")[0] for text in shown] == AWKWARD


@pytest.mark.parametrize(
    ("plot", "arguments", "message"),
    [
        (plot_loss, [[]], "real numbers"),
        (plot_loss, [{}], "empty dictionary"),
        (plot_loss, [{"a": [1], "b": [1, np.inf]}], r"history\['b'\] must be finite"),
        (plot_loss, [np.eye(2)], "one loss per epoch"),
        (plot_kernel, [np.eye(4), [0, 1, 0]], "3 × 3"),
        (plot_kernel, [np.eye(2), [0, None]], "missing in row 1"),
        (plot_measured, [np.eye(2), np.eye(3)], "one shape"),
        (plot_states, [np.eye(2)], "3 or more rows"),
        (plot_states, [2 * np.eye(4)], "row 0 has 2"),
        (plot_states, [np.diag([1, np.nan, 1])], "NaN in row 1"),
        (plot_states, [[[1, 0], [1j, 0], [-1, 0]]], "all the same"),
        (plot_states, [np.eye(4), [0, 1]], "4 entries"),
        (plot_states, [np.eye(21), [*map(str, range(21))]], "at most 20 classes"),
        (plot_reconstructions, [np.eye(4), np.eye(4)], "Reshape flat rows"),
        (plot_reconstructions, [np.ones((1, 8, 8, 3))] * 2, "1 or 3 channels"),
        (plot_reconstructions, [np.ones((1, 2, 2)), np.ones((2, 2, 2))], "originals' shape"),
        (plot_reconstructions, [np.ones((33, 2, 2))] * 2, "at most 32"),
    ],
)
def test_bad_input_is_refused_before_anything_is_drawn(ax, plot, arguments, message):
    with pytest.raises(ValueError, match=message):
        plot(ax, *arguments)
    assert not ax.has_data()
