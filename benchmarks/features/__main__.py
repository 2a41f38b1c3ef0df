"""Time every public feature beside a peer or a floor, as a Markdown table. Use an idle machine."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..common import CommandPeak, peak_memory, timed
from . import circuits, files, kernels, learning

GROUPS = {
    group.__name__: group
    for group in (
        learning.encoders,
        learning.classifier,
        learning.series,
        learning.perceptron,
        learning.torch_core,
        kernels.fixed_encoders,
        kernels.svm,
        kernels.stock_qsvc,
        kernels.diagnostics,
        circuits.export,
        circuits.runner,
        files.files,
        files.pictures,
        files.command_line,
    )
}


def measure(call: Callable[[], Any]) -> tuple[float, float]:
    """Return the seconds of a call, and the GB by which it raised resident memory at its peak.

    A call of under two seconds is made again, for a third of a second, and the median is taken.
    """
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = peak_memory()
    seconds, result = timed(call)
    added = result if isinstance(result, CommandPeak) else max(0, peak_memory() - before)
    if seconds < 2:
        seconds, _ = timed(call, min(200, 1 + int(0.3 / seconds)))
    return seconds, added


def show(seconds: float) -> str:
    """Write a time with about three digits."""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def main() -> None:
    """Print a row for each job."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    names = parser.parse_args().only
    next(learning.classifier()).ours()  # Torch's optimisers import much on first use.
    print(
        "| Feature | Job | Ours | Peak MB | Beside | Its time | Ours ÷ its |\n" + "|---" * 7 + "|"
    )
    for name in names:
        for job in GROUPS[name]():
            (ours, peak), other = measure(job.ours), job.scale * measure(job.other)[0]
            cells = job.name, show(ours), f"{peak * 1e3:.0f}", job.other_name, show(other)
            print(f"| {name} | {' | '.join(cells)} | {ours / other:.3g} |", flush=True)


if __name__ == "__main__":
    main()
