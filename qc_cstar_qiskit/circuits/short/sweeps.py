"""Fit two-qubit blocks to a batch of states, one block at a time.

With the other blocks fixed, the overlap is linear in a block, so the best block is the polar factor
of a 4×4 environment. A sweep updates each in turn, and may move it to a better pair of qubits.
Real states get rotations in SO(4), which take 2 CX where a unitary takes 3.

Every operation acts on each row alone, so on the CPU a row's result is the same to the last bit in
any batch.
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, pairwise

import numpy as np

from ..._devices import Array, beside, is_complex, namespace, to_device, to_host

# Each update overshoots by this factor, which converges several times faster than exact steps.
_OVERSHOOT = 1.55
_CANDIDATES = 2
_NOISE = 0.03


@cache
def qubit_pairs(num_qubits: int, coupling: str) -> tuple[tuple[int, int], ...]:
    """Return the pairs of qubits that a block may act on, lower qubit first."""
    qubits = range(num_qubits)
    return tuple(pairwise(qubits) if coupling == "line" else combinations(qubits, 2))


class BlockFit:
    """A product state followed by blocks, being fitted to each of ``states``.

    The states and the blocks are on ``device``. Their places are chosen on the CPU.

    Attributes:
        product: ``(n, qubits, 2)``, each qubit's state before the blocks.
        blocks: Each ``(n, 4, 4)``, in the order applied. A pair's lower qubit is bit 0.
        places: Each ``(n,)``, a block's index in ``qubit_pairs``.
    """

    def __init__(
        self, states: np.ndarray, coupling: str, *, shared: bool = False, device: str = "cpu"
    ) -> None:
        """With ``shared``, every row keeps its blocks on the same pairs."""
        self.num_qubits, self.shared = states.shape[1].bit_length() - 1, shared
        self.coupling = coupling
        self.product, start = _nearest_product(states)
        single = np.complex64 if np.iscomplexobj(states) else np.float32
        self.start, self.target = (to_device(s.astype(single), device) for s in (start, states))
        self.blocks: list[Array] = []
        self.places: list[np.ndarray] = []
        self._pulled_back = self.target
        noise = np.random.default_rng(0).normal(size=states.shape[1]) / states.shape[1] ** 0.5
        self._noise = noise.astype(np.float32)
        self._offsets = to_device((np.arange(len(states)) * states.shape[1])[:, None], device)
        tables = (to_device(table, device) for table in _tables(self.num_qubits, coupling))
        self._orders, self._groups, self._traces = tables
        self._identity = to_device(np.eye(4, dtype=single), device)

    def fidelities(self) -> np.ndarray:
        """Return each row's fidelity so far: nearly after ``polish``, to 1e-6 after ``sweep``."""
        return np.abs(to_host(namespace(self.start).vecdot(self.start, self._pulled_back))) ** 2

    def insert(self, positions: np.ndarray, places: np.ndarray) -> None:
        """Add identity blocks on ``(n, new)`` ``places``, before the blocks at ``positions``."""
        (count, new), rows = positions.shape, np.arange(len(positions))[:, None]
        xp = namespace(self.target)
        identity = xp.tile(self._identity, (count, 1, 1))
        old = np.tile(np.arange(len(self.blocks)), (count, 1))
        order = np.argsort(np.hstack([old, positions - 0.5]), axis=1, kind="stable")
        self.blocks = list(xp.stack(self.blocks + [identity] * new)[order.T.copy(), rows.T])
        self.places = list(np.column_stack([*self.places, places])[rows, order].T)

    def add(self, count: int) -> None:
        """Add up to ``count`` identity blocks, on different pairs, where they can gain most."""
        orders, rows = self._orders, np.arange(len(self.target))
        before, after = self.start, self._pulled_back
        gains = [self._best_pairs(before, after)]
        for block, place in zip(self.blocks, self.places, strict=True):
            order = orders[place] + self._offsets
            before, after = (_merge(block @ _split(s, order), order) for s in (before, after))
            gains.append(self._best_pairs(before, after))
        scores = np.stack(gains, axis=2)
        places = np.argsort(-scores.max(axis=2), axis=1, kind="stable")[:, :count]
        self.insert(scores.argmax(axis=2)[rows[:, None], places], places)

    def sweep(
        self, *, move: bool = False, overshoot: bool = False, aim: Array | None = None
    ) -> None:
        """Update every block from first to last, and back again."""
        pushed, pulled = self.start, self._pulled_back
        for backward in False, True:
            for k in range(len(self.blocks))[:: -1 if backward else 1]:
                block = self.blocks[k].conj().mT if backward else self.blocks[k]
                pushed, pulled, block = self._update(k, block, pushed, pulled, move, overshoot)
                self.blocks[k] = block.conj().mT if backward else block
            # Going back is the same problem for the inverse circuit, with the ends exchanged.
            pushed, pulled = self.target if aim is None else aim, pushed
        self._pulled_back = pulled

    def polish(self, sweeps: int) -> None:
        """Sweep with every block left in its place."""
        # Symmetric states, such as graph states, sit on saddles where no block has a gradient. A
        # little fixed noise in the target tips them off, and fades as the fit becomes exact.
        left = np.sqrt(np.maximum(1 - self.fidelities(), 0))[:, None]
        aim = self.target + beside(_NOISE * left * self._noise, self.target)
        for _ in range(sweeps):
            self.sweep(overshoot=True, aim=aim)

    def _update(
        self,
        k: int,
        old: Array,
        before: Array,
        after: Array,
        move: bool,
        overshoot: bool,
    ) -> tuple[Array, Array, Array]:
        """Refit block ``k``, and carry both states past it."""
        orders = self._orders
        order = orders[self.places[k]] + self._offsets
        wanted = old @ _split(after, order)
        after = _merge(wanted, order)
        if move:
            place = self._best_pairs(before, after, self.places[k]).argmax(axis=1)
            stays = beside(place == self.places[k], old)
            old = namespace(old).where(stays[:, None, None], old, self._identity)
            self.places[k], order = place, orders[place] + self._offsets
            wanted = _split(after, order)
        given = _split(before, order)
        # The small pull toward the old block settles directions that the states do not touch.
        block = nearest_gate(wanted @ given.conj().mT + 1e-5 * old)
        if overshoot:
            block = nearest_gate(old + _OVERSHOOT * (block - old))
        return _merge(block @ given, order), after, block

    def _best_pairs(self, before: Array, after: Array, *also: np.ndarray) -> np.ndarray:
        """Return, for each row and promising pair, the overlap that a block there would reach."""
        rows = len(before)
        left, right = (_take(state, self._groups) for state in (after, before))
        wide = (left @ right.conj().mT).reshape(rows, -1)
        environments = to_host(_take(wide, self._traces).sum(1)).reshape(rows, -1, 4, 4)
        # A block gains most where its gradient is large; only those pairs are scored exactly.
        skew = (environments - environments.conj().mT).reshape(rows, -1, 16)
        slopes = self._pooled(np.vecdot(skew, skew).real)
        tried = np.column_stack([*also, np.argsort(-slopes, axis=1)[:, :_CANDIDATES]])
        chosen = environments[np.arange(rows)[:, None], tried]
        values = np.linalg.svd(chosen, compute_uv=False)
        if not np.iscomplexobj(chosen):
            values[..., -1] *= np.sign(np.linalg.det(chosen))
        scores = np.zeros(slopes.shape)
        np.put_along_axis(scores, tried, self._pooled(values.sum(axis=-1)), axis=1)
        return scores

    def _pooled(self, scores: np.ndarray) -> np.ndarray:
        return np.broadcast_to(scores.mean(axis=0), scores.shape) if self.shared else scores


