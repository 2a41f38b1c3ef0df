"""The one thing that runs circuits."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from tqdm import tqdm

from .._checks import check_choice, check_int, row_blocks

MAX_SHOTS = 10_000_000

# A job's bound angles and counts are all in memory at once; this bounds their number.
_JOB_ENTRIES = 2**20


class Runner:
    """Where circuits run, and with how many shots.

    A runner is a picklable description that connects on first use.

    Args:
        backend: ``"aer"``, Qiskit's noiseless simulator.
        shots: Shots per circuit, up to 10,000,000.
        seed: Makes a sequence of calls repeatable. Every circuit of every call still gets shot
            noise of its own, so build a new runner to start the sequence again.

    Example:
        >>> from qc_cstar_qiskit import state_circuit
        >>> Runner("aer", shots=100).sample([state_circuit([0, 1, 0, 0])])
        [{'01': 100}]
    """

    def __init__(self, backend: str = "aer", *, shots: int = 1024, seed: int | None = None) -> None:
        check_choice("backend", backend, ("aer",))
        self.backend = backend
        self.shots = check_int("shots", shots, high=MAX_SHOTS)
        self.seed = None if seed is None else check_int("seed", seed, low=0)
        self._num_streams = 0
        self._connection: tuple[Any, Any] | None = None

    def __repr__(self) -> str:
        return f"Runner({self.backend!r}, shots={self.shots}, seed={self.seed})"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_connection": None}

    def sample(self, circuits: QuantumCircuit | Iterable[QuantumCircuit]) -> list[dict[str, int]]:
        """Run circuits and return one dictionary of counts for each.

        Qubit 0 is the rightmost character of a key. A circuit with no classical bits has all its
        qubits measured at the end.

        Raises:
            TypeError: If an item is not a ``QuantumCircuit``.
            ValueError: If a circuit has free parameters, or has classical bits but measures none.
            RuntimeError: If the backend reports a failure.
        """
        batch = [circuits] if isinstance(circuits, QuantumCircuit) else list(circuits)
        batch = [_measured(index, circuit) for index, circuit in enumerate(batch)]
        widest = max((len(c) + min(self.shots, 2**c.num_clbits) for c in batch), default=1)
        counts: list[dict[str, int]] = []
        for rows in row_blocks(len(batch), widest, entries=_JOB_ENTRIES):
            compiled = [self._compile(circuit) for circuit in batch[rows]]
            seed = int(self._next_generator().integers(2**62))
            result = self._run(compiled, shots=self.shots, seed_simulator=seed)
            counts += [dict(result.get_counts(index)) for index in range(len(result.results))]
        return counts

    def sweep(
        self, template: QuantumCircuit, rows: Iterable[np.ndarray], *, total: int | None = None
    ) -> Iterator[np.ndarray]:
        """Run an unmeasured ``template`` once per row of angles, and measure every qubit.

        The template is compiled once, and rows are read one job at a time, so they may come from
        a generator of any length. On a terminal, a long sweep shows its progress toward ``total``.

        Yields:
            For each row, the share of shots that gave each of the ``2**num_qubits`` outcomes.
        """
        # Aer spends most of a small circuit's time turning shots into text. Drawing them here
        # from the probabilities that it computes gives the same distribution.
        compiled = self._compile(template)
        compiled.save_probabilities()
        rows = iter(tqdm(rows, "Sampling", total, leave=False, disable=None, delay=2))
        job_size = max(1, _JOB_ENTRIES // (4 * len(template) + 2**template.num_qubits))
        while job := list(islice(rows, job_size)):
            binds = dict(zip(template.parameters, np.transpose(job).tolist(), strict=True))
            results = self._run([compiled], shots=1, parameter_binds=[binds]).results
            chances = np.array([experiment.data.probabilities for experiment in results])
            chances /= chances.sum(axis=1, keepdims=True)
            yield from self._next_generator().multinomial(self.shots, chances) / self.shots

    def _next_generator(self) -> np.random.Generator:
        """Return a stream that is independent of every other that this runner has made."""
        self._num_streams += 1
        sequence = np.random.SeedSequence(self.seed, spawn_key=(self._num_streams,))
        return np.random.default_rng(sequence)

    def _connect(self) -> tuple[Any, Any]:
        if self._connection is None:
            from qiskit_aer import AerSimulator

            # Fusing gates costs more than it saves on circuits that each run once.
            simulator = AerSimulator(max_parallel_experiments=0, fusion_enable=False)
            self._connection = simulator, simulator.target
        return self._connection

    def _compile(self, circuit: QuantumCircuit) -> QuantumCircuit:
        return transpile(circuit, target=self._connect()[1], optimization_level=0)

    def _run(self, circuits: list[QuantumCircuit], **options: Any) -> Any:
        result = self._connect()[0].run(circuits, **options).result()
        if not result.success:
            raise RuntimeError(f"The job on {self.backend!r} failed: {result.status}")
        return result


def check_runner(runner: Any) -> None:
    """Raise ``TypeError`` unless ``runner`` is a ``Runner`` or ``None``."""
    if runner is not None and not isinstance(runner, Runner):
        raise TypeError(f'runner must be a Runner, such as Runner("aer"), or None; got {runner!r}.')


def _measured(index: int, circuit: Any) -> QuantumCircuit:
    if not isinstance(circuit, QuantumCircuit):
        raise TypeError(
            f"circuits[{index}] must be a QuantumCircuit; got {type(circuit).__name__}."
        )
    if circuit.num_parameters:
        raise ValueError(
            f"circuits[{index}] has {circuit.num_parameters} free parameters. "
            "Bind them with assign_parameters."
        )
    if not circuit.num_clbits:
        return circuit.measure_all(inplace=False)
    if not any(instruction.clbits for instruction in circuit.data):
        raise ValueError(
            f"circuits[{index}] has classical bits but measures nothing. Add measurements."
        )
    return circuit
