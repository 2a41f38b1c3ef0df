"""The trained estimators and the Torch core."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

import qc_cstar_qiskit as qc
from qc_cstar_qiskit import nn

from ..common import random_states
from ..plain_torch import StiefelAdam
from .jobs import Job, blobs, fit_softmax, infer

FRONT_END = "floor: front end alone"


def _front_end(shape: tuple[int, ...], classes: int) -> torch.nn.Module:
    flat = len(shape) == 1
    return nn.MLPFrontEnd(shape[0], classes) if flat else nn.ConvFrontEnd(shape, classes)


def encoders() -> Iterator[Job]:
    """``CStarEncoder`` on tables and images."""
    for rows, shape, classes, epochs, settings in (
        (90, (7,), 3, 60, {}),
        (20_000, (130,), 17, 1, {"num_qubits": 6}),
        (2_000, (40,), 2, 2, {"num_qubits": 11, "num_layers": 3}),
        (4_000, (60,), 5, 2, {"num_qubits": 6, "ansatz": "dense", "num_circuits": 3}),
        (4_000, (60,), 5, 2, {"num_qubits": 5, "objective": "reconstruct"}),
        (1_500, (3, 36, 36), 6, 1, {}),
    ):
        (X, y), build = blobs(rows, shape, classes), partial(_front_end, shape, classes)
        encoder, plain = qc.CStarEncoder(epochs=epochs, **settings), build().eval()
        about = ", ".join(
            [" × ".join(map(str, shape)), *map("{0[0]}={0[1]}".format, settings.items())]
        )
        floor = partial(fit_softmax, build, X, y, epochs, 128)
        yield Job(f"fit {rows} × {about}", partial(encoder.fit, X, y), FRONT_END, floor)
        for part in X[:1], X:
            ours, floor = partial(encoder.transform, part), partial(infer, plain, part)
            yield Job(f"transform {len(part)} × {about}", ours, FRONT_END, floor)
        if "objective" in settings:
            yield Job(
                f"reconstruct {rows} × {about}", partial(encoder.reconstruct, X), FRONT_END, floor
            )


def classifier() -> Iterator[Job]:
    """``CStarClassifier``. The floor passes as many rows through the front end in each step."""
    for rows, width, classes, epochs, circuits in (200, 9, 3, 30, 4), (30_000, 90, 26, 1, 7):
        (X, y), build = blobs(rows, (width,), classes), partial(_front_end, (width,), classes)
        model = qc.CStarClassifier(num_circuits=circuits, epochs=epochs)
        floor, about = partial(fit_softmax, build, X, y, epochs, 32 * circuits), f"{circuits=}"
        yield Job(f"fit {rows} × {width}, {about}", partial(model.fit, X, y), FRONT_END, floor)
        for part in X[:1], X:
            ours, floor = partial(model.predict_proba, part), partial(infer, build().eval(), part)
            yield Job(f"predict_proba {len(part)} × {width}, {about}", ours, FRONT_END, floor)


class _Recurrent(torch.nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.cells, self.head = torch.nn.GRU(channels, 64, batch_first=True), torch.nn.Linear(64, 4)

    def forward(self, series: torch.Tensor) -> torch.Tensor:
        return self.head(self.cells(series.mT)[1][0])


def series() -> Iterator[Job]:
    """``CStarSequenceEncoder``, beside a one-layer GRU of the same width."""
    for rows, channels, steps in (300, 2, 17), (48, 9, 1_500):
        (X, y), build = blobs(rows, (channels, steps), 4), partial(_Recurrent, channels)
        encoder, about = qc.CStarSequenceEncoder(epochs=2), f"{channels} channels × {steps} steps"
        peer = partial(fit_softmax, build, X, y, 2, 32)
        yield Job(f"fit {rows} × {about}", partial(encoder.fit, X, y), "peer: GRU", peer)
        for part in X[:1], X:
            ours, peer = partial(encoder.transform, part), partial(infer, build(), part)
            yield Job(f"transform {len(part)} × {about}", ours, "peer: GRU", peer)
    ours = partial(encoder.advance, X[:, :, :1], encoder.advance(X)[1])
    yield Job(
        f"advance {rows} by one step", ours, "peer: GRU", partial(infer, build(), X[:, :, :1])
    )


def perceptron() -> Iterator[Job]:
    """``QuantumPerceptron`` on a permutation's truth table, and on states."""
    for bits in 3, 10:
        strings = [f"{number:0{bits}b}" for number in range(2**bits)]
        order, states = np.random.default_rng(0).permutation(2**bits), random_states(2**bits, bits)
        model = qc.QuantumPerceptron()
        for kind, X, y, matrix in (
            ("bits", strings, [strings[k] for k in order], np.eye(2**bits)[order]),
            ("qubits", states, states[:, order], states),
        ):
            ours, floor = partial(model.fit, X, y), partial(np.linalg.svd, matrix)
            yield Job(f"fit {bits} {kind}", ours, "floor: one SVD", floor)
            ours, floor = partial(model.predict, X), partial(np.matmul, matrix, matrix)
            yield Job(f"predict {2**bits} × {bits} {kind}", ours, "floor: product", floor)


def _differentiate(function: torch.nn.Module | partial, inputs: torch.Tensor) -> None:
    function(inputs).real.sum().backward()


def _step(optimizer: qc.nn.CayleyAdam | StiefelAdam, weights: torch.Tensor) -> None:
    weights.grad = weights.detach().roll(1, -1)
    optimizer.step()


def torch_core() -> Iterator[Job]:
    """``nn``, forward and backward."""
    for qubits, circuits, batch in (3, 2, 1), (6, 12, 100):
        layer, size = nn.CStarLayer(qubits, circuits), circuits * 2**qubits
        states = torch.randn(batch, circuits, 2**qubits, dtype=torch.cfloat, requires_grad=True)
        full = partial(
            torch.matmul, other=torch.randn(size, size, dtype=torch.cfloat).requires_grad_()
        )
        yield Job(
            f"CStarLayer {qubits=}, {circuits=}, {batch=}",
            partial(_differentiate, layer, states),
            "floor: product",
            partial(_differentiate, full, states.detach().flatten(1).requires_grad_()),
        )
    for shape in (3, 4, 4), (5, 64, 64), (1, 512, 12):
        ours, plain = (
            torch.nn.Parameter(nn.Isometry(*shape[1:], stack=shape[:1])().detach()) for _ in "ab"
        )
        yield Job(
            f"CayleyAdam {shape}",
            partial(_step, nn.CayleyAdam([ours]), ours),
            "peer: plain Torch",
            partial(_step, StiefelAdam([plain], 0.1), plain),
        )
