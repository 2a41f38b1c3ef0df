"""The one training loop."""

import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import tqdm

from .._checks import check_choice, check_int, check_positive
from .._version import __version__
from .checkpoints import Checkpoints
from .team import Team, fingerprint
from .updates import Updates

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
    checkpoint: str | os.PathLike[str] | None = None,
    distributed: bool = False,
    shared: nn.Module | None = None,
    identity: str = "",
) -> list[float]:
    """Minimise ``objective`` over shuffled batches, and leave it in evaluation mode.

    Isometries are updated by ``CayleyAdam``, the hidden weights of ``ConvFrontEnd`` by
    orthogonalised momentum and all else by AdamW. Rates rise linearly for a tenth of the run,
    then fall linearly to zero. An isometry of 128 columns or more is updated once for every four
    times that many rows. Randomness comes from Torch's global generator.

    Args:
        objective: Called with one batch of each array in ``data``; returns a loss per sample.
        data: NumPy arrays or tensors of equal length. Batches are moved to the objective's device.
        epochs: Passes over the data.
        batch_size: The size of a batch; rows left over are spread across the batches.
        learning_rate: AdamW's peak rate. The other rates are in proportion.
        isometry_rate: ``CayleyAdam``'s peak rate, if not ten times ``learning_rate``.
        schedule: ``"cycle"``; or ``"constant"``, the paper's: fixed rates, no weight decay, and
            every weight updated in every step.
        sample_weight: A weight for each row's loss.
        progress: Whether to show a bar on standard error. By default, only on a terminal.
        checkpoint: A folder. A run with the same start, data and settings resumes from it.
        distributed: Whether the processes of ``torchrun``, or of the default process group, train
            together. All hold the same data, and each takes a slice of every batch.
        shared: With ``distributed``, the only part of ``objective`` that the processes have in
            common. Each then has data of its own, and takes the same rows of it.
        identity: Whatever else tells this run's checkpoints from another's.

    Returns:
        The mean loss of each epoch.

    Raises:
        FloatingPointError: If the loss stops being finite.
        RuntimeError: If another process is lost.
        ValueError: If a setting is out of range, the arrays are empty or differ in length, or the
            processes differ in their data or settings.
    """
    weights = _row_weights(data, sample_weight)
    num_batches = max(1, len(weights) // check_int("batch_size", batch_size))
    check_choice("schedule", schedule, ("cycle", "constant"))
    if isometry_rate is not None:
        isometry_rate = check_positive("isometry_rate", isometry_rate)
    settings: dict[str, Any] = {
        "steps": check_int("epochs", epochs) * num_batches,
        "batch_size": int(batch_size),
        "learning_rate": check_positive("learning_rate", learning_rate),
        "isometry_rate": isometry_rate,
        "schedule": schedule,
    }
    team = Team.join() if distributed else Team()
    run = _Run(objective, data, weights, Updates(objective, **settings), team, shared)
    checkpoints = None
    if checkpoint is not None or team.size > 1:
        key = run.start_together(repr(settings), identity)
        checkpoints = None if checkpoint is None else Checkpoints(checkpoint, key, team)
    if checkpoints is not None and (state := checkpoints.latest()) is not None:
        run.load_state_dict(state)
    objective.train()
    for part in objective.modules():
        trainable = [parameter.requires_grad for parameter in part.parameters()]
        if trainable and not any(trainable):
            part.eval()  # Or a frozen batch norm's statistics would still move.
    hidden = True if team.rank else None if progress is None else not progress
    steps = settings["steps"]
    with (
        torch.enable_grad(),
        tqdm(None, "Training", steps, initial=run.step, disable=hidden) as bar,
    ):
        for rows in run.batches(num_batches, epochs):
            loss, due = run.differentiate(rows, checkpoints is not None and checkpoints.due())
            if not math.isfinite(loss):
                objective.zero_grad()
                raise FloatingPointError(
                    f"The loss became {loss} in epoch {len(run.history)} of {epochs}. Lower "
                    f"learning_rate (now {learning_rate}), or look for extreme input values."
                )
            run.update(loss * len(rows) / len(weights))
            if checkpoints is not None and (due or run.step == steps):
                checkpoints.write(run.step, run.state_dict())
            if run.step % num_batches == 0:
                bar.set_postfix(loss=run.history[-1], refresh=False)
            bar.update()
    run.make_equal()
    objective.eval()
    return run.history


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed Torch's global generators inside the block, and put them back after it.

    Initialisers and dropout take no generator of their own. Threads take turns, so that each
    gets the stream that its seed stands for.
    """
    gpus = [device] if device is not None and device.type == "cuda" else []
    with _GENERATOR_LOCK, torch.random.fork_rng(gpus):
        _seed(seed, gpus)
        yield


@dataclass
class _Run:
    """All that changes while one model is trained."""

    objective: nn.Module
    data: Sequence[Any]
    weights: Tensor
    updates: Updates
    team: Team
    shared: nn.Module | None
    step: int = 0
    history: list[float] = field(default_factory=list)
    order: Tensor = field(default_factory=torch.Tensor)

    def __post_init__(self) -> None:
        self.device = next(self.objective.parameters()).device
        self.gpus = [self.device] if self.device.type == "cuda" else []
        self.common = self.objective if self.shared is None else self.shared

    def start_together(self, settings: str, identity: str) -> str:
        """Check that the processes fit together, and return the key of the whole run."""
        team, data = self.team, fingerprint(*self.data, self.weights)
        shapes = [tuple(tensor.shape) for tensor in self.common.state_dict().values()]
        cure = "To train a separate model in each process, pass distributed=False."
        if self.shared is None:
            team.agree(data, "their data", f"Give every rank all the rows. {cure}")
        team.agree((settings, shapes, len(self.weights)), "their settings or rows", cure)
        self.make_equal()
        if team.size > 1:
            # Each process draws dropout masks of its own.
            _seed(int(torch.randint(2**62, ())) + team.rank, self.gpus)
        state = *self.objective.state_dict().values(), torch.get_rng_state()
        own = fingerprint(__version__, settings, identity, data, repr(self.objective), *state)
        return fingerprint(*team.gather(own))

    def make_equal(self) -> None:
        """Batch norms see different slices, and different processors may round differently."""
        self.team.follow([*self.common.parameters(), *self.common.buffers()])

    def batches(self, num_batches: int, epochs: int) -> Iterator[Tensor]:
        """Yield the rows of each step that is left."""
        while self.step < num_batches * epochs:
            if self.step % num_batches == 0:
                order = torch.randperm(len(self.weights)).to(self.device)  # NCCL takes no other.
                self.team.follow([order])
                self.order = order.cpu()
                self.history.append(0.0)
            yield from self.order.tensor_split(num_batches)[self.step % num_batches :]

    def differentiate(self, rows: Tensor, due: bool) -> tuple[float, bool]:
        """Return the batch's loss and whether a checkpoint is due, as every process sees them."""
        team, share = self.team, 1 / self.team.size
        # Batch norm needs two rows, so a batch too small to cut is taken whole by all.
        if team.size > 1 and self.shared is None and len(rows) >= 2 * team.size:
            mine = rows.tensor_split(team.size)[team.rank]
            rows, share = mine, len(mine) / len(rows)
        batch = [torch.as_tensor(array[rows.numpy()], device=self.device) for array in self.data]
        with self.updates.resting(self.step):
            loss = (self.objective(*batch) * self.weights[rows].to(self.device)).mean() * share
            loss.backward()
            if team.size == 1:
                return loss.item(), due
            moving = [weight for weight in self.common.parameters() if weight.requires_grad]
        for weight in moving:
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
        news = torch.tensor([loss.item(), due], dtype=torch.float32, device=self.device)
        team.add_up([news, *(weight.grad for weight in moving if weight.grad is not None)])
        return news[0].item(), bool(news[1])

    def update(self, loss: float) -> None:
        """Finish a step, and count ``loss`` toward its epoch."""
        self.updates.apply(self.step)
        self.step += 1
        self.history[-1] += loss

    def state_dict(self) -> dict[str, Any]:
        return {
            "objective": self.objective.state_dict(),
            "updates": self.updates.state_dict(),
            "generators": [torch.get_rng_state(), *map(torch.cuda.get_rng_state, self.gpus)],
            "place": (self.step, self.history, self.order),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.objective.load_state_dict(state["objective"])
        self.updates.load_state_dict(state["updates"])
        self.step, self.history, self.order = state["place"]
        torch.set_rng_state(state["generators"][0])
        for generator, gpu in zip(state["generators"][1:], self.gpus, strict=False):
            torch.cuda.set_rng_state(generator, gpu)


def _row_weights(data: Sequence[Any], sample_weight: Any) -> Tensor:
    if not isinstance(data, list | tuple):
        raise TypeError(
            f"data must be a list of arrays, such as [X, y]; got {type(data).__name__}."
        )
    lengths = [len(array) for array in (*data, sample_weight) if array is not None]
    if len(set(lengths)) != 1 or not lengths[0]:
        raise ValueError(f"data must hold arrays of one non-zero length; got lengths {lengths}.")
    weights = torch.ones(lengths[0]) if sample_weight is None else torch.as_tensor(sample_weight)
    if not ((weights >= 0).all() and 0 < weights.sum() < math.inf):
        raise ValueError("sample_weight must be finite and at least 0, and not all 0.")
    return (weights / weights.double().mean()).to("cpu", torch.float32)


def _seed(seed: int, gpus: list[torch.device]) -> None:
    torch.default_generator.manual_seed(seed)
    for gpu in gpus:
        with torch.cuda.device(gpu):
            torch.cuda.manual_seed(seed)
