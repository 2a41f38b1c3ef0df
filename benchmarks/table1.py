"""The paper's table 1: its classifier, with each circuit trained on 1,000 images of its own."""

from functools import partial

import torch

from qc_cstar_qiskit import CStarClassifier, nn

from .common import Split, cell_parser, load_images, peak_memory, timed
from .paper import TABLE_1, hidden_layers

# Sixteen layers without interaction have as many blocks as four with it, as the paper asks.
COLUMNS: dict[str, dict] = {
    "none": {"num_circuits": 4, "interaction": False, "num_layers": 16},
    **{str(count): {"num_circuits": count, "num_layers": 4} for count in (4, 8, 16, 32)},
}


def classifier(column: str, seed: int, epochs: int = 12) -> CStarClassifier:
    """Return the paper's architecture, loss and shards, with our schedule and shifted images."""
    shift = nn.RandomShift(reach=1, share=0.25)
    return CStarClassifier(
        num_qubits=7,
        shard_size=1000,
        front_end=torch.nn.Sequential(shift, torch.nn.Flatten(), hidden_layers(256, seed)),
        loss="squared",
        epochs=epochs,
        batch_size=64,
        random_state=seed,
        **COLUMNS[column],
    )


def measure(model: CStarClassifier, data: Split) -> dict[str, float]:
    """Return the mean of the circuits' accuracies, and the process's peak memory after the fit."""
    seconds, _ = timed(partial(model.fit, data.X_train, data.y_train))
    peak = peak_memory()
    accuracy = model.circuit_scores(data.X_test, data.y_test).mean()
    return {"accuracy": accuracy, "seconds": seconds, "peak GB": peak}


def main() -> None:
    """Print one line per cell. The two columns of four circuits get three seeds."""
    parser = cell_parser(__doc__, "table1.json")
    parser.add_argument("--columns", nargs="+", choices=COLUMNS, default=list(COLUMNS))
    args = parser.parse_args()
    for column in args.columns:
        for name in args.sets:
            data = load_images(args.data, name, validate=args.validate)
            for seed in range(3 if COLUMNS[column]["num_circuits"] == 4 else 1):
                args.results(
                    f"{name} {column} seed {seed}{' validation' * args.validate}",
                    partial(measure, classifier(column, seed), data),
                    paper=TABLE_1[name][column],
                )


if __name__ == "__main__":
    main()
