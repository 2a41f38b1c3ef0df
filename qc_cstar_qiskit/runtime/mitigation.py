"""Undoing a device's noise in what was measured."""

import numpy as np


def correct_readout(shares: np.ndarray, readout: np.ndarray) -> np.ndarray:
    """Invert each bit's ``readout[bit][was, read]`` in ``(n, 2**bits)`` shares of outcomes.

    The result is unbiased, so an entry may fall a little below 0.
    """
    tensor = shares
    # Each product corrects the top bit and moves it to the bottom; all of them restore the order.
    for inverse in np.linalg.pinv(readout)[::-1]:
        columns = tensor.reshape(len(shares), 2, -1).mT
        tensor = columns.reshape(-1, 2) @ inverse
    return tensor.reshape(shares.shape)


def correct_depolarizing(
    overlaps: np.ndarray, left: np.ndarray, right: np.ndarray, *, dim: int
) -> np.ndarray:
    """Rescale overlaps by the measured self-overlaps of their ``left`` and ``right`` states.

    If a share ``1 − λᵢ`` of state ``i`` turns into noise, an overlap ``K`` is measured as
    ``1/dim + λᵢ λⱼ (K − 1/dim)``, and a self-overlap gives ``λᵢ²``.

    Raises:
        RuntimeError: If a self-overlap is no higher than noise alone would give.
    """
    if (worst := min(left.min(), right.min())) <= 1 / dim:
        raise _only_noise(f"A state's overlap with itself is {worst:.3g}", overlaps)
    survival = np.sqrt(np.outer(left - 1 / dim, right - 1 / dim)) / (1 - 1 / dim)
    return 1 / dim + (overlaps - 1 / dim) / survival


def nearest_pure_states(densities: np.ndarray, shots: int) -> np.ndarray:
    """Return each measured density matrix's top eigenvector, which depolarising does not move.

    Raises:
        RuntimeError: If in most matrices no eigenvalue stands out from the shot noise.
    """
    values, vectors = np.linalg.eigh(densities)
    # The eigenvalues of shot noise over all Pauli settings spread about this far.
    noise = 3 * np.sqrt((5 / 6) ** np.log2(densities.shape[-1]) / shots)
    if np.median(values[:, -1] - values[:, -2]) < min(noise, 0.1):
        raise _only_noise("The measured states have no clear direction", densities)
    return np.ascontiguousarray(vectors[..., -1])


def check_survival(densities: np.ndarray, least: float) -> None:
    """Raise ``RuntimeError`` if depolarising leaves under the share ``least`` of most states."""
    dim = densities.shape[-1]
    purity = np.median(np.linalg.norm(densities, axis=(1, 2))) ** 2
    if (kept := np.sqrt(max(dim * purity - 1, 0) / (dim - 1))) < least:
        raise _only_noise(f"States keep {kept:.2f} of their signal and need {least:.2f}", densities)


def _only_noise(finding: str, raw: np.ndarray) -> RuntimeError:
    error = RuntimeError(
        f"{finding}: the device returned noise. Use shorter circuits or more shots. What was "
        "measured is in this error's `raw` attribute."
    )
    vars(error)["raw"] = raw
    return error
