"""What ``device="auto"``, ``"cpu"`` and ``"cuda"`` stand for, and how arrays get there.

Array code is written once, against the array API: it runs on NumPy's arrays on the CPU, and on
Torch's tensors elsewhere. Tensors are always in double precision, which neither TF32 nor autocast
touches, so no setting of Torch can cost accuracy.
"""

from typing import Any

import numpy as np
from array_api_compat import array_namespace

from ._checks import untensor

Array = Any
"""A NumPy array or a Torch tensor."""


def choose_device(device: Any, *, fall_back: bool = False) -> str:
    """Return ``"cpu"``, ``"cuda"`` or ``"cuda:N"``. ``"cpu"`` does not load Torch.

    With ``fall_back``, for a model that was fitted elsewhere, a missing GPU gives ``"cpu"``.

    Raises:
        ValueError: If ``device`` names no device, or a GPU that Torch does not see.
    """
    if (name := str(device)) == "cpu":
        return name
    kind, _, index = name.partition(":")
    if name != "auto" and (kind not in ("cpu", "cuda") or (index and not index.isdigit())):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N'; got {device!r}.")
    from torch import cuda

    if name == "auto" or kind == "cpu":
        return "cuda" if name == "auto" and cuda.is_available() else "cpu"
    if int(index or 0) < cuda.device_count():
        return name
    if fall_back:
        return "cpu"
    raise ValueError(
        f"device is {device!r}, but Torch sees {cuda.device_count()} GPUs. "
        "Install a CUDA build of Torch, or pass device='cpu'."
    )


def to_device(array: np.ndarray, device: str) -> Array:
    """Return ``array`` itself for ``"cpu"``, and otherwise a copy as a tensor."""
    return array if device == "cpu" else _tensor(array, device)


def beside(array: Array, other: Array) -> Array:
    """Return ``array`` where ``other`` is, if it is not a tensor already."""
    moves = isinstance(array, np.ndarray) and not isinstance(other, np.ndarray)
    return _tensor(array, other.device) if moves else array


def to_host(array: Array) -> np.ndarray:
    """Return ``array`` as NumPy's."""
    return untensor(array)


def namespace(array: Array) -> Any:
    """Return the array API's functions for ``array``."""
    return np if isinstance(array, np.ndarray) else array_namespace(array)


def is_complex(array: Array) -> bool:
    """Return whether ``array`` has a complex type."""
    return array.dtype.kind == "c" if isinstance(array, np.ndarray) else array.is_complex()


def block_entries(array: Array, entries: int) -> int:
    """Return the size of a block of work: ``entries`` suits a CPU's cache, and a GPU needs more."""
    return entries if isinstance(array, np.ndarray) else max(entries, 2**24)


def _tensor(array: np.ndarray, device: Any) -> Array:
    import torch

    double = {"f": np.float64, "c": np.complex128}.get(array.dtype.kind)
    return torch.tensor(np.ascontiguousarray(array, double), device=device)
