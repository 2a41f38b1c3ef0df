"""Which of a device's qubits to use."""

import math
from collections import defaultdict
from collections.abc import Sequence

from qiskit.circuit import Gate
from qiskit.transpiler import Target

# A coupler's error counts this many times a qubit's: a kernel circuit uses each about six times.
_USES = 6
_BEAM = 1000


def choose_qubits(target: Target, count: int) -> tuple[int, ...]:
    """Return ``count`` working qubits with little error: a line, or if none fits, a connected set.

    Raises:
        ValueError: If the device has no such set.
    """
    if target.num_qubits and count > target.num_qubits:
        raise ValueError(
            f"The circuit has {count} qubits and the backend only {target.num_qubits}. "
            "Use fewer qubits or a larger backend."
        )
    if target.build_coupling_map() is None:
        return tuple(range(count))
    costs = {
        qubit: _cost(target, "measure", (qubit,)) + 2 * _USES * _cost(target, "sx", (qubit,))
        for qubit in range(target.num_qubits)
    }
    links: dict[int, dict[int, float]] = defaultdict(dict)
    for name, qubits in _working(target):
        if qubits is not None and len(qubits) == 2:
            cost = min(
                _USES * _cost(target, name, qubits), links[qubits[0]].get(qubits[1], math.inf)
            )
            links[qubits[0]][qubits[1]] = links[qubits[1]][qubits[0]] = cost
    for line in True, False:
        beam: dict[tuple[int, ...], float] = {(qubit,): cost for qubit, cost in costs.items()}
        for _ in range(count - 1):
            grown = {
                (*chosen, new): total + cost + costs[new]
                for chosen, total in beam.items()
                for old in (chosen[-1:] if line else chosen)
                for new, cost in links[old].items()
                if new not in chosen
            }
            beam = dict(sorted(grown.items(), key=lambda item: item[::-1])[:_BEAM])
        if beam and min(beam.values()) < math.inf:
            return min(beam, key=beam.__getitem__)
    raise ValueError(f"The backend has no {count} connected, working qubits. Use fewer qubits.")


def cut_target(target: Target, qubits: Sequence[int]) -> Target:
    """Return the working part of ``target`` on ``qubits``, renumbered from 0."""
    places, known = {qubit: index for index, qubit in enumerate(qubits)}, target.qubit_properties
    cut = Target(
        num_qubits=len(qubits),
        dt=target.dt,
        granularity=target.granularity,
        min_length=target.min_length,
        pulse_alignment=target.pulse_alignment,
        acquire_alignment=target.acquire_alignment,
        qubit_properties=known and [known[qubit] for qubit in qubits],
    )
    kept: dict[str, dict] = defaultdict(dict)
    for name, group in _working(target):
        if group is None or places.keys() >= set(group):
            kept[name][group and tuple(places[qubit] for qubit in group)] = target[name][group]
    for name, properties in kept.items():
        operation = target.operation_from_name(name)
        if isinstance(operation, type):
            cut.add_instruction(operation, name=name)
        elif operation.num_qubits <= len(qubits):
            cut.add_instruction(operation, properties, name=name)
    return cut


def error_of(target: Target, name: str, qubits: tuple[int, ...] | None) -> float:
    """Return the reported error of an instruction, or 0 if there is none."""
    return getattr(target.get(name, {}).get(qubits), "error", None) or 0.0


def _cost(target: Target, name: str, qubits: tuple[int, ...]) -> float:
    error = error_of(target, name, qubits)
    return -math.log1p(-error) if error < 0.5 else math.inf


def _working(target: Target) -> list[tuple[str, tuple[int, ...] | None]]:
    # IBM's fractional gates take only some angles, which a template cannot promise.
    skipped = {"rx", "rzz"} if {"sx", "rz", "cz"} <= set(target.operation_names) else set()
    return [
        (name, qubits)
        for name in sorted(set(target.operation_names) - skipped)
        for qubits in target[name]
        if not isinstance(target.operation_from_name(name), Gate)
        or error_of(target, name, qubits) < 1
    ]
