"""Exporting circuits, and running them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import StatePreparation, UnitaryGate
from qiskit.quantum_info import random_unitary
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qc_cstar_qiskit as qc

from ..common import random_states
from .jobs import Job, blobs

QISKIT = "peer: Qiskit"


def _synthesize(gate: Callable[[np.ndarray], Any], arrays: Any) -> None:
    for array in arrays:
        circuit = QuantumCircuit(len(array).bit_length() - 1)
        circuit.append(gate(array), circuit.qubits)
        transpile(circuit, basis_gates=["u3", "cx"], optimization_level=0)


def _bind(template: QuantumCircuit, angles: np.ndarray) -> list[QuantumCircuit]:
    return [template.assign_parameters(row) for row in angles]


def export() -> Iterator[Job]:
    """Circuits of elementary gates. ``compile_states`` spends time to save gates."""
    X, y = blobs(1_500, (20,), 4)
    encoder = qc.CStarEncoder(5, num_layers=3, epochs=1).fit(X, y)
    for part in X[:1], X:
        ours = partial(encoder.to_circuits, part, elementary=True)
        floor = partial(_bind, encoder.feature_map(), encoder.angles(part))
        yield Job(f"to_circuits {len(part)}, line", ours, "floor: assign_parameters", floor)
    for rows, qubits in (1, 3), (200, 6), (1, 11):
        states = random_states(rows, qubits)
        ours = partial(qc.AmplitudeEncoder().fit(states).to_circuits, states, elementary=True)
        if rows == 1:
            ours = partial(qc.state_circuit, states[0], elementary=True)
        peer = partial(_synthesize, StatePreparation, states[:10])
        yield Job(f"exact states {rows} × {qubits} qubits", ours, QISKIT, peer, max(1, rows / 10))
    for qubits in 2, 5:
        matrix = random_unitary(2**qubits, seed=0).data
        ours = partial(qc.unitary_circuit, matrix, elementary=True)
        yield Job(
            f"unitary_circuit {qubits} qubits",
            ours,
            QISKIT,
            partial(_synthesize, UnitaryGate, [matrix]),
        )
    for rows, qubits, budget in (1, 3, None), (24, 6, None), (24, 8, 20):
        states = random_states(rows, qubits)
        ours = partial(qc.compile_states, states, max_cx=budget)
        floor = "floor: Qiskit's longer circuits", partial(_synthesize, StatePreparation, states)
        yield Job(f"compile_states {rows} × {qubits} qubits, max_cx={budget}", ours, *floor)


def _run(simulator: AerSimulator, circuits: list[QuantumCircuit]) -> None:
    simulator.run(circuits, shots=1024).result().get_counts()


def runner() -> Iterator[Job]:
    """Runs, beside Aer's time for as many circuits that are already bound and transpiled."""
    X, y = blobs(600, (20,), 4)
    model = qc.FidelitySVC(qc.CStarEncoder(3, epochs=2)).fit(X, y)
    net = qc.CStarClassifier(epochs=1).fit(X, y)
    noisy = AerSimulator.from_backend(FakeManilaV2())
    for name, simulator, many in ("aer", AerSimulator(), 60), ("fake_manila", noisy, 12):
        runner = qc.Runner(name)

        def floor(circuit: QuantumCircuit, count: int, on: Any = simulator) -> tuple[str, partial]:
            return "floor: Aer", partial(_run, on, [transpile(circuit, on)] * count)

        circuits = [c.measure_all(inplace=False) for c in model.encoder_.to_circuits(X[:many])]
        for rows in 1, many:
            ours = partial(runner.sample, circuits[:rows])
            yield Job(f"{name} sample {rows}", ours, *floor(circuits[0], rows))
            ours, plan = (
                partial(model.predict, X[:rows], runner=runner),
                model.plan(X[:rows], runner),
            )
            yield Job(f"{name} SVM predict {rows}", ours, *floor(circuits[0], plan.num_circuits))
        ours, circuit = partial(net.predict, X[:many], runner=runner), net.to_circuits(X[:1])[0]
        yield Job(f"{name} classifier predict {many}", ours, *floor(circuit, 4 * many))
        kernel = qc.EncoderKernel(model.encoder_, runner)
        ours, count = partial(kernel.evaluate, X[:many]), kernel.plan(X[:many]).num_circuits
        yield Job(f"{name} kernel {many} × {many}", ours, *floor(circuits[0], count))
