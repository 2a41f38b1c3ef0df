"""What interaction buys when each circuit sees only a part of each Fashion-MNIST image.

Run plainly, four circuits in one process see a quarter each. Under ``torchrun``, each rank is a
peer that sees a band of rows, and the bytes that it hands to ``torch.distributed`` are counted.
"""

import os
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import numpy as np
import torch.distributed as dist

from qc_cstar_qiskit import CStarClassifier, CStarEncoder, PeerClassifier

from .common import Split, data_parser, load_images

ROWS, EPOCHS = 20_000, 5


def quarters(data: Split) -> None:
    """Print each circuit's accuracy, and that of their mean probabilities."""
    for interaction in (False, True):
        for seed in range(3):
            model = CStarClassifier(
                views="patches", interaction=interaction, epochs=EPOCHS, random_state=seed
            )
            model.fit(data.X_train[:ROWS], data.y_train[:ROWS])
            own, joint = model.circuit_scores(*data[2:]), model.score(*data[2:])
            print(f"{interaction=} {seed=}: {own.round(4)}, mean {own.mean():.4f}; all {joint:.4f}")


def bytes_per_step(fit: Callable[[int], Any], batch_size: int) -> float:
    """Return what one more step sends, from two fits of one epoch that differ by ten batches."""
    sent = [0]

    def counted(name: str, position: int) -> Any:
        real = getattr(dist, name)

        def call(*args: Any) -> Any:
            sent[0] += args[position].nbytes
            return real(*args)

        return patch.object(dist, name, call)

    with counted("all_reduce", 0), counted("all_gather", 1), counted("all_to_all_single", 1):
        fit(10 * batch_size)
        sent[0] *= -1
        fit(20 * batch_size)
    return sent[0] / 10


def peers(data: Split, rank: int, size: int) -> None:
    """Print this peer's accuracy alone and with interaction, and the traffic of a step."""
    train, test = (np.array_split(X, size, axis=1)[rank].reshape(len(X), -1) for X in data[::2])
    y = data.y_train
    for interaction in (False, True):
        model = PeerClassifier(num_circuits=1, interaction=interaction, random_state=0)
        model.set_params(epochs=EPOCHS).fit(train[:ROWS], y[:ROWS])
        print(f"peer {rank} {interaction=}: {model.score(test, data.y_test):.4f}", flush=True)
    model.set_params(epochs=1)
    own = bytes_per_step(lambda rows: model.fit(train[:rows], y[:rows]), model.batch_size)
    encoder = CStarEncoder(epochs=1)
    whole = bytes_per_step(lambda rows: encoder.fit(data.X_train[:rows], y[:rows]), 128)
    print(f"rank {rank}, bytes a step: {own:,.0f} as a peer, {whole:,.0f} data-parallel")


def main() -> None:
    """Run the comparison that fits how we were started."""
    data = load_images(data_parser(__doc__).parse_args().data, "fashion-mnist")
    if dist.is_torchelastic_launched():
        peers(data, int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    else:
        quarters(data)


if __name__ == "__main__":
    main()
