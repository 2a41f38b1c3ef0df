"""What work will cost, and how it is cut into jobs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from .compiling import Compiled
from .devices import Device

# From IBM's guides to job limits and to workload usage. The client enforces none of the limits.
MAX_EXECUTIONS = 10_000_000
MAX_INSTRUCTIONS = 26_800_000
MAX_SECONDS = 3 * 3600
JOB_OVERHEAD_SECONDS = 2.0

# A job's angles and counts are in memory all at once; this bounds their number.
_MAX_VALUES = 2**22


@dataclass(frozen=True)
class Plan:
    """What a call would cost. Making one runs nothing.

    Attributes:
        backend: The device's name.
        method: ``"overlap"``, a circuit per pair of states; ``"pauli"``, ``3**num_qubits``
            circuits per state; ``"few"``, about 10 per state; or ``"circuits"``, for circuits given
            as they are.
        num_circuits: Circuits, after broadcasting.
        num_executions: Circuits times shots.
        two_qubit_gates: In the largest circuit, on this device.
        num_jobs: Jobs to submit.
        estimated_seconds: Device time by IBM's rule of thumb, without the wait in the queue.
        expected_fidelity: The chance that nothing fails in one shot of the deepest circuit, from
            the device's reported gate and readout errors.
    """

    backend: str
    method: str
    num_circuits: int
    num_executions: int
    two_qubit_gates: int
    num_jobs: int
    estimated_seconds: float
    expected_fidelity: float

    def __str__(self) -> str:
        return (
            f"{self.num_circuits:,} circuits on {self.backend} (method: {self.method}), "
            f"{self.num_executions:,} executions in {self.num_jobs:,} job(s), about "
            f"{self.estimated_seconds:,.0f} s of device time; up to {self.two_qubit_gates:,} "
            f"two-qubit gates, expected fidelity {self.expected_fidelity:.2g}"
        )


@dataclass(frozen=True)
class Costs:
    """How a runner's settings turn circuits into executions, seconds and jobs."""

    device: Device
    asked_shots: int
    twirling: bool
    decoupling: bool

    @property
    def randomizations(self) -> int:
        """How many versions of each circuit run."""
        return math.ceil(self.asked_shots / self._shots_each)

    @property
    def shots(self) -> int:
        """Shots per circuit, after twirling has rounded them up."""
        return self.randomizations * self._shots_each

    @property
    def _shots_each(self) -> int:
        return max(64, math.ceil(self.asked_shots / 32)) if self.twirling else self.asked_shots

    def seconds(self, compiled: Compiled) -> float:
        """Return the device time of one circuit's shots."""
        return self.shots * (self.device.rep_delay + compiled.seconds)

    def circuits_per_job(self, circuits: Sequence[Compiled]) -> int:
        """Return how many of these circuits fit in one job, whichever of them they are."""
        # Twirling and decoupling each add gates; leave room for up to as many again, twice over.
        growth = self.randomizations * (3 if self.twirling else 1) * (3 if self.decoupling else 1)
        limits = [MAX_EXECUTIONS / self.shots]
        for compiled in circuits:
            circuit = compiled.runnable
            outcomes = 2**circuit.num_clbits if circuit.num_parameters else len(circuit)
            limits.append(max(1, _MAX_VALUES / (outcomes + growth * circuit.num_parameters)))
            limits.append(MAX_INSTRUCTIONS / (growth * compiled.instructions))
            # The time is only an estimate, so stay at half the limit.
            limits.append(MAX_SECONDS / 2 / self.seconds(compiled))
        if min(limits) < 1:
            raise ValueError(
                f"One circuit with {self.shots:,} shots is more than a job may hold. Lower shots."
            )
        return int(min(limits))

    def plan(self, method: str, circuits: Sequence[Compiled], repeats: int = 1) -> Plan:
        """Return the plan for running each of ``circuits`` ``repeats`` times."""
        count = len(circuits) * repeats
        jobs = math.ceil(count / self.circuits_per_job(circuits))
        seconds = repeats * sum(map(self.seconds, circuits)) + jobs * JOB_OVERHEAD_SECONDS
        return Plan(
            backend=self.device.name,
            method=method,
            num_circuits=count,
            num_executions=count * self.shots,
            two_qubit_gates=max((c.two_qubit_gates for c in circuits), default=0),
            num_jobs=jobs,
            estimated_seconds=seconds,
            expected_fidelity=min((c.fidelity for c in circuits), default=1.0),
        )
