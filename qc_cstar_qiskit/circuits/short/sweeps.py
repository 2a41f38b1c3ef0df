"""Fit two-qubit blocks to a batch of states, one block at a time.

With the other blocks fixed, the overlap is linear in a block, so the best block is the polar factor
of a 4×4 environment. A sweep updates each in turn, and may move it to a better pair of qubits.
Real states get rotations in SO(4), which take 2 CX where a unitary takes 3.

Every operation acts on each row alone, so a row's result is the same to the last bit in any batch.
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, pairwise

import numpy as np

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

    Attributes:
        product: ``(n, qubits, 2)``, each qubit's state before the blocks.
        blocks: Each ``(n, 4, 4)``, in the order applied. A pair's lower qubit is bit 0.
        places: Each ``(n,)``, a block's index in ``qubit_pairs``.
    """

    def __init__(self, states: np.ndarray, coupling: str, *, shared: bool = False) -> None:
        """With ``shared``, every row keeps its blocks on the same pairs."""
        self.num_qubits, self.shared = states.shape[1].bit_length() - 1, shared
        self.coupling = coupling
        self.product, start = _nearest_product(states)
        single = np.complex64 if np.iscomplexobj(states) else np.float32
        self.start, self.target = start.astype(single), states.astype(single)
        self.blocks: list[np.ndarray] = []
        self.places: list[np.ndarray] = []
        self._pulled_back = self.target
        noise = np.random.default_rng(0).normal(size=states.shape[1]) / states.shape[1] ** 0.5
        self._noise = noise.astype(np.float32)
        self._offsets = (np.arange(len(states)) * states.shape[1])[:, None]

    def fidelities(self) -> np.ndarray:
        """Return each row's fidelity so far: nearly after ``polish``, to 1e-6 after ``sweep``."""
        return np.abs(np.vecdot(self.start, self._pulled_back)) ** 2

    def insert(self, positions: np.ndarray, places: np.ndarray) -> None:
        """Add identity blocks on ``(n, new)`` ``places``, before the blocks at ``positions``."""
        (count, new), rows = positions.shape, np.arange(len(positions))[:, None]
        identity = np.tile(np.eye(4, dtype=self.target.dtype), (count, 1, 1))
        old = np.tile(np.arange(len(self.blocks)), (count, 1))
        order = np.argsort(np.hstack([old, positions - 0.5]), axis=1, kind="stable")
        blocks = np.stack(self.blocks + [identity] * new, axis=1)[rows, order]
        self.blocks = list(np.ascontiguousarray(blocks.swapaxes(0, 1)))
        self.places = list(np.column_stack([*self.places, places])[rows, order].T)

    def add(self, count: int) -> None:
        """Add up to ``count`` identity blocks, on different pairs, where they can gain most."""
        orders, rows = _tables(self.num_qubits, self.coupling)[0], np.arange(len(self.target))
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
        self, *, move: bool = False, overshoot: bool = False, aim: np.ndarray | None = None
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
        aim = self.target + _NOISE * left * self._noise
        for _ in range(sweeps):
            self.sweep(overshoot=True, aim=aim)

    def _update(
        self,
        k: int,
        old: np.ndarray,
        before: np.ndarray,
        after: np.ndarray,
        move: bool,
        overshoot: bool,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Refit block ``k``, and carry both states past it."""
        orders = _tables(self.num_qubits, self.coupling)[0]
        order = orders[self.places[k]] + self._offsets
        wanted = old @ _split(after, order)
        after = _merge(wanted, order)
        if move:
            place = self._best_pairs(before, after, self.places[k]).argmax(axis=1)
            old = np.where(
                (place == self.places[k])[:, None, None], old, np.eye(4, dtype=old.dtype)
            )
            self.places[k], order = place, orders[place] + self._offsets
            wanted = _split(after, order)
        given = _split(before, order)
        # The small pull toward the old block settles directions that the states do not touch.
        block = nearest_gate(wanted @ given.conj().mT + 1e-5 * old)
        if overshoot:
            block = nearest_gate(old + _OVERSHOOT * (block - old))
        return _merge(block @ given, order), after, block

    def _best_pairs(self, before: np.ndarray, after: np.ndarray, *also: np.ndarray) -> np.ndarray:
        """Return, for each row and promising pair, the overlap that a block there would reach."""
        _, groups, traces = _tables(self.num_qubits, self.coupling)
        rows = len(before)
        left, right = (np.take(state, groups, axis=1) for state in (after, before))
        wide = (left @ right.conj().mT).reshape(rows, -1)
        environments = np.take(wide, traces, axis=1).sum(axis=1).reshape(rows, -1, 4, 4)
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


def nearest_gate(matrices: np.ndarray) -> np.ndarray:
    """Return the nearest unitaries or, for real matrices, the nearest rotations."""
    left, _, right = np.linalg.svd(matrices)
    if not np.iscomplexobj(matrices):
        left[..., -1] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def _split(states: np.ndarray, order: np.ndarray) -> np.ndarray:
    return np.take(states, order, mode="wrap").reshape(len(states), 4, -1)


def _merge(parts: np.ndarray, order: np.ndarray) -> np.ndarray:
    states = np.empty(parts.size, parts.dtype)
    states[order.reshape(-1)] = parts.reshape(-1)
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


def fit_budget(states: np.ndarray, count: int, coupling: str, *, shared: bool = False) -> BlockFit:
    """Return the best fit that we can find with ``count`` blocks."""
    fit = BlockFit(states, coupling, shared=shared)
    for _ in grow(fit, count):
        pass
    fit.sweep(move=True)
    fit.polish(10)
    fit.sweep()
    return fit
