"""Fixed encoders, exact kernels and the SVM."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from qiskit.circuit.library import zz_feature_map
from qiskit.quantum_info import Statevector
from qiskit_machine_learning.algorithms import QSVC
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from sklearn.preprocessing import normalize
from sklearnex.svm import SVC

import qc_cstar_qiskit as qc

from ..common import random_states
from .jobs import Job, blobs


def _simulate(circuit: Any, X: np.ndarray) -> None:
    for row in X:
        Statevector(circuit.assign_parameters(row))


def _outer(states: np.ndarray) -> np.ndarray:
    return states[:, :, None] * states[:, None].conj()


def fixed_encoders() -> Iterator[Job]:
    """``AmplitudeEncoder`` and ``CircuitEncoder``."""
    for rows, width in (1, 50), (40_000, 300):
        X = blobs(rows, (width,), 1)[0]
        ours = partial(qc.AmplitudeEncoder().fit(X).transform, X)
        yield Job(f"amplitudes {rows} × {width}", ours, "floor: normalize", partial(normalize, X))
    states = random_states(5_000, 5)
    ours = partial(qc.AmplitudeEncoder().fit(states).features, states)
    yield Job("features 5000 × 5 qubits", ours, "floor: outer products", partial(_outer, states))
    for rows, qubits in (1, 3), (3_000, 5), (300, 11):
        X, circuit = blobs(rows, (qubits,), 1)[0], zz_feature_map(qubits)
        ours, peer = (
            partial(qc.CircuitEncoder(circuit).fit(X).transform, X),
            partial(_simulate, circuit, X[:20]),
        )
        yield Job(
            f"ZZ states {rows} × {qubits} qubits",
            ours,
            "peer: Statevector",
            peer,
            rows / len(X[:20]),
        )


def svm() -> Iterator[Job]:
    """``FidelitySVC`` on real rows, where a quadratic kernel on unit rows is the same model."""
    for rows, width, classes in (150, 12, 3), (2_500, 30, 2), (30_000, 14, 7), (9_000, 500, 30):
        X, y = blobs(rows, (width,), classes)
        X = normalize(X + 0.5)
        ours, peer = qc.FidelitySVC(qc.AmplitudeEncoder()), SVC(kernel="poly", degree=2, gamma=1)
        about, name = f"{width}, {classes} classes", "peer: intelex"
        single = X.astype(np.float32)
        yield Job(
            f"fit {rows} × {about}", partial(ours.fit, X, y), name, partial(peer.fit, single, y)
        )
        for count in 1, rows:
            calls = partial(ours.predict, X[:count]), partial(peer.predict, single[:count])
            yield Job(f"predict {count} × {about}", calls[0], name, calls[1])


def _fit_and_predict(kernel: Any, X: np.ndarray, y: np.ndarray) -> None:
    QSVC(quantum_kernel=kernel).fit(X, y).predict(X[:50])


def stock_qsvc() -> Iterator[Job]:
    """The stock ``QSVC`` on our kernel and on the stock exact one, with the same states."""
    for rows, qubits in (40, 3), (500, 6):
        X, y = blobs(rows, (11,), 3)
        encoder = qc.CStarEncoder(qubits, epochs=3).fit(X, y)
        stock = FidelityStatevectorKernel(feature_map=encoder.feature_map())
        yield Job(
            f"fit and predict {rows} × {qubits} qubits",
            partial(_fit_and_predict, qc.EncoderKernel(encoder), X, y),
            "peer: stock kernel",
            partial(_fit_and_predict, stock, encoder.angles(X), y),
        )


def diagnostics() -> Iterator[Job]:
    """The two numbers of a kernel."""
    states, y = random_states(3_000, 3), np.arange(3_000) % 5
    kernel = np.abs(states.conj() @ states.T) ** 2
    floor = "floor: its variance", kernel.var
    yield Job("kernel_alignment 3000 × 3000", partial(qc.kernel_alignment, kernel, y), *floor)
    yield Job("kernel_spread 3000 × 3000", partial(qc.kernel_spread, kernel), *floor)
