"""Tasks spread through joblib, on threads, processes or a cluster."""

import os
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from numbers import Integral
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

T = TypeVar("T")


def check_jobs(n_jobs: Any) -> None:
    """Raise ``ValueError`` unless joblib takes ``n_jobs``."""
    whole = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool)
    if n_jobs is not None and not (whole and n_jobs):
        raise ValueError(
            f"n_jobs must be None, a number of workers, or -1 for all cores; got {n_jobs!r}."
        )


def spread(
    function: Callable[..., T],
    tasks: Iterable[tuple[Any, ...]],
    count: int,
    n_jobs: int | None,
    *,
    threads: int = 0,
) -> Iterator[T]:
    """Yield ``function(*task)`` for each of ``count`` tasks, in order.

    An array that is an argument of several tasks is sent to processes or a cluster only once.
    Workers on this machine divide its cores between their BLAS threads.

    Args:
        n_jobs: As in joblib, so ``None`` follows any ``parallel_config``.
        threads: For a function that releases the GIL. Workers are then threads unless a backend
            is configured and, if no number is given either, up to this many share BLAS's cores.
    """
    workers = 1 if n_jobs == 1 else effective_n_jobs(n_jobs)  # Dask ignores the number.
    options = {"prefer": "threads"} if threads else {}
    unasked = n_jobs is None and workers == 1 and threads > 0
    if workers == 1 and not unasked:
        yield from (function(*task) for task in tasks)
        return
    blas, cores = _blas()
    if unasked:
        workers, options = min(cores, threads), {"require": "sharedmem"}
    busy = min(workers, count)
    home = socket.gethostname(), os.getpid(), max(1, cpu_count() // busy)
    streams = get_active_backend(**options)[0].supports_return_generator
    with blas.limit(limits=max(1, cores // busy)):
        yield from Parallel(workers, return_as="generator" if streams else "list", **options)(
            delayed(_run)(home, function, *task) for task in tasks
        )


def _run(home: tuple[str, int, int], function: Callable[..., T], *arguments: Any) -> T:
    """Run a task. joblib's own cap on a process's threads gives way to ``OMP_NUM_THREADS``."""
    host, process, share = home
    limit: Any = nullcontext()
    if host == socket.gethostname() and process != os.getpid():
        blas, cores = _blas()
        limit = blas.limit(limits=min(cores, share))
    with limit:
        return function(*arguments)


def _blas() -> tuple[ThreadpoolController, int]:
    """Return the loaded BLAS libraries, and how many threads they may use."""
    blas = ThreadpoolController().select(user_api="blas")
    return blas, min((library["num_threads"] for library in blas.info()), default=1)
