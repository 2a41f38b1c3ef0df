"""What the trained estimators choose from their data: the target, the network, the device."""

import math
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from .._checks import check_choice, check_int, check_memory
from ..nn.weights import weight_dtype
from .validation import check_same_layout, read_classes

# More distinct whole numbers than this may be a quantity rather than labels.
_FEW_CLASSES = 20


def choose_epochs(num_rows: int) -> int:
    """Return a count that makes the steps grow as the root of the rows: 10 epochs at 60,000."""
    return math.ceil(2400 / math.sqrt(max(num_rows, 128)))


def choose_shape(found: tuple[int, ...], input_shape: Any) -> tuple[int, ...]:
    """Return one sample's shape as ``(columns,)`` or ``(channels, height, width)``."""
    shape = found
    if input_shape is not None:
        shape = tuple(check_int("input_shape", side) for side in np.ravel(input_shape).tolist())
        if math.prod(shape) != math.prod(found):
            raise ValueError(
                f"input_shape {shape} holds {math.prod(shape)} values, but each row of X has "
                f"{math.prod(found)}. Correct input_shape or leave it out."
            )
        check_same_layout(found, shape)
    if not 1 <= len(shape) <= 3:
        raise ValueError(f"X must be (n, columns), (n, h, w) or (n, c, h, w); got rows of {shape}.")
    confirmed = input_shape is not None and shape == found
    if len(shape) == 3 and not confirmed and _looks_channels_last(*shape):
        raise ValueError(
            f"X holds images of shape {shape}, which look channels-last. They must be "
            "(channels, height, width): use np.moveaxis(X, -1, 1). If they are, pass them "
            f"unflattened, with input_shape={shape}."
        )
    return (1, *shape) if len(shape) == 2 else shape


def choose_target(targets: np.ndarray, target_type: str) -> tuple[dict[str, Any], np.ndarray]:
    """Return the supervised objective for ``targets``, and the targets as it takes them."""
    if target_type == "auto":
        target_type = "continuous" if _is_quantity(targets) else "classes"
    if target_type == "classes":
        classes, indices = read_classes(targets)
        return {"kind": "classes", "num_classes": len(classes)}, indices
    if targets.dtype.kind not in "biuf":
        raise ValueError(f"y must be numbers if it is continuous; got dtype {targets.dtype}.")
    values = targets.reshape(len(targets), -1).astype(np.float64)
    varies = np.ptp(values, axis=0) > 0
    if not varies.any():
        raise ValueError(
            "y is the same in every row, so there is nothing to learn from it. "
            "Pass a y that varies, or objective='reconstruct'."
        )
    values = values[:, varies] - values[:, varies].mean(axis=0)
    return {"kind": "continuous", "num_targets": values.shape[1]}, values / values.std(axis=0)


def choose_front_end(
    front_end: Any, shape: tuple[int, ...], *, supervised: bool, augment: bool
) -> dict[str, Any]:
    """Return the front end's part of the architecture, with every size written out."""
    if isinstance(front_end, torch.nn.Module):
        return {"kind": "module", "width": _output_width(front_end, shape)}
    if not isinstance(front_end, str) or front_end not in ("auto", "mlp", "conv"):
        raise ValueError(
            f"front_end must be 'auto', 'mlp', 'conv' or a torch.nn.Module; got {front_end!r}."
        )
    if front_end == "mlp" or (front_end == "auto" and len(shape) == 1):
        dropout = 0.2 if supervised else 0.0
        sizes = {"num_inputs": math.prod(shape), "widths": [256, 256]}
        return {"kind": "mlp", **sizes, "dropout": dropout}
    if len(shape) == 1:
        raise ValueError("front_end='conv' takes images. Pass input_shape=(height, width).")
    check_choice("augment", augment, (True, False))
    # Each doubling past about 40 pixels gets one more cheap stage in front.
    extra = [[16]] * max(0, math.ceil(math.log2(max(shape[1:]) / 40)))
    return {
        "kind": "conv",
        "image_shape": list(shape),
        "stages": extra + ([[32, 32], [64, 64], [96]] if supervised else [[16], [32], [64]]),
        "width": 128 if supervised else 256,
        "dropout": 0.2 if supervised else 0.0,
        "max_shift": min(shape[1:]) // 14 if augment else 0,
        "shift_share": 0.5 if supervised else 1.0,
    }


