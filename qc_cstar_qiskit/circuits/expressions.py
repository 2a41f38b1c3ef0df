"""Gate angles as plain data, which can be evaluated for a whole batch at once or stored.

An expression is a number, ``["x", index]`` for a parameter, or ``[operation, *operands]``.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterExpression, ParameterVector
from qiskit.circuit.library import U3Gate

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "Add": lambda *terms: reduce(operator.add, terms),
    "Mul": lambda *factors: reduce(operator.mul, factors),
    "Pow": operator.pow,
    "Abs": abs,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
}


def expression_reader(parameters: Sequence[Parameter]) -> Callable[[Any], Any]:
    """Return a function that turns an angle in ``parameters`` into an expression."""
    indices = {parameter.name: index for index, parameter in enumerate(parameters)}

    def read(node: Any) -> Any:
        if isinstance(node, Parameter):
            return ["x", indices[node.name]]
        if isinstance(node, ParameterExpression):
            return read(node.sympify())
        if not getattr(node, "free_symbols", None):
            return float(node)
        if node.is_Symbol:
            return ["x", indices[node.name]]
        if (name := type(node).__name__) not in _OPERATIONS:
            raise ValueError(f"circuit has an angle that uses {name}. Apply that to X instead.")
        return [name, *map(read, node.args)]

    return read


def evaluate(expression: Any, values: Any) -> Any:
    """Return ``expression`` with ``values[index]``, an array or a ``Parameter``, for each ``x``."""
    if not isinstance(expression, list):
        return float(expression)
    name, *operands = expression
    if name == "x":
        return values[operands[0]]
    return _OPERATIONS[name](*(evaluate(operand, values) for operand in operands))


def flatten(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return an unmeasured circuit as ``u3`` and ``cx`` gates, with the same parameters."""
    return transpile(circuit, basis_gates=["u3", "cx"], optimization_level=0)


def circuit_to_data(circuit: QuantumCircuit) -> dict[str, Any]:
    """Return a unitary circuit, flattened, as JSON. Unlike QPY, it names no class to load."""
    flat, read = flatten(circuit), expression_reader(circuit.parameters)
    gates = [
        [gate.name, [flat.find_bit(q).index for q in gate.qubits], [read(p) for p in gate.params]]
        for gate in flat.data
        if gate.name != "delay"
    ]
    sizes = {"num_qubits": circuit.num_qubits, "num_parameters": circuit.num_parameters}
    return {**sizes, "phase": read(flat.global_phase), "gates": gates}


def circuit_from_data(data: dict[str, Any]) -> QuantumCircuit:
    """Return the circuit that ``circuit_to_data`` described."""
    parameters = ParameterVector("x", data["num_parameters"])
    circuit = QuantumCircuit(data["num_qubits"], global_phase=evaluate(data["phase"], parameters))
    for name, qubits, angles in data["gates"]:
        if name == "u3":
            circuit.append(U3Gate(*(evaluate(angle, parameters) for angle in angles)), qubits)
        else:
            {"cx": circuit.cx, "barrier": circuit.barrier}[name](*qubits)
    return circuit
