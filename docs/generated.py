"""A Sphinx extension that adds the generated parts, so that the pages stay plain Markdown.

The index's links become the table of contents, with a group for each heading. In any page, the
comment ``<!-- names: MODULE -->`` becomes the reference of that module's ``__all__``, and
``<!-- commands -->`` the help of every command.
"""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any, get_args

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.logging import getLogger
from typer.main import get_command
from typer.testing import CliRunner

import qc_cstar_qiskit
from qc_cstar_qiskit import cli


def setup(app: Sphinx) -> None:
    app.connect("source-read", expand)
    app.connect("autodoc-skip-member", skip_foreign)
    app.connect("autodoc-process-docstring", escape, priority=600)  # After Napoleon.
    app.connect("env-check-consistency", check_complete)


def expand(app: Sphinx, page: str, source: list[str]) -> None:
    text = re.sub(r"<!-- names: (\S+) -->", lambda match: names(match[1]), source[0])
    text = re.sub(r"<!-- commands -->", lambda match: commands(), text)
    source[0] = text + contents(text) if page == app.config.root_doc else text


def contents(index: str) -> str:
    trees = []
    for section in index.split("\n## ")[1:]:
        links = re.findall(r"^\| \[(.+?)\]\((.+?)\.\w+\)", section, re.MULTILINE)
        options = [":hidden:", f":caption: {section.splitlines()[0]}"]
        entries = [f"{title} <{path}>" for title, path in links]
        trees.append("\n".join(["", "```{toctree}", *options, "", *entries, "```", ""]))
    return "".join(trees)


def names(module_name: str) -> str:
    members = {n: v for n, v in public(import_module(module_name)) if not inspect.ismodule(v)}
    lines = [f".. module:: {module_name}", "", ".. autosummary::", "   :nosignatures:", ""]
    lines += [f"   {name}" for name in members]
    results = {kind for value in members.values() for kind in returned(value)}
    for kind in sorted(results - {*members.values()}, key=lambda kind: kind.__name__):
        members[f"{kind.__module__}::{kind.__name__}"] = kind
    for name, value in members.items():
        if inspect.isclass(value):
            lines += ["", f".. autoclass:: {name}", "   :members:", "   :inherited-members:"]
        else:
            lines += ["", f".. auto{'function' if callable(value) else 'data'}:: {name}"]
    return "\n".join(["```{eval-rst}", *lines, "```"])


def commands() -> str:
    sections = []
    for words in [[], *([name] for name in get_command(cli.app).commands)]:
        result = CliRunner().invoke(
            cli.app, [*words, "--help"], prog_name="qc-cstar", catch_exceptions=False
        )
        sections.append(f"## {' '.join(['qc-cstar', *words])}\n\n```text\n{result.output}```\n")
    return "\n".join(sections)


def public(module: ModuleType) -> list[tuple[str, Any]]:
    return [(name, getattr(module, name)) for name in sorted(module.__all__)]


def returned(value: Any) -> Iterator[type]:
    """Yield our dataclasses that a function, or a class's public methods, return."""
    methods = inspect.getmembers(value, inspect.isfunction) if inspect.isclass(value) else []
    for function in [value, *(method for name, method in methods if not name.startswith("_"))]:
        result = getattr(function, "__annotations__", {}).get("return")
        for kind in (result, *get_args(result)):
            if dataclasses.is_dataclass(kind) and is_ours(kind):
                yield kind


def is_ours(value: Any) -> bool:
    function = getattr(value, "fget", None) or getattr(value, "func", value)  # Of a property.
    return (getattr(function, "__module__", None) or "").startswith(qc_cstar_qiskit.__name__)


def skip_foreign(app: Sphinx, what: str, name: str, value: Any, skip: bool, options: Any) -> bool:
    """Leave out what a class inherits from scikit-learn, Torch or Qiskit."""
    return skip or not is_ours(value)


def escape(app: Sphinx, what: str, name: str, value: Any, options: Any, lines: list[str]) -> None:
    """Keep what reads well in ``help`` from being misread as reStructuredText."""

    def plural(match: re.Match[str]) -> str:  # A letter may not follow a literal.
        return rf"{match[1]}\ {match[2]}" if match[2] else match[1]

    def attributes(match: re.Match[str]) -> str:  # One name a field, and a final _ makes a link.
        escaped = match[1].replace("_", r"\_").split(", ")
        return "\n".join(f":ivar {each}:{match[2]}" for each in escaped)

    text = re.sub(r"(``[^`]+``)(\w?)", plural, "\n".join(lines))
    lines[:] = re.sub(r":ivar ([^:]+):(.*(?:\n +.*)*)", attributes, text).split("\n")


def check_complete(app: Sphinx, env: BuildEnvironment) -> None:
    """Warn of a public name that no page describes, such as those of a new module."""
    modules = [qc_cstar_qiskit]
    for module in modules:
        for name, value in public(module):
            if inspect.ismodule(value):
                modules.append(value)
            elif f"{module.__name__}.{name}" not in env.domains["py"].objects:
                getLogger(__name__).warning("The reference lacks %s.%s.", module.__name__, name)
