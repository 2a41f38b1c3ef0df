"""Slow, literal versions of what the package computes, and inputs to try it on."""

import io

import numpy as np
from qiskit import qasm2, qasm3, qpy, transpile
from qiskit.quantum_info import Statevector


def random_states(count, dim, seed=0, *, real=False):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, dim)) + (0 if real else 1j * rng.normal(size=(count, dim)))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def literal_kernel(left, right):
    return np.array([[abs(np.vdot(a, b)) ** 2 for b in right] for a in left])


def infidelity(circuit, state):
    return abs(1 - abs(np.vdot(Statevector(circuit).data, state)) ** 2)


def lowered(circuit, level, basis=("u3", "cx")):
    return transpile(circuit, basis_gates=list(basis), optimization_level=level, seed_transpiler=0)


def through_qpy(circuit):
    file = io.BytesIO()
    qpy.dump(circuit, file)
    file.seek(0)
    return qpy.load(file)[0]


def exported_forms(circuit):
    """Every form in which a circuit leaves the package, by name."""
    yield "as built", circuit
    for level in range(4):
        yield f"level {level}", lowered(circuit, level)
        yield f"level {level}, device gates", lowered(circuit, level, ("rz", "sx", "x", "cz"))
    yield "QPY", lowered(through_qpy(circuit), 1)
    # Qiskit writes a UnitaryGate with its `u` gate, which the original qelib1.inc lacks.
    extra = qasm2.LEGACY_CUSTOM_INSTRUCTIONS if "unitary" in circuit.count_ops() else ()
    yield "OpenQASM 2", qasm2.loads(qasm2.dumps(circuit), custom_instructions=extra)
    yield "OpenQASM 3", qasm3.loads(qasm3.dumps(circuit))


def assert_prepares(circuit, state):
    for name, form in exported_forms(circuit):
        assert infidelity(form, state) < 1e-9, name


def assert_binomial(measured, exact, shots):
    """Check that shares have the mean and the spread of independent binomial draws."""
    z = ((measured - exact) / np.sqrt(exact * (1 - exact) / shots)).ravel()
    assert abs(z.mean()) < 4.5 / np.sqrt(z.size)
    assert abs(z.std() - 1) < 4.5 / np.sqrt(2 * z.size)
