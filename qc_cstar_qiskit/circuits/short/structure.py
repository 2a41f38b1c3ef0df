"""The parts of a state that cost next to nothing: products, and qubits that one gate frees."""

from dataclasses import dataclass, field
from itertools import permutations

import numpy as np

# The weight that one split may drop. A state has fewer splits than qubits.
_NEGLIGIBLE = 1e-13


@dataclass
class Parts:
    """A state is its ``cores``, each ``(qubits, amplitudes)``, and then ``links``.

    A link is ``("cx" or "cz", control, target)``.
    """

    cores: list[tuple[list[int], np.ndarray]] = field(default_factory=list)
    links: list[tuple[str, int, int]] = field(default_factory=list)


def take_apart(state: np.ndarray, coupling: str) -> Parts:
    """Split a state. On a line, each core is a run of neighbours and so is each link."""
    parts, waiting = Parts(), [(list(range(len(state).bit_length() - 1)), state)]
    while waiting:
        qubits, amplitudes = waiting.pop()
        count = len(qubits)
        sides = [list(range(cut)) for cut in range(1, count)]
        pairs = [(1, 0), (count - 2, count - 1)] if count > 1 else []
        if coupling == "all":
            sides += [[place] for place in range(1, count - 1)]
            pairs = list(permutations(range(count), 2))
        trials = [(side, None) for side in sides] + [
            ([pair[1]], (gate, *pair)) for gate in ("cx", "cz") for pair in pairs
        ]
        for side, link in trials:
            factors = _factor(amplitudes if link is None else _undo(amplitudes, *link), side)
            if factors is not None:
                if link is not None:
                    parts.links.insert(0, (link[0], qubits[link[1]], qubits[link[2]]))
                inside = [qubits[place] for place in side]
                waiting += zip(
                    [inside, [q for q in qubits if q not in inside]], factors, strict=True
                )
                break
        else:
            parts.cores.append((qubits, amplitudes))
    return parts


def _undo(state: np.ndarray, gate: str, control: int, target: int) -> np.ndarray:
    indices = np.arange(len(state))
    if gate == "cz":
        return np.where(indices >> control & indices >> target & 1, -state, state)
    return state[indices ^ (indices >> control & 1) << target]


def _factor(state: np.ndarray, side: list[int]) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the states of the qubits ``side`` and of the others, if ``state`` is their product."""
    count = len(state).bit_length() - 1
    axes = [count - 1 - place for place in reversed(side)]
    matrix = np.moveaxis(state.reshape([2] * count), axes, range(len(side))).reshape(
        2 ** len(side), -1
    )
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return (left[:, 0], right[0]) if np.sum(values[1:] ** 2) < _NEGLIGIBLE else None
