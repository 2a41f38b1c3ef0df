"""A feature map of the user's own, as an encoder."""

from typing import Any

import numpy as np
from qiskit import QiskitError, QuantumCircuit

from .._checks import check_qubits
from ..circuits.expressions import circuit_from_data, circuit_to_data, flatten
from ..circuits.simulation import StateSimulator
from .encoder import Encoder


class CircuitEncoder(Encoder):
    """Binds each row to a parameterised Qiskit circuit. It learns nothing and scales nothing.

    Args:
        circuit: A unitary circuit with one parameter per column, in the order of
            ``circuit.parameters``. Measurements at its end are ignored.
        output: What ``transform`` returns: ``"states"``, or ``"features"`` for a pipeline.

    Attributes:
        circuit_: A copy of the circuit, without measurements.
        gates_: Its elementary gates as plain data, from which states and feature maps are built,
            so that they are the same after saving.

    Example:
        >>> from qiskit.circuit.library import zz_feature_map
        >>> CircuitEncoder(zz_feature_map(2)).fit_transform([[0.1, 0.2]]).shape
        (1, 4)
    """

    def __init__(self, circuit: QuantumCircuit, *, output: str = "states") -> None:
        self.circuit = circuit
        self.output = output

    def _count_qubits(self, samples: np.ndarray) -> int:
        if not isinstance(self.circuit, QuantumCircuit):
            raise TypeError(f"circuit must be a QuantumCircuit; got {type(self.circuit).__name__}.")
        if self.circuit.layout is not None:
            raise ValueError(
                "circuit was transpiled for a device, which reorders its qubits. Pass it as it "
                "was before; Runner transpiles it."
            )
        return check_qubits(self.circuit.num_qubits)

    def _fit(self, samples: np.ndarray, y: Any, class_weights: np.ndarray | None) -> None:
        circuit = self.circuit.remove_final_measurements(inplace=False)
        if circuit.num_parameters != samples.shape[1]:
            raise ValueError(
                f"X has {samples.shape[1]} features, but circuit has {circuit.num_parameters} "
                "parameters. Pass one column for each parameter."
            )
        try:
            flat = None if circuit.has_control_flow_op() else flatten(circuit)
        except QiskitError as error:
            raise ValueError(
                "circuit has a gate that cannot be lowered while its parameters are free. For "
                "raw_feature_vector, use AmplitudeEncoder()."
            ) from error
        if flat is None or set(flat.count_ops()) - {"u3", "cx", "barrier", "delay"}:
            raise ValueError(
                "circuit must be unitary. Remove its resets, control flow and early measurements."
            )
        if unused := set(circuit.parameters) - set(flat.parameters):
            raise ValueError(
                f"circuit does not use its parameter {unused.pop()}. Drop that column."
            )
        self.circuit_ = QuantumCircuit(circuit.qubits, global_phase=circuit.global_phase)
        for instruction in circuit.data:
            self.circuit_.append(instruction)
        self.gates_ = circuit_to_data(circuit)
        self._simulate = StateSimulator(self._template())

    def _encode(self, samples: np.ndarray) -> np.ndarray:
        """The code is the row itself."""
        angles = samples.astype(np.float64)
        defined = self._simulate.defined(angles)
        if not defined.all():
            raise ValueError(
                f"X in row {np.argmin(defined)} makes an angle of circuit NaN or infinite. "
                "Scale X into the range that circuit expects."
            )
        return angles

    def _states(self, codes: np.ndarray) -> np.ndarray:
        return self._simulate(codes)

    def _angles(self, codes: np.ndarray) -> np.ndarray:
        return codes

    def _template(self) -> QuantumCircuit:
        return circuit_from_data(self.gates_)

    def _circuits(self, samples: np.ndarray, elementary: bool) -> list[QuantumCircuit]:
        template = self._template() if elementary else self.circuit_
        return [template.assign_parameters(row) for row in self._encode(samples).tolist()]

    def _restore(self, learned: dict[str, Any]) -> None:
        super()._restore(learned)
        self._simulate = StateSimulator(self._template())
