"""The processes that train one model together, through ``torch.distributed``."""

import atexit
import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch import distributed as dist

from .._checks import row_blocks

_PATIENCE = timedelta(minutes=10)


@dataclass(frozen=True)
class Team:
    """This process's place among ``size``. Every method must be called by all of them in turn.

    Alone, which is the default, no method communicates.
    """

    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls) -> "Team":
        """Return the default process group, which is started here if ``torchrun`` launched us."""
        if not dist.is_available():
            return cls()
        if not dist.is_initialized():
            if not dist.is_torchelastic_launched() or os.environ["WORLD_SIZE"] == "1":
                return cls()
            # NCCL needs a GPU for each process. Gloo carries GPU tensors too, more slowly.
            enough = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
            if torch.cuda.is_available():
                torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
            backend = "cpu:gloo,cuda:nccl" if enough and dist.is_nccl_available() else "gloo"
            with _contact():
                dist.init_process_group(backend, timeout=_PATIENCE)
            atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())
        return cls(dist.get_rank(), dist.get_world_size())

    def gather(self, value: Any) -> list[Any]:
        """Return every process's ``value``, which is small and plain."""
        values = [value] * self.size
        if self.size > 1:
            with _contact():
                dist.all_gather_object(values, value)
        return values

    def agree(self, value: Any, what: str, cure: str) -> None:
        """Raise ``ValueError`` in every process unless all have the same ``value``."""
        values = self.gather(value)
        if odd := [rank for rank, other in enumerate(values) if other != values[0]]:
            raise ValueError(f"Ranks 0 and {odd[0]} differ in {what}. {cure}")

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its sum over the processes, in one message for each type."""
        if self.size == 1:
            return
        for dtype in dict.fromkeys(tensor.dtype for tensor in tensors):
            alike = [tensor for tensor in tensors if tensor.dtype == dtype]
            flat = torch.cat([tensor.reshape(-1) for tensor in alike])
            with _contact():
                dist.all_reduce(flat)
            for tensor, total in zip(alike, flat.split([t.numel() for t in alike]), strict=True):
                tensor.copy_(total.view(tensor.shape))

    @torch.no_grad()
    def follow(self, tensors: Sequence[Tensor]) -> None:
        """Give each tensor the value that it has in rank 0."""
        for tensor in tensors if self.rank else ():
            tensor.zero_()
        self.add_up(tensors)


class Exchange(nn.Module):
    """Turns this process's states ``(batch, own, dim)`` into those of all, in order of rank.

    Backward, each process receives the summed gradient of its own states.
    """

    def forward(self, states: Tensor) -> Tensor:
        pairs = torch.view_as_real(states.transpose(0, 1))
        return torch.view_as_complex(_Gather.apply(pairs)).transpose(0, 1)


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, own: Tensor) -> Tensor:
        everyone = own.new_empty(dist.get_world_size(), *own.shape)
        with _contact():
            dist.all_gather(list(everyone), own.contiguous())
        return everyone.flatten(0, 1)

    @staticmethod
    def backward(context: Any, grad: Tensor) -> Tensor:
        received = torch.empty_like(grad := grad.contiguous())
        with _contact():
            dist.all_to_all_single(received, grad)
        return received.unflatten(0, (dist.get_world_size(), -1)).sum(0)


def fingerprint(*parts: Any) -> str:
    """Return a hash of plain values, tensors, and arrays, which are read in blocks of rows."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Tensor):
            part = part.detach().cpu().resolve_conj().flatten().view(torch.uint8).numpy()
        if part is None or isinstance(part, str | tuple):
            digest.update(repr(part).encode())
            continue
        for rows in row_blocks(len(part), np.size(part[np.arange(min(1, len(part)))])):
            block = np.asarray(part[rows])
            digest.update(f"{block.dtype}{block.shape}".encode() + block.tobytes())
    return digest.hexdigest()


@contextmanager
def _contact() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise RuntimeError(
            "Lost contact with another rank: it failed, or it did not make the same call. See its "
            f"output, and start the run again; checkpoint= lets it resume. ({error})"
        ) from error
