import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import StatePreparation
from qiskit.quantum_info import Statevector
from qiskit.transpiler import CouplingMap

from qc_cstar_qiskit import compile_states
from qc_cstar_qiskit.circuits.short.layouts import block_angles, block_layout
from qc_cstar_qiskit.circuits.short.newton import _simulate, wall
from qc_cstar_qiskit.circuits.short.sweeps import fit_budget

from ..oracles import assert_prepares, infidelity, random_states
from .test_states import awkward_states, unit


def compiled(states, **options):
    """Compile, and check the reported figures and the coupling against the circuits."""
    results = compile_states(states, **options)
    for result, state in zip(results, np.atleast_2d(states), strict=True):
        circuit = result.circuit
        assert set(circuit.count_ops()) <= {"u3", "cx"}
        assert circuit.layout is None
        assert result.num_cx == circuit.count_ops().get("cx", 0) <= options.get("max_cx", np.inf)
        assert result.fidelity == pytest.approx(1 - infidelity(circuit, state), abs=1e-12)
        spans = [np.ptp([circuit.find_bit(q).index for q in gate.qubits]) for gate in circuit.data]
        assert options.get("coupling") != "line" or max(spans, default=0) <= 1
    return results


def qiskit_count(state, coupling):
    circuit = QuantumCircuit(len(state).bit_length() - 1)
    circuit.append(StatePreparation(state), circuit.qubits)
    line = CouplingMap.from_line(circuit.num_qubits) if coupling == "line" else None
    options = {"basis_gates": ["u3", "cx"], "coupling_map": line, "seed_transpiler": 0}
    return transpile(circuit, **options).num_nonlocal_gates()


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize(("qubits", "most"), [(1, 0), (2, 1), (3, 3), (4, 8), (5, 16), (7, 66)])
def test_random_states_are_exact_on_a_line_in_few_gates(qubits, most, real):
    for result in compiled(random_states(3, 2**qubits, real=real), coupling="line"):
        assert result.fidelity > 1 - 1e-9
        assert result.num_cx <= most


@pytest.mark.parametrize("coupling", ["all", "line"])
@pytest.mark.parametrize("qubits", [9, 10])
def test_wide_states_are_exact_in_no_more_gates_than_qiskits(qubits, coupling):
    state = random_states(1, 2**qubits)[0]
    (result,) = compiled(state, coupling=coupling)
    assert result.fidelity > 1 - 1e-9
    assert result.num_cx <= qiskit_count(state, coupling)


@given(awkward_states(), st.sampled_from(["all", "line"]))
def test_sparse_wide_range_and_nearly_degenerate_states_are_exact(state, coupling):
    (result,) = compiled(state, coupling=coupling)
    assert_prepares(result.circuit, state)
    qubits = result.circuit.num_qubits
    assert coupling == "line" or result.num_cx <= 2**qubits - qubits - 1


@settings(max_examples=25)
@given(st.integers(2, 6), st.integers(1, 6), st.integers(0, 999))
def test_sparse_states_never_take_more_gates_than_qiskits(qubits, count, seed):
    rng, state = np.random.default_rng(seed), np.zeros(2**qubits)
    state[rng.integers(len(state), size=count)] = rng.choice([1, -1, 0.3], count)
    assert compiled(unit(state))[0].num_cx <= qiskit_count(unit(state), "all")


@pytest.mark.parametrize("options", [{}, {"max_cx": 11}, {"min_fidelity": 0.99}])
@pytest.mark.parametrize("coupling", ["all", "line"])
@pytest.mark.parametrize("qubits", [2, 5, 12])
def test_products_are_free_and_ghz_takes_one_gate_per_qubit(qubits, coupling, options):
    product, ghz = np.ones(1), np.zeros(2**qubits, dtype=complex)
    for factor in random_states(qubits, 2):
        product = np.kron(factor, product)
    ghz[[0, -1]] = 0.6, 0.8j
    results = compiled(np.array([product, ghz]), coupling=coupling, **options)
    assert [result.num_cx for result in results] == [0, qubits - 1]
    assert min(result.fidelity for result in results) > 1 - 1e-9


@settings(max_examples=15)
@given(st.integers(3, 6), st.integers(2, 6), st.integers(0, 999))
def test_on_a_line_they_take_no_more_than_qiskits_with_the_qubits_put_back(qubits, count, seed):
    rng, state = np.random.default_rng(seed), np.zeros(2**qubits)
    state[rng.integers(len(state), size=count)] = rng.choice([1, -1, 0.3], count)
    circuit = QuantumCircuit(qubits)
    circuit.append(StatePreparation(unit(state)), circuit.qubits)
    routed = transpile(
        circuit,
        basis_gates=["u3", "cx"],
        coupling_map=CouplingMap.from_line(qubits),
        seed_transpiler=0,
    )
    order = routed.layout.final_index_layout()
    inversions = sum(a > b for a, b in combinations(order, 2))
    assert (
        compiled(unit(state), coupling="line")[0].num_cx
        <= routed.num_nonlocal_gates() + 3 * inversions
    )


def cluster_state(qubits):
    circuit = QuantumCircuit(qubits)
    circuit.h(range(qubits))
    circuit.cz(range(qubits - 1), range(1, qubits))
    return Statevector(circuit).data


