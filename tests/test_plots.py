import numpy as np
import pytest
from matplotlib.figure import Figure

from qc_cstar_qiskit.plots import plot_kernel


def test_the_kernel_is_sorted_by_class():
    labels, ax = np.array(["b", "a", "b"]), Figure().subplots()
    image = plot_kernel(ax, (labels[:, None] == labels).astype(float), labels)
    assert image.get_array().tolist() == [[1, 0, 0], [0, 1, 1], [0, 1, 1]]
    assert ax.get_xticks().tolist() == [0, 1.5]
    with pytest.raises(ValueError, match="3 × 3"):
        plot_kernel(ax, np.eye(4), labels)
