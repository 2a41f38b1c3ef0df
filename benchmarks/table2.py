"""The paper's table 2: an SVM on the states of its 10-qubit encoder, trained with its loss."""

from functools import partial

from sklearn.frozen import FrozenEstimator

from qc_cstar_qiskit import CStarEncoder, FidelitySVC

from .common import Split, cell_parser, load_images, timed
from .paper import TABLE_2, hidden_layers

# The first rate is the paper's. The SVM's C is too.
TRAINING = {
    "normalize": {"learning_rate": 1e-4, "epochs": 1},
    "scale": {"learning_rate": 1e-3, "epochs": 1},
}


def measure(activation: str, data: Split, seed: int) -> dict[str, float]:
    """Train the encoder without labels, then fit and score the SVM."""
    train, test = (X.reshape(len(X), -1) for X in (data.X_train, data.X_test))
    encoder = CStarEncoder(
        num_qubits=10,
        ansatz="dense",
        num_layers=4,
        objective="reconstruct",
        loss="probabilities",
        activation=activation,
        front_end=hidden_layers(512, seed),
        random_state=seed,
        **TRAINING[activation],
    )
    encoder_seconds, _ = timed(partial(encoder.fit, train))
    model = FidelitySVC(FrozenEstimator(encoder))
    svm_seconds, accuracy = timed(lambda: model.fit(train, data.y_train).score(test, data.y_test))
    return {"accuracy": accuracy, "encoder seconds": encoder_seconds, "SVM seconds": svm_seconds}


def main() -> None:
    """Print one line per cell."""
    parser = cell_parser(__doc__, "table2.json")
    parser.add_argument("--activations", nargs="+", choices=TRAINING, default=list(TRAINING))
    args = parser.parse_args()
    for activation in args.activations:
        for name in args.sets:
            data = load_images(args.data, name, validate=args.validate)
            args.results(
                f"{name} {activation}{' validation' * args.validate}",
                partial(measure, activation, data, seed=0),
                paper=TABLE_2[name][activation],
            )


if __name__ == "__main__":
    main()
