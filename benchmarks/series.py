"""The recurrent encoder: test accuracy beside 1-NN DTW, and its cost as series grow."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from qc_cstar_qiskit import CStarSequenceEncoder, FidelitySVC, load_data

from .common import in_own_process, timed

SETS = ("ItalyPowerDemand", "JapaneseVowels", "BasicMotions")
SETTINGS: dict[str, dict] = {
    "default": {},
    "paper": {"mixing": "paper"},
    "no-labels": {"objective": "reconstruct"},
}


def warped_distances(series: np.ndarray, others: Any) -> np.ndarray:
    """Return the full dynamic time warping cost from ``series`` to each of ``others``."""
    lengths = np.array([other.shape[1] for other in others])
    padded = np.stack([np.pad(o, ((0, 0), (0, lengths.max() - o.shape[1]))).T for o in others], 1)
    costs = cdist(series.T, padded.reshape(-1, len(series)), "sqeuclidean")
    best = np.full((lengths.max() + 1, len(others)), np.inf)
    best[0] = 0
    for row in costs.reshape(len(costs), -1, len(others)):
        best[1:], best[0] = np.minimum(best[1:], best[:-1]), np.inf
        for step, cost in enumerate(row):
            best[step + 1] = cost + np.minimum(best[step + 1], best[step])
    return best[lengths, np.arange(len(others))]


def accuracy(folder: Path, settings: list[str], seeds: int) -> None:
    """Print the mean and the range over seeds, on each set's standard split."""
    for name in SETS:
        (X, y), test = (load_data(folder / f"{name}_{part}.ts") for part in ("TRAIN", "TEST"))
        nearest = [warped_distances(series, X).argmin() for series in test[0]]
        print(f"{name} 1-NN DTW: {np.mean(y[nearest] == test[1]):.4f}", flush=True)
        for setting in settings:
            model = FidelitySVC(CStarSequenceEncoder(**SETTINGS[setting]))
            scores = [
                model.set_params(random_state=seed).fit(X, y).score(*test) for seed in range(seeds)
            ]
            print(f"{name} {setting}: {np.mean(scores):.4f} {np.round(scores, 4)}", flush=True)


def cost(length: int) -> str:
    """Time four epochs on 64 series of 6 channels, and their encoding."""
    X, y = np.random.default_rng(0).normal(size=(64, 6, length)), np.arange(64) % 4
    CStarSequenceEncoder(epochs=1).fit(X[:, :, :9], y)
    fit, encoder = timed(partial(CStarSequenceEncoder(epochs=4).fit, X, y))
    return f"fit {fit:.2f} s, transform {timed(partial(encoder.transform, X), 3)[0]:.3f} s"


def main() -> None:
    """Print accuracies if given the data, and otherwise costs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help=f"holds the .ts files of {', '.join(SETS)}")
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    if args.data:
        accuracy(args.data, args.settings, args.seeds)
        return
    for length in (100, 1000, 10_000):
        print("{} steps: {}, peak {:.2f} GB".format(length, *in_own_process(cost, length)))


if __name__ == "__main__":
    main()
