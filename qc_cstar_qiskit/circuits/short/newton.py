"""Fit a brick wall of CZ gates and one-qubit rotations to a batch of states, by Gauss-Newton.

Each CZ brings four angles (two for a real state), the most that a two-qubit gate can, so a wall
with slightly more angles than a state has degrees of freedom reaches it exactly.
"""

import math
from itertools import cycle, islice

import numpy as np

from ..._devices import Array, beside, is_complex, namespace, to_device, to_host

MAX_NEWTON_QUBITS = 8
EXACT = 1e-12
"""An infidelity at which a fit stops."""

_CZ = np.array([1.0, 1, 1, -1])


def wall(num_qubits: int, num_gates: int) -> list[int]:
    """Return the lower qubit of each gate: even pairs, then odd pairs, over and over."""
    lows = [*range(0, num_qubits - 1, 2), *range(1, num_qubits - 1, 2)]
    return list(islice(cycle(lows), num_gates))


def fewest_gates(num_qubits: int) -> int:
    """Return the count below which there are too few angles for a general state."""
    return math.ceil((2**num_qubits - num_qubits - 1) / 2)


def sure_gates(num_qubits: int) -> int:
    """Return a count, a tenth above the fewest, at which nearly every fit becomes exact."""
    measured = {1: 0, 2: 1, 3: 3, 4: 8, 5: 16, 6: 33}
    return measured.get(num_qubits, fewest_gates(num_qubits) * 11 // 10)


def fit_wall(
    states: np.ndarray,
    num_gates: int,
    *,
    seed: int = 0,
    enough: float = EXACT,
    steps: int = 300,
    device: str = "cpu",
) -> tuple[np.ndarray, np.ndarray]:
    """Fit each state until its infidelity is below ``enough`` or stops falling.

    Returns:
        ``(n, rotations, 2)`` angles of ``u3(θ, φ, 0)``, first for every qubit and then for each
        gate's lower and upper qubit; and the ``(n,)`` infidelities.
    """
    count, num_qubits = len(states), states.shape[1].bit_length() - 1
    lows, kinds = wall(num_qubits, num_gates), 2 if np.iscomplexobj(states) else 1
    start = np.random.default_rng(seed).uniform(-np.pi, np.pi, (num_qubits + 2 * num_gates, kinds))
    angles, damping = np.tile(start, (count, 1, 1)), np.full(count, 0.1)
    states = to_device(states, device)
    errors = _infidelities(angles, lows, states)
    checked, active = errors.copy(), np.arange(count)
    for step in range(1, steps + 1):
        change = _newton_step(angles[active], lows, states[active], damping[active])
        tried = _infidelities(angles[active] + change, lows, states[active])
        better = tried < errors[active]
        angles[active[better]] += change[better]
        errors[active[better]] = tried[better]
        damping[active] = np.maximum(damping[active] * np.where(better, 0.5, 3), 1e-12)
        active = active[errors[active] > enough]
        if step % 15 == 0:
            active, checked = active[errors[active] < 0.97 * checked[active]], errors.copy()
        if not len(active):
            break
    return np.pad(angles, ((0, 0), (0, 0), (0, 2 - kinds))), errors


def best_wall(
    states: np.ndarray, num_gates: int, device: str = "cpu"
) -> tuple[np.ndarray, np.ndarray]:
    """Return ``fit_wall``'s best over a few starts, where they are cheap or may be exact."""
    num_qubits = states.shape[1].bit_length() - 1
    angles, errors = fit_wall(states, num_gates, device=device)
    thorough = num_qubits < 6 or not 2 * num_qubits < num_gates < sure_gates(num_qubits)
    for seed in range(1, 4 if thorough else 1):
        if len(rows := np.flatnonzero(errors > 100 * EXACT)):
            again, again_errors = fit_wall(states[rows], num_gates, seed=seed, device=device)
            better = again_errors < errors[rows]
            angles[rows[better]], errors[rows[better]] = again[better], again_errors[better]
    return angles, errors


def _infidelities(angles: np.ndarray, lows: list[int], states: Array) -> np.ndarray:
    prepared = _simulate(beside(angles, states), lows, derivatives=False)[..., 0]
    return 1 - np.abs(to_host(namespace(states).vecdot(states, prepared))) ** 2


def _newton_step(
    angles: np.ndarray, lows: list[int], states: Array, damping: np.ndarray
) -> np.ndarray:
    xp, columns = namespace(states), _simulate(beside(angles, states), lows, derivatives=True)
    prepared = xp.asarray(columns[..., 0], copy=True, device=states.device)
    jacobian, overlap = columns[..., 1:], xp.vecdot(states, prepared)[:, None]
    residual = states * xp.sign(xp.where(overlap == 0, 1, overlap)) - prepared
    if is_complex(states):
        # The global phase is free, so no angle should be spent on it.
        jacobian = jacobian - prepared[..., None] * (prepared.conj()[:, None] @ jacobian)
        jacobian, residual = (xp.concat([z.real, z.imag], axis=1) for z in (jacobian, residual))
    identity = xp.eye(jacobian.shape[2], device=states.device)
    normal = jacobian.mT @ jacobian + beside(damping, states)[:, None, None] * identity
    change = xp.linalg.solve(normal, jacobian.mT @ residual[..., None])
    return to_host(change).reshape(angles.shape)


def _simulate(angles: Array, lows: list[int], *, derivatives: bool) -> Array:
    """Return ``(n, dim, 1 + angles)``: the state and, if asked, its derivative in each angle."""
    xp, count, num_qubits = namespace(angles), len(angles), angles.shape[1] - 2 * len(lows)
    turns = _rotations(angles)[:, :, : None if derivatives else 1]
    lower, upper = turns[:, num_qubits::2], turns[:, num_qubits + 1 :: 2]
    variants = [_kron(upper[:, :, :1], lower), _kron(upper[:, :, 1:], lower[:, :, :1])]
    pairs = xp.concat(variants, axis=2) * beside(_CZ, angles)
    steps = [
        *enumerate(turns.swapaxes(0, 1)[:num_qubits]),
        *zip(lows, pairs.swapaxes(0, 1), strict=True),
    ]
    columns = xp.zeros((count, 2**num_qubits, 1), dtype=turns.dtype, device=angles.device)
    columns[:, 0] = 1
    for low, gates in steps:
        side, width = gates.shape[-1], columns.shape[-1]
        moved = gates[:, :1] @ columns.reshape(count, -1, side, 2**low * width)
        if derivatives:
            new = gates[:, 1:, None] @ columns[..., 0].reshape(count, 1, -1, side, 2**low)
            parts = moved.reshape(columns.shape), new.reshape(count, -1, columns.shape[1]).mT
            columns = xp.concat(parts, axis=2)
        else:
            columns = moved.reshape(columns.shape)
    return columns


def _rotations(angles: Array) -> Array:
    """Return ``(n, rotations, 1 + kinds, 2, 2)``: each ``u3(θ, φ, 0)`` and its derivatives."""
    xp = namespace(angles)
    cos, sin = xp.cos(angles[..., 0] / 2), xp.sin(angles[..., 0] / 2)
    entries = [cos, -sin, sin, cos, -sin / 2, -cos / 2, cos / 2, -sin / 2]
    turns = xp.stack(entries, axis=-1).reshape(*cos.shape, 2, 2, 2)
    if angles.shape[-1] == 1:
        return turns
    lower = beside(np.array([0, 1j]), angles)
    turns = turns * xp.exp(angles[..., 1, None] * lower)[:, :, None, :, None]
    return xp.concat([turns, turns[:, :, :1] * lower[:, None]], axis=2)


def _kron(upper: Array, lower: Array) -> Array:
    product = upper[..., :, None, :, None] * lower[..., None, :, None, :]
    return product.reshape(*product.shape[:-4], 4, 4)
