"""Submitting a call's jobs and collecting them, so that none is paid for twice."""

import uuid
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from time import sleep
from typing import Any, TypeVar

from tqdm import tqdm

from .journal import Journal
from .services import JobFailed, JobMissing, Service
from .work import Pub

T = TypeVar("T")

POLL_SECONDS = 2.0
RETRY_SECONDS = (1, 2, 4, 8, 16, 32, 60, 60)
"""The waits between attempts, after an error that may pass."""


def run_jobs(
    service: Service,
    journal: Journal,
    num_jobs: int,
    pubs: Callable[[int], list[Pub]],
    readout: Any,
    receive: Callable[[int, list[Any], Any], None],
) -> None:
    """Submit every job that the journal lacks, then wait for each and pass it on.

    Args:
        service: Where jobs go.
        journal: What earlier attempts at this call did.
        num_jobs: How many jobs the call has.
        pubs: Gives a job's pubs.
        readout: The readout errors now. A job keeps those of the day that it was submitted.
        receive: Is given a job's number, its results, and its readout errors.

    Raises:
        RuntimeError: After all other jobs are in, if any failed.
        ConnectionError: If the service keeps failing.
    """
    handles: dict[int, Any] = {}
    retry: Callable[..., Any] = partial(_retry, service, journal)

    def submit(job: int, batch: ExitStack) -> None:
        facts = journal.jobs[job]
        # A tag without an id: the last attempt was cut off, perhaps after the service took the job.
        handle = service.find(facts["tag"]) if "tag" in facts else None
        if handle is None:
            journal.record(
                job, tag=facts.get("tag", f"qc-{uuid.uuid4().hex[:20]}"), readout=readout
            )
            handle = service.submit(job, partial(pubs, job), facts["tag"], batch)
        handles[job] = handle
        if (job_id := service.job_id(handle)) is not None:
            journal.record(job, id=job_id)

    def collect(job: int) -> list[Any]:
        if job not in handles:
            handles[job] = retry(partial(service.attach, journal.jobs[job]["id"]))
        while not retry(partial(service.finished, handles[job])):
            sleep(POLL_SECONDS)
        return retry(partial(service.result, handles[job]))

    with ExitStack() as batch:
        for job in range(num_jobs):
            if not is_paid(journal, job):
                retry(partial(submit, job, batch))
    failures = []
    for job in tqdm(range(num_jobs), "Jobs", leave=False, disable=None, delay=2):
        results = journal.result(job)
        if results is None:
            try:
                results = collect(job)
            except JobFailed as error:
                failures.append(f"Job {journal.jobs[job].get('id', job)} failed: {error}")
                journal.record(job, failed=str(error))
                continue
            except JobMissing:
                failures.append(
                    f"Job {journal.jobs[job]['id']} is not in this account. Use the account that "
                    f'submitted it or, to pay for it again, delete the lines that start {{"job": '
                    f"{job}, from {getattr(journal.file, 'name', 'the journal')}."
                )
                continue
            journal.record(job, result=results)
        handles.pop(job, None)
        receive(job, results, journal.jobs[job].get("readout", readout))
    if failures:
        kept = " The other jobs are in the journal: the same call again runs only what failed."
        raise RuntimeError("\n".join(failures) + (kept if journal.file else ""))


def is_paid(journal: Journal, job: int) -> bool:
    """Return whether a job is finished, or is known to be with the service."""
    return bool({"id", "offset"} & journal.jobs[job].keys())


def _retry(service: Service, journal: Journal, attempt: Callable[[], T]) -> T:
    waits = iter(RETRY_SECONDS)
    while True:
        try:
            return attempt()
        except Exception as error:
            if not service.may_pass(error):
                raise
            if (seconds := next(waits, None)) is None:
                advice = " Its jobs are in the journal: make the same call again."
                message = f"The service keeps failing: {error}.{advice if journal.file else ''}"
                raise ConnectionError(message) from error
        sleep(seconds)
