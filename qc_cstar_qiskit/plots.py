"""Pictures. Each function draws on a Matplotlib axis, and shows names as they are typed."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from sklearn.decomposition import PCA, KernelPCA
from sklearn.manifold import TSNE

from ._checks import check_choice, check_finite_rows, check_int, check_memory, numeric_array
from ._linalg import density_coordinates, unit_rows
from .circuits.states import NORM_TOLERANCE
from .kernels.diagnostics import group_labels, is_continuous, is_symmetric, read_kernel, read_real
from .kernels.exact import check_kernel_size, fidelities

__all__ = ["plot_kernel", "plot_loss", "plot_measured", "plot_reconstructions", "plot_states"]

_MAX_NAMES = 20
_MAX_IMAGES = 32


def plot_loss(ax: Axes, history: Any) -> list[Line2D]:
    """Draw training curves, on a log scale if the losses are positive and span a decade.

    Args:
        ax: Where to draw.
        history: A model's ``loss_history_``, or a dictionary from a name to each of several.

    Returns:
        A line for each history.

    Raises:
        ValueError: If a history is not one finite number per epoch.
    """
    curves = _read_named("history", history)
    for losses in curves.values():
        if losses.ndim != 1:
            raise ValueError(f"history must have one loss per epoch; got shape {losses.shape}.")
    lines = [
        ax.plot(np.arange(len(losses)) + 1, losses, marker="o" if len(losses) <= 20 else "")[0]
        for losses in curves.values()
    ]
    every = np.concatenate(list(curves.values()))
    ax.set(xlabel="epoch", ylabel="training loss")
    ax.set_yscale("log" if 0 < 10 * every.min() <= every.max() else "linear")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5]))
    if isinstance(history, Mapping):
        _legend(ax, lines, list(curves))
    return lines


def plot_kernel(ax: Axes, kernel: Any, labels: Any) -> AxesImage:
    """Draw a symmetric kernel matrix with its rows and columns sorted by class.

    Args:
        ax: Where to draw.
        kernel: ``(n, n)``. The colours run from 0 to 1.
        labels: Each row's class. Of many classes, only some are named.

    Returns:
        The image, for a colour bar.

    Raises:
        ValueError: If ``kernel`` is not finite and square with a row for each label.
    """
    classes, indices = group_labels(labels)
    matrix = read_kernel(kernel, len(indices))
    order, counts = np.argsort(indices, kind="stable"), np.bincount(indices)
    image = ax.imshow(matrix[np.ix_(order, order)], vmin=0, vmax=1, interpolation="nearest")
    shown = slice(None, None, math.ceil(len(classes) / _MAX_NAMES))
    centres, names = (np.cumsum(counts) - (counts + 1) / 2)[shown], _names(classes[shown])
    slant: dict[str, Any] = {}
    if len(names) * max(map(len, names)) > 24:
        angle = 45 if len(names) <= 10 else 90
        slant = {"rotation": angle, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    ax.set_xticks(centres, names, parse_math=False, **slant)
    ax.set_yticks(centres, names, parse_math=False)
    ax.set(xlabel="class", ylabel="class")
    return image


def plot_measured(
    ax: Axes, exact: Any, measured: Any, *, shots: int | None = None
) -> list[PathCollection]:
    """Draw measured kernel entries against exact ones, with the RMS error in the legend.

    Of symmetric matrices, each pair is drawn and counted once.

    Args:
        ax: Where to draw.
        exact: The exact matrix.
        measured: A matrix of the same shape, or a dictionary from a name to each of several.
        shots: If given, shade two standard deviations of an overlap circuit's shot noise.

    Returns:
        The points of each measured matrix.

    Raises:
        ValueError: If the matrices are not finite and of one shape.
    """
    truth, estimates = read_real("exact", exact), _read_named("measured", measured)
    shots = None if shots is None else check_int("shots", shots)
    for estimate in estimates.values():
        if truth.ndim != 2 or estimate.shape != truth.shape:
            raise ValueError(
                "exact and measured must be matrices of one shape; "
                f"got {truth.shape} and {estimate.shape}."
            )
    kept = np.ones(truth.shape, dtype=bool)
    if all(map(is_symmetric, [truth, *estimates.values()])):
        kept = np.triu(kept)
    clouds, names = [], []
    for name, estimate in estimates.items():
        clouds.append(_scatter(ax, truth[kept], estimate[kept]))
        error = np.sqrt(np.mean((estimate[kept] - truth[kept]) ** 2))
        names.append(f"{name}: RMSE {error:.2g}")
    handles: list[Artist] = [*clouds]
    ax.plot([0, 1], [0, 1], color="0.3", linewidth=0.8, zorder=0.9)
    if shots is not None:
        grid = np.sin(np.linspace(0, np.pi / 2, 101)) ** 2
        width = 2 * np.sqrt(grid * (1 - grid) / shots)
        handles.append(ax.fill_between(grid, grid - width, grid + width, color="0.85", zorder=0))
        names.append(f"±2 s.d., {shots:,} shots")
    ax.set(xlabel="exact fidelity", ylabel="measured fidelity", aspect="equal")
    _legend(ax, handles, names, loc="upper left", frameon=False, handlelength=1)
    return clouds


def plot_states(
    ax: Axes, states: Any, labels: Any = None, *, method: str = "pca"
) -> list[PathCollection]:
    """Draw a map of states as the kernel sees them: two lie ``√(2 − 2 F)`` apart, for fidelity F.

    Args:
        ax: Where to draw.
        states: ``(n, 2**num_qubits)`` unit rows, as an encoder's ``transform`` gives; 3 or more.
        labels: Up to 20 classes, which get a legend. Fractions, or more than 20 distinct numbers,
            get a colour scale.
        method: ``"pca"`` projects the density matrices, and each axis gives its share of their
            variance. ``"tsne"`` keeps only neighbourhoods, and can show many classes apart.

    Returns:
        The points of each class. For a colour scale there is one set, to pass to ``colorbar``.

    Raises:
        ValueError: If the rows are not distinct unit states, or the labels do not match them.
    """
    check_choice("method", method, ("pca", "tsne"))
    rows = _read_states(states)
    classes, indices = group_labels(np.zeros(len(rows)) if labels is None else labels)
    if len(indices) != len(rows):
        raise ValueError(f"labels must have {len(rows)} entries, one a state; got {len(indices)}.")
    graded = is_continuous(classes) or len(classes) > _MAX_NAMES
    if graded and classes.dtype.kind not in "iuf":
        raise ValueError(
            f"labels must hold at most {_MAX_NAMES} classes, or numbers; got {len(classes):,} "
            "classes. Draw some of them, or pass no labels."
        )
    points, shares = _principal_components(rows)
    if method == "tsne":
        points = _neighbourhoods(rows, points)
        ax.set(xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
    else:
        ax.set_xlabel(f"component 1 ({shares[0]:.0%} of the variance)")
        ax.set_ylabel(f"component 2 ({shares[1]:.0%})")
        ax.locator_params(nbins=5)
    ax.set_aspect("equal", adjustable="datalim")
    if graded:
        return [_scatter(ax, *points.T, c=classes[indices])]
    clouds = [
        # The colours repeat after ten.
        _scatter(ax, *points[indices == k].T, among=len(rows), marker="o^"[k // 10])
        for k in range(len(classes))
    ]
    if labels is not None:
        place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
        _legend(ax, clouds, _names(classes), ncols=math.ceil(len(classes) / 10), **place)
    return clouds


def plot_reconstructions(ax: Axes, originals: Any, reconstructions: Any) -> AxesImage:
    """Draw images above their reconstructions, both on the originals' range of values.

    Args:
        ax: Where to draw.
        originals: Up to 32 images, ``(n, h, w)`` or ``(n, c, h, w)`` with 1 or 3 channels.
        reconstructions: The same shape, as ``CStarEncoder.reconstruct`` gives.

    Returns:
        The one image that holds them all.

    Raises:
        ValueError: If the two are not finite stacks of images of one shape, or are too many.
    """
    given, decoded = (
        read_real("originals", originals),
        read_real("reconstructions", reconstructions),
    )
    if not (given.ndim == 3 or (given.ndim == 4 and given.shape[1] in (1, 3))):
        raise ValueError(
            "originals must be (n, h, w), or (n, c, h, w) with 1 or 3 channels; "
            f"got shape {given.shape}. Reshape flat rows into images."
        )
    if decoded.shape != given.shape:
        raise ValueError(
            f"reconstructions must have the originals' shape, {given.shape}; got {decoded.shape}."
        )
    if len(given) > _MAX_IMAGES:
        raise ValueError(
            f"originals must hold at most {_MAX_IMAGES} images; got {len(given):,}. Pass a slice."
        )
    (height, width), low, high = given.shape[-2:], float(given.min()), float(given.max())
    high, gap = high if high > low else low + 1, math.ceil(width / 16)
    tiles = np.stack([given, decoded]).reshape(2, len(given), -1, height, width).clip(low, high)
    tiles = np.pad(tiles, [(0, 0)] * 3 + [(0, gap)] * 2, constant_values=np.nan)
    sheet = tiles.transpose(0, 3, 1, 4, 2).reshape(2 * (height + gap), -1, tiles.shape[2])
    sheet = sheet[:-gap, :-gap]
    if sheet.shape[2] == 1:
        image = ax.imshow(sheet[..., 0], "gray", vmin=low, vmax=high, interpolation="nearest")
    else:
        colours = np.nan_to_num((sheet - low) / (high - low), nan=1.0).clip(0, 1)
        image = ax.imshow(colours, interpolation="nearest")
    ax.set_yticks((height - 1) / 2 + np.array([0, height + gap]), ["original", "decoded"])
    ax.set(xticks=[], frame_on=False)
    ax.tick_params(length=0)
    return image


def _read_named(name: str, given: Any) -> dict[Any, np.ndarray]:
    """Return an array, or a dictionary of them, as a dictionary."""
    if not isinstance(given, Mapping):
        return {name: read_real(name, given)}
    if not given:
        raise ValueError(f"{name} must hold at least one entry; got an empty dictionary.")
    return {key: read_real(f"{name}[{key!r}]", value) for key, value in given.items()}


def _read_states(states: Any) -> np.ndarray:
    rows = numeric_array("states", states)
    if rows.ndim != 2 or len(rows) < 3 or rows.shape[1] < 2:
        raise ValueError(f"states must be 3 or more rows of amplitudes; got shape {rows.shape}.")
    check_finite_rows("states", rows)
    lengths = np.linalg.norm(rows, axis=1)
    if (wrong := np.abs(lengths - 1) > NORM_TOLERANCE).any():
        raise ValueError(
            f"states must have length 1; row {np.argmax(wrong)} has {lengths[wrong][0]:.3g}. "
            "Pass encoder.transform(X)."
        )
    return unit_rows(rows)


def _principal_components(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two components of each density matrix, and their shares of the variance."""
    count, size = len(states), states.shape[1] ** 2
    if size < count:
        check_memory(16 * count * size, f"A map of {count:,} states", "Pass fewer rows.")
        data, analysis = density_coordinates(states), PCA(2, svd_solver="arpack", random_state=0)
        variance = data.var(axis=0).sum()
    else:
        check_kernel_size(count, count, copies=3)
        data, analysis = fidelities(states), KernelPCA(2, kernel="precomputed", random_state=0)
        variance = 1 - data.mean()
    if variance < 1e-12:
        raise ValueError("states are all the same up to a phase, so there is nothing to map.")
    points = analysis.fit_transform(data)
    return points, points.var(axis=0) / variance


