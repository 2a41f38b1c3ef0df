"""Time and peak memory of the command line on a long table: ``python -m benchmarks.big_table``."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from .common import run_command, timed


def write_table(path: Path, num_rows: int) -> None:
    """Write an ID, 20 numbers (one with gaps), two text columns, a date and one of four labels."""
    X, y = make_classification(num_rows, n_informative=10, n_classes=4, random_state=0)
    random = np.random.default_rng(0)
    table = pd.DataFrame(X.round(5)).add_prefix("x")
    table["x0"] = table["x0"].mask(random.random(num_rows) < 0.1)
    table["region"] = random.choice(["north", "south", "east", "west"], num_rows)
    table["town"] = [f"town {number}" for number in random.zipf(1.5, num_rows) % 1000]
    table["day"] = np.datetime64("2020-01-01") + random.integers(1500, size=num_rows)
    table["label"] = np.array(list("abcd"))[y]
    table.to_csv(path, index_label="id")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    num_rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        table, model, output = (Path(folder, name) for name in ("table.csv", "model", "out.csv"))
        write_table(table, num_rows)
        print(f"{num_rows:,} rows, {table.stat().st_size / 1e6:.0f} MB", flush=True)
        for command in (
            ("fit", table, "--target", "label", "-o", model),
            ("predict", model, table, "-o", output),
        ):
            seconds, peak = timed(partial(run_command, *command))
            print(f"{command[0]}: {seconds:.0f} s, peak {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
