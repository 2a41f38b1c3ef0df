"""The counts of a sweep on a simulator, without simulating every circuit.

The barrier splits each circuit in two, so an outcome's probability is ``Tr(E ρ)``: ``ρ`` is the
noisy state after the first half, and ``E`` the noisy measurement carried back through the second.
Each distinct half is simulated once, and the shots are drawn from those probabilities.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from .._checks import check_memory, row_blocks
from ..circuits.measurements import HALFWAY
from ..circuits.simulation import Step, channel_steps, evolve
from .compiling import Compiled
from .devices import Device
from .work import Sweep

MAX_EMULATED_QUBITS = 6
"""Beyond this, a probe's ``8**num_qubits`` coefficients cost more than running its circuits."""

# The Pauli coefficients of |0⟩⟨0| and |1⟩⟨1|.
_BITS = np.array([[1.0, 0, 0, 1], [1, 0, 0, -1]])


def can_emulate(compiled: Compiled) -> bool:
    """Return whether ``emulate`` is both exact and quicker for this circuit."""
    return (
        len(compiled.qubits) <= MAX_EMULATED_QUBITS and "delay" not in compiled.circuit.count_ops()
    )


def emulate(
    sweep: Sweep, compiled: Compiled, device: Device, shots: int, generator: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, probe by probe, the positions of its runs in ``sweep.pairs`` and their counts."""
    num_qubits = len(compiled.qubits)
    prepare, probe = _halves(sweep, compiled, device)
    state_ids, probe_ids = np.divmod(sweep.pairs, len(sweep.probes))
    used, state_ids = np.unique(state_ids, return_inverse=True)
    check_memory(8 * len(used) * 4**num_qubits, f"{len(used):,} noisy states", "Pass fewer rows.")
    start, states = reduce(np.kron, [_BITS[:1]] * num_qubits), np.empty((len(used), 4**num_qubits))
    for rows in row_blocks(*states.shape, entries=2**17):
        states[rows] = evolve(start, prepare, sweep.states[used[rows]], mixed=True)[:, 0]

    # Row k of `outcomes` reads the bits of k; `order` renumbers it from qubits to classical bits.
    outcomes = reduce(
        np.kron, [read.T @ _BITS / 2 for read in device.readout(compiled.qubits)[::-1]]
    )
    values = np.arange(2**num_qubits)
    order = sum(((values >> bit) & 1) << qubit for bit, qubit in compiled.measured.items())
    by_probe = np.argsort(probe_ids, kind="stable")
    probes, firsts = np.unique(probe_ids[by_probe], return_index=True)
    runs = np.split(by_probe, firsts[1:])
    for block in row_blocks(len(probes), outcomes.size, entries=2**17):
        angles = np.pad(sweep.probes[probes[block]], ((0, 0), (sweep.states.shape[1], 0)))
        effects = evolve(outcomes[order], probe, angles, mixed=True, backward=True)
        for effect, places in zip(effects, runs[block], strict=True):
            chances = np.maximum(states[state_ids[places]] @ effect.T, 0)
            yield places, generator.multinomial(shots, chances / chances.sum(1, keepdims=True))


def _halves(sweep: Sweep, compiled: Compiled, device: Device) -> list[list[Step]]:
    """Return the steps before and after the barrier, each gate followed by its noise."""
    circuit, parameters = compiled.circuit, sweep.template.parameters
    noise = device.simulator(compiled.qubits).options.noise_model
    labels = range(circuit.num_qubits) if device.kind == "fake" else compiled.qubits
    halves: list[list[Step]] = [[]]
    errors: dict[tuple[str, tuple[int, ...]], list[Step]] = {}
    for gate in circuit.data:
        qubits = tuple(circuit.find_bit(qubit).index for qubit in gate.qubits)
        if gate.name == "barrier":
            halves += [[]] if gate.label == HALFWAY else []
            continue
        if gate.name != "measure":
            halves[-1] += channel_steps(gate.operation, qubits, parameters)
        if noise is not None and (gate.name, qubits) not in errors:
            local = noise._local_quantum_errors.get(gate.name, {})
            default = noise._default_quantum_errors.get(gate.name)
            error = local.get(tuple(labels[qubit] for qubit in qubits), default)
            steps = [] if error is None else channel_steps(error.to_quantumchannel(), qubits, ())
            errors[gate.name, qubits] = steps
        halves[-1] += errors.get((gate.name, qubits), [])
    return halves
