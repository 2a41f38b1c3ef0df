"""The whole job on a small data set: train, export, classify from shots."""

import io
from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure
from qiskit import qasm3
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from .._arrayfile import write_atomic
from ..estimators.cstar_encoder import CStarEncoder
from ..estimators.encoder_kernel import EncoderKernel
from ..estimators.fidelity_svc import FidelitySVC
from ..plots import plot_kernel
from ..runtime.runner import Runner


def run_demo(folder: Path, *, shots: int, seed: int) -> Iterator[str]:
    """Write a circuit and a picture into ``folder``, and yield the report line by line."""
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.2, stratify=y, random_state=seed
    )
    yield f"Digits: {len(X_train):,} images to train on, {len(X_test)} to test"
    model = FidelitySVC(CStarEncoder(random_state=seed)).fit(X_train, y_train)
    yield f"Exact accuracy: {model.score(X_test, y_test):.3f}"
    runner = Runner("aer", shots=shots, seed=seed, method="few")
    sampled = model.score(X_test, y_test, runner=runner)
    yield f"Accuracy from shots on Aer ({shots:,} per circuit): {sampled:.3f}"
    yield f"RBF SVM accuracy (classical): {SVC().fit(X_train, y_train).score(X_test, y_test):.3f}"

    (circuit,) = model.encoder_.to_circuits(X_test[:1], elementary=True)
    gates = circuit.num_nonlocal_gates()
    yield f"Two-qubit gates: {gates} per state on {circuit.num_qubits} qubits"
    write_atomic(folder / "circuit.qasm", qasm3.dumps(circuit).encode())
    yield f"Wrote {folder / 'circuit.qasm'}"

    figure = Figure(figsize=(5.5, 4.6), layout="constrained")
    ax = figure.subplots()
    image = plot_kernel(ax, EncoderKernel(model.encoder_).evaluate(X_test), y_test)
    ax.set_title("Fidelity kernel of the test digits")
    figure.colorbar(image, label="fidelity")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    write_atomic(folder / "kernel.png", picture.getvalue())
    yield f"Wrote {folder / 'kernel.png'}"
