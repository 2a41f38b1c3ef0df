"""Files from which a killed run of training goes on."""

import io
import os
import pickle
import time
from pathlib import Path
from typing import Any

import torch

from .._arrayfile import write_atomic
from .team import Team

SECONDS_BETWEEN = 30.0
"""The least time between checkpoints. It grows so that they take a twentieth of the run at most."""


class Checkpoints:
    """One run's files in ``folder``, named by ``key``, which stands for all that decides the run.

    Each process keeps its last file until all have written a newer one, so there is always a step
    that they share.
    """

    def __init__(self, folder: str | os.PathLike[str], key: str, team: Team) -> None:
        self.folder, self.team = Path(folder).expanduser(), team
        self.stem = f"{key[:32]}-rank{team.rank}-step"
        self.folder.mkdir(parents=True, exist_ok=True)
        if not os.access(self.folder, os.W_OK):
            raise PermissionError(f"checkpoint is {folder}, which cannot be written to.")
        self._next = time.monotonic() + SECONDS_BETWEEN

    def due(self) -> bool:
        """Return whether it is time for another."""
        return time.monotonic() >= self._next

    def latest(self) -> dict[str, Any] | None:
        """Return the newest state that every process has, if any."""
        if not (shared := set.intersection(*self.team.gather(self._steps()))):
            return None
        path = self._path(max(shared))
        try:
            return torch.load(path, map_location="cpu", weights_only=True)
        except (EOFError, OSError, RuntimeError, pickle.UnpicklingError) as error:
            raise ValueError(f"{path} is damaged. Delete it to train from the start.") from error

    def write(self, step: int, state: dict[str, Any]) -> None:
        """Store ``state`` atomically, and delete the run's other files."""
        start, content = time.monotonic(), io.BytesIO()
        torch.save(state, content)
        write_atomic(self._path(step), content.getvalue())
        self.team.gather(step)
        for other in self._steps() - {step}:
            self._path(other).unlink(missing_ok=True)
        self._next = time.monotonic() + max(SECONDS_BETWEEN, 20 * (time.monotonic() - start))

    def _path(self, step: int) -> Path:
        return self.folder / f"{self.stem}{step}.pt"

    def _steps(self) -> set[int]:
        names = (path.stem.removeprefix(self.stem) for path in self.folder.glob(f"{self.stem}*.pt"))
        return {int(name) for name in names if name.isdecimal()}
