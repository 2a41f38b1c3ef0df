"""The options that say how to read data, which several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

Data = Annotated[
    str,
    Argument(
        help="A CSV, TSV, .npy, .npz or .ts file; a folder of IDX files; or mnist, fashion-mnist "
        "or kmnist."
    ),
]
Model = Annotated[Path, Argument(help="A file that fit or save wrote.")]
Columns = list[str] | None


def _reading(
    drop: Annotated[Columns, Option(metavar="COLUMN", help="Leave it out. Repeatable.")] = None,
    missing: Annotated[
        Columns, Option(metavar="TEXT", help="Another sign of a missing cell. Repeatable.")
    ] = None,
    sep: Annotated[str | None, Option(help="A character, 'tab' or 'space'.")] = None,
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")] = None,
    encoding: Annotated[str | None, Option(help="Such as cp1252, if it is not UTF-8.")] = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row is names.")
    ] = None,
    skip: Annotated[int | None, Option(min=0, help="Lines above the table.")] = None,
    units: Annotated[
        bool | None, Option("--units/--no-units", help="Whether a row of units follows the names.")
    ] = None,
    footer: Annotated[int | None, Option(min=0, help="Rows below the table.")] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")
    ] = None,
    features: Annotated[
        str | None, Option(metavar="NAME", help="The samples' array in an .npz file.")
    ] = None,
    part: Annotated[
        Literal["train", "test"] | None,
        Option(help="Of a source with both. By default fit reads train, and the others test."),
    ] = None,
    folder: Annotated[
        Path | None, Option(help="Where a named set's IDX files are, in place of OpenML.")
    ] = None,
) -> None:
    """Only the signature is used."""


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options above, which it takes as ``**reading``."""
    signature = inspect.signature(command)
    own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
    shared = inspect.signature(_reading).parameters.values()
    vars(command)["__signature__"] = signature.replace(parameters=[*own, *shared])
    return command


def given(**options: Any) -> dict[str, Any]:
    """Return the options that were passed."""
    return {name: value for name, value in options.items() if value is not None}
