"""``compile_states``: choosing among the ways to prepare a state."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from tqdm import tqdm

from ..._checks import check_choice, check_int, check_number, numeric_array
from ..._devices import choose_device
from ..._jobs import check_jobs, spread
from ..._linalg import unit_rows
from ..states import check_states
from .exact import TOLERANCE, exact_circuits, least_gates
from .layouts import batches, block_angles, block_cost, block_layout, wall_layout, without_phase
from .newton import EXACT, MAX_NEWTON_QUBITS, best_wall, fit_wall, sure_gates
from .results import CompiledState, finish
from .structure import take_apart
from .sweeps import BlockFit, fit_budget, grow

MAX_COMPILED_QUBITS = 12

Found = Iterator[tuple[int, CompiledState]]


def compile_states(
    states: Any,
    *,
    max_cx: int | None = None,
    min_fidelity: float | None = None,
    coupling: str = "all",
    n_jobs: int | None = None,
    device: str = "cpu",
) -> list[CompiledState]:
    """Return a short circuit for each state, with its fidelity and its number of CX gates.

    With no budget the circuits are exact, to an infidelity of 1e-9. Qubit 0 is the lowest bit of an
    amplitude's index, and qubits end in that order. A long job shows its progress on a terminal.

    Args:
        states: ``(n, 2**q)`` real or complex unit rows, or one such vector, for up to 12 qubits.
        max_cx: Give the best fidelity that we can find within this many gates.
        min_fidelity: Give the fewest gates that we can find to reach this fidelity.
        coupling: ``"all"`` allows a gate on any two qubits, ``"line"`` only on neighbours.
        n_jobs: How many processes share the batches, as in joblib. ``None`` follows
            ``parallel_config``, which can also name a Dask cluster.
        device: Where the gates are fitted: ``"cpu"``, ``"cuda"`` or ``"auto"``.

    Raises:
        ValueError: If an argument is invalid, or ``min_fidelity`` is not reached within ``max_cx``.

    Example:
        >>> (ghz,) = compile_states([[0.6, 0, 0, 0, 0, 0, 0, 0.8]], coupling="line")
        >>> ghz.num_cx, round(ghz.fidelity, 9)
        (2, 1.0)
    """
    rows = np.atleast_2d(numeric_array("states", states))
    check_states("states", rows, "AmplitudeEncoder pads and normalises any rows but zero ones.")
    check_budget(rows.shape[1].bit_length() - 1, max_cx, coupling)
    if min_fidelity is not None:
        check_number("min_fidelity", min_fidelity, 0, 1)
    check_jobs(n_jobs)
    device = choose_device(device)
    budget = math.inf if max_cx is None else int(max_cx)
    wanted = min_fidelity if min_fidelity is not None or max_cx is not None else 1.0
    wanted = None if wanted is None else min(wanted, 1 - TOLERANCE)
    tasks = [(rows[batch], budget, wanted, coupling, device) for batch in batches(rows, device)]
    results: list[CompiledState] = []
    with tqdm(total=len(rows), desc="Compiling", leave=False, disable=None, delay=2) as bar:
        for batch in spread(_compile, tasks, len(tasks), n_jobs):
            for result in batch:
                if wanted is not None and result.fidelity < wanted:
                    raise ValueError(
                        f"states in row {len(results)} reached a fidelity of {result.fidelity:.9g} "
                        f"with {result.num_cx} CX, not {wanted:.9g}. Raise max_cx or lower "
                        "min_fidelity."
                    )
                results.append(result)
            bar.update(len(batch))
    return results


def check_budget(num_qubits: int, max_cx: Any, coupling: Any) -> None:
    """Raise ``ValueError`` unless short circuits can be fitted with these settings."""
    check_choice("coupling", coupling, ("all", "line"))
    if max_cx is not None:
        check_int("max_cx", max_cx, low=0)
    if num_qubits > MAX_COMPILED_QUBITS:
        raise ValueError(
            f"Short circuits take at most {MAX_COMPILED_QUBITS} qubits; got {num_qubits}. "
            "Reduce the data, or leave out max_cx, or use state_circuit."
        )


def _compile(
    rows: np.ndarray, budget: float, wanted: float | None, coupling: str, device: str
) -> list[CompiledState]:
    """Compile one batch. Rows that are real up to a phase go apart, since they need fewer gates."""
    states, real = without_phase(unit_rows(rows))
    results: dict[int, CompiledState] = {}
    for chosen, group in (real, states[real].real.copy()), (~real, states[~real]):
        if len(group):
            best = _best(group, budget, wanted, coupling, device)
            results.update(zip(np.flatnonzero(chosen).tolist(), best, strict=True))
    return [results[row] for row in range(len(states))]


def _best(
    states: np.ndarray, budget: float, wanted: float | None, coupling: str, device: str
) -> list[CompiledState]:
    goal = 1 - TOLERANCE if wanted is None else wanted
    best: dict[int, CompiledState] = {}

    def rank(result: CompiledState) -> tuple[float, int, float]:
        return -min(result.fidelity, goal), result.num_cx, -result.fidelity

    def keep(rows: np.ndarray, found: Found) -> None:
        for index, result in found:
            if result.num_cx <= budget:
                best[rows[index]] = min(best.get(rows[index], result), result, key=rank)

    def limits() -> np.ndarray:
        """For each row, the most gates that could still be an improvement."""
        met = {row: result.num_cx - 1 for row, result in best.items() if result.fidelity >= goal}
        return np.array([met.get(row, budget) for row in range(len(states))])

    def exact(rows: np.ndarray) -> None:
        keep(rows, enumerate(exact_circuits(states[rows], coupling, device)))

    least = np.array([least_gates(take_apart(state, coupling)) for state in states])
    approximate, num_qubits = goal < 1 - TOLERANCE, states.shape[1].bit_length() - 1
    # States that come apart are cheap to try. For the others, an exact circuit is the last resort.
    early = (least <= budget) & ((least < 2 * num_qubits) | (not approximate))
    exact(np.flatnonzero(early))
    # To be exact in very few gates, a state must have little entanglement across the middle.
    ranks = np.linalg.matrix_rank(states.reshape(len(states), 2 ** (num_qubits // 2), -1), 1e-7)
    worth = approximate | ((ranks <= 4) & (ranks < 2 ** (num_qubits // 2)))
    rows = np.flatnonzero(worth & (limits() >= 0))
    most = math.inf if approximate else 4 * num_qubits
    keep(
        rows, _fewest_blocks(states[rows], np.minimum(limits()[rows], most), goal, coupling, device)
    )
    keep(rows, _fewest_in_wall(states[rows], np.minimum(limits()[rows], most), goal, device))
    exact(np.flatnonzero(~early & (least <= limits())))
    rows = np.array(
        [row for row in range(len(states)) if row not in best or best[row].fidelity < goal]
    )
    if len(rows) and budget < math.inf:
        keep(rows, _within_budget(states[rows], int(budget), coupling, device))
    return [best[row] for row in range(len(states))]


def _within_budget(states: np.ndarray, budget: int, coupling: str, device: str) -> Found:
    num_qubits = states.shape[1].bit_length() - 1
    count = min(budget // block_cost(states), 2**num_qubits // 2)
    fit = fit_budget(states, count, coupling, device=device)
    yield from _from_blocks(fit, states, np.arange(len(states)))
    if num_qubits <= MAX_NEWTON_QUBITS:
        angles, _ = best_wall(states, min(budget, sure_gates(num_qubits)), device)
        yield from enumerate(map(_from_wall, angles, states))


def _fewest_blocks(
    states: np.ndarray, limits: np.ndarray, goal: float, coupling: str, device: str
) -> Found:
    """Add blocks until each row reaches ``goal``, or would take as many gates as an exact one."""
    if not len(states):
        return
    fit, cost = BlockFit(states, coupling, device=device), block_cost(states)
    waiting = np.ones(len(states), bool)
    most = min(limits.max(), sure_gates(fit.num_qubits)) // cost
    for _ in chain([None], grow(fit, int(most))):
        if (waiting & (fit.fidelities() > goal - 1e-3)).any():
            # So near, more sweeps may do what more blocks would.
            for _ in range(4):
                fit.polish(5)
            fit.sweep()
        rows = np.flatnonzero(waiting & (fit.fidelities() >= goal - 1e-5))
        for row, result in _from_blocks(fit, states, rows):
            waiting[row] = result.fidelity < goal
            yield row, result
        if not (waiting & (limits > cost * len(fit.blocks))).any():
            return


def _fewest_in_wall(states: np.ndarray, limits: np.ndarray, goal: float, device: str) -> Found:
    """Bisect on the number of gates, fitting rows that try the same number together."""
    if (num_qubits := states.shape[1].bit_length() - 1) > MAX_NEWTON_QUBITS:
        return
    low, high = np.zeros(len(states), int), np.minimum(limits, sure_gates(num_qubits)).astype(int)
    found: dict[int, np.ndarray] = {}
    while (open_rows := low <= high).any():
        middle = (low + high + 1) // 2
        for count in np.unique(middle[open_rows]).tolist():
            rows = np.flatnonzero(open_rows & (middle == count))
            enough = max((1 - goal) * 0.999 - TOLERANCE, EXACT)
            angles, errors = fit_wall(states[rows], count, enough=enough, device=device)
            met = errors < (1 - goal) - 0.9 * TOLERANCE
            high[rows[met]], low[rows[~met]] = count - 1, count + 1
            found.update(zip(rows[met].tolist(), angles[met], strict=True))
    yield from ((row, _from_wall(angles, states[row])) for row, angles in found.items())


def _from_blocks(fit: BlockFit, states: np.ndarray, rows: np.ndarray) -> Found:
    for row, angles in zip(rows, block_angles(fit, rows) if len(rows) else (), strict=True):
        yield row, finish(block_layout(fit, row).circuit(angles.tolist()), states[row])


def _from_wall(angles: np.ndarray, state: np.ndarray) -> CompiledState:
    num_qubits = len(state).bit_length() - 1
    layout = wall_layout(num_qubits, (len(angles) - num_qubits) // 2, real=False)
    return finish(layout.circuit(angles.reshape(-1).tolist()), state)
