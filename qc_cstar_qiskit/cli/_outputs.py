"""Where results may be written, and the table of predictions."""

import csv
import io
import os
import re
from collections.abc import Iterable
from pathlib import Path

# A spreadsheet takes these for formulas, but for a plain number or a lone sign.
_FORMULA = re.compile(r"(?![-+]([\d.,]+([eE][-+]?\d+)?)?\Z)\s*[-+=@]|[\t\r]")


def check_output(output: Path, inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work is done, a file that is an input or that cannot be written."""
    if output.exists():
        if not output.is_file():
            raise ValueError(f"{output} is a folder or a device. Give --output a file's name.")
        for source in (Path(name).expanduser() for name in inputs if name is not None):
            files = source.rglob("*ubyte*") if source.is_dir() else [source]
            if any(file.exists() and output.samefile(file) for file in files):
                raise ValueError(f"{output} is an input. Give --output another name.")
    folder = output.resolve().parent
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ValueError(f"{folder} is not a folder that can be written to. Change --output.")


def predictions_csv(labels: Iterable[str]) -> bytes:
    """Return a CSV file of one column. An apostrophe keeps a label like ``=1+1`` text."""
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    # A spreadsheet may split cells at semicolons or tabs as well.
    quoting = csv.writer(table, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerow(["prediction"])
    for label in labels:
        cell = f"'{label}" if _FORMULA.match(label) else label
        (quoting if set(cell) & set(";\t\r") else writer).writerow([cell])
    return table.getvalue().encode()
