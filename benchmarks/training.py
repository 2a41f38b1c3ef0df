"""Training time beside the paper's recipe written plainly in Torch."""

import time
from functools import partial
from pathlib import Path

import torch

from .common import IMAGE_SETS, Cells, Split, data_parser, load_images
from .paper import TABLE_1
from .plain_torch import PlainNet


def plain_time_to(goal: float, circuits: int, data: Split) -> dict[str, float]:
    """Run the paper's recipe, and stop the clock at the first epoch that scores ``goal``."""
    torch.manual_seed(0)
    rows = torch.randperm(len(data.X_train))[: 1000 * circuits].view(1000, circuits)
    train, test = (torch.tensor(X).flatten(1) / 255 for X in (data.X_train, data.X_test))
    shards, labels = train[rows], torch.tensor(data.y_train)[rows]
    seconds, start = 0.0, time.perf_counter()
    net = PlainNet(circuits)
    for epoch in net.epochs(shards, labels):
        seconds += time.perf_counter() - start
        # A part of the test set is enough to see that the goal is still far.
        accuracy = net.accuracy(test[:1000], torch.tensor(data.y_test[:1000]))
        if accuracy > goal - 0.02 or epoch == 50:
            accuracy = net.accuracy(test, torch.tensor(data.y_test))
            if accuracy >= goal:
                break
        start = time.perf_counter()
    return {"seconds": seconds, "epochs": epoch, "accuracy": accuracy}


def main() -> None:
    """Print one line per measurement."""
    parser = data_parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=IMAGE_SETS, default=IMAGE_SETS)
    parser.add_argument("--circuits", nargs="+", type=int, default=[4, 16])
    parser.add_argument("--results", type=Path, default=Path("training.json"))
    args = parser.parse_args()
    cell = Cells(args.results)
    for circuits in args.circuits:
        for name in args.sets:
            data, goal = load_images(args.data, name), TABLE_1[name][str(circuits)]
            cell(f"plain {name} {circuits}", partial(plain_time_to, goal, circuits, data))


if __name__ == "__main__":
    main()
