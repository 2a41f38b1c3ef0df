"""Fidelities and decision values from shots, in as few circuits as we can."""

from dataclasses import replace

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from .._linalg import pad_states
from ..circuits.measurements import basis_template, overlap_template
from ..runtime.mitigation import check_survival, correct_depolarizing, nearest_pure_states
from ..runtime.plans import Plan
from ..runtime.runner import Runner
from ..runtime.work import Sweep
from .exact import ProjectorSums, check_kernel_size, fidelities
from .tomography import (
    MAX_FEW_QUBITS,
    MAX_PAULI_QUBITS,
    densities,
    few_settings,
    fitted_densities,
    least_few_shots,
    pauli_settings,
)

# For each method that measures states: its most qubits, its settings, and its estimate.
_TOMOGRAPHY = {
    "pauli": (MAX_PAULI_QUBITS, pauli_settings, densities),
    "few": (MAX_FEW_QUBITS, few_settings, fitted_densities),
}


class Experiment:
    """The measurements that compare the states ``left`` with the states ``right``.

    It takes one of three methods. ``"overlap"`` runs a circuit for each distinct pair of states.
    ``"pauli"`` measures each distinct state in ``3**num_qubits`` settings, and does the comparing
    classically. ``"few"`` does so in about 10 settings, and is taken only if asked for.

    Args:
        runner: Where to measure.
        feature_map: The encoder's circuit.
        angles: Distinct rows of its parameters.
        left, right: Indices into ``angles``.
        support: Whether ``right`` are support vectors, whose states the caller knows.
    """

    def __init__(
        self,
        runner: Runner,
        feature_map: QuantumCircuit,
        angles: np.ndarray,
        left: np.ndarray,
        right: np.ndarray,
        *,
        support: bool = False,
    ) -> None:
        self.runner, self.feature_map, self.angles = runner, feature_map, angles
        self.left, self.right, self.num_qubits = left, right, feature_map.num_qubits
        self._rescale = runner.mitigate and runner.device.noisy
        self._involved, shared = np.union1d(left, right), len(np.intersect1d(left, right))
        self._measured = np.unique(left) if support else self._involved
        overlaps = len(np.unique(left)) * len(np.unique(right)) - shared * (shared - 1) // 2
        counts = {"overlap": overlaps + self._rescale * (len(self._involved) - shared)}
        if self.num_qubits <= MAX_PAULI_QUBITS:
            counts["pauli"] = len(self._measured) * 3**self.num_qubits
        self.method = (
            min(counts, key=counts.__getitem__) if runner.method == "auto" else runner.method
        )
        if self.method in _TOMOGRAPHY and self.num_qubits > (most := _TOMOGRAPHY[self.method][0]):
            raise ValueError(
                f"method={self.method!r} takes at most {most} qubits; got {self.num_qubits}."
            )
        if self.method == "few":
            if runner.shots < (least := least_few_shots(self.num_qubits)):
                raise ValueError(
                    f"shots must be at least {least} for method='few' at {self.num_qubits} qubits; "
                    f"got {runner.shots}. Raise it, or use method='pauli'."
                )
            counts["few"] = len(self._measured) * len(few_settings(self.num_qubits))
        self._count = counts[self.method]

    @property
    def gives_states(self) -> bool:
        """Whether the result is pure states, which need no kernel matrix to hold them."""
        return self.method != "overlap" and self.runner.mitigate

    def plan(self) -> Plan:
        """Return what running it would cost."""
        return self.runner._plan_sweep(self.method, self._template(), self._count)

    def check_size(self) -> None:
        """Raise ``ValueError`` if the kernel matrix, and any indices of its pairs, cannot fit."""
        copies = 6 if self.method == "overlap" else 1
        check_kernel_size(len(self.left), len(self.right), copies=copies)

    def states(self) -> np.ndarray:
        """Measure the states ``left``. Only if ``gives_states``."""
        return nearest_pure_states(self._densities(), self.runner.shots)[self._places(self.left)]

    def kernel(self, *, repair: bool) -> np.ndarray:
        """Measure the kernel matrix. ``repair`` makes a symmetric one positive semidefinite."""
        self.check_size()
        if self.method == "overlap":
            return nearest_psd(self._overlaps()) if repair else self._overlaps()
        # Either way these are inner products, so a symmetric matrix needs no repair.
        measured = self._densities()
        rows = (
            nearest_pure_states(measured, self.runner.shots)
            if self.gives_states
            else _coordinates(measured)
        )
        left = rows[self._places(self.left)]
        right = None if np.array_equal(self.left, self.right) else rows[self._places(self.right)]
        if self.gives_states:
            return fidelities(left, right)
        return left @ (left if right is None else right).T

    def decisions(self, observables: ProjectorSums) -> np.ndarray:
        """Measure ``(len(left), count)`` values of sums over the support vectors ``right``."""
        if self.method == "overlap":
            return (observables.weights @ self.kernel(repair=False).T).T
        padded = replace(observables, states=pad_states(observables.states, self.num_qubits))
        if self.gives_states:
            return padded.expectations(self.states())
        values = _coordinates(self._densities()) @ _coordinates(padded.matrices()).T
        return values[self._places(self.left)]

    def _template(self) -> QuantumCircuit:
        return (overlap_template if self.method == "overlap" else basis_template)(self.feature_map)

    def _places(self, ids: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._measured, ids)

    def _densities(self) -> np.ndarray:
        _, choose, estimate = _TOMOGRAPHY[self.method]
        settings, dim = choose(self.num_qubits), 2**self.num_qubits
        sweep = Sweep(
            self._template(), self.angles[self._measured], settings, np.arange(self._count)
        )
        found = estimate(
            self.runner._sweep(self.method, sweep, dim).reshape(-1, len(settings), dim)
        )
        if self.method == "few" and self.num_qubits > 2:
            # If a share λ survives, a shot counts as λ². Noise may take half of the least number.
            check_survival(found, (least_few_shots(self.num_qubits) / 2 / self.runner.shots) ** 0.5)
        return found

    def _overlaps(self) -> np.ndarray:
        left, right, size = self.left, self.right, len(self.angles)
        keys = np.minimum.outer(left, right) * size + np.maximum.outer(left, right)
        pairs = np.union1d(keys, self._involved * (size + 1)) if self._rescale else np.unique(keys)
        sweep = Sweep(self._template(), self.angles, self.angles, pairs)
        shares = self.runner._sweep(self.method, sweep, 1)[:, 0]
        overlaps = shares[np.searchsorted(pairs, keys)]
        if not self._rescale:
            return overlaps
        own = (shares[np.searchsorted(pairs, ids * (size + 1))] for ids in (left, right))
        return correct_depolarizing(overlaps, *own, dim=2**self.num_qubits)


def check_fit_cost(runner: Runner, num_rows: int, num_qubits: int) -> None:
    """Refuse, before an encoder is trained, a Gram matrix that no encoder could bring in reach."""
    rows, blank = np.arange(num_rows), QuantumCircuit(num_qubits)
    blank.rx(Parameter("x"), 0)
    experiment = Experiment(runner, blank, np.empty((num_rows, 0)), rows, rows)
    if not experiment.gives_states:
        experiment.check_size()
    runner._check_budget(experiment.plan(), floor=True)


def nearest_psd(matrix: np.ndarray) -> np.ndarray:
    """Return the positive semidefinite matrix nearest to ``matrix`` in the Frobenius norm."""
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    root = vectors * np.sqrt(np.maximum(values, 0))
    return root @ root.T


def _coordinates(hermitian: np.ndarray) -> np.ndarray:
    """Return real rows whose dot products are the traces of the matrices' products."""
    return (hermitian.real + hermitian.imag).reshape(len(hermitian), -1)
