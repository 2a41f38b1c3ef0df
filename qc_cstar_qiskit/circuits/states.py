"""Circuits that prepare given states."""

from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Gate
from qiskit.circuit.library import StatePreparation

from .._checks import check_finite_rows, check_memory, check_qubits, numeric_array, row_blocks
from .._linalg import unit_rows
from .synthesis import preparation_angles, preparation_circuit

NORM_TOLERANCE = 1e-2
"""How far from 1 a state's length may be and still count as rounding (bfloat16 reaches 4e-3)."""

_BYTES_PER_AMPLITUDE = 400

# The transpiler cancels a circuit against its own inverse one layer per pass and gives up after
# 1,000 passes. Circuits deep enough for that end in a barrier, which stops it from starting.
_BARRIER_QUBITS = 9


class ExactStatePreparation(StatePreparation):
    """A ``StatePreparation`` that is right for every state and survives QPY and OpenQASM.

    Qiskit's own synthesis can prepare a wrong state when amplitudes span many decades, so the
    definition is ours, with the same ``2**n − n − 1`` two-qubit gates. OpenQASM has no complex
    gate parameters, so ``params`` holds the amplitudes' real parts and then, unless they are all
    zero, their imaginary parts. ``state`` gives the amplitudes.
    """

    def __init__(self, state: np.ndarray) -> None:
        super().__init__([1.0, 0.0])
        self.num_qubits = len(state).bit_length() - 1
        self._params_arg = None
        self._params = state.real.tolist() + (state.imag.tolist() if state.imag.any() else [])

    @property
    def state(self) -> np.ndarray:
        """The amplitudes that the gate prepares from ``|0…0⟩``."""
        parts = np.reshape(self.params, (-1, 2**self.num_qubits))
        return np.array([1, 1j])[: len(parts)] @ parts

    def validate_parameter(self, parameter: Any) -> float:
        """Keep parameters real."""
        return float(parameter)

    def inverse(self, annotated: bool = False) -> Gate:
        """Return the inverse, as a gate defined by elementary gates."""
        return Gate.inverse(self, annotated)

    def _define(self) -> None:
        (self.definition,) = state_circuits(self.state[None], elementary=True)


def state_circuit(state: Any, *, elementary: bool = False) -> QuantumCircuit:
    """Return a circuit that prepares ``state`` from ``|0…0⟩``, global phase included.

    Qubit 0 is the lowest bit of an amplitude's index.

    Args:
        state: ``2**n`` real or complex amplitudes of unit length, as a NumPy or Torch array of
            any precision, a list or a ``Statevector``. They are copied and renormalised.
        elementary: Give ``u3`` and ``cz`` gates in place of one ``StatePreparation``.

    Raises:
        ValueError: If ``state`` is not a finite unit vector of ``2**n`` entries.

    Example:
        >>> dict(state_circuit([0.5, 0.5, 0.5, -0.5], elementary=True).count_ops())
        {'u3': 3, 'cz': 1}
    """
    amplitudes = numeric_array("state", state)
    if amplitudes.ndim != 1 or len(amplitudes) < 2 or len(amplitudes).bit_count() != 1:
        raise ValueError(
            f"state must be a vector of 2, 4, 8, … amplitudes; got shape {amplitudes.shape}. "
            "AmplitudeEncoder pads rows of any length."
        )
    check_qubits(len(amplitudes).bit_length() - 1)
    if not np.isfinite(amplitudes).all():
        index = int(np.argmin(np.isfinite(amplitudes)))
        raise ValueError(f"state must be finite; amplitude {index} is {amplitudes[index]}.")
    length = np.linalg.norm(amplitudes.astype(np.complex128))
    if abs(length - 1) > NORM_TOLERANCE:
        cure = "Divide it by its length." if length else "A zero vector is not a state."
        raise ValueError(f"state must have length 1; got length {length:.6g}. {cure}")
    return state_circuits(unit_rows(amplitudes[None]), elementary=elementary)[0]


def check_states(name: str, rows: np.ndarray, cure: str) -> None:
    """Raise ``ValueError`` unless ``rows`` are finite states of length 1, up to rounding."""
    if rows.ndim != 2 or not len(rows) or rows.shape[1] < 2 or rows.shape[1].bit_count() != 1:
        raise ValueError(
            f"{name} must be one or more rows of 2, 4, 8, … amplitudes; got shape {rows.shape}. "
            f"{cure}"
        )
    check_finite_rows(name, rows)
    for block in row_blocks(*rows.shape):
        lengths = np.linalg.norm(rows[block].astype(np.complex128), axis=1)
        if (wrong := np.flatnonzero(np.abs(lengths - 1) > NORM_TOLERANCE)).size:
            raise ValueError(
                f"{name} in row {block.start + wrong[0]} has length {lengths[wrong[0]]:.6g}, so it "
                f"is not a state. {cure}"
            )


def state_circuits(states: np.ndarray, *, elementary: bool) -> list[QuantumCircuit]:
    """Return one circuit for each row of double-precision unit ``states``."""
    num_qubits = states.shape[1].bit_length() - 1
    check_memory(
        states.size * _BYTES_PER_AMPLITUDE,
        f"{len(states):,} circuits of {num_qubits} qubits",
        "Export fewer rows at a time.",
    )
    circuits = []
    if elementary:
        for rows in row_blocks(*states.shape):
            for angles, phase in zip(*preparation_angles(states[rows]), strict=True):
                circuits.append(preparation_circuit(num_qubits, angles.tolist()))
                circuits[-1].global_phase = phase
                if num_qubits >= _BARRIER_QUBITS:
                    circuits[-1].barrier()
    else:
        for state in states:
            circuits.append(QuantumCircuit(num_qubits))
            circuits[-1].append(ExactStatePreparation(state), range(num_qubits), copy=False)
    return circuits
