"""Times beside the peers', in one run. Use an idle machine."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import qc_cstar_qiskit as qc

from .common import data_parser, in_own_process, load_images, random_states, timed


def exact_kernel(data: list[Path]) -> Iterator[str]:
    """A 2,000 × 2,000 kernel between two sets of given complex states."""
    from qiskit import QuantumCircuit
    from qiskit.circuit import Parameter
    from qiskit.quantum_info import Statevector
    from qiskit_machine_learning.kernels import FidelityStatevectorKernel

    class GivenStates(FidelityStatevectorKernel):
        """The stock kernel, handed the states so that it simulates nothing."""

        def _get_statevector_(self, param_values: tuple[float]) -> np.ndarray:
            return Statevector(states[int(param_values[0])]).data

    lookup, indices = QuantumCircuit(1), np.arange(4000.0)[:, None]
    lookup.ry(Parameter("row"), 0)
    for qubits in (4, 7, 10):
        states = random_states(4000, qubits)
        left, right = states[:2000], states[2000:]
        kernel = qc.EncoderKernel(qc.AmplitudeEncoder().fit(left))
        # In turns, since the cost of fresh memory drifts and is much of a short call.
        calls = partial(kernel.evaluate, left, right), partial(np.matmul, left.conj(), right.T)
        ours, bare = np.median([[timed(call, 3)[0] for call in calls] for _ in range(7)], axis=0)
        matrix = calls[0]()
        peer = GivenStates(feature_map=lookup)
        stock, expected = timed(partial(peer.evaluate, indices[:2000], indices[2000:]))
        np.testing.assert_allclose(matrix, expected, atol=1e-12)
        yield (
            f"{qubits} qubits: {ours * 1e3:.0f} ms; bare product {bare * 1e3:.0f} ms "
            f"(ours takes {ours / bare:.2f}×); stock {stock:.1f} s ({stock / ours:.0f}× ours)"
        )


def _fit_svm(data: list[Path], peer: bool) -> str:
    X, y, X_test, y_test = load_images(data, "fashion-mnist")
    if peer:
        from sklearnex.svm import SVC

        model = SVC(kernel="poly", degree=2, gamma=1)
        rows = (images.reshape(len(images), -1).astype(np.float32) for images in (X, X_test))
        X, X_test = (row / np.linalg.norm(row, axis=1, keepdims=True) for row in rows)
    else:
        model = qc.FidelitySVC(qc.AmplitudeEncoder())
    seconds, accuracy = timed(lambda: model.fit(X, y).score(X_test, y_test))
    return f"{'intelex' if peer else 'ours'}: {seconds:.1f} s, accuracy {accuracy}"


def svm(data: list[Path]) -> Iterator[str]:
    """Fit and predict on all of Fashion-MNIST, amplitude-encoded, each in a process of its own."""
    for peer in (False, True):
        yield "{}, {:.2f} GB".format(*in_own_process(_fit_svm, data, peer))


def _default_model(data: list[Path]) -> tuple["qc.FidelitySVC", np.ndarray]:
    """One epoch on all rows: the default's size, with more support vectors than a full run's."""
    X, y, X_test, _ = load_images(data, "fashion-mnist")
    return qc.FidelitySVC(qc.CStarEncoder(epochs=1, random_state=0)).fit(X, y), X_test


def default_model(data: list[Path]) -> Iterator[str]:
    """Export, one-row prediction, and a 100 × 100 kernel from 1,024 shots on Aer."""
    from qiskit_aer.primitives import SamplerV2
    from qiskit_machine_learning.kernels import FidelityQuantumKernel
    from qiskit_machine_learning.state_fidelities import ComputeUncompute

    model, X = _default_model(data)
    encoder = model.encoder_
    yield f"to_circuits: {2000 / timed(lambda: encoder.to_circuits(X[:2000]), 3)[0]:.0f} a second"
    yield f"predict, one row: {timed(lambda: model.predict(X[:1]), 200)[0] * 1e3:.2f} ms"
    left, right = X[:100], X[100:200]
    exact = qc.EncoderKernel(encoder).evaluate(left, right)
    peer = FidelityQuantumKernel(
        feature_map=encoder.feature_map(), fidelity=ComputeUncompute(SamplerV2(default_shots=1024))
    )
    seconds, matrix = timed(lambda: qc.EncoderKernel(encoder, qc.Runner()).evaluate(left, right))
    yield f"sampled kernel, ours: {seconds:.1f} s, RMS error {np.std(matrix - exact):.4f}"
    # The stock kernel sends one pub per entry, so a slice of 400 entries stands for the whole.
    seconds, _ = timed(lambda: peer.evaluate(encoder.angles(left[:20]), encoder.angles(right[:20])))
    yield f"sampled kernel, stock: {seconds:.1f} s for 20 × 20, so {25 * seconds:.0f} s"


def command_line(data: list[Path]) -> Iterator[str]:
    """The command's start-up, and the demo."""
    with tempfile.TemporaryDirectory() as folder:
        for argument, repeats in ("--help", 9), ("demo", 1):
            command = [Path(sys.executable).with_name("qc-cstar"), argument]
            call = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
            yield f"qc-cstar {argument}: {timed(call, repeats)[0]:.2f} s"


def main() -> None:
    """Run the chosen benchmarks."""
    cases = {case.__name__: case for case in (svm, exact_kernel, default_model, command_line)}
    parser = data_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=list(cases), default=list(cases))
    args = parser.parse_args()
    for name in filter(args.only.__contains__, cases):
        for line in cases[name](args.data):
            print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
