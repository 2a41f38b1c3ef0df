"""A trainable encoder built from plain data, which is what a saved model stores."""

from copy import deepcopy
from typing import Any

from torch import nn

from .ansatz import DenseAnsatz, LineAnsatz
from .encoder import Standardize, StateEncoder
from .front_ends import ConvFrontEnd, MLPFrontEnd
from .objectives import ClassObjective, ReconstructObjective, RegressionObjective
from .weights import weight_dtype

Objective = ClassObjective | RegressionObjective | ReconstructObjective

_ANSATZE: dict[str, Any] = {"line": LineAnsatz, "dense": DenseAnsatz}
_FRONT_ENDS: dict[str, Any] = {"mlp": MLPFrontEnd, "conv": ConvFrontEnd}
_OBJECTIVES: dict[str, Any] = {
    "classes": ClassObjective,
    "continuous": RegressionObjective,
    "reconstruct": ReconstructObjective,
}


def build(architecture: dict[str, Any], module: nn.Module | None = None) -> Objective:
    """Return a new objective around a new ``StateEncoder``.

    Args:
        architecture: ``input_shape``, and for each of ``front_end``, ``ansatz`` and ``objective``
            a dictionary with its ``kind`` and its constructor's arguments.
        module: The user's front end, if the kind is ``"module"``. A copy of it is followed by a
            linear layer.
    """
    kind, options = _split(architecture["ansatz"])
    ansatz = _ANSATZE[kind](**options)
    kind, options = _split(architecture["front_end"])
    if kind == "module":
        assert module is not None
        dtype = weight_dtype(module)
        output = nn.Linear(options["width"], ansatz.num_inputs, dtype=dtype)
        front_end = nn.Sequential(deepcopy(module).cpu(), nn.Flatten(), output)
    else:
        front_end = _FRONT_ENDS[kind](**options, num_outputs=ansatz.num_inputs)
    encoder = StateEncoder(Standardize(architecture["input_shape"]), front_end, ansatz)
    kind, options = _split(architecture["objective"])
    return _OBJECTIVES[kind](encoder, **options)


def to_inference(objective: Objective) -> None:
    """Move ``objective`` to the CPU, freeze it, and go to double precision where that is cheap.

    Convolutions, which it would slow several times, and users' modules keep their precision.
    """
    objective.cpu().eval().requires_grad_(False)
    for part in objective.modules():
        if isinstance(part, MLPFrontEnd | LineAnsatz | DenseAnsatz):
            part.double()


def _split(part: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    return part["kind"], {name: value for name, value in part.items() if name != "kind"}
