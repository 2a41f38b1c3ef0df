"""What a comparison is, and made-up data for it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch


class Job(NamedTuple):
    """Our call, and another that does the same job (a peer) or only its unavoidable part (a floor).

    ``scale`` multiplies the other's time, if it is given only a slice of the job.
    """

    name: str
    ours: Callable[[], Any]
    other_name: str
    other: Callable[[], Any]
    scale: float = 1.0


def blobs(rows: int, shape: tuple[int, ...], classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return samples around one centre per class, whose classes overlap a little, and labels."""
    rng, y = np.random.default_rng(1), np.arange(rows) % classes
    centres = rng.normal(size=(classes, *shape)) * 3.5 / np.sqrt(np.prod(shape))
    return centres[y] + rng.normal(size=(rows, *shape)), y


def fit_softmax(
    build: Callable[[], torch.nn.Module], X: np.ndarray, y: np.ndarray, epochs: int, batch: int
) -> None:
    """Train a classical network in a plain Torch loop."""
    model, samples, labels = build(), torch.tensor(X, dtype=torch.float32), torch.tensor(y)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for _ in range(epochs):
        for rows in torch.randperm(len(X)).tensor_split(max(1, len(X) // batch)):
            torch.nn.functional.cross_entropy(model(samples[rows]), labels[rows]).backward()
            optimizer.step()
            optimizer.zero_grad()


def infer(model: torch.nn.Module, X: np.ndarray) -> None:
    """Apply a classical network in single precision."""
    with torch.inference_mode():
        for block in torch.from_numpy(X).split(256):
            model(block.float())
