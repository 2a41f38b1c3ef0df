"""Results to standard output; notes, and errors as one line, to standard error."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer
from typer.core import TyperGroup

# The library's messages name its arguments, which here are options.
_ARGUMENT = re.compile(r"(?:give Runner |pass )?\b(max_seconds|min_fidelity)=")


class OneLineErrors(TyperGroup):
    """Tells of a wrong command, option or argument without the lines of usage."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:
            typer.echo(f"Error: {_one_line(error.format_message())}", err=True)
            raise typer.Exit(error.exit_code) from error


class Console:
    """Holds warnings back until there is a result, so that a mistake is only one line."""

    def __init__(self, caught: list[warnings.WarningMessage]) -> None:
        self._caught, self._shown = caught, set[str]()

    def say(self, result: str | bytes) -> None:
        """Print a line of the result, or the whole of it as bytes."""
        self.flush()
        typer.echo(result, nl=isinstance(result, str))

    def note(self, message: str) -> None:
        """Print a line that is not part of the result."""
        self.flush()
        typer.echo(message, err=True)

    def flush(self) -> None:
        """Print each new warning."""
        for warning in self._caught:
            text = _one_line(warning.message)
            if text not in self._shown and not issubclass(warning.category, DeprecationWarning):
                self._shown.add(text)
                typer.echo(f"Note: {text}", err=True)
        self._caught.clear()


@contextmanager
def console() -> Iterator[Console]:
    """Run a command. ``QC_CSTAR_TRACEBACK=1`` lets its errors through."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            yield (out := Console(caught))
            out.flush()
        except Exception as error:
            if isinstance(error, BrokenPipeError) or os.environ.get("QC_CSTAR_TRACEBACK"):
                raise
            typer.echo(f"Error: {_describe(error)}", err=True)
            raise typer.Exit(1) from error


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, ValueError | OSError | RuntimeError):
        return _ARGUMENT.sub(
            lambda m: f"{'pass ' * (m[0] != m[1] + '=')}{option_name(m[1])} ", _one_line(error)
        )
    return f"{type(error).__name__}: {_one_line(error)}"


def option_name(argument: str) -> str:
    """Return the option that sets one of the library's arguments."""
    return "--" + argument.replace("_", "-")


def _one_line(message: object) -> str:
    return " ".join(str(message).split())
