"""A trainable network built from plain data, which is what a saved model stores."""

from copy import deepcopy
from typing import Any

from torch import nn

from .._checks import check_qubits
from .ansatz import DenseAnsatz, LineAnsatz
from .classifier import CircuitClassifier
from .encoder import Standardize, StateEncoder
from .front_ends import ConvFrontEnd, MLPFrontEnd
from .objectives import (
    ClassObjective,
    ProbabilityObjective,
    RecallObjective,
    ReconstructObjective,
    RegressionObjective,
)
from .recurrent import SequenceEncoder, TemporalFrontEnd
from .weights import weight_dtype

_ANSATZE: dict[str, Any] = {"line": LineAnsatz, "dense": DenseAnsatz}
_FRONT_ENDS: dict[str, Any] = {
    "mlp": MLPFrontEnd,
    "conv": ConvFrontEnd,
    "temporal": TemporalFrontEnd,
}
_OBJECTIVES: dict[str, Any] = {
    "classes": ClassObjective,
    "continuous": RegressionObjective,
    "reconstruct": ReconstructObjective,
    "recall": RecallObjective,
    "probabilities": ProbabilityObjective,
}


class ModuleFrontEnd(nn.Sequential):
    """The user's module, flattened, then a linear layer."""


def build(architecture: dict[str, Any], module: nn.Module | None = None) -> nn.Module:
    """Return a new objective around a new encoder, or a new ``CircuitClassifier``.

    Args:
        architecture: ``input_shape`` and any ``input_limit``; then
            ``front_end``, ``ansatz``, ``objective`` and for series ``mixing``; or ``front_ends``
            and ``classifier``. Each part holds its constructor's arguments and, where there is a
            choice, its ``kind``.
        module: The user's front end, if the kind is ``"module"``. A copy of it is followed by a
            linear layer.
    """
    standardize = Standardize(architecture["input_shape"], limit=architecture.get("input_limit"))
    if options := architecture.get("classifier"):
        size = 2 * 2 ** check_qubits(options["num_qubits"], dense=True)
        front_ends = [_front_end(part, size, module) for part in architecture["front_ends"]]
        return CircuitClassifier(standardize, front_ends, **options)
    kind, options = _split(architecture["ansatz"])
    ansatz = _ANSATZE[kind](**options)
    front_end = _front_end(architecture["front_end"], ansatz.num_inputs, module)
    kind, options = _split(architecture["objective"])
    if isinstance(front_end, TemporalFrontEnd):
        recurrent = SequenceEncoder(standardize, front_end, ansatz, architecture["mixing"])
        return _OBJECTIVES[kind](recurrent, **options)
    return _OBJECTIVES[kind](StateEncoder(standardize, front_end, ansatz), **options)


def to_inference(network: nn.Module) -> None:
    """Move ``network`` to the CPU, freeze it, and go to double precision where that is cheap.

    Convolutions, which it would slow several times, and users' modules keep their precision.
    """
    network.cpu().eval().requires_grad_(False)
    if isinstance(network, CircuitClassifier):
        front_ends, quantum = list(network.front_ends), [network.net, network.readout]
    else:
        parts = dict(network.get_submodule("encoder").named_children())
        front_ends, quantum = [parts.pop("front_end")], list(parts.values())
    cheap = [part for part in front_ends if isinstance(part, MLPFrontEnd | TemporalFrontEnd)]
    for part in quantum + cheap:
        part.double()


def _front_end(part: dict[str, Any], num_outputs: int, module: nn.Module | None) -> nn.Module:
    kind, options = _split(part)
    if kind != "module":
        return _FRONT_ENDS[kind](**options, num_outputs=num_outputs)
    if not isinstance(module, nn.Module):
        raise ValueError("front_end must be the model's own module.")
    module = deepcopy(module).cpu()
    output = nn.Linear(options["width"], num_outputs, dtype=weight_dtype(module))
    return ModuleFrontEnd(module, nn.Flatten(), output)


def _split(part: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    return part["kind"], {name: value for name, value in part.items() if name != "kind"}