def nearest_gate(matrices: Array) -> Array:
    """Return the nearest unitaries or, for real matrices, the nearest rotations."""
    xp = namespace(matrices)
    left, _, right = xp.linalg.svd(matrices)
    if not is_complex(matrices):
        left[..., -1] *= xp.sign(xp.linalg.det(left @ right))[..., None]
    return left @ right


def _take(rows: Array, columns: Array) -> Array:
    # NumPy's `take` is quicker than its indexing; Torch's does not take columns.
    return np.take(rows, columns, axis=1) if isinstance(rows, np.ndarray) else rows[:, columns]


def _split(states: Array, order: Array) -> Array:
    options = {"mode": "wrap"} if isinstance(states, np.ndarray) else {}  # Skips a check.
    return states.take(order, **options).reshape(len(states), 4, -1)


def _merge(parts: Array, order: Array) -> Array:
    parts = parts.reshape(-1)
    states = namespace(parts).empty_like(parts)
    states[order.reshape(-1)] = parts
    return states.reshape(order.shape)


def _order(num_qubits: int, qubits: tuple[int, ...]) -> np.ndarray:
    """Return amplitudes' indices as a matrix whose row is the value of ``qubits``."""
    indices = np.arange(2**num_qubits).reshape([2] * num_qubits)
    axes = [num_qubits - 1 - qubit for qubit in reversed(qubits)]
    return np.moveaxis(indices, axes, range(len(qubits))).reshape(2 ** len(qubits), -1)


