"""The Torch core: modules, optimisers, objectives and the training loop.

States are complex tensors whose last axis holds ``2**num_qubits`` amplitudes, in Qiskit's qubit
order. Complex weights are stored as real pairs, so ``.double()`` and ``.to()`` work as usual.
"""

from .ansatz import DenseAnsatz, LineAnsatz
from .cayley import CayleyAdam
from .classifier import CircuitClassifier
from .encoder import Standardize, StateEncoder
from .front_ends import ConvFrontEnd, MLPFrontEnd, RandomShift
from .layers import CStarLayer, CStarNet, Normalize, Scale
from .objectives import (
    ClassObjective,
    ProbabilityObjective,
    RecallObjective,
    ReconstructObjective,
    RegressionObjective,
)
from .readouts import Observables, Projectors
from .recurrent import SequenceEncoder, TemporalFrontEnd
from .training import train
from .weights import Isometry, split_parameters

__all__ = [
    "CStarLayer",
    "CStarNet",
    "CayleyAdam",
    "CircuitClassifier",
    "ClassObjective",
    "ConvFrontEnd",
    "DenseAnsatz",
    "Isometry",
    "LineAnsatz",
    "MLPFrontEnd",
    "Normalize",
    "Observables",
    "ProbabilityObjective",
    "Projectors",
    "RandomShift",
    "RecallObjective",
    "ReconstructObjective",
    "RegressionObjective",
    "Scale",
    "SequenceEncoder",
    "Standardize",
    "StateEncoder",
    "TemporalFrontEnd",
    "split_parameters",
    "train",
]
