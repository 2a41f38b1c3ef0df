"""The one training loop."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn
from torch.optim import AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR
from tqdm import tqdm

from .._checks import check_choice, check_int, check_positive
from ._muon import Muon
from .cayley import CayleyAdam
from .front_ends import FrontEnd
from .weights import split_parameters

_WARM_UP = 0.1
_WEIGHT_DECAY = 0.05

# Steps relative to AdamW's. These two move a whole matrix by their rate, not each entry.
_CAYLEY_RATE = 10.0
_MUON_RATE = 20 / 3

_GENERATOR_LOCK = threading.RLock()


def train(
    objective: nn.Module,
    data: Sequence[Any],
    *,
    epochs: int,
    batch_size: int = 128,
    learning_rate: float = 3e-3,
    isometry_rate: float | None = None,
    schedule: str = "cycle",
    sample_weight: Any = None,
    progress: bool | None = None,
) -> list[float]:
    """Minimise ``objective`` over shuffled batches, and leave it in evaluation mode.

    Isometries are updated by ``CayleyAdam``, the hidden weights of ``ConvFrontEnd`` by
    orthogonalised momentum and all else by AdamW. Rates rise linearly for a tenth of the run,
    then fall linearly to zero. Randomness comes from Torch's global generator.

    Args:
        objective: Called with one batch of each array in ``data``; returns a loss per sample.
        data: NumPy arrays or tensors of equal length. Batches are moved to the objective's device.
        epochs: Passes over the data.
        batch_size: The size of a batch; rows left over are spread across the batches.
        learning_rate: AdamW's peak rate. The other rates are in proportion.
        isometry_rate: ``CayleyAdam``'s peak rate, if not ten times ``learning_rate``.
        schedule: ``"cycle"``; or ``"constant"``, the paper's fixed rates without weight decay.
        sample_weight: A weight for each row's loss.
        progress: Whether to show a bar on standard error. By default, only on a terminal.

    Returns:
        The mean loss of each epoch.

    Raises:
        FloatingPointError: If the loss stops being finite.
        ValueError: If a setting is out of range, or the arrays are empty or differ in length.
    """
    if not isinstance(data, list | tuple):
        raise TypeError(
            f"data must be a list of arrays, such as [X, y]; got {type(data).__name__}."
        )
    lengths = [len(array) for array in (*data, sample_weight) if array is not None]
    if len(set(lengths)) != 1 or not lengths[0]:
        raise ValueError(f"data must hold arrays of one non-zero length; got lengths {lengths}.")
    num_rows = lengths[0]
    num_batches = max(1, num_rows // check_int("batch_size", batch_size))
    steps = check_int("epochs", epochs) * num_batches
    check_choice("schedule", schedule, ("cycle", "constant"))
    check_positive("learning_rate", learning_rate)
    isometry_rate = learning_rate * _CAYLEY_RATE if isometry_rate is None else isometry_rate
    decay = _WEIGHT_DECAY if schedule == "cycle" else 0.0
    optimizers = _optimizers(
        objective, learning_rate, check_positive("isometry_rate", isometry_rate), decay
    )

    def rate(step: int) -> float:
        return min(1, (step + 1) / (_WARM_UP * steps), (steps - step) / ((1 - _WARM_UP) * steps))

    schedulers = [LambdaLR(optimizer, rate) for optimizer in optimizers if schedule == "cycle"]
    device = next(objective.parameters()).device
    weights = torch.ones(num_rows) if sample_weight is None else torch.as_tensor(sample_weight)
    if not ((weights >= 0).all() and 0 < weights.sum() < math.inf):
        raise ValueError("sample_weight must be finite and at least 0, and not all 0.")
    weights = (weights / weights.double().mean()).to(device, torch.float32)
    history = []
    objective.train()
    for part in objective.modules():
        trainable = [parameter.requires_grad for parameter in part.parameters()]
        if trainable and not any(trainable):
            part.eval()  # Or a frozen batch norm's statistics would still move.
    hidden = None if progress is None else not progress
    with torch.enable_grad(), tqdm(total=steps, desc="Training", disable=hidden) as bar:
        for epoch in range(1, epochs + 1):
            total = 0.0
            for rows in torch.randperm(num_rows).tensor_split(num_batches):
                batch = [torch.as_tensor(array[rows.numpy()], device=device) for array in data]
                loss = (objective(*batch) * weights[rows]).mean()
                if not math.isfinite(value := loss.item()):
                    raise FloatingPointError(
                        f"The loss became {value} in epoch {epoch} of {epochs}. Lower "
                        f"learning_rate (now {learning_rate}), or look for extreme input values."
                    )
                loss.backward()
                for optimizer in optimizers:
                    optimizer.step()
                    optimizer.zero_grad()
                for scheduler in schedulers:
                    scheduler.step()
                total += value * len(rows)
                bar.update()
            history.append(total / num_rows)
            bar.set_postfix(loss=history[-1], refresh=False)
    objective.eval()
    return history


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed Torch's global generators inside the block, and put them back after it.

    Initialisers and dropout take no generator of their own. Threads take turns, so that each
    gets the stream that its seed stands for.
    """
    gpus = [device] if device is not None and device.type == "cuda" else []
    with _GENERATOR_LOCK, torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


def _optimizers(
    objective: nn.Module, rate: float, isometry_rate: float, decay: float
) -> list[Optimizer]:
    isometries, ordinary = split_parameters(objective)
    front_ends = [part for part in objective.modules() if isinstance(part, FrontEnd)]
    chosen = {id(weight) for part in front_ends for weight in part.hidden_weights()}
    optimizers: list[Optimizer] = []
    if isometries:
        optimizers.append(CayleyAdam(isometries, isometry_rate))
    if hidden := [p for p in ordinary if id(p) in chosen]:
        optimizers.append(Muon(hidden, rate * _MUON_RATE, decay))
    if rest := [p for p in ordinary if id(p) not in chosen]:
        fused = not any(p.is_complex() for p in rest)
        optimizers.append(AdamW(rest, rate, weight_decay=decay, fused=fused))
    return optimizers