@cache
def _tables(num_qubits: int, coupling: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the index tables of the pairs, of groups that cover them, and of the partial traces.

    One product over a group of four qubits gives six pairs' environments.
    """
    pairs, size = qubit_pairs(num_qubits, coupling), min(4, num_qubits)
    groups: list[tuple[int, ...]] = []
    traces = []
    for pair in pairs:
        if not any(set(pair) <= set(group) for group in groups):
            wished = dict.fromkeys([*pair, pair[0] ^ 1, pair[1] ^ 1, *range(num_qubits)])
            groups.append(tuple(qubit for qubit in wished if qubit < num_qubits)[:size])
        index = next(index for index, group in enumerate(groups) if set(pair) <= set(group))
        inner = _order(size, tuple(map(groups[index].index, pair))).T
        traces.append(index * 4**size + inner[:, :, None] * 2**size + inner[:, None, :])
    orders = np.array([_order(num_qubits, pair).reshape(-1) for pair in pairs])
    wide = np.array([_order(num_qubits, group) for group in groups])
    return orders, wide, np.stack(traces, axis=1)


def _nearest_product(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a product state near each state: as ``(n, qubits, 2)`` factors, and whole."""
    count, rest, factors = len(states), states, []
    # Each qubit takes its likeliest direction, and what is left is the state given that choice.
    while rest.shape[1] > 1:
        halves = rest.reshape(count, -1, 2)
        factors.append(np.linalg.eigh(halves.mT @ halves.conj()).eigenvectors[..., -1])
        rest = np.vecdot(factors[-1][:, None], halves)
    factors[0] = factors[0] * np.sign(rest)
    whole = np.ones((count, 1))
    for factor in factors:
        whole = (factor[:, :, None] * whole[:, None, :]).reshape(count, -1)
    return np.stack(factors, axis=1), whole


def grow(fit: BlockFit, count: int) -> Iterator[None]:
    """Add blocks up to ``count``, a few percent more at a time, and yield after each fit."""
    while (size := len(fit.blocks)) < count:
        fit.add(min(count - size, 1 + size // 24))
        fit.polish(2)
        yield


def fit_budget(
    states: np.ndarray, count: int, coupling: str, *, shared: bool = False, device: str = "cpu"
) -> BlockFit:
    """Return the best fit that we can find with ``count`` blocks."""
    fit = BlockFit(states, coupling, shared=shared, device=device)
    for _ in grow(fit, count):
        pass
    fit.sweep(move=True)
    fit.polish(10)
    fit.sweep()
    return fit
