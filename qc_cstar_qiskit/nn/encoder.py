"""From a raw sample to a state: scaling, a front end, an ansatz."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from .._checks import row_blocks
from .ansatz import DenseAnsatz, LineAnsatz
from .weights import weight_dtype

# As a share of the range. It keeps a column that is nearly always zero, such as a pixel at the
# border, from being blown up until it outweighs the rest.
_LEAST_SPREAD = 1 / 16


class Standardize(nn.Module):
    """Shape samples as ``input_shape``, then centre and scale each column, or each image channel.

    It works in double precision, so that a small spread around a large offset survives. Until
    ``fit`` is called it leaves values as they are.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, input_shape: Sequence[int]) -> None:
        super().__init__()
        self.input_shape = tuple(input_shape)
        shape = (self.input_shape[0],) + (1,) * (len(self.input_shape) - 1)
        self.register_buffer("mean", torch.zeros(shape, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(shape, dtype=torch.float64))

    def fit(self, samples: np.ndarray) -> None:
        """Take the mean and the spread from ``samples``."""
        groups = len(self.mean)

        def blocks() -> Iterator[np.ndarray]:
            for rows in row_blocks(len(samples), samples[0].size):
                yield samples[rows].reshape(rows.stop - rows.start, groups, -1).astype(np.float64)

        low = np.min([block.min(axis=(0, 2)) for block in blocks()], axis=0)
        span = np.max([block.max(axis=(0, 2)) for block in blocks()], axis=0) - low
        varies, moments = span > 0, np.zeros((2, groups))
        for block in blocks():
            # Mapped to [0, 1] first, so that squares neither overflow nor swamp the variance.
            unit = (block - low[:, None]) / np.where(varies, span, 1)[:, None]
            moments += [(unit**power).mean(axis=2).sum(axis=0) / len(samples) for power in (1, 2)]
        mean = low + span * moments[0]
        spread = span * np.sqrt(np.maximum(moments[1] - moments[0] ** 2, _LEAST_SPREAD**2))
        # Nothing can be learned about a constant column, so later values in it are ignored.
        scale = np.divide(1, spread, out=np.zeros(groups), where=varies)
        self.mean.copy_(torch.from_numpy(mean).view_as(self.mean))
        self.scale.copy_(torch.from_numpy(scale).view_as(self.scale))

    def forward(self, samples: Tensor) -> Tensor:
        shaped = samples.reshape(-1, *self.input_shape).to(self.mean.dtype)
        return (shaped - self.mean) * self.scale

    def inverse(self, scaled: Tensor) -> Tensor:
        """Return scaled samples in their original units."""
        spread = torch.where(self.scale > 0, 1 / self.scale, 0.0)
        return scaled.reshape(-1, *self.input_shape) * spread + self.mean


class StateEncoder(nn.Module):
    """``ansatz(front_end(standardize(x)))``: raw samples in, unit states ``(batch, dim)`` out.

    The front end is any module that gives ``(batch, ansatz.num_inputs)`` real numbers. Each part
    works in the precision of its own weights.
    """

    def __init__(
        self, standardize: Standardize, front_end: nn.Module, ansatz: DenseAnsatz | LineAnsatz
    ) -> None:
        super().__init__()
        self.standardize, self.front_end, self.ansatz = standardize, front_end, ansatz

    def ansatz_inputs(self, samples: Tensor) -> Tensor:
        """Return what the front end hands to the ansatz: angles, or amplitudes' parts."""
        scaled = self.standardize(samples).to(weight_dtype(self.front_end))
        return self.front_end(scaled).to(weight_dtype(self.ansatz))

    def forward(self, samples: Tensor) -> Tensor:
        return self.ansatz(self.ansatz_inputs(samples))
