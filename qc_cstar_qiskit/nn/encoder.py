"""From a raw sample to a state: scaling, a front end, an ansatz."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._checks import numeric_array, row_blocks
from .ansatz import DenseAnsatz, LineAnsatz
from .weights import weight_dtype

# As a share of the range. It keeps a column that is nearly always zero, such as a pixel at the
# border, from being blown up until it outweighs the rest.
_LEAST_SPREAD = 1 / 16

# In widths of the range that holds the middle 94% of the values.
_OUTLIER_REACH = 2


class Standardize(nn.Module):
    """Shape samples as ``input_shape``, then centre and scale each column, or each image channel.

    It works in double precision, so that a small spread around a large offset survives. Until
    ``fit`` is called it leaves values as they are.

    Args:
        input_shape: ``(columns,)`` or ``(channels, height, width)``.
        limit: Scaled values beyond ``±limit`` grow only logarithmically.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, input_shape: Sequence[int], *, limit: float | None = None) -> None:
        super().__init__()
        self.input_shape, self.limit = tuple(input_shape), limit
        shape = (self.input_shape[0],) + (1,) * (len(self.input_shape) - 1)
        self.register_buffer("mean", torch.zeros(shape, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(shape, dtype=torch.float64))

    def fit(self, samples: Any) -> None:
        """Take the mean and the spread from ``samples``, with far outliers pulled in."""
        samples, groups = numeric_array("samples", samples), len(self.mean)
        self._check_shape(samples.shape[1:])
        some = samples[:: max(1, min(samples.size >> 21, len(samples) >> 9))].astype(np.float64)
        some = some.reshape(len(some), groups, -1)
        bottom = np.quantile(some, 0.03, axis=(0, 2), method="higher")[:, None]
        top = np.quantile(some, 0.97, axis=(0, 2), method="lower")[:, None]
        reach = np.where(top > bottom, _OUTLIER_REACH * (top - bottom), np.inf)

        def blocks() -> Iterator[np.ndarray]:
            for rows in row_blocks(len(samples), samples[0].size):
                block = samples[rows].reshape(rows.stop - rows.start, groups, -1)
                yield block.astype(np.float64).clip(bottom - reach, top + reach)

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
        flat = samples.shape[-1:] == (math.prod(self.input_shape),)
        self._check_shape(samples.shape[-1:] if flat else samples.shape[1:])
        values = samples.reshape(-1, *self.input_shape).to(torch.float64, copy=True)
        return self._beyond_limit(values.sub_(self.mean).mul_(self.scale), torch.log1p)

    def inverse(self, scaled: Tensor) -> Tensor:
        """Return scaled samples in their original units."""
        spread = torch.where(self.scale > 0, 1 / self.scale, 0.0)
        linear = self._beyond_limit(scaled.double(), torch.expm1)
        return linear.reshape(-1, *self.input_shape) * spread + self.mean

    def _beyond_limit(self, values: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
        if self.limit is None or max(map(abs, values.detach().aminmax())) <= self.limit:
            return values
        inside = values.clamp(-self.limit, self.limit)
        return inside + values.sign() * function((values - inside).abs())

    def _check_shape(self, shape: Sequence[int]) -> None:
        if math.prod(shape) != math.prod(self.input_shape):
            raise ValueError(
                f"samples must each have shape {self.input_shape}; got {tuple(shape)}."
            )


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

    def circuit_states(self, samples: Tensor) -> Tensor:
        """Return every circuit's unit state, ``(batch, circuits, dim)``."""
        if isinstance(self.ansatz, DenseAnsatz) and self.ansatz.num_circuits > 1:
            return self.ansatz.circuit_states(self.ansatz_inputs(samples))
        return self(samples)[:, None]

    def vectors(self, samples: Tensor) -> Tensor:
        """Return ``circuit_states`` with the lengths that the scaling activation leaves them."""
        if isinstance(self.ansatz, DenseAnsatz) and self.ansatz.scales:
            return self.ansatz.vectors(self.ansatz_inputs(samples))
        return self.circuit_states(samples)

    def forward(self, samples: Tensor) -> Tensor:
        return self.ansatz(self.ansatz_inputs(samples))
