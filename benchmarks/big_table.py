"""Time and peak memory of the command line on a long table: ``python -m benchmarks.big_table``."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path


def write_table(path: Path, num_rows: int) -> None:
    """Write an ID, 20 numbers (one with gaps), two text columns, a date and one of four labels."""
    import numpy as np
    import pandas as pd
    from sklearn.datasets import make_classification

    X, y = make_classification(num_rows, n_informative=10, n_classes=4, random_state=0)
    random = np.random.default_rng(0)
    table = pd.DataFrame(X.round(5)).add_prefix("x")
    table["x0"] = table["x0"].mask(random.random(num_rows) < 0.1)
    table["region"] = random.choice(["north", "south", "east", "west"], num_rows)
    table["town"] = [f"town {number}" for number in random.zipf(1.5, num_rows) % 1000]
    table["day"] = np.datetime64("2020-01-01") + random.integers(1500, size=num_rows)
    table["label"] = np.array(list("abcd"))[y]
    table.to_csv(path, index_label="id")


def run(*arguments: object) -> None:
    """Run one command in a process of its own, and print what it took."""
    start = time.perf_counter()
    script = "from qc_cstar_qiskit.cli import app; app()"
    process = subprocess.Popen([sys.executable, "-c", script, *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments[0]} failed.")
    mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    seconds = time.perf_counter() - start
    print(f"{arguments[0]}: {seconds:.0f} s, peak {mebibytes:,.0f} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    num_rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        table, model, output = (Path(folder, name) for name in ("table.csv", "model", "out.csv"))
        # A child's peak starts from its parent's, so this process stays small.
        with get_context("spawn").Pool(1) as pool:
            pool.apply(write_table, (table, num_rows))
        print(f"{num_rows:,} rows, {table.stat().st_size / 2**20:.0f} MiB", flush=True)
        run("fit", table, "--target", "label", "-o", model)
        run("predict", model, table, "-o", output)


if __name__ == "__main__":
    main()
