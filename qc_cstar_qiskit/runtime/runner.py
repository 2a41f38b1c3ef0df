"""The one thing that runs circuits."""

import math
import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2

from .._checks import check_choice, check_int, check_memory, check_number
from .compiling import Compiled, compile_circuit, compile_circuits
from .devices import Device, check_gpu, kind_of
from .emulation import can_emulate, emulate
from .jobs import is_paid, run_jobs
from .journal import open_journal
from .mitigation import correct_readout
from .plans import MAX_EXECUTIONS, Costs, Plan
from .services import AerService, Service
from .work import Pub, Sweep, content_key, read_circuit, with_registers

DEFAULT_JOURNAL = "~/.qc_cstar_qiskit/journal"


class Runner:
    """Where circuits run, and how. It is a picklable description that connects on first use.

    Args:
        backend: ``"aer"`` (noiseless), a fake device's name such as ``"fake_boston"``, a real
            device's name such as ``"ibm_boston"`` (through your saved account), or a ``BackendV2``.
        shots: Shots per circuit, up to 10,000,000.
        seed: On a simulator, makes a sequence of calls repeatable. Every circuit of every call
            still gets shot noise of its own, so build a new runner to start the sequence again.
        journal: A folder in which jobs and results are recorded, so that the same call again pays
            for nothing twice. ``"auto"`` is ``~/.qc_cstar_qiskit/journal`` on a real device and
            none on a simulator; ``None`` is none.
        max_seconds: On a real device, a call that would take more device time is refused.
        min_fidelity: A circuit whose expected fidelity is lower is refused. Pass 0 to insist.
        method: How kernels are measured: ``"overlap"``, ``"pauli"``, or ``"auto"`` for whichever
            takes fewer circuits. Or ``"few"``: about 10 circuits a state, with more shot noise.
        max_cx: For kernels, a budget of CX gates per state. An encoder that needs more has its
            states refitted on a line within it, which below the exact count changes them.
        mitigate: Whether kernels and decision values are corrected for noise. Counts never are.
        twirling: Whether to twirl gates and measurements. It rounds shots up.
        dynamical_decoupling: Whether to fill idle time with decoupling pulses.
        emulate: On a simulator, draw kernels' counts from the distribution that running every
            circuit has, without running each. Far quicker on whole data sets.
        device: Where ``"aer"`` or a fake device is simulated: ``"cpu"``, or ``"gpu"`` for Aer's
            GPU build. It never falls back to the CPU. It is kept as the attribute ``gpu``, since
            ``device`` is the connected backend.

    Raises:
        ValueError: If a setting is invalid, or ``device="gpu"`` cannot be met.

    Example:
        >>> from qc_cstar_qiskit import state_circuit
        >>> Runner("aer", shots=100).sample([state_circuit([0, 1, 0, 0])])
        [{'01': 100}]
    """

    gpu = False

    def __init__(
        self,
        backend: str | BackendV2 = "aer",
        *,
        shots: int = 1024,
        seed: int | None = None,
        journal: str | os.PathLike[str] | None = "auto",
        max_seconds: float = 120.0,
        min_fidelity: float = 0.05,
        method: str = "auto",
        max_cx: int | None = None,
        mitigate: bool = True,
        twirling: bool = False,
        dynamical_decoupling: bool = False,
        emulate: bool = False,
        device: str = "cpu",
    ) -> None:
        named = isinstance(backend, str) and (
            backend == "aer" or backend.startswith(("fake_", "ibm_"))
        )
        if not named and not isinstance(backend, BackendV2):
            # The value is not repeated, in case it is a token.
            raise ValueError(
                "backend must be 'aer', a name like 'fake_boston' or 'ibm_boston', or a BackendV2."
            )
        if not isinstance(journal, str | os.PathLike | None):
            raise ValueError(f"journal must be a folder, 'auto' or None; got {journal!r}.")
        check_choice("method", method, ("auto", "overlap", "pauli", "few"))
        switches = {"mitigate": mitigate, "twirling": twirling, "emulate": emulate}
        for name, value in {**switches, "dynamical_decoupling": dynamical_decoupling}.items():
            check_choice(name, value, (True, False))
        check_choice("device", device, ("cpu", "gpu"))
        self.gpu = device == "gpu"
        if self.gpu and emulate:
            raise ValueError("emulate=True runs on the CPU, so device must be 'cpu'; got 'gpu'.")
        if self.gpu:
            check_gpu(backend)
        self.backend, self.journal, self.method = backend, journal, method
        self.shots = check_int("shots", shots, high=MAX_EXECUTIONS)
        self.seed = None if seed is None else check_int("seed", seed, low=0)
        self.max_seconds = check_number("max_seconds", max_seconds, 0, math.inf)
        self.min_fidelity = check_number("min_fidelity", min_fidelity, 0, 1)
        self.max_cx = None if max_cx is None else check_int("max_cx", max_cx, low=0)
        self.mitigate, self.emulate = mitigate, emulate
        self.twirling, self.dynamical_decoupling = twirling, dynamical_decoupling
        self._num_calls = 0
        self._instance: str | None = None
        self._connection: tuple[Any, Device] | None = None

    def __repr__(self) -> str:
        name = getattr(self.backend, "name", self.backend)
        device = ", device='gpu'" if self.gpu else ""
        return f"Runner({name!r}, shots={self.shots}, seed={self.seed}{device})"

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), "_connection": None}
        if not isinstance(self.backend, str) and kind_of(self.backend) == "ibm":
            # The backend holds the account's token, so only its name is stored.
            state.update(backend=self.backend.name, _instance=self.backend._instance)
        return state

    def __deepcopy__(self, memo: Any) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy

    @property
    def device(self) -> Device:
        """The connected backend."""
        if self._connection is None or self._connection[0] is not self.backend:
            self._connection = self.backend, Device(self.backend, self._instance, gpu=self.gpu)
        self._connection[1].refresh()
        return self._connection[1]

    def sample(self, circuits: QuantumCircuit | Iterable[QuantumCircuit]) -> list[dict[str, int]]:
        """Run circuits and return one dictionary of raw counts for each.

        Qubit 0 is the rightmost character of a key. A circuit with no classical bits has all its
        qubits measured at the end. One that was transpiled for this device keeps its qubits.

        Raises:
            TypeError: If an item is not a ``QuantumCircuit``.
            ValueError: If a circuit cannot run, is too deep, or the call is over the budget.
            RuntimeError: If a job fails.
        """
        given, plain, compiled = self._read(circuits)
        counts: list[dict[str, int]] = []
        self._execute(
            self._costs().plan("circuits", compiled),
            compiled,
            partial(content_key, circuits=plain),
            lambda runs: [Pub(circuit) for circuit in compiled[runs]],
            None,
            lambda runs, results, readout: counts.extend(results),
        )
        return list(map(with_registers, counts, given))

    def plan(self, circuits: QuantumCircuit | Iterable[QuantumCircuit]) -> Plan:
        """Return what ``sample(circuits)`` would cost, without running anything."""
        return self._costs().plan("circuits", self._read(circuits)[2])

    def _plan_sweep(self, method: str, template: QuantumCircuit, count: int) -> Plan:
        return self._costs().plan(method, [compile_circuit(template, self.device)], count)

    def _sweep(self, method: str, sweep: Sweep, num_outcomes: int) -> np.ndarray:
        """Return each run's shares of its first ``num_outcomes`` outcomes, after any correction."""
        costs, count = self._costs(), len(sweep.pairs)
        compiled = compile_circuit(sweep.template, self.device)
        plan = costs.plan(method, [compiled], count)
        check_memory(
            8 * count * num_outcomes, f"The counts of {count:,} circuits", "Pass fewer rows."
        )
        correct = self.mitigate and self.device.noisy
        shares = np.empty((count, num_outcomes))
        read = [compiled.qubits[qubit] for _, qubit in sorted(compiled.measured.items())]
        readout = self.device.readout(read)
        if self.twirling:
            readout = (readout + readout[:, ::-1, ::-1]) / 2

        def receive(runs: Any, results: list[Any], readout: Any) -> None:
            block = np.asarray(results[0], dtype=float)
            block /= block.sum(axis=1, keepdims=True)
            if correct:
                block = correct_readout(block, np.asarray(readout))
            shares[runs] = block[:, :num_outcomes]

        if self.emulate and can_emulate(compiled):
            self._check_depth(plan)
            generator = self._next_seeds()(0)
            for runs, counts in emulate(sweep, compiled, self.device, self.shots, generator):
                receive(runs, [counts], readout)
            return shares

        def key(settings: Any) -> str:
            return content_key(settings, [sweep.template], sweep.states, sweep.probes, sweep.pairs)

        self._execute(
            plan, [compiled], key, lambda runs: [sweep.pub(compiled, runs)], readout, receive
        )
        return shares

    def _execute(
        self,
        plan: Plan,
        compiled: list[Compiled],
        key: Callable[[Any], str],
        pubs: Callable[[slice], list[Pub]],
        readout: np.ndarray | None,
        receive: Callable[[slice, list[Any], Any], None],
    ) -> None:
        """Cut a call into jobs and run those that the journal lacks, on any kind of backend."""
        costs, device, path = self._costs(), self.device, None
        if (folder := self._journal_folder()) is not None:
            switches = bool(self.twirling), bool(self.dynamical_decoupling)
            name = key((device.identity, self.shots, self.seed, *switches))
            path = Path(folder).expanduser() / f"{name}.jsonl"
        with open_journal(path, costs.circuits_per_job(compiled)) as journal:
            count, size = plan.num_circuits, journal.job_size
            jobs = [slice(start, min(start + size, count)) for start in range(0, count, size)]
            unpaid = [runs for job, runs in enumerate(jobs) if not is_paid(journal, job)]
            if unpaid:
                self._check_depth(plan)
                self._check_budget(plan, sum(runs.stop - runs.start for runs in unpaid) / count)
            run_jobs(
                _service_class(device)(costs, self._next_seeds()),
                journal,
                len(jobs),
                lambda job: pubs(jobs[job]),
                readout,
                lambda job, results, readout: receive(jobs[job], results, readout),
            )

    def _read(
        self, circuits: Any
    ) -> tuple[list[QuantumCircuit], list[QuantumCircuit], list[Compiled]]:
        given = [circuits] if isinstance(circuits, QuantumCircuit) else list(circuits)
        plain, device = [read_circuit(*item) for item in enumerate(given)], self.device
        placed = [c.layout is not None and c.num_qubits == device.target.num_qubits for c in given]
        return given, plain, compile_circuits(plain, device, placed)

    def _journal_folder(self) -> Any:
        if self.journal == "auto":
            return DEFAULT_JOURNAL if self.device.real else None
        return self.journal

    def _costs(self) -> Costs:
        device, shaped = self.device, self.twirling or self.dynamical_decoupling
        if shaped and (self.emulate or device.kind not in ("fake", "ibm")):
            raise ValueError(
                "twirling and dynamical_decoupling need an IBM device, real or fake, and "
                "emulate=False. Turn them off."
            )
        if self.emulate and device.kind in ("ibm", "other"):
            raise ValueError(f"emulate=True needs Aer or a fake device; got {device.name}.")
        return Costs(device, self.shots, bool(self.twirling), bool(self.dynamical_decoupling))

    def _check_depth(self, plan: Plan) -> None:
        if plan.expected_fidelity < self.min_fidelity:
            raise ValueError(
                f"The device would return mostly noise: {plan}, below min_fidelity="
                f"{self.min_fidelity}. Use fewer qubits or layers, CStarEncoder(ansatz='line'), "
                "or for kernels max_cx or method='pauli'; "
                "or pass min_fidelity=0 to run it anyway."
            )

    def _check_budget(self, plan: Plan, unpaid_share: float = 1.0, *, floor: bool = False) -> None:
        """Refuse work over the budget. A ``floor`` plan leaves out the encoder's gates."""
        seconds = plan.estimated_seconds * unpaid_share
        if self.device.real and seconds > self.max_seconds:
            cost = f"at least, before the encoder's own gates, {plan}" if floor else plan
            raise ValueError(
                f"This call is over the budget of max_seconds={self.max_seconds:g}, so nothing "
                f"was submitted: {cost}. To run it, give Runner "
                f"max_seconds={1.1 * seconds + 1:.0f}."
            )

    def _next_seeds(self) -> Callable[[int], np.random.Generator]:
        """Return a stream for each job of a new call, independent of every other."""
        self._num_calls += 1
        sequence = partial(np.random.SeedSequence, self.seed)
        call = self._num_calls
        return lambda job: np.random.default_rng(sequence(spawn_key=(call, job)))


def check_runner(runner: Any, *, needed: bool = False) -> None:
    """Raise ``TypeError`` unless ``runner`` is a ``Runner`` or, if not ``needed``, ``None``."""
    if not isinstance(runner, Runner) and (needed or runner is not None):
        raise TypeError(f'runner must be a Runner, such as Runner("aer"); got {runner!r}.')


def _service_class(device: Device) -> type[Service]:
    if device.kind in ("aer", "other"):
        return AerService if device.kind == "aer" else Service
    from .ibm import CloudService, LocalService  # The IBM client is slow to import.

    return CloudService if device.kind == "ibm" else LocalService
