"""The Torch core: modules, optimisers, objectives and the training loop.

States are complex tensors whose last axis holds ``2**num_qubits`` amplitudes, in Qiskit's qubit
order. Complex weights are stored as real pairs, so ``.double()`` and ``.to()`` work as usual.
"""

from .ansatz import DenseAnsatz, LineAnsatz
from .cayley import CayleyAdam
from .classifier import CircuitClassifier
from .encoder import Standardize, StateEncoder
from .front_ends import ConvFrontEnd, MLPFrontEnd
from .layers import CStarLayer, CStarNet, Normalize, Scale
from .objectives import ClassObjective, ReconstructObjective, RegressionObjective
from .readouts import Observables, Projectors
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
    "Projectors",
    "ReconstructObjective",
    "RegressionObjective",
    "Scale",
    "Standardize",
    "StateEncoder",
    "split_parameters",
    "train",
]
