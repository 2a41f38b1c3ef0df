"""Pictures. Each function draws on a Matplotlib axis."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage


def plot_kernel(ax: Axes, kernel: np.ndarray, labels: Any) -> AxesImage:
    """Draw a symmetric kernel matrix with its rows and columns sorted by class.

    Returns:
        The image, for a colour bar.

    Raises:
        ValueError: If ``kernel`` is not square with a row for each label.
    """
    if np.shape(kernel) != (len(labels), len(labels)):
        raise ValueError(
            f"kernel must be {len(labels)} × {len(labels)}, a row and a column for each label; "
            f"got shape {np.shape(kernel)}."
        )
    order = np.argsort(np.asarray(labels), kind="stable")
    classes, counts = np.unique(labels, return_counts=True)
    image = ax.imshow(kernel[np.ix_(order, order)], vmin=0, vmax=1, interpolation="nearest")
    centres, names = np.cumsum(counts) - (counts + 1) / 2, [str(name) for name in classes]
    ax.set_xticks(centres, names, parse_math=False)
    ax.set_yticks(centres, names, parse_math=False)
    ax.set(xlabel="class", ylabel="class")
    return image
