"""What a call asks a device to run, in a form that can be cut into jobs and recognised again."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, qasm3, transpile

from .compiling import Compiled


class Pub(NamedTuple):
    """A compiled circuit, and a row of values for each time it runs, if it has parameters.

    Its result is a dictionary of counts or, with ``values``, an array of counts for each row.
    """

    compiled: Compiled
    values: np.ndarray | None = None


@dataclass(frozen=True)
class Sweep:
    """One template, run for many pairs of a state and a probe.

    Attributes:
        template: From ``circuits.measurements``.
        states: Rows of angles for its first half.
        probes: Rows of angles for its second half.
        pairs: ``state * len(probes) + probe`` for each run.
    """

    template: QuantumCircuit
    states: np.ndarray
    probes: np.ndarray
    pairs: np.ndarray

    def pub(self, compiled: Compiled, runs: slice) -> Pub:
        """Return the runs in ``runs`` as one broadcast pub."""
        states, probes = np.divmod(self.pairs[runs], len(self.probes))
        values = np.hstack([self.states[states], self.probes[probes]])
        # Transpiling can remove an angle that has no effect.
        return Pub(compiled, values[:, [angle.index for angle in compiled.runnable.parameters]])


def content_key(settings: Any, circuits: Sequence[QuantumCircuit], *arrays: np.ndarray) -> str:
    """Return a hash of the work as it was asked for.

    Compiled circuits are not hashed: they change with each calibration of the device.
    """
    digest = hashlib.sha256(repr(settings).encode())
    for circuit in circuits:
        if not circuit.has_control_flow_op():
            circuit = transpile(circuit, basis_gates=["u", "cx"], optimization_level=0)
        digest.update(qasm3.dumps(circuit, disable_constants=True, allow_aliasing=True).encode())
    for array in arrays:
        digest.update(f"{array.dtype.name}{list(array.shape)}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]


def read_circuit(index: int, circuit: Any) -> QuantumCircuit:
    """Return a user's circuit, measured, on registers with fixed names."""
    if not isinstance(circuit, QuantumCircuit):
        raise TypeError(
            f"circuits[{index}] must be a QuantumCircuit; got {type(circuit).__name__}."
        )
    if circuit.num_parameters:
        raise ValueError(
            f"circuits[{index}] has {circuit.num_parameters} free parameters. "
            "Bind them with assign_parameters."
        )
    if not circuit.num_qubits or (circuit.num_clbits and not any(g.clbits for g in circuit.data)):
        raise ValueError(f"circuits[{index}] measures nothing. Add measurements.")
    # In a transpiled circuit, the qubits to read are those where the user's own ended up.
    layout = circuit.layout
    ends = range(circuit.num_qubits) if layout is None else layout.final_index_layout()
    sizes = _register_sizes(circuit) or [len(ends)]
    registers = [ClassicalRegister(size, f"c{index}") for index, size in enumerate(sizes)]
    plain = QuantumCircuit(QuantumRegister(circuit.num_qubits, "q"), *registers)
    plain.compose(circuit, inplace=True, copy=False)
    if not circuit.num_clbits:
        plain.barrier(ends)
        plain.measure(ends, plain.clbits)
    return plain


def with_registers(counts: dict[str, int], circuit: QuantumCircuit) -> dict[str, int]:
    """Put a space between the registers in each key, as Qiskit does."""
    if len(sizes := _register_sizes(circuit)) < 2:
        return counts
    ends = np.cumsum([0, *sizes[::-1]])
    return {
        " ".join(map(key.__getitem__, map(slice, ends, ends[1:]))): n for key, n in counts.items()
    }


def _register_sizes(circuit: QuantumCircuit) -> list[int]:
    """Return the classical registers' sizes, or one size if they do not simply tile the bits."""
    tiled = [bit for register in circuit.cregs for bit in register] == circuit.clbits
    return [len(r) for r in circuit.cregs if len(r)] if tiled else [circuit.num_clbits]
