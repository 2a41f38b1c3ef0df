"""A record of one call's jobs that survives a crash. ``docs/devices.md`` gives the format."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

FORMAT_VERSION = 1


class Journal:
    """What is known about each job of a call. Without a file, it lasts as long as the call.

    Attributes:
        job_size: Circuits per job, fixed when the call first ran.
        jobs: For each job's number, its ``tag``, ``readout``, ``id`` and ``offset`` so far.
    """

    def __init__(self, job_size: int, file: BinaryIO | None = None) -> None:
        self.job_size, self.file = job_size, file
        self.jobs: dict[int, dict[str, Any]] = defaultdict(dict)
        self._started = False
        if file is not None:
            self._read(file)

    def record(self, job: int, **facts: Any) -> None:
        """Note facts about a job. They are on disk when this returns."""
        record, offset = {"job": job, **facts}, None
        if self.file is not None:
            if not self._started:
                self._append(self.file, {"version": FORMAT_VERSION, "job_size": self.job_size})
                self._started = True
            offset = self._append(self.file, record)
        self._apply(record, offset)

    def result(self, job: int) -> Any:
        """Return a job's recorded result, or ``None``."""
        if self.file is None or "offset" not in self.jobs[job]:
            return None
        self.file.seek(self.jobs[job]["offset"])
        return json.loads(self.file.readline())["result"]

    def _apply(self, record: dict[str, Any], offset: int | None) -> None:
        facts = self.jobs[record.pop("job")]
        if "failed" in record:
            facts.clear()
        elif "result" in record:
            facts["offset"] = offset
        else:
            facts.update(record)

    def _read(self, file: BinaryIO) -> None:
        offset = file.seek(0)
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                # A crash tore this record. What it said can be asked of the service again.
                file.truncate(offset)
                break
            try:
                record = json.loads(line)
                if self._started:
                    self._apply(record, offset)
                elif record["version"] <= FORMAT_VERSION:
                    self.job_size, self._started = record["job_size"], True
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                cure = "Remove that line to keep the rest" if self._started else "Restore that line"
                raise ValueError(
                    f"The journal {file.name} is damaged in line {number}. {cure}, or delete the "
                    "file to pay for its jobs again."
                ) from error
            if not self._started:
                raise ValueError(f"The journal {file.name} is newer. Upgrade qc-cstar-qiskit.")
            offset += len(line)

    @staticmethod
    def _append(file: BinaryIO, record: dict[str, Any]) -> int:
        offset = file.seek(0, os.SEEK_END)
        file.write(json.dumps(record, default=lambda array: array.tolist()).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())
        return offset


@contextmanager
def open_journal(path: Path | None, job_size: int) -> Iterator[Journal]:
    """Open a call's journal. A second process that makes the same call waits here."""
    if path is None:
        yield Journal(job_size)
        return
    if path.parent.is_file():
        raise ValueError(f"journal must be a folder; {path.parent} is a file.")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(path.with_suffix(".lock"))
    try:
        held = lock.acquire(timeout=1)
    except Timeout:
        logging.getLogger(__name__).warning("Waiting for another process that is using %s.", path)
        held = lock.acquire()
    with held, path.open("a+b") as file:
        yield Journal(job_size, file)
