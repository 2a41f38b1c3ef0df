"""Where jobs go: what differs between kinds of backend."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
from qiskit.primitives import BackendSamplerV2
from qiskit.providers import JobError

from .._checks import row_blocks
from .plans import Costs
from .work import Pub


class JobFailed(Exception):
    """A job ended without a result, and will never have one."""


class JobMissing(Exception):
    """The service does not know a job that the journal has."""


class Service:
    """A backend's own ``run``. A job runs when its result is asked for, and cannot be found again.

    Args:
        costs: The device and the runner's settings.
        seeds: Gives a job's own stream of random numbers.
    """

    def __init__(self, costs: Costs, seeds: Callable[[int], np.random.Generator]) -> None:
        self.costs, self.device, self.seeds = costs, costs.device, seeds

    def submit(self, job: int, pubs: Callable[[], list[Pub]], tag: str, batch: ExitStack) -> Any:
        """Return a handle for a job. ``batch`` closes when the call's last job is submitted."""
        return job, pubs

    def finished(self, handle: Any) -> bool:
        """Return whether to ask for a job's result now."""
        return True

    def result(self, handle: Any) -> list[Any]:
        """Return the result of each of a job's pubs."""
        job, pubs = handle
        try:
            return self.run(pubs(), self.seeds(job))
        except JobError as error:
            raise JobFailed(str(error)) from error

    def run(self, pubs: list[Pub], generator: np.random.Generator) -> list[Any]:
        """Run a job here and now."""
        sampler = BackendSamplerV2(backend=self.device.backend)
        if not self.device.real:
            sampler.options.seed_simulator = int(generator.integers(2**31))
        return read_results(sampler.run(sampler_pubs(pubs), shots=self.costs.asked_shots).result())

    def job_id(self, handle: Any) -> str | None:
        """Return the id by which ``attach`` finds a job, if it has one."""
        return None

    def attach(self, job_id: str) -> Any:
        """Return the handle of a job that an earlier process submitted."""
        raise JobMissing(job_id)

    def find(self, tag: str) -> Any:
        """Return the handle of the job with this tag, or ``None``."""
        return None

    def may_pass(self, error: Exception) -> bool:
        """Return whether trying again may help."""
        return False


class AerService(Service):
    """Our own noiseless simulator."""

    def run(self, pubs: list[Pub], generator: np.random.Generator) -> list[Any]:
        """Run each pub with a seed of its own, since nearby seeds share shot noise."""
        return [self._counts(pub, generator) for pub in pubs]

    def _counts(self, pub: Pub, generator: np.random.Generator) -> Any:
        circuit, shots = pub.compiled.runnable, self.costs.shots
        if pub.values is None:
            seed = int(generator.integers(2**62))
            counts = self._simulate(circuit, shots=shots, seed_simulator=seed).data()["counts"]
            return {f"{int(key, 16):0{circuit.num_clbits}b}": n for key, n in counts.items()}
        # Aer spends most of a small circuit's time turning shots into text. Drawing them here
        # from the probabilities that it computes gives the same distribution.
        circuit = circuit.remove_final_measurements(inplace=False)
        circuit.save_probabilities()
        blocks = []
        for rows in row_blocks(len(pub.values), 4 * len(circuit) + 2**circuit.num_qubits):
            binds = dict(zip(circuit.parameters, pub.values[rows].T.tolist(), strict=True))
            results = self._simulate(circuit, shots=1, parameter_binds=[binds]).results
            chances = np.array([experiment.data.probabilities for experiment in results])
            blocks.append(generator.multinomial(shots, chances / chances.sum(1, keepdims=True)))
        return np.concatenate(blocks)

    def _simulate(self, circuit: Any, **options: Any) -> Any:
        result = self.device.backend.run(circuit, **options).result()
        if not result.success:
            raise JobFailed(result.status)
        return result


def sampler_pubs(pubs: list[Pub]) -> list[tuple[Any, ...]]:
    """Return pubs as a ``SamplerV2`` takes them."""
    return [(pub.compiled.runnable, pub.values) for pub in pubs]


def read_results(result: Any) -> list[Any]:
    """Return each pub's counts, from a ``SamplerV2``'s result."""
    counts: list[Any] = []
    for bits in (pub.join_data() for pub in result):
        if bits.ndim == 0:
            counts.append(bits.get_counts())
            continue
        powers = 256 ** np.arange(bits.array.shape[-1])[::-1]
        rows = [np.bincount(shots @ powers, minlength=2**bits.num_bits) for shots in bits.array]
        counts.append(np.array(rows))
    return counts
