"""The closed-form quantum perceptron."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._checks import MAX_DENSE_QUBITS, numeric_array, untensor
from .._linalg import distinct_rows, unit_rows
from ..circuits.dilations import postselected_circuit, table_circuit
from ..circuits.expressions import flatten
from ..circuits.states import check_states, state_circuit
from ..runtime.plans import Plan
from ..runtime.runner import Runner, check_runner
from .perceptron_rule import ROUNDING, Rule, fit_rule
from .plumbing import Storable

MAX_BITS = MAX_DENSE_QUBITS - 1
"""The circuit may need one qubit more than the examples have."""


class QuantumPerceptron(Storable, BaseEstimator):
    """Learns a gate from examples in one step: ``W = Σ |y⟩⟨x|``, with singular values set to 1.

    Inputs and targets are each either bit strings, read as in Qiskit, or rows of ``2**n``
    amplitudes. They may differ in length.

    Attributes:
        weights_: The summed matrix ``W``.
        residual_: The mean infidelity of the outputs with the targets; 0 if the fit is exact.
        num_input_qubits_, num_output_qubits_: The lengths of the inputs and the targets.

    Example:
        >>> xor = QuantumPerceptron().fit(["00", "01", "10", "11"], ["0", "1", "1", "0"])
        >>> xor.predict(["10", "11"]).tolist()
        ['1', '0']
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from pairs of an input and its target. It warns if no gate fits them all.

        Raises:
            ValueError: If the examples are empty, ragged, not states, or contradict each other.
        """
        (states, inputs), (targets, outputs) = _read("X", X), _read("y", y)
        if len(states) != len(targets):
            raise ValueError(f"y must have {len(states)} rows, as X does; got {len(targets)}.")
        table = None
        if inputs is not None and outputs is not None:
            table, firsts = _table(inputs, outputs)
            states, targets = states[firsts], targets[firsts]
        rule = fit_rule(states, targets)
        self.weights_, self.residual_ = targets.T @ states.conj(), rule.infidelity(states, targets)
        self.input_basis_, self.output_basis_ = rule.inputs, rule.outputs
        # Examples may reach a little into directions that their rounding left undetermined.
        self.span_tolerance_ = 1e-9 + 2 * max(0.0, float(rule.outside(states).max()))
        self.table_, self.predicts_bits_ = table, outputs is not None
        self.num_output_qubits_, self.num_input_qubits_ = (
            side.bit_length() - 1 for side in self.weights_.shape
        )
        if self.residual_ > ROUNDING:
            message = f"No gate fits these examples; the best has residual_={self.residual_:.3g}."
            warnings.warn(message, stacklevel=2)
        return self

    def transform(self, states: Any) -> np.ndarray:
        """Return the unit output state of each input.

        Raises:
            ValueError: If the examples say nothing about an input, or the rule sends it to zero.
        """
        return unit_rows(self._images(states)).astype(np.complex128)

    def success_probability(self, X: Any) -> np.ndarray:
        """Return, for each input, the share of the shots of ``to_circuit()`` that succeed."""
        return np.linalg.norm(self._images(X), axis=1) ** 2

    def predict(self, X: Any, runner: Runner | None = None) -> np.ndarray:
        """Return the likeliest bit string for each input or, if the targets were states, its state.

        Raises:
            ValueError: As ``transform``, or if two outputs are equally likely.
            RuntimeError: If none of a row's shots succeeds.
        """
        check_runner(runner)
        states = self.transform(X)
        if runner is None and not self.predicts_bits_:
            return states
        chances = np.abs(states) ** 2
        second, first = np.sort(chances, axis=1)[:, -2:].T
        if self.predicts_bits_ and (tied := first - second < 1e-9).any():
            raise ValueError(
                f"X in row {np.argmax(tied)} has two equally likely outputs. Use transform."
            )
        if runner is None:
            return np.array([f"{k:0{self.num_output_qubits_}b}" for k in chances.argmax(axis=1)])
        circuits, ids = self._measured(X)
        counts = runner.sample(circuits)
        return np.array([self._likeliest(row, counts[index]) for row, index in enumerate(ids)])

    def plan(self, X: Any, runner: Runner) -> Plan:
        """Return what ``predict(X, runner)`` would cost, without running anything."""
        check_runner(runner, needed=True)
        self._images(X)
        return runner.plan(self._measured(X)[0])

    def to_circuit(self, *, postselect: bool = True, elementary: bool = False) -> QuantumCircuit:
        """Return the learned gate, unmeasured. The input goes on the lowest qubits.

        ``metadata`` lists its ``"output_qubits"``, and the ``"flag_qubits"`` that all read 0 in a
        shot that succeeds. What it does to inputs outside the examples' span is arbitrary.

        Args:
            postselect: Give the paper's circuit, as one ``UnitaryGate``. With ``False``, a truth
                table is written into a register of its own, which always succeeds.
            elementary: Give ``u3`` and ``cx`` gates only.
        """
        check_is_fitted(self)
        inputs, outputs = self.num_input_qubits_, self.num_output_qubits_
        if postselect:
            circuit = postselected_circuit(
                self.input_basis_, self.output_basis_, elementary=elementary
            )
            read, flags = range(outputs), range(outputs, circuit.num_qubits)
        elif self.table_ is None:
            raise ValueError("postselect=False needs a truth table. Fit on bit strings.")
        else:
            circuit = table_circuit(self.table_, inputs, outputs)
            circuit = flatten(circuit) if elementary else circuit
            read, flags = range(inputs, inputs + outputs), range(0)
        circuit.metadata = {"output_qubits": list(read), "flag_qubits": list(flags)}
        return circuit

    def _images(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        states, _ = _read("X", X)
        if (found := states.shape[1].bit_length() - 1) != self.num_input_qubits_:
            raise ValueError(
                f"X must have {self.num_input_qubits_} qubits, as in fit; got {found}."
            )
        rule = Rule(self.output_basis_, self.input_basis_)
        unknown = rule.outside(states) > self.span_tolerance_
        if unknown.any():
            raise ValueError(
                f"The examples say nothing about X in row {np.argmax(unknown)}, or about a part "
                "of it. Add examples that span it."
            )
        images = rule.apply(states)
        if (lost := np.linalg.norm(images, axis=1) < 1e-6).any():
            raise ValueError(
                f"X in row {np.argmax(lost)} has no output: its examples cancel. Drop that row."
            )
        return images

    def _measured(self, X: Any) -> tuple[list[QuantumCircuit], np.ndarray]:
        """Return a circuit for each distinct input, and each row's index among them."""
        if not self.predicts_bits_:
            raise ValueError(
                "The targets were states, and shots give bit strings. Compose to_circuit() with "
                "an input and pass that to runner.sample."
            )
        states, strings = _read("X", X)
        can_fail = self.input_basis_.shape[1] > self.output_basis_.shape[1]
        gate = self.to_circuit(postselect=not (can_fail and self.table_ and strings))
        read = gate.metadata["output_qubits"] + gate.metadata["flag_qubits"]
        circuits, (firsts, ids) = [], distinct_rows(states)
        for row, state in zip(firsts, states[firsts], strict=True):
            circuit = QuantumCircuit(gate.num_qubits)
            if strings is None:
                circuit.compose(state_circuit(state), range(self.num_input_qubits_), inplace=True)
            elif ones := [bit for bit, digit in enumerate(strings[row][::-1]) if digit == "1"]:
                circuit.x(ones)
            circuit.compose(gate, inplace=True)
            circuit.add_register(register := ClassicalRegister(len(read), "c"))
            circuit.measure(read, register)
            circuits.append(circuit)
        return circuits, ids

    def _likeliest(self, row: int, counts: dict[str, int]) -> str:
        width = self.num_output_qubits_
        kept = Counter({key[-width:]: n for key, n in counts.items() if "1" not in key[:-width]})
        if not kept:
            raise RuntimeError(f"No shot succeeded for X in row {row}. Raise shots.")
        return kept.most_common(1)[0][0]