def _neighbourhoods(states: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Return the t-SNE map, begun from the points ``start``."""
    check_kernel_size(len(states), len(states), copies=3)
    return TSNE(
        perplexity=min(30, max(1, (len(states) - 1) / 3)),
        metric="precomputed",
        init=1e-4 * start / start[:, 0].std(),  # The scale of scikit-learn's own start.
        random_state=0,
    ).fit_transform(np.sqrt(np.maximum(2 - 2 * fidelities(states), 0)))


def _scatter(
    ax: Axes, x: np.ndarray, y: np.ndarray, *, among: int | None = None, **style: Any
) -> PathCollection:
    """Draw points that are smaller the more of them there are."""
    count = len(x) if among is None else among
    size = float(np.clip(300 / math.sqrt(count), 2, 24))
    return ax.scatter(x, y, s=size, alpha=0.75, linewidths=0, rasterized=count > 5000, **style)


def _names(classes: np.ndarray) -> list[str]:
    return [str(name) for name in classes]


def _legend(ax: Axes, handles: Sequence[Artist], names: Sequence[Any], **place: Any) -> None:
    legend = ax.legend(
        handles, [str(name) for name in names], fontsize="small", handletextpad=0.4, **place
    )
    for text, handle in zip(legend.get_texts(), legend.legend_handles, strict=True):
        text.set_parse_math(False)
        if isinstance(handle, PathCollection):
            handle.set_sizes([30])
