"""Fidelities and observables estimated from shots."""

from dataclasses import replace
from itertools import islice, product

import numpy as np
from qiskit import QuantumCircuit

from .._checks import row_blocks
from .._linalg import pad_states
from ..circuits.measurements import basis_template, overlap_template
from ..runtime.runner import Runner
from .exact import ProjectorSums, check_kernel_size

MAX_PAULI_QUBITS = 8
"""Beyond this, the ``6**num_qubits`` shares that one state yields take too much memory."""

# The (θ, λ) that turn X, Y and Z onto Z.
_AXES = np.array([[np.pi / 2, np.pi], [np.pi / 2, np.pi / 2], [0.0, 0.0]])
_PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
# One qubit's density matrix is the sum of these, indexed (axis, outcome), times their shares.
_DUALS = np.eye(2) / 6 + np.array([1, -1])[:, None, None] * _PAULIS[:, None] / 2


def check_sampled_size(num_rows: int, num_columns: int) -> None:
    """Raise ``ValueError`` if a measured matrix and the indices of its pairs cannot fit."""
    check_kernel_size(num_rows, num_columns, copies=6)


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where each distinct row first occurs, and each given row's index among those."""
    _, firsts, ids = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    return firsts, ids.reshape(-1)


def sample_fidelities(
    runner: Runner,
    feature_map: QuantumCircuit,
    angles: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
) -> np.ndarray:
    """Measure the fidelity of ``angles[left[i]]`` with ``angles[right[j]]``, for every ``i, j``.

    Each unordered pair of indices is measured once, and pairs are streamed to the runner.
    """
    check_sampled_size(len(left), len(right))
    keys = np.minimum.outer(left, right) * len(angles) + np.maximum.outer(left, right)
    pairs, places = np.unique(keys, return_inverse=True)
    rows = (angles[list(divmod(pair, len(angles)))].reshape(-1) for pair in pairs)
    shares = runner.sweep(overlap_template(feature_map), rows, total=len(pairs))
    return np.fromiter((share[0] for share in shares), float, len(pairs))[places]


def sample_gram(runner: Runner, feature_map: QuantumCircuit, angles: np.ndarray) -> np.ndarray:
    """Measure the Gram matrix of the rows of ``angles``, and make it positive semidefinite."""
    firsts, ids = distinct_rows(angles)
    return nearest_psd(sample_fidelities(runner, feature_map, angles[firsts], ids, ids))


def sample_decisions(
    runner: Runner,
    feature_map: QuantumCircuit,
    angles: np.ndarray,
    support: np.ndarray,
    observables: ProjectorSums,
) -> np.ndarray:
    """Estimate ``observables``, whose states have the angles ``support``, in the fewest circuits.

    Returns:
        ``(len(angles), count)``. Equal rows are measured once.
    """
    both = np.concatenate([angles, support])
    firsts, ids = distinct_rows(both)
    distinct, right = both[firsts], ids[len(angles) :]
    left, places = np.unique(ids[: len(angles)], return_inverse=True)
    num_qubits, count = feature_map.num_qubits, observables.weights.shape[0]
    small = num_qubits <= MAX_PAULI_QUBITS and count * 4**num_qubits <= 2**27
    if small and 3**num_qubits < len(np.unique(right)):
        matrices = replace(
            observables, states=pad_states(observables.states, num_qubits)
        ).matrices()
        return sample_expectations(runner, feature_map, distinct[left], matrices)[places]
    overlaps = sample_fidelities(runner, feature_map, distinct, right, left)
    return (observables.weights @ overlaps).T[places]


def sample_expectations(
    runner: Runner, feature_map: QuantumCircuit, angles: np.ndarray, matrices: np.ndarray
) -> np.ndarray:
    """Estimate ``Tr(Mₖ ρ)``, without bias, for each row of ``angles`` and each Hermitian matrix.

    Each state is measured in all ``3**num_qubits`` Pauli settings, however many matrices there are.
    """
    num_qubits = feature_map.num_qubits
    # Qubit 0 changes fastest, as it does among the outcomes.
    settings = np.array([np.concatenate(axes[::-1]) for axes in product(_AXES, repeat=num_qubits)])
    rows = (np.concatenate([row, setting]) for row in angles for setting in settings)
    stream = runner.sweep(basis_template(feature_map), rows, total=len(angles) * len(settings))
    result = np.empty((len(angles), len(matrices)))
    for block in row_blocks(len(angles), 6**num_qubits):
        count = block.stop - block.start
        shares = np.array(list(islice(stream, count * len(settings))))
        densities = _densities(shares.reshape(count, len(settings), -1)).reshape(count, -1)
        result[block] = (densities @ matrices.reshape(len(matrices), -1).conj().T).real
    return result


def nearest_psd(matrix: np.ndarray) -> np.ndarray:
    """Return the positive semidefinite matrix nearest to ``matrix`` in the Frobenius norm."""
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    root = vectors * np.sqrt(np.maximum(values, 0))
    return root @ root.T


def _densities(shares: np.ndarray) -> np.ndarray:
    """Turn ``(n, 3**q, 2**q)`` shares into ``(n, 2**q, 2**q)`` matrices, top qubit first."""
    tensor = shares[..., None, None]
    while tensor.shape[1] > 1:
        count, settings, outcomes, dim, _ = tensor.shape
        split = tensor.reshape(count, 3, settings // 3, 2, outcomes // 2, dim, dim)
        tensor = np.einsum("nasbojk,ablm->nsojlkm", split, _DUALS, optimize=True)
        tensor = tensor.reshape(count, settings // 3, outcomes // 2, 2 * dim, 2 * dim)
    return tensor[:, 0, 0]
