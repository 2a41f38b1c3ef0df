"""What ``device="auto"``, ``"cpu"`` and ``"cuda"`` stand for."""

from typing import Any


def choose_device(device: Any) -> str:
    """Return ``"cpu"``, ``"cuda"`` or ``"cuda:N"``. ``"cpu"`` does not load Torch.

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
    if int(index or 0) >= cuda.device_count():
        raise ValueError(
            f"device is {device!r}, but Torch sees {cuda.device_count()} GPUs. "
            "Install a CUDA build of Torch, or pass device='cpu'."
        )
    return name