def _read(name: str, rows: Any) -> tuple[np.ndarray, list[str] | None]:
    """Return examples as unit states and, if they were bit strings, as those too."""
    given = type(rows).__name__
    if not isinstance(rows, Sequence):  # Looping over a frame or a mapping would give its keys.
        rows = np.asarray(untensor(rows))
    if isinstance(rows, str) or not getattr(rows, "ndim", 1) or not len(rows):
        raise ValueError(
            f"{name} must be a non-empty list of bit strings or of states; got {given}."
        )
    if any(isinstance(row, str) for row in rows):
        strings = [str(row) for row in rows]
        for index, string in enumerate(strings):
            if not string or set(string) - {"0", "1"} or len(string) != len(strings[0]):
                raise ValueError(
                    f"{name} must be strings of 0s and 1s, all of one length; row {index} is "
                    f"{string!r} and row 0 is {strings[0]!r}."
                )
        _check_bits(name, len(strings[0]))
        states = np.zeros((len(strings), 2 ** len(strings[0])))
        states[np.arange(len(strings)), [int(string, 2) for string in strings]] = 1
        return states, strings
    array = numeric_array(name, rows)
    check_states(name, array, 'For bits, pass strings such as "01".')
    _check_bits(name, array.shape[1].bit_length() - 1)
    return unit_rows(array), None


def _check_bits(name: str, count: int) -> None:
    if count > MAX_BITS:
        raise ValueError(f"{name} must have at most {MAX_BITS} qubits; got {count}.")


def _table(inputs: list[str], outputs: list[str]) -> tuple[dict[int, int], list[int]]:
    """Return the truth table, and the row in which each input first occurs."""
    firsts: dict[str, int] = {}
    for row, string in enumerate(inputs):
        if outputs[first := firsts.setdefault(string, row)] != outputs[row]:
            raise ValueError(
                f"Rows {first} and {row} contradict each other: {string!r} maps to both "
                f"{outputs[first]!r} and {outputs[row]!r}. Drop one of them."
            )
    return {int(x, 2): int(outputs[row], 2) for x, row in firsts.items()}, list(firsts.values())
