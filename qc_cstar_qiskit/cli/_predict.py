"""``qc-cstar predict``: a label for each row, exactly or from shots."""

from pathlib import Path
from typing import Any

from .._arrayfile import write_atomic
from ..runtime.runner import Runner
from ..saving import load
from ._console import Console
from ._outputs import predictions_csv
from ._samples import read_for


def run_predict(
    out: Console,
    path: Path,
    source: str,
    output: Path | None,
    reading: dict[str, Any],
    running: dict[str, Any],
    *,
    dry_run: bool,
) -> None:
    """Write the predictions, or print the plan. ``running`` holds any arguments for a runner."""
    runner = Runner(**running) if running else None
    model = load(path)
    if not hasattr(model, "classes_"):
        raise ValueError(
            f"{path} holds a {type(model).__name__}, which has no classes to predict. "
            "Give a model that fit wrote."
        )
    X = read_for(model, source, reading)
    if dry_run and runner is None:
        out.say(
            f"{len(model._read(X)):,} rows by exact simulation: no circuits run. See --backend."
        )
        return
    if runner is not None:
        plan = model.plan(X, runner)
        if dry_run:
            out.say(str(plan))
            if runner.device.real and plan.estimated_seconds > runner.max_seconds:
                out.say(f"That is over the budget of --max-seconds {runner.max_seconds:g}.")
            return
        out.note(f"Plan: {plan}")
        if (journal := runner._journal_folder()) is not None:
            out.note(f"Jobs are recorded in {journal}. The same command again resumes them.")
    spellings = getattr(model, "spellings_", {})
    labels = map(str, model.predict(X, runner=runner).tolist())
    table = predictions_csv(spellings.get(label, label) for label in labels)
    if output is None:
        out.say(table)
    else:
        write_atomic(output, table)
        out.note(f"Wrote {len(X):,} predictions to {output}")
