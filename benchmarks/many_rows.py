"""The default model on 6,000 to 600,000 memory-mapped images: time per phase, and peak memory.

Past its 60,000 images, Fashion-MNIST is repeated with noise, so that no two rows are equal.
"""

import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from qc_cstar_qiskit import CStarEncoder, FidelitySVC

from .common import data_parser, in_own_process, load_images, timed


def write_images(path: Path, images: np.ndarray, count: int) -> None:
    """Write ``count`` images as an .npy file."""
    rows, rng = (
        np.lib.format.open_memmap(path, "w+", np.uint8, (count, 28, 28)),
        np.random.default_rng(0),
    )
    for start in range(0, count, len(images)):
        part = images[: count - start]
        noise = rng.integers(-12, 13, part.shape, np.int16) if start else np.int16(0)
        rows[start : start + len(part)] = (part + noise).clip(0, 255)
    rows.flush()


def measure(folders: list[Path], path: Path) -> str:
    """Fit with one call, with a clock on its phases; then predict every row and the test set."""
    data, X = load_images(folders, "fashion-mnist"), np.load(path, mmap_mode="r")
    model, seconds = FidelitySVC(CStarEncoder(random_state=0)), {}

    def clocked(name: str) -> object:
        method = getattr(CStarEncoder, name)

        def call(*args: object) -> object:
            seconds[name], result = timed(partial(method, *args))
            return result

        return patch.object(CStarEncoder, name, call)

    with clocked("_fit"), clocked("_encode"):
        fit, _ = timed(partial(model.fit, X, np.resize(data.y_train, len(X))))
    predict, _ = timed(partial(model.predict, X))
    return (
        f"train {seconds['_fit']:.0f} s, encode {seconds['_encode']:.1f} s, "
        f"SVM {fit - sum(seconds.values()):.1f} s, predict {predict:.1f} s, "
        f"test accuracy {model.score(*data[2:]):.4f}"
    )


def main() -> None:
    """Print one line per size."""
    parser = data_parser(__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[6_000, 60_000, 600_000])
    args = parser.parse_args()
    for count in args.rows:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "images.npy"
            write_images(path, load_images(args.data, "fashion-mnist").X_train, count)
            line, peak = in_own_process(measure, args.data, path)
        print(f"{count:,} rows: {line}, peak {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
