"""A circuit compiled for a device, and what one run of it costs."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import PassManager, Target, generate_preset_pass_manager
from qiskit.utils import apply_prefix

from .devices import Device
from .placement import cut_target, error_of

# Control-system instructions per gate, for IBM's limit on each qubit's total in a job. The
# figures are generous: gates not listed count as two-qubit gates, and each circuit starts with 50.
_INSTRUCTIONS = {"barrier": 0, "rz": 1, "delay": 1, "sx": 2, "x": 2, "measure": 10, "reset": 20}

Passes = Callable[[tuple[int, ...]], PassManager]


@dataclass(frozen=True)
class Compiled:
    """A circuit in a device's own gates.

    Attributes:
        circuit: On ``qubits`` alone, renumbered from 0.
        runnable: As the backend takes it.
        qubits: The device's qubits.
        measured: For each classical bit, the qubit of ``circuit`` last measured into it.
        two_qubit_gates: Their number.
        fidelity: The chance that no gate or measurement fails, from the reported errors.
        seconds: The duration of one shot.
        instructions: Control-system instructions on the busiest qubit.
    """

    circuit: QuantumCircuit
    runnable: QuantumCircuit
    qubits: tuple[int, ...]
    measured: dict[int, int]
    two_qubit_gates: int
    fidelity: float
    seconds: float
    instructions: int


def compile_circuit(circuit: QuantumCircuit, device: Device) -> Compiled:
    """Return ``compile_circuits``' result for one circuit that is not placed."""
    return compile_circuits([circuit], device, [False])[0]


def compile_circuits(
    circuits: Sequence[QuantumCircuit], device: Device, placed: Sequence[bool]
) -> list[Compiled]:
    """Transpile measured circuits onto good qubits, and check them against the instruction set.

    A ``placed`` circuit was transpiled for this device already, and keeps its qubits and gates.

    Raises:
        ValueError: If the device is too small, or a placed circuit is not in its instruction set.
    """
    passes = cache(partial(_passes, device))  # Building them takes longer than running them.
    return [_compile(*pair, device, passes) for pair in zip(circuits, placed, strict=True)]


def _compile(circuit: QuantumCircuit, placed: bool, device: Device, passes: Passes) -> Compiled:
    if device.kind == "aer":
        qubits = device.place(circuit.num_qubits)
        small = runnable = passes(qubits).run(circuit)
    else:
        if placed:
            runnable, (small, qubits) = circuit, _without_idle_qubits(circuit)
        else:
            small, qubits = _transpile(circuit, device.place(circuit.num_qubits), passes)
            runnable = QuantumCircuit(max(device.target.num_qubits or 0, len(qubits)))
            runnable.add_bits(small.clbits)
            for register in small.cregs:
                runnable.add_register(register)
            runnable.compose(small, qubits, small.clbits, inplace=True)
        # The IBM client does not check this, and a fake device runs wrong gates without noise.
        from qiskit_ibm_runtime.utils import validate_isa_circuits

        if device.target.num_qubits:  # The check cannot take a simulator of unlimited width.
            validate_isa_circuits([runnable], device.target)
    return _describe(small, small if device.kind == "fake" else runnable, qubits, device)


def _passes(device: Device, qubits: tuple[int, ...]) -> PassManager:
    target = device.target
    if device.kind != "aer" and target.build_coupling_map() is not None:
        target = cut_target(target, qubits)
    return generate_preset_pass_manager(2 if device.noisy else 0, target=target, seed_transpiler=0)


def _transpile(
    circuit: QuantumCircuit, qubits: tuple[int, ...], passes: Passes
) -> tuple[QuantumCircuit, tuple[int, ...]]:
    result = passes(qubits).run(circuit)
    result.global_phase = 0
    if result.num_qubits > len(qubits):
        return _without_idle_qubits(result)
    return result, qubits


def _without_idle_qubits(circuit: QuantumCircuit) -> tuple[QuantumCircuit, tuple[int, ...]]:
    busy = {
        q for gate in circuit.data if gate.name not in ("barrier", "delay") for q in gate.qubits
    }
    kept = [qubit for qubit in circuit.qubits if qubit in busy]
    small = QuantumCircuit(kept, circuit.clbits, *circuit.cregs)
    for gate in circuit.data:
        used = [qubit for qubit in gate.qubits if qubit in busy]
        if used and gate.name == "barrier":
            small.barrier(used, label=gate.label)
        elif used:
            small.append(gate)
    return small, tuple(circuit.find_bit(qubit).index for qubit in kept)


def _describe(
    circuit: QuantumCircuit, runnable: QuantumCircuit, qubits: tuple[int, ...], device: Device
) -> Compiled:
    clocks, instructions = [0.0] * len(qubits), np.full(len(qubits), 50)
    two_qubit_gates, survival = 0, []
    for gate, places, times in _walk(circuit, range(len(qubits)), 1):
        two_qubit_gates += times * (
            len(places) > 1 and gate.name != "barrier" and not gate.is_control_flow()
        )
        if device.kind == "aer":
            continue
        if gate.name == "while_loop" and device.real:
            raise ValueError("The cost of a while_loop cannot be known in advance. Use a for_loop.")
        group = tuple(qubits[place] for place in places)
        survival.append((1 - error_of(device.target, gate.name, group)) ** times)
        end = max(clocks[place] for place in places) + times * _seconds(gate, group, device.target)
        for place in places:
            clocks[place] = end
            instructions[place] += times * _INSTRUCTIONS.get(gate.name, 5)
    measured = {
        circuit.find_bit(gate.clbits[0]).index: circuit.find_bit(gate.qubits[0]).index
        for gate in circuit.data
        if gate.name == "measure"
    }
    return Compiled(
        circuit=circuit,
        runnable=runnable,
        qubits=qubits,
        measured=measured,
        two_qubit_gates=two_qubit_gates,
        fidelity=math.prod(survival, start=1.0),
        seconds=max(clocks),
        instructions=int(instructions.max()),
    )


def _walk(
    circuit: QuantumCircuit, places: Sequence[int], times: int
) -> Iterator[tuple[Any, list[int], int]]:
    """Yield each instruction with its qubits and how often it runs, counting every branch."""
    for gate in circuit.data:
        own = [places[circuit.find_bit(qubit).index] for qubit in gate.qubits]
        if own:
            yield gate, own, times
        if gate.is_control_flow():
            turns = len(gate.operation.params[0]) if gate.name == "for_loop" else 1
            for block in gate.operation.blocks:
                yield from _walk(block, own, times * turns)


def _seconds(gate: Any, qubits: tuple[int, ...], target: Target) -> float:
    if gate.name != "delay":
        return getattr(target.get(gate.name, {}).get(qubits), "duration", None) or 0.0
    duration, unit = gate.operation.duration, gate.operation.unit
    if unit == "expr":  # A stretch fills time that other gates already take.
        return 0.0
    return duration * (target.dt or 0.0) if unit == "dt" else apply_prefix(duration, unit)
