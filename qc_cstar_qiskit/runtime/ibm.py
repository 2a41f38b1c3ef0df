"""Jobs through the IBM runtime's client: on a real device, or locally on a simulated one."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
from qiskit_ibm_runtime import Batch, Sampler
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.exceptions import (
    RuntimeInvalidStateError,
    RuntimeJobFailureError,
    RuntimeJobMaxTimeoutError,
    RuntimeJobNotFound,
)

from .._checks import row_blocks
from .plans import Costs
from .services import JobFailed, JobMissing, Service, read_results, sampler_pubs
from .work import Pub

# Aer seeds a run's circuits 2,113 apart, and each shot that it simulates on its own 1 apart.
_SEED_SPACING = 2113


class CloudService(Service):
    """A real IBM device."""

    _batch: Batch | None = None

    def submit(self, job: int, pubs: Callable[[], list[Pub]], tag: str, batch: ExitStack) -> Any:
        """Queue a job in the call's batch."""
        if self._batch is None:
            self._batch = Batch(self.device.backend)
            batch.callback(_close, self._batch)
        sampler = _sampler(self._batch, self.costs, environment={"job_tags": [tag]})
        return sampler.run(sampler_pubs(pubs()), shots=self.costs.asked_shots)

    def finished(self, handle: Any) -> bool:
        """Ask for a job's status."""
        return handle.in_final_state()

    def result(self, handle: Any) -> list[Any]:
        """Fetch a finished job's counts."""
        try:
            result = handle.result()
        except (
            RuntimeJobFailureError,
            RuntimeJobMaxTimeoutError,
            RuntimeInvalidStateError,
        ) as error:
            raise JobFailed(error.message) from error
        if result is None:
            raise RequestsApiError(
                f"Job {handle.job_id()} is done, but its result came back empty."
            )
        return read_results(result)

    def job_id(self, handle: Any) -> str | None:
        """Return the service's id for a job."""
        return handle.job_id()

    def attach(self, job_id: str) -> Any:
        """Return a job of the account."""
        try:
            return self.device.backend.service.job(job_id)
        except RuntimeJobNotFound as error:
            raise JobMissing(job_id) from error

    def find(self, tag: str) -> Any:
        """Search the account's jobs."""
        return next(iter(self.device.backend.service.jobs(job_tags=[tag], limit=1)), None)

    def may_pass(self, error: Exception) -> bool:
        """Lost connections, rate limits and server errors may. The client wraps some of them."""
        return any(
            isinstance(cause, RequestsApiError)
            and (cause.status_code in (-1, 408, 429) or cause.status_code >= 500)
            for cause in (error, error.__context__)
        )


class LocalService(Service):
    """A fake device or the user's ``AerSimulator``, through the client's local mode."""

    def run(self, pubs: list[Pub], generator: np.random.Generator) -> list[Any]:
        """Run each pub on its own, since local mode gives all pubs of a job the same noise."""
        return [self._counts(pub, generator) for pub in pubs]

    def _counts(self, pub: Pub, generator: np.random.Generator) -> Any:
        shots, simulator = self.costs.shots, self.device.simulator(pub.compiled.qubits)
        # With more shots than amplitudes, Aer simulates a density matrix once for all shots.
        at_once = self.device.kind == "fake" and 2 ** len(pub.compiled.qubits) < shots
        if self.device.gpu:
            # Left to choose, Aer gives some circuits to methods that run only on the CPU.
            simulator.set_options(method="density_matrix" if at_once else "statevector")

        def run(part: Pub) -> Any:
            seed = {"seed_simulator": int(generator.integers(2**62))}
            sampler = _sampler(simulator, self.costs, simulator=seed)
            job = sampler.run(sampler_pubs([part]), shots=self.costs.asked_shots)
            return read_results(job.result())[0]

        if pub.values is None:
            return run(pub)
        entries = 2**20 if shots <= _SEED_SPACING or at_once else 1
        size = shots + 4 * len(pub.compiled.circuit) * self.costs.randomizations
        blocks = row_blocks(len(pub.values), size, entries=entries)
        return np.concatenate([run(Pub(pub.compiled, pub.values[rows])) for rows in blocks])


def _sampler(mode: Any, costs: Costs, **options: Any) -> Sampler:
    options["twirling"] = {"enable_gates": costs.twirling, "enable_measure": costs.twirling}
    options["dynamical_decoupling"] = {"enable": costs.decoupling}
    return Sampler(mode, options)


def _close(batch: Batch) -> None:
    # Closing lets queued jobs finish. If it fails, the batch closes itself when it times out.
    with suppress(RequestsApiError):
        batch.close()
