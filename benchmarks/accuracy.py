"""Test accuracy on whole image sets, of our models and of the baselines beside them."""

from functools import partial
from pathlib import Path

import numpy as np
import torch

from qc_cstar_qiskit import CStarEncoder, FidelitySVC, nn, save
from qc_cstar_qiskit.estimators import recipe

from .common import IMAGE_SETS, Split, data_parser, load_images, timed

ENCODERS: dict[str, dict] = {
    "default": {},
    "cz": {"entangler": "cz"},
    "no-entangler": {"entangler": None},
    "reconstruct": {"objective": "reconstruct", "ansatz": "dense", "num_qubits": 7},
    "reconstruct-line": {"objective": "reconstruct"},
    "reconstruct-no-entangler": {"objective": "reconstruct", "entangler": None},
}


class Softmax(torch.nn.Module):
    """The default encoder's scaling and front end, with an ordinary softmax head."""

    def __init__(self, X: np.ndarray) -> None:
        super().__init__()
        shape = (1, *X.shape[1:])
        sizes = recipe.choose_front_end("auto", shape, supervised=True, augment=True)
        del sizes["kind"]
        self.standardize = nn.Standardize(shape)
        self.standardize.fit(X)
        self.front_end = nn.ConvFrontEnd(**sizes, num_outputs=10)

    def logits(self, X: torch.Tensor) -> torch.Tensor:
        return self.front_end(self.standardize(X).float())

    def forward(self, X: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        loss = torch.nn.functional.cross_entropy
        return loss(self.logits(X), y, reduction="none", label_smoothing=0.1)


def softmax(data: Split, seed: int) -> float:
    """Train the softmax baseline with the encoder's loop, for as many epochs."""
    torch.manual_seed(seed)
    model = Softmax(data.X_train)
    nn.train(model, data[:2], epochs=recipe.choose_epochs(len(data.X_train)))
    with torch.no_grad():
        logits = torch.cat([model.logits(X) for X in torch.tensor(data.X_test).split(250)])
    return float(np.mean(logits.argmax(1).numpy() == data.y_test))


def rbf(data: Split, seed: int) -> float:
    """Fit an RBF SVM to the pixels. Intel's build solves the same problem as libsvm, sooner."""
    from sklearnex.svm import SVC

    train, test = (X.reshape(len(X), -1).astype(np.float32) / 255 for X in data[::2])
    return SVC(C=10, random_state=seed).fit(train, data.y_train).score(test, data.y_test)


def ours(settings: dict, path: Path | None, data: Split, seed: int) -> float:
    """Fit ``FidelitySVC`` with only ``settings`` changed from the defaults."""
    model = FidelitySVC(CStarEncoder(random_state=seed, **settings)).fit(*data[:2])
    if path is not None:
        save(model, path)
    return model.score(*data[2:])


def main() -> None:
    """Print one line per model and data set."""
    baselines = {"softmax": softmax, "rbf": rbf}
    names = [*ENCODERS, *baselines]
    parser = data_parser(__doc__)
    parser.add_argument("--models", nargs="+", choices=names, default=names)
    parser.add_argument("--sets", nargs="+", choices=IMAGE_SETS, default=IMAGE_SETS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--validate", action="store_true", help="score on held-out training rows")
    parser.add_argument("--save", type=Path, help="a folder for the fitted models")
    args = parser.parse_args()
    for name in args.models:
        for image_set in args.sets:
            data = load_images(args.data, image_set, validate=args.validate)
            path = args.save and args.save / f"{name}-{image_set}.safetensors"
            run = baselines.get(name) or partial(ours, ENCODERS[name], path)
            seconds, accuracy = timed(partial(run, data, args.seed))
            threads = torch.get_num_threads()
            print(f"{name} {image_set}: {accuracy:.4f}, {seconds:.0f} s, {threads=}", flush=True)


if __name__ == "__main__":
    main()
