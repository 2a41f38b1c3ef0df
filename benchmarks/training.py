"""Training time beside the paper's recipe written plainly in Torch."""

import time
from functools import partial

import torch

from qc_cstar_qiskit import nn

from .common import Split, cell_parser, load_images, timed
from .paper import TABLE_1, hidden_layers
from .plain_torch import PlainNet
from .table1 import classifier, measure


def plain_time_to(goal: float, circuits: int, data: Split) -> dict[str, float]:
    """Run the paper's recipe, and stop the clock at the first epoch that scores ``goal``."""
    next(PlainNet(1).epochs(torch.rand(32, 1, 784), torch.zeros(32, 1).long()))  # Imports.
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
        if accuracy > goal - 0.04 or epoch == 50:
            accuracy = net.accuracy(test, torch.tensor(data.y_test))
            if accuracy >= goal:
                break
        start = time.perf_counter()
    return {"seconds": seconds, "epochs": epoch, "accuracy": accuracy}


def our_time_to(goal: float, circuits: int, data: Split) -> dict[str, float]:
    """Time the whole fit with the fewest epochs that scores ``goal``."""
    classifier("4", 0, epochs=1).fit(data.X_train[:4000], data.y_train[:4000])  # Imports.
    for epochs in range(3, 13):
        result = measure(classifier(str(circuits), 0, epochs), data)
        if result["accuracy"] >= goal:
            break
    return {"seconds": result["seconds"], "epochs": epochs, "accuracy": result["accuracy"]}


def step_times(circuits: int) -> dict[str, float]:
    """Return the mean seconds of 16 steps on 32 rows per circuit: a whole cycle of updates."""
    pixels, labels = torch.rand(32 * 18, circuits, 784), torch.randint(10, (32 * 18, circuits))
    step = partial(
        PlainNet(circuits).step, pixels[:32], torch.nn.functional.one_hot(labels[:32], 10)
    )
    step()
    result = {"plain": timed(lambda: [step() for _ in range(16)])[0] / 16}
    for schedule in ("cycle", "constant"):
        front_end = torch.nn.Sequential(hidden_layers(256, 0), torch.nn.Linear(256, 256))
        net = nn.CircuitClassifier(
            nn.Standardize([784]),
            [front_end],
            num_qubits=7,
            num_circuits=circuits,
            num_layers=4,
            interaction=True,
            activation="normalize",
            num_classes=10,
        )
        starts: list[float] = []
        net.register_forward_pre_hook(lambda *_, starts=starts: starts.append(time.perf_counter()))
        nn.train(net, [pixels, labels], epochs=1, batch_size=32, schedule=schedule)
        result[schedule] = (starts[17] - starts[1]) / 16
    return result


def plain_encoder_step() -> dict[str, float]:
    """Time a step of the paper's 10-qubit encoder, and scale it to 50 epochs of 60,000 images."""
    pixels = torch.rand(32, 1, 784)
    net = PlainNet(1, dim=1024, width=512, outputs=1024)
    seconds, _ = timed(partial(net.step, pixels, torch.nn.functional.pad(pixels, (0, 240))), 5)
    return {"seconds": seconds, "hours": seconds * 50 * 60_000 / 32 / 3600}


def main() -> None:
    """Print one line per measurement."""
    parser = cell_parser(__doc__, "training.json")
    parser.add_argument("--circuits", nargs="+", type=int, default=[4, 16])
    args = parser.parse_args()
    for circuits in (4, 8, 16, 32):
        args.results(f"step {circuits}", partial(step_times, circuits))
    args.results("plain encoder step", plain_encoder_step)
    for circuits in args.circuits:
        for name in args.sets:
            data, goal = load_images(args.data, name), TABLE_1[name][str(circuits)]
            for side, run in ("plain", plain_time_to), ("ours", our_time_to):
                cell = f"{side} {name} {circuits}"
                args.results(cell, partial(run, goal, circuits, data), goal=goal)


if __name__ == "__main__":
    main()
