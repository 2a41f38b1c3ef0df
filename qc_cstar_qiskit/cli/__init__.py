"""The ``qc-cstar`` command. Each subcommand imports its own work, so that ``--help`` is quick."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from ._console import OneLineErrors, console, option_name
from ._options import Columns, Data, Model, given, reads_data
from ._outputs import check_output

app = typer.Typer(
    cls=OneLineErrors,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_SEEDS: dict[str, Any] = {"min": 0, "max": 2**32 - 1}


@app.callback()
def main() -> None:
    """Learned quantum encoders, their Qiskit circuits, and the fidelity-kernel SVM."""


@app.command()
def demo(
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for the circuit and the picture.")
    ] = Path("qc-cstar-demo"),
    shots: Annotated[int, Option(min=1, max=10_000_000, help="Shots per circuit.")] = 1024,
    seed: Annotated[int, Option(**_SEEDS, help="The random seed.")] = 0,
) -> None:
    """Train on scikit-learn's digits and classify from shots on Aer. Needs no download."""
    try:
        output.mkdir(parents=True, exist_ok=True)
        from ._demo import run_demo

        for line in run_demo(output, shots=shots, seed=seed):
            typer.echo(line)
    except OSError as error:
        typer.echo(f"Error: {error}. Choose another folder with --output.", err=True)
        raise typer.Exit(1) from error


@app.command()
@reads_data
def fit(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", help="The file for the model.")],
    target: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The labels: a name, or a position from 0. -1 is the last."),
    ] = None,
    labels: Annotated[
        Path | None, Option(help="The labels, as an .npy file or as one on each line.")
    ] = None,
    qubits: Annotated[int, Option(min=1, max=20, help="Qubits per state.")] = 4,
    layers: Annotated[int | None, Option(min=1, help="Layers of learned unitaries.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="By default, chosen from the size.")] = None,
    penalty: Annotated[float, Option("--penalty", "-C", min=1e-12, help="The SVM's C.")] = 1.0,
    seed: Annotated[int, Option(**_SEEDS, help="For the split and for training.")] = 0,
    holdout: Annotated[
        float, Option(min=0, max=0.9, help="The share of rows to test on, up to 5,000 of them.")
    ] = 0.2,
    test: Annotated[
        str | None, Option(metavar="DATA", help="Labelled data to test on instead.")
    ] = None,
    refit: Annotated[
        bool | None,
        Option("--refit/--no-refit", help="Train again on all rows. By default, up to 20,000."),
    ] = None,
    series: Annotated[
        bool, Option("--series", help="The array is (n, channels, time), not images.")
    ] = False,
    text: Annotated[Columns, Option(metavar="COLUMN", help="It is categories. Repeatable.")] = None,
    keep: Annotated[Columns, Option(metavar="COLUMN", help="It is no ID. Repeatable.")] = None,
    unlabelled: Annotated[
        Literal["drop", "keep"] | None, Option(help="Rows without a label: left out, or a class.")
    ] = None,
    exact_labels: Annotated[
        bool, Option("--exact-labels", help="Tell 'A' from 'a', and 1 from 01.")
    ] = False,
    **reading: Any,
) -> None:
    """Train a classifier, compare it with a classical one, and save it."""
    with console() as out:
        check_output(output, [data, labels, test, reading["folder"]])
        from ..data.dataset import Options
        from ._labelled import read_labelled

        columns = given(target=target, labels=labels, text=text, keep=keep, unlabelled=unlabelled)
        options = Options(**columns, **given(**reading), exact_labels=exact_labels)
        sets = read_labelled(out, data, options, test=test, split=holdout > 0, series=series)
        from ._fit import Training, run_fit

        encoder = given(num_qubits=qubits, num_layers=layers, epochs=epochs)
        run_fit(out, *sets, output, Training(encoder, penalty, seed, holdout, refit, exact_labels))


@app.command()
@reads_data
def predict(
    model: Model,
    data: Data,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The CSV file. By default, standard output.")
    ] = None,
    backend: Annotated[
        str | None,
        Option(metavar="NAME", help="Measure on aer, fake_boston, ibm_boston... Else it is exact."),
    ] = None,
    shots: Annotated[
        int | None, Option(min=1, max=10_000_000, help="Shots per circuit. [default: 1024]")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the plan; run nothing.")] = False,
    seed: Annotated[int | None, Option(**_SEEDS, help="Makes a simulator's shots repeat.")] = None,
    max_seconds: Annotated[
        float | None, Option(min=0, help="The budget of a real device's time. [default: 120]")
    ] = None,
    min_fidelity: Annotated[
        float | None, Option(min=0, max=1, help="Refuse noisier circuits. [default: 0.05]")
    ] = None,
    journal: Annotated[
        Path | None, Option(help="A folder to record jobs in. A real device always has one.")
    ] = None,
    emulate: Annotated[
        bool, Option("--emulate", help="On a simulator, draw the same counts far more quickly.")
    ] = False,
    **reading: Any,
) -> None:
    """Write a label for each row, as CSV."""
    with console() as out:
        output = None if output == Path("-") else output
        if output is not None:
            check_output(output, [model, data, reading["folder"]])
        running = given(journal=journal, max_seconds=max_seconds, min_fidelity=min_fidelity)
        running |= given(emulate=emulate or None)
        if backend is not None or shots is not None:
            running |= given(backend=backend, shots=shots, seed=seed)
        elif running:
            raise ValueError(f"{option_name(min(running))} needs --backend or --shots.")
        from ._predict import run_predict

        run_predict(out, model, data, output, given(**reading), running, dry_run=dry_run)


@app.command()
@reads_data
def export(
    model: Model,
    data: Data,
    output: Annotated[Path, Option("--output", "-o", help="The folder for the circuits.")],
    form: Annotated[
        Literal["qasm3", "qasm2", "qpy"], Option("--format", help="The files' format.")
    ] = "qasm3",
    limit: Annotated[int | None, Option(min=1, help="Only this many rows, from the top.")] = None,
    **reading: Any,
) -> None:
    """Write a circuit for each row, which prepares its state."""
    with console() as out:
        from ._export import run_export

        run_export(out, model, data, output, given(**reading), form=form, limit=limit)
