"""A backend, and what is known about it."""

import hashlib
import json
from collections.abc import Sequence
from time import monotonic
from typing import Any, Literal

import numpy as np
from qiskit.providers import BackendV2
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError

from .placement import choose_qubits, cut_target, error_of

Kind = Literal["aer", "fake", "simulator", "ibm", "other"]

# What most IBM devices wait between shots, according to IBM's guide to workload usage.
_REP_DELAY = 250e-6

_CALIBRATION_SECONDS = 3600


class Device:
    """A connected backend.

    Attributes:
        kind: ``"aer"`` for our own noiseless simulator, ``"simulator"`` for the user's
            ``AerSimulator``, ``"fake"`` for a device's snapshot, ``"ibm"`` for a real IBM device
            and ``"other"`` for any other backend, which is run through its own ``run``.
        gpu: Whether the simulators that it builds run on a GPU.
    """

    def __init__(
        self, backend: str | BackendV2, instance: str | None = None, *, gpu: bool = False
    ) -> None:
        if gpu:
            check_gpu(backend)
        self.kind: Kind = "aer"
        self.gpu = gpu
        if backend == "aer":
            # Fusing gates costs more than it saves on circuits that each run once.
            self.backend = AerSimulator(max_parallel_experiments=0, fusion_enable=False)
            if gpu:
                # Left to choose, Aer gives some circuits to methods that run only on the CPU.
                self.backend.set_options(method="statevector", device="GPU")
        else:
            self.backend = _find(backend, instance) if isinstance(backend, str) else backend
            self.kind = kind_of(self.backend)
        self.name: str = "aer" if self.kind == "aer" else self.backend.name
        self._simulators: dict[tuple[int, ...], AerSimulator] = {}
        self._read()

    def refresh(self) -> None:
        """Catch up with a real device's calibration, hourly, or with a simulator's noise model."""
        if self.kind == "ibm" and monotonic() - self._read_at > _CALIBRATION_SECONDS:
            self.backend.refresh()
            self._read()
        elif self.kind == "simulator" and self.backend.options.noise_model is not self._noise:
            self._read()

    def _read(self) -> None:
        self.target: Target = self.backend.target
        self._places: dict[int, tuple[int, ...]] = {}
        self._read_at, self._noise = monotonic(), getattr(self.backend.options, "noise_model", None)
        reports = self.kind in ("fake", "ibm") and hasattr(self.backend, "properties")
        self._properties = self.backend.properties() if reports else None

    @property
    def real(self) -> bool:
        """Whether running on it may cost money. An unknown backend is taken to."""
        return self.kind in ("ibm", "other") and not isinstance(self.backend, BasicSimulator)

    @property
    def noisy(self) -> bool:
        """Whether its results need mitigating."""
        if self.kind in ("aer", "simulator"):
            model = self.backend.options.noise_model
            return model is not None and not model.is_ideal()
        return not isinstance(self.backend, BasicSimulator)

    @property
    def identity(self) -> str:
        """What tells it from other devices: its name and, for a simulator, its noise."""
        if self.real:
            return self.name
        target = self.target
        noise: list[Any] = [
            (name, group, error_of(target, name, group))
            for name in sorted(target.operation_names)
            for group in target[name]
        ]
        if self.kind == "simulator" and self.noisy:
            errors = self.backend.options.noise_model.to_dict()["errors"]
            noise += [{**error, "id": None} for error in errors]
        text = json.dumps(noise, default=lambda value: repr(np.asarray(value).tolist()))
        return f"{self.name} {hashlib.sha256(text.encode()).hexdigest()}"

    @property
    def rep_delay(self) -> float:
        """The seconds between shots."""
        return getattr(self.backend, "default_rep_delay", None) or _REP_DELAY

    def place(self, count: int) -> tuple[int, ...]:
        """Return the qubits on which circuits of this width run."""
        if count not in self._places:
            self._places[count] = choose_qubits(self.target, count)
        return self._places[count]

    def simulator(self, qubits: tuple[int, ...]) -> AerSimulator:
        """Return a simulator. A fake device's has only ``qubits``, renumbered from 0.

        Building a large device's whole noise model would take seconds for every circuit.
        """
        if self.kind != "fake":
            return self.backend
        if qubits not in self._simulators:
            simulator = AerSimulator(target=cut_target(self.target, qubits))
            noise = NoiseModel.from_backend(simulator, readout_error=False)
            for index, matrix in enumerate(self.readout(qubits)):
                noise.add_readout_error(ReadoutError(matrix), [index])
            simulator.set_options(noise_model=noise, max_parallel_experiments=0)
            if self.gpu:
                simulator.set_options(device="GPU")
            self._simulators[qubits] = simulator
        return self._simulators[qubits]

    def readout(self, qubits: Sequence[int]) -> np.ndarray:
        """Return the reported ``P(read j | was i)`` of each qubit, as ``(len(qubits), 2, 2)``."""
        return np.array([self._readout(qubit) for qubit in qubits]).reshape(-1, 2, 2)

    def _readout(self, qubit: int) -> Any:
        if not self.noisy:
            return np.eye(2)
        if self.kind == "simulator":
            model = self.backend.options.noise_model
            error = model._local_readout_errors.get((qubit,), model._default_readout_error)
            return np.eye(2) if error is None else error.probabilities
        up = down = error_of(self.target, "measure", (qubit,))
        if self._properties is not None:
            reported = self._properties.qubit_property(qubit)
            up = reported.get("prob_meas1_prep0", [up])[0]
            down = reported.get("prob_meas0_prep1", [down])[0]
        return [[1 - up, up], [down, 1 - down]]


