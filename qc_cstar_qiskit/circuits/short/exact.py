"""Exact circuits with few CX gates."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from qiskit import QiskitError, QuantumCircuit, transpile
from qiskit.circuit.library import StatePreparation
from qiskit.transpiler import CouplingMap

from ..states import state_circuits
from ..unitaries import gate_circuit
from .layouts import wall_layout
from .newton import MAX_NEWTON_QUBITS, fewest_gates, fit_wall, sure_gates
from .results import CompiledState, finish
from .structure import Parts, take_apart

TOLERANCE = 1e-9
"""The infidelity below which a circuit counts as exact."""

# What each of a state's cores may lose.
_CORE_TOLERANCE = 1e-10


def exact_circuits(states: np.ndarray, coupling: str, device: str) -> list[CompiledState]:
    """Return the shortest exact circuit that we can find for each state."""
    split = [take_apart(state, coupling) for state in states]
    groups = defaultdict(list)
    for row, parts in enumerate(split):
        for qubits, amplitudes in parts.cores:
            groups[len(qubits)].append((row, qubits, amplitudes))
    circuits = [QuantumCircuit(states.shape[1].bit_length() - 1) for _ in states]
    for group in groups.values():
        cores = _cores(np.array([amplitudes for *_, amplitudes in group]), coupling, device)
        for (row, qubits, _), core in zip(group, cores, strict=True):
            circuits[row].compose(core, qubits, inplace=True)
    results = []
    for circuit, parts, state in zip(circuits, split, states, strict=True):
        for gate, control, target in parts.links:
            getattr(circuit, gate)(control, target)
        options = [finish(circuit, state), *_qiskits_own(state, parts, coupling)]
        if coupling == "line" and least_gates(take_apart(state, "all")) < least_gates(parts):
            # It comes apart further between distant qubits, which routing can bring together.
            options.append(
                finish(_route(exact_circuits(state[None], "all", device)[0].circuit, "line"), state)
            )
        results.append(_shortest(options))
    return results


def least_gates(parts: Parts) -> int:
    """Return the count below which we do not look for an exact circuit."""
    return len(parts.links) + sum(fewest_gates(len(qubits)) for qubits, _ in parts.cores)


def _cores(states: np.ndarray, coupling: str, device: str) -> list[QuantumCircuit]:
    num_qubits, found = states.shape[1].bit_length() - 1, {}
    for count, seed, real in _attempts(num_qubits, not np.iscomplexobj(states)):
        if not (rows := [row for row in range(len(states)) if row not in found]):
            break
        targets = states[rows] if real else states[rows] + 0j
        angles, errors = fit_wall(targets, count, seed=seed, device=device)
        layout = wall_layout(num_qubits, count, real=real)
        for row, values, error in zip(rows, angles, errors, strict=True):
            if error < _CORE_TOLERANCE:
                found[row] = layout.circuit(values.reshape(-1).tolist())
    circuits = []
    for row, state in enumerate(states):
        fitted = found.get(row)
        if fitted is None or fitted.num_nonlocal_gates() > 2**num_qubits - num_qubits - 1:
            options = [finish(c, state) for c in _analytic(state, coupling, device)]
            fitted = _shortest(
                options + ([] if fitted is None else [finish(fitted, state)])
            ).circuit
        circuits.append(fitted)
    return circuits


def _attempts(num_qubits: int, real: bool) -> Iterator[tuple[int, int, bool]]:
    """Yield gate counts to try, fewest first, each with a seed and whether to stay real."""
    if not 2 <= num_qubits <= MAX_NEWTON_QUBITS:
        return
    sure = sure_gates(num_qubits)
    likely = {2: 1, 3: 3, 4: 7, 5: 15, 6: 31, 7: 63, 8: 131}[num_qubits]
    for count, seeds in (likely, range(4 if num_qubits < 6 else 1)), (sure, range(4, 7)):
        yield from ((count, seed, real) for seed in seeds)
    # Nearly degenerate states converge slowly, and more angles help them.
    yield from ((sure + sure * extra // 8, 7 + extra, False) for extra in range(5))


def _analytic(state: np.ndarray, coupling: str, device: str) -> Iterator[QuantumCircuit]:
    yield _route(state_circuits(state[None] + 0j, elementary=True)[0], coupling)
    if (num_qubits := len(state).bit_length() - 1) > MAX_NEWTON_QUBITS:
        # Prepare the Schmidt coefficients on the low half, copy them up, and turn each half.
        low = num_qubits // 2
        upper, values, lower = np.linalg.svd(state.reshape(-1, 2**low))
        circuit = QuantumCircuit(num_qubits)
        circuit.compose(_cores(values[None], coupling, device)[0], range(low), inplace=True)
        circuit.cx(range(low), range(low, 2 * low))
        for unitary, qubits in (lower.T, range(low)), (upper, range(low, num_qubits)):
            circuit.compose(gate_circuit(unitary + 0j, elementary=True), qubits, inplace=True)
        yield _route(circuit, coupling)


def _qiskits_own(state: np.ndarray, parts: Parts, coupling: str) -> Iterator[CompiledState]:
    """Yield Qiskit's circuit for a state with zeros or repeats, where it can drop gates."""
    sizes = np.round(np.abs(state), 7)
    if len(np.unique(sizes)) < len(sizes) and any(len(qubits) > 1 for qubits, _ in parts.cores):
        circuit, cleaned = QuantumCircuit(len(state).bit_length() - 1), np.where(sizes, state, 0)
        circuit.append(StatePreparation(cleaned, normalize=True), circuit.qubits)
        with suppress(QiskitError):
            flat = transpile(circuit, basis_gates=["u3", "cx"], optimization_level=1)
            yield finish(_route(flat, coupling), state)


def _route(circuit: QuantumCircuit, coupling: str) -> QuantumCircuit:
    """Put a preparation on a line so that its qubits end where they belong.

    They all start in ``|0⟩``, so where they start does not matter: route it backwards.
    """
    plain = circuit.copy_empty_like()
    for gate in circuit.data:
        if gate.name != "barrier":
            plain.append(gate)
    if coupling == "all" or circuit.num_qubits < 3:
        return plain
    options = {
        "coupling_map": CouplingMap.from_line(circuit.num_qubits),
        "initial_layout": list(range(circuit.num_qubits)),
        "basis_gates": ["u3", "cx"],
    }
    routed = (transpile(plain.inverse(), seed_transpiler=seed, **options) for seed in range(3))
    best = min(routed, key=QuantumCircuit.num_nonlocal_gates)
    return QuantumCircuit(circuit.num_qubits).compose(best).inverse()


def _shortest(options: list[CompiledState]) -> CompiledState:
    """Return the exact option with the fewest gates or, if there is none, the nearest."""
    return min(options, key=lambda o: (max(1 - o.fidelity, TOLERANCE / 2), o.num_cx))
