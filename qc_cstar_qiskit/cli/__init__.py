"""The ``qc-cstar`` command. Each subcommand imports its own work, so that ``--help`` is quick."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def main() -> None:
    """Learned quantum encoders, their Qiskit circuits, and the fidelity-kernel SVM."""


@app.command()
def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for the circuit and the picture.")
    ] = Path("qc-cstar-demo"),
    shots: Annotated[int, typer.Option(min=1, max=10_000_000, help="Shots per circuit.")] = 1024,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The random seed.")] = 0,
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
