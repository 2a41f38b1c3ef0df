"""Learned quantum encoders, their Qiskit circuits, and the fidelity-kernel SVM.

Each name is imported on first use, so importing the package loads neither Torch nor Qiskit.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._version import __version__ as __version__

if TYPE_CHECKING:
    from . import nn as nn
    from . import plots as plots
    from .circuits.short.compile import compile_states as compile_states
    from .circuits.states import state_circuit as state_circuit
    from .circuits.unitaries import unitary_circuit as unitary_circuit
    from .data import load_data as load_data
    from .estimators.amplitude_encoder import AmplitudeEncoder as AmplitudeEncoder
    from .estimators.circuit_encoder import CircuitEncoder as CircuitEncoder
    from .estimators.cstar_classifier import CStarClassifier as CStarClassifier
    from .estimators.cstar_encoder import CStarEncoder as CStarEncoder
    from .estimators.encoder_kernel import EncoderKernel as EncoderKernel
    from .estimators.fidelity_svc import FidelitySVC as FidelitySVC
    from .estimators.peer_classifier import PeerClassifier as PeerClassifier
    from .estimators.perceptron import QuantumPerceptron as QuantumPerceptron
    from .estimators.sequence_encoder import CStarSequenceEncoder as CStarSequenceEncoder
    from .kernels.diagnostics import kernel_alignment as kernel_alignment
    from .kernels.diagnostics import kernel_spread as kernel_spread
    from .runtime.runner import Runner as Runner
    from .saving import load as load
    from .saving import save as save

_HOMES = {
    "AmplitudeEncoder": "estimators.amplitude_encoder",
    "CStarClassifier": "estimators.cstar_classifier",
    "CStarEncoder": "estimators.cstar_encoder",
    "CStarSequenceEncoder": "estimators.sequence_encoder",
    "CircuitEncoder": "estimators.circuit_encoder",
    "EncoderKernel": "estimators.encoder_kernel",
    "FidelitySVC": "estimators.fidelity_svc",
    "PeerClassifier": "estimators.peer_classifier",
    "QuantumPerceptron": "estimators.perceptron",
    "Runner": "runtime.runner",
    "compile_states": "circuits.short.compile",
    "kernel_alignment": "kernels.diagnostics",
    "kernel_spread": "kernels.diagnostics",
    "load": "saving",
    "load_data": "data",
    "save": "saving",
    "state_circuit": "circuits.states",
    "unitary_circuit": "circuits.unitaries",
}

__all__ = [*_HOMES, "nn", "plots"]


def __getattr__(name: str) -> Any:
    if name in ("nn", "plots"):
        return import_module(f".{name}", __name__)
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