def choose_views(views: Any, shape: tuple[int, ...], num_circuits: int) -> list[list[int]]:
    """Return each circuit's columns of the flat sample."""
    size = math.prod(shape)
    if isinstance(views, str):
        down = max(k for k in range(1, math.isqrt(num_circuits) + 1) if num_circuits % k == 0)
        across = num_circuits // down
        if views != "patches" or len(shape) != 3 or down > shape[1] or across > shape[2]:
            raise ValueError(
                f"views must be lists of columns, or 'patches' for images of at least {down} × "
                f"{across}; got {views!r} for samples of shape {shape}."
            )
        bands = np.array_split(np.arange(size).reshape(shape), down, axis=1)
        return [
            patch.ravel().tolist()
            for band in bands
            for patch in np.array_split(band, across, axis=2)
        ]
    groups = [np.ravel(view).tolist() for view in views]
    if len(groups) != num_circuits or not all(groups):
        raise ValueError(
            f"views must hold a non-empty list of columns for each of num_circuits={num_circuits}; "
            f"got {len(groups)} lists."
        )
    return [
        [check_int("views", column, low=0, high=size - 1) for column in group] for group in groups
    ]


def check_training_size(architecture: dict[str, Any], batch_size: int) -> None:
    """Raise ``ValueError`` if a training step cannot fit in memory."""
    net = architecture.get("classifier") or architecture["ansatz"]
    objective, circuits = architecture.get("objective", net), net.get("num_circuits", 1)
    qubits, layers, batch_size = net["num_qubits"], net["num_layers"], batch_size * circuits
    dim, values = 2**qubits, math.prod(architecture["input_shape"])
    # In complex64 entries. Each weight also has a gradient and the optimiser's moments.
    readout = objective.get("num_classes", objective.get("width", 0)) * dim
    readout += (objective.get("num_targets", 0) + 3 * ("peak" in objective)) * dim**2
    if net.get("kind") == "line":
        entries = 2 * batch_size * layers * qubits * dim
    else:
        everyone = circuits * (net.get("peer") or (0, 1))[1]
        crossing = circuits * (everyone - 1) * net.get("interaction", False)
        entries = ((3 * layers + 6) * circuits + 4 * layers * crossing) * dim**2
    entries += 4 * readout + values * max(32 * batch_size, 512)
    check_memory(
        8 * entries,
        f"Training {qubits} qubits and {layers} layers on batches of {batch_size} × {values:,}",
        "Lower num_qubits, num_layers or batch_size.",
    )


def _looks_channels_last(first: int, second: int, last: int) -> bool:
    return second != last and (last <= 4 < first or first == second > last)


def _is_quantity(targets: np.ndarray) -> bool:
    if targets.dtype.kind not in "biuf":
        return False
    if targets.size > len(targets) or (targets.dtype.kind == "f" and (targets % 1).any()):
        return True
    distinct = np.unique(targets).astype(np.float64)
    # Labels are numbered without gaps, or nearly so, and each occurs several times.
    numbered = np.ptp(distinct) < 1.1 * len(distinct) and len(targets) >= 3 * len(distinct)
    return len(distinct) > _FEW_CLASSES and not (numbered and targets.dtype.kind != "f")


def _output_width(module: torch.nn.Module, shape: tuple[int, ...]) -> int:
    if any(map(torch.nn.parameter.is_lazy, module.parameters())):
        raise ValueError("front_end has lazy layers. Call it on one batch first.")
    probe = torch.zeros(2, *shape, dtype=weight_dtype(module))
    try:
        with torch.no_grad():
            output = deepcopy(module).cpu().eval()(probe)
    except (RuntimeError, ValueError, IndexError, TypeError) as error:
        raise ValueError(
            f"front_end must take batches of shape (n, {', '.join(map(str, shape))}); "
            f"it failed with: {error}"
        ) from error
    real = isinstance(output, torch.Tensor) and output.is_floating_point()
    if not real or output.ndim < 2 or len(output) != 2:
        raise ValueError("front_end must return one real tensor with a row for each sample.")
    return int(output[0].numel())