@pytest.mark.parametrize("qubits", [6, 9])
def test_simple_states_get_short_exact_circuits(qubits):
    w, distant_pair = np.zeros((2, 2**qubits))
    w[2 ** np.arange(qubits)], distant_pair[[0, 2 ** (qubits - 1) + 1]] = 1, 1
    results = compiled(np.array([unit(w), cluster_state(qubits)]))
    for result in [*results, *compiled(unit(distant_pair), coupling="line")]:
        assert result.fidelity > 1 - 1e-9
        assert result.num_cx <= 4 * qubits


def test_sweeps_leave_the_saddle_of_a_graph_state():
    assert fit_budget(cluster_state(9).real[None], 20, "all").fidelities()[0] > 0.999


def test_the_best_product_of_two_qubits_is_the_top_schmidt_weight():
    states = random_states(5, 4)
    best = np.linalg.svd(states.reshape(5, 2, 2), compute_uv=False)[:, 0] ** 2
    np.testing.assert_allclose([r.fidelity for r in compiled(states, max_cx=0)], best, atol=1e-6)


@pytest.mark.parametrize("coupling", ["all", "line"])
@pytest.mark.parametrize("real", [False, True])
def test_fidelity_rises_with_the_budget_until_it_is_exact(real, coupling):
    states = random_states(3, 32, real=real)
    means = [
        np.mean([result.fidelity for result in compiled(states, max_cx=budget, coupling=coupling)])
        for budget in (0, 3, 6, 10, 16)
    ]
    assert np.all(np.diff(means) > 0.01)
    assert means[-1] > 1 - 1e-9


@pytest.mark.parametrize("real", [False, True])
def test_a_shallow_wide_state_is_found_with_far_apart_gates(real):
    circuit, rng = QuantumCircuit(9), np.random.default_rng(0)
    for low, high in (0, 8), (2, 6), (8, 2), (4, 0):
        for qubit in low, high:
            circuit.u(rng.uniform(1, 2), 0 if real else rng.uniform(0, 3), 0, qubit)
        circuit.cz(low, high)
    state = Statevector(circuit).data
    assert compiled(state, max_cx=18)[0].fidelity > 0.999
    assert compiled(state, min_fidelity=0.999)[0].num_cx <= 18


@pytest.mark.parametrize("coupling", ["all", "line"])
def test_a_lower_fidelity_takes_fewer_gates_and_mixed_rows_keep_their_order(coupling):
    states = np.vstack([random_states(1, 32), 1j * random_states(1, 32, real=True), np.eye(32)[5]])
    counts = []
    for goal in 0.5, 0.9, 0.999, 1:
        results = compiled(states, min_fidelity=goal, coupling=coupling)
        assert min(result.fidelity for result in results) >= min(goal, 1 - 1e-9)
        counts.append([result.num_cx for result in results])
    assert np.all(np.diff(counts, axis=0) >= 0)
    assert counts[0][0] < counts[1][0] < counts[3][0]
    assert counts[3][2] == 0


def test_a_request_that_cannot_be_met_says_what_was_reached():
    states = np.array([[1, 0, 0, 0], [0.6, 0, 0, 0.8]])
    with pytest.raises(ValueError, match=r"row 1 reached a fidelity of 0\.6[34].* with 0 CX"):
        compile_states(states, max_cx=0, min_fidelity=0.9)


@pytest.mark.parametrize("real", [False, True])
def test_blocks_become_circuits_with_the_fitted_fidelity(real):
    states = random_states(3, 32, real=real)
    fit = fit_budget(states, 4, "all")
    for row, angles in enumerate(block_angles(fit)):
        circuit = block_layout(fit, row).circuit(angles.tolist())
        assert 1 - infidelity(circuit, states[row]) == pytest.approx(
            fit.fidelities()[row], abs=1e-5
        )


@pytest.mark.parametrize("kinds", [1, 2])
def test_the_walls_derivatives_match_finite_differences(kinds):
    angles, lows = np.random.default_rng(0).normal(size=(1, 3 + 2 * 4, kinds)), wall(3, 4)
    columns = _simulate(angles, lows, derivatives=True)[0]
    moved = angles + 1e-7 * np.eye(angles.size).reshape(-1, *angles.shape[1:])
    differences = (_simulate(moved, lows, derivatives=False)[..., 0] - columns[:, 0]) / 1e-7
    np.testing.assert_allclose(differences.T, columns[:, 1:], atol=1e-6)


def test_memory_does_not_grow_with_the_batch():
    peaks = []
    for count in 32, 128:
        states = random_states(count, 1024, real=True)
        tracemalloc.start()
        compile_states(states, max_cx=2)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize(
    ("states", "options", "message"),
    [
        ([[1, 0], [0, 0]], {}, "row 1 has length 0"),
        ([[1, 0], [np.nan, 0]], {}, "NaN in row 1"),
        ([[1, 0, 0]], {}, "pads"),
        (np.empty((0, 4)), {}, "one or more rows"),
        (np.eye(1, 2**13), {}, "at most 12 qubits"),
        ([[1, 0]], {"max_cx": -1}, "max_cx"),
        ([[1, 0]], {"min_fidelity": 90}, "min_fidelity"),
        ([[1, 0]], {"coupling": "ring"}, "coupling"),
    ],
)
def test_bad_arguments(states, options, message):
    with pytest.raises(ValueError, match=message):
        compile_states(states, **options)
