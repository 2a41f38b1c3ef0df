"""Classical networks that turn a scaled sample into an ansatz's inputs."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .._checks import check_int


class FrontEnd(nn.Module):
    """Hidden layers, then one linear layer."""

    def __init__(self, hidden: Sequence[nn.Module], width: int, num_outputs: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(*hidden)
        self.output = nn.Linear(width, check_int("num_outputs", num_outputs))

    def hidden_weights(self) -> list[nn.Parameter]:
        """Return the weights that ``train`` updates by orthogonalised momentum."""
        return []

    def forward(self, samples: Tensor) -> Tensor:
        return self.output(self.hidden(samples))


class MLPFrontEnd(FrontEnd):
    """A multi-layer perceptron with leaky ReLUs, for rows of a table.

    Args:
        num_inputs: Numbers per sample.
        num_outputs: The ansatz's ``num_inputs``.
        widths: The hidden layers' sizes.
        dropout: The share of each hidden layer that is dropped in training.
    """

    def __init__(
        self,
        num_inputs: int,
        num_outputs: int,
        *,
        widths: Sequence[int] = (256, 256),
        dropout: float = 0.2,
    ) -> None:
        layers: list[nn.Module] = [nn.Flatten()]
        size = check_int("num_inputs", num_inputs)
        for width in widths:
            layers += [nn.Linear(size, check_int("widths", width)), nn.LeakyReLU()]
            layers.append(nn.Dropout(dropout))
            size = width
        super().__init__(layers, size, num_outputs)


class ConvFrontEnd(FrontEnd):
    """3×3 convolutions with batch norm and a dense layer, for ``(batch, c, h, w)`` images.

    Args:
        image_shape: ``(channels, height, width)``.
        num_outputs: The ansatz's ``num_inputs``.
        stages: The channels of each stage's convolutions. A stage's first convolution is
            followed by 2×2 pooling. What is left of a large image is averaged down to 4×4.
        width: The size of the dense layer.
        dropout: The share of the dense layer's inputs that is dropped in training.
        max_shift: In training, images move by up to this many pixels each way.
        shift_share: The share of images that move.
    """

    def __init__(
        self,
        image_shape: Sequence[int],
        num_outputs: int,
        *,
        stages: Sequence[Sequence[int]] = ((32, 32), (64, 64), (96,)),
        width: int = 128,
        dropout: float = 0.2,
        max_shift: int = 0,
        shift_share: float = 0.5,
    ) -> None:
        channels, *sides = (check_int("image_shape", size) for size in image_shape)
        layers: list[nn.Module] = []
        for stage in stages:
            for position, size in enumerate(stage):
                layers.append(nn.Conv2d(channels, check_int("stages", size), 3, 1, 1, bias=False))
                # Pooling before the norm and the ReLU leaves them a quarter of the work.
                if position == 0 and max(sides) > 4:
                    layers.append(nn.MaxPool2d(2, ceil_mode=True))
                    sides = [math.ceil(side / 2) for side in sides]
                layers += [nn.BatchNorm2d(size), nn.ReLU(inplace=True)]
                channels = size
        if max(sides) > 4:
            sides = [min(side, 4) for side in sides]
            layers.append(nn.AdaptiveAvgPool2d((sides[0], sides[1])))
        layers += [nn.Flatten(), nn.Dropout(dropout)]
        layers.append(nn.Linear(channels * math.prod(sides), check_int("width", width), bias=False))
        layers += [nn.BatchNorm1d(width), nn.ReLU()]
        super().__init__(layers, width, num_outputs)
        self.shift = RandomShift(check_int("max_shift", max_shift, low=0), shift_share)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def hidden_weights(self) -> list[nn.Parameter]:
        """Return the weights of every hidden layer but the first, which sees raw pixels."""
        return [weight for weight in self.hidden.parameters() if weight.ndim > 1][1:]

    def forward(self, samples: Tensor) -> Tensor:
        return super().forward(self.shift(samples).contiguous(memory_format=torch.channels_last))


class RandomShift(nn.Module):
    """In training, moves a ``share`` of ``(batch, c, h, w)`` images by up to ``reach`` pixels."""

    def __init__(self, reach: int, share: float = 0.5) -> None:
        super().__init__()
        self.reach, self.share = check_int("reach", reach, low=0), share

    def forward(self, images: Tensor) -> Tensor:
        if not (self.training and self.reach):
            return images
        (batch, _, height, width), reach = images.shape, self.reach
        padded = nn.functional.pad(images, (reach,) * 4, mode="replicate")
        windows = padded.unfold(2, height, 1).unfold(3, width, 1)
        moved = torch.rand(batch) < self.share
        top, left = torch.where(moved, torch.randint(2 * reach + 1, (2, batch)), reach)
        return windows[torch.arange(batch), :, top, left]

    def extra_repr(self) -> str:
        return f"reach={self.reach}, share={self.share}"
