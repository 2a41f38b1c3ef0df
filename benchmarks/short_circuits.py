"""``compile_states``: gates for exact states, fidelity within a budget, and accuracy after it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import StatePreparation
from qiskit.quantum_info import Statevector
from qiskit.transpiler import CouplingMap

from qc_cstar_qiskit import AmplitudeEncoder, FidelitySVC, Runner, compile_states

from .common import IMAGE_SETS, data_parser, load_images, random_states, timed


def qiskits_circuit(state: np.ndarray, *, line: bool) -> QuantumCircuit:
    """Return Qiskit's preparation. On a line it may leave the qubits in any order."""
    circuit = QuantumCircuit(len(state).bit_length() - 1)
    circuit.append(StatePreparation(state), circuit.qubits)
    coupling = CouplingMap.from_line(circuit.num_qubits) if line else None
    return transpile(circuit, basis_gates=["u3", "cx"], coupling_map=coupling, seed_transpiler=0)


def mnist_states(data: list[Path], count: int) -> np.ndarray:
    """Return the first MNIST test images as states."""
    return AmplitudeEncoder().fit_transform(load_images(data, "mnist").X_test[:count])


def exact(data: list[Path]) -> Iterator[str]:
    """CX gates for random complex states on a line."""
    for qubits, count in (4, 100), (5, 100), (7, 20), (8, 4), (9, 2), (10, 2):
        states = random_states(count, qubits)
        seconds, results = timed(partial(compile_states, states, coupling="line"))
        gates, worst = [r.num_cx for r in results], max(1 - r.fidelity for r in results)
        peer = [
            qiskits_circuit(states[0], line=line).num_nonlocal_gates() for line in (False, True)
        ]
        yield (
            f"{qubits} qubits, {count} states: mean {np.mean(gates):.1f}, most {max(gates)}, "
            f"infidelity {worst:.0e}, {seconds / count:.2f} s each; Qiskit {peer}"
        )


def images(data: list[Path]) -> Iterator[str]:
    """Mean fidelity of 100 MNIST test images at 132 CX."""
    states = mnist_states(data, 100)
    seconds, results = timed(partial(compile_states, states, max_cx=132))
    yield f"own layouts: {np.mean([r.fidelity for r in results]):.4f}, {seconds / 100:.2f} s each"
    encoder = AmplitudeEncoder(max_cx=132).fit(load_images(data, "mnist").X_train)
    seconds, near = timed(partial(encoder.transform, states.real[:, :784]))
    fidelity = np.mean(np.abs(np.vecdot(near, states)) ** 2)
    yield f"one shared layout: {fidelity:.4f}, {seconds / 100:.2f} s each"


def picture(data: list[Path]) -> Iterator[str]:
    """Draw fidelity against CX gates, into ``fidelity.png``."""
    cases = [
        ("20 MNIST images, any coupling", mnist_states(data, 20), "all", (4, 16, 32, 64, 132, 256)),
        ("8 random 7-qubit states, line", random_states(8, 7), "line", (4, 8, 16, 32, 48, 66)),
    ]
    figure = Figure(figsize=(8, 3.3), layout="constrained")
    for ax, (title, states, coupling, budgets) in zip(
        figure.subplots(1, 2, sharey=True), cases, strict=True
    ):
        runs = (compile_states(states, max_cx=budget, coupling=coupling) for budget in budgets)
        gates, fidelities = np.transpose(
            [np.mean([(r.num_cx, r.fidelity) for r in run], 0) for run in runs]
        )
        peer = np.mean(
            [qiskits_circuit(s, line=coupling == "line").num_nonlocal_gates() for s in states[:4]]
        )
        ax.plot(gates, fidelities, "o-", label="compile_states")
        ax.plot([peer], [1], "s", label=f"Qiskit, exact: {peer:,.0f} CX")
        ax.set(title=title, xscale="log", xlabel="CX gates", ylim=(0, 1.05))
        ax.grid(alpha=0.3)
        ax.legend(loc="lower right")
        yield f"{title}: {gates.round().tolist()}, {fidelities.round(3).tolist()}, Qiskit {peer}"
    figure.axes[0].set_ylabel("mean fidelity")
    figure.savefig("fidelity.png", dpi=100)


def self_overlap(data: list[Path]) -> Iterator[str]:
    """A random 7-qubit state followed by its inverse on FakeBoston: raw counts of 4,096 shots."""
    (state,), runner = random_states(1, 7), Runner("fake_boston", shots=4096, seed=0)
    ours = compile_states(state, coupling="line")[0].circuit
    for name, half in ("ours", ours), ("Qiskit's", qiskits_circuit(state, line=False)):
        circuit = half.copy()
        circuit.barrier()
        circuit.compose(half.inverse(), inplace=True)
        share = runner.sample(circuit)[0]["0" * 7] / 4096
        yield f"{name}: {share:.2f}, with {runner.plan(circuit).two_qubit_gates} two-qubit gates"


def accuracy(data: list[Path]) -> Iterator[str]:
    """The fidelity SVM on 65-CX circuits' states: the first 2,000 training and 500 test images."""
    for name in IMAGE_SETS:
        X, y, X_test, y_test = load_images(data, name)
        states = AmplitudeEncoder().fit_transform(np.concatenate([X[:2000], X_test[:500]]))
        seconds, results = timed(partial(compile_states, states, max_cx=65))
        near = np.array([Statevector(result.circuit).data for result in results])
        scores = [
            FidelitySVC(AmplitudeEncoder())
            .fit(rows[:2000], y[:2000])
            .score(rows[2000:], y_test[:500])
            for rows in (near, states)
        ]
        fidelity = np.mean([result.fidelity for result in results])
        yield f"{name}: compiled, exact {scores}; fidelity {fidelity:.3f}; {seconds:.0f} s"


def main() -> None:
    """Run the chosen benchmarks."""
    cases = {case.__name__: case for case in (exact, images, picture, self_overlap, accuracy)}
    parser = data_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=list(cases), default=list(cases))
    args = parser.parse_args()
    for name in args.only:
        for line in cases[name](args.data):
            print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