def check_gpu(backend: str | BackendV2) -> None:
    """Raise ``ValueError`` unless Aer can simulate ``backend`` on a GPU here.

    Aer's CPU build accepts ``device="GPU"``, and fails only when a job runs.
    """
    named = isinstance(backend, str)
    if backend.startswith("ibm_") if named else kind_of(backend) != "fake":
        raise ValueError(
            "device='gpu' needs the backend 'aer' or a fake device. For a simulator of your own, "
            "pass AerSimulator(device='GPU') and leave device out."
        )
    if "GPU" not in AerSimulator().available_devices():
        raise ValueError(
            "device is 'gpu', but Aer sees no GPU. On Linux with an NVIDIA GPU and CUDA 12, swap "
            "in its GPU build: pip uninstall qiskit-aer && pip install qiskit-aer-gpu. "
            "Or pass device='cpu'."
        )


def _find(name: str, instance: str | None) -> BackendV2:
    from qiskit_ibm_runtime import QiskitRuntimeService, fake_provider
    from qiskit_ibm_runtime.accounts import AccountNotFoundError

    if name.startswith("fake_"):
        # Asking the provider would load every device's snapshot.
        fakes = {getattr(cls, "backend_name", None): cls for cls in vars(fake_provider).values()}
        if name not in fakes:
            known = ", ".join(sorted(filter(None, fakes)))
            raise ValueError(f"backend {name!r} is not a fake device. These are: {known}.")
        return fakes[name]()
    try:
        return QiskitRuntimeService().backend(name, instance=instance)
    except AccountNotFoundError as error:
        raise ValueError(
            f"backend {name!r} is a real device, and no IBM account is saved. Save one with "
            "QiskitRuntimeService.save_account, or try a fake device such as 'fake_boston'."
        ) from error


def kind_of(backend: BackendV2) -> Kind:
    """Return the ``Device.kind`` of a backend that the user passed."""
    from qiskit_ibm_runtime import IBMBackend
    from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

    if isinstance(backend, AerSimulator):
        return "simulator"
    if isinstance(backend, FakeBackendV2 | GenericBackendV2):
        return "fake"
    return "ibm" if isinstance(backend, IBMBackend) else "other"
