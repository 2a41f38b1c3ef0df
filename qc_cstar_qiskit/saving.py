"""Fitted models as one file of arrays and JSON. ``docs/saving.md`` describes the format."""

import os
from typing import Any

import numpy as np
import torch
from qiskit import QuantumCircuit
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from ._arrayfile import read_arrays, write_arrays
from ._checks import untensor
from .circuits.expressions import circuit_from_data, circuit_to_data
from .estimators.amplitude_encoder import AmplitudeEncoder
from .estimators.circuit_encoder import CircuitEncoder
from .estimators.cstar_classifier import CStarClassifier
from .estimators.cstar_encoder import CStarEncoder
from .estimators.fidelity_svc import FidelitySVC
from .estimators.peer_classifier import PeerClassifier
from .estimators.perceptron import QuantumPerceptron
from .estimators.sequence_encoder import CStarSequenceEncoder

FORMAT = "qc-cstar-qiskit model"
FORMAT_VERSION = 2

# The only classes that a file can ask for.
_ESTIMATORS = {
    cls.__name__: cls
    for cls in (
        AmplitudeEncoder,
        CircuitEncoder,
        CStarClassifier,
        CStarEncoder,
        CStarSequenceEncoder,
        FidelitySVC,
        PeerClassifier,
        QuantumPerceptron,
    )
}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to ``path``, atomically: a failed write leaves the old file.

    A front end of your own is saved as its weights only; pass the module to ``load``.

    Raises:
        NotFittedError: If ``model`` is not fitted.
        TypeError: If ``model`` is not one of this package's estimators.
        OSError: If the file cannot be written.
    """
    if type(model) not in _ESTIMATORS.values():
        raise TypeError(
            f"model must be one of {', '.join(_ESTIMATORS)}; got {type(model).__name__}. "
            "For a kernel, a pipeline or a search, save the fitted estimator inside it."
        )
    check_is_fitted(model)
    arrays: dict[str, np.ndarray] = {}
    document = _pack(model, "model", arrays)
    write_arrays(path, arrays, document, kind=FORMAT, version=FORMAT_VERSION)


def load(path: str | os.PathLike[str], *, front_end: torch.nn.Module | None = None) -> Any:
    """Return the estimator that ``save`` wrote. Nothing in the file is run or imported.

    Args:
        path: The file.
        front_end: If the model has a front end of your own, a module of the same architecture.
            It is left as it is; a copy of it receives the saved weights.

    Raises:
        OSError: If the file cannot be opened.
        ValueError: If it is truncated, damaged, foreign or from a newer release, or if
            ``front_end`` is missing or does not match.
    """
    arrays, document = read_arrays(path, kind=FORMAT, version=FORMAT_VERSION)
    unpacker = _Unpacker(arrays, front_end)
    try:
        model = unpacker.unpack(document)
        check_is_fitted(model)
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        if unpacker.needs_module:
            raise ValueError(
                f"{path} holds a model with a front end of your own. Pass a module of the same "
                f"architecture, as load(path, front_end=module). {error}"
            ) from error
        raise ValueError(f"{path} does not describe a valid model: {error!r}") from error
    if front_end is not None and not unpacker.needs_module:
        raise ValueError(f"front_end was given, but the model in {path} has its own. Leave it out.")
    return model


def _pack(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """Return ``value`` as JSON, and move its arrays into ``arrays`` under names from ``name``."""
    value = untensor(value)
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_pack(item, f"{name}/{index}", arrays) for index, item in enumerate(value)]
        case range():
            return list(value)
        case tuple():
            return {"type": "tuple", "items": _pack(list(value), name, arrays)}
        case dict():
            values = [_pack(item, f"{name}/{key}", arrays) for key, item in value.items()]
            return {"type": "dict", "keys": _pack(list(value), name, arrays), "values": values}
        case np.ndarray(dtype=dtype) if dtype.kind in "OU":
            return {"type": "labels", "dtype": dtype.str, "items": _pack(list(value), name, arrays)}
        case np.ndarray(dtype=dtype):
            # safetensors has no complex128, dates or byte strings; those go as their bytes.
            plain = dtype.kind in "biuf" and dtype.isnative
            arrays[name] = value if plain else value.flatten().view(np.uint8)
            return {"type": "array", "name": name, "dtype": dtype.str, "shape": value.shape}
        case QuantumCircuit():
            unmeasured = value.remove_final_measurements(inplace=False)
            return {"type": "circuit", **circuit_to_data(unmeasured)}
        case torch.nn.Module():
            return {"type": "module"}
        case torch.device():
            return str(value)
        case os.PathLike():
            return os.fspath(value)
        case np.random.RandomState() | np.random.Generator():
            return None
        case FrozenEstimator():
            return {"type": "frozen", "estimator": _pack(value.estimator, name, arrays)}
        case _ if type(value) in _ESTIMATORS.values():
            learned = value._dump() if any(name.endswith("_") for name in vars(value)) else None
            return {
                "type": "estimator",
                "class": type(value).__name__,
                "settings": _pack(value.get_params(deep=False), f"{name}/settings", arrays),
                "learned": _pack(learned, name, arrays),
            }
    raise TypeError(f"Cannot save {name}: {type(value).__name__} is not plain data.")


class _Unpacker:
    """The inverse of ``_pack``."""

    def __init__(self, arrays: dict[str, np.ndarray], module: torch.nn.Module | None) -> None:
        self.arrays, self.module, self.needs_module = arrays, module, False

    def unpack(self, node: Any) -> Any:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case list():
                return [self.unpack(item) for item in node]
            case {"type": "tuple", "items": items}:
                return tuple(self.unpack(items))
            case {"type": "dict", "keys": keys, "values": values}:
                return dict(zip(self.unpack(keys), self.unpack(values), strict=True))
            case {"type": "labels", "dtype": dtype, "items": items}:
                return np.array(self.unpack(items), dtype=dtype)
            case {"type": "array", "name": name, "dtype": dtype, "shape": shape}:
                return self.arrays[name].view(dtype).reshape(shape)
            case {"type": "circuit"}:
                return circuit_from_data(node)
            case {"type": "module"}:
                self.needs_module = True
                if not isinstance(self.module, torch.nn.Module):
                    raise TypeError(f"Got {self.module!r}.")
                return self.module
            case {"type": "frozen", "estimator": estimator}:
                return FrozenEstimator(self.unpack(estimator))
            case {"type": "estimator", "class": name, "settings": settings, "learned": learned}:
                estimator = _ESTIMATORS[name](**self.unpack(settings))
                if learned is not None:
                    estimator._restore(self.unpack(learned))
                return estimator
        raise ValueError("An entry has no known type.")
