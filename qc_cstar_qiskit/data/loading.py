"""One way in for every kind of source."""

import os
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._checks import check_choice
from .arrays import open_arrays, read_arrays
from .dataset import Dataset, Options, note, take
from .images import OPENML, fetch, read_folder
from .labels import read_labels
from .roles import split_table
from .series import read_series
from .tables import Table

_NOT_TEXT = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".arff", ".mat", ".pkl", ".zip", ".gz")

# The options that each kind of source has a use for. A table has one for all but these three.
_NOT_FOR_TABLES = {"features", "part", "folder"}
_FOR_ALL = {"labels", "encoding", "unlabelled", "exact_labels"}
_FOR = {
    "a table": {field.name for field in fields(Options)} - _NOT_FOR_TABLES,
    "an .npy file": {*_FOR_ALL, "target", "drop"},
    "an .npz file": {*_FOR_ALL, "target", "drop", "features", "part"},
    "a .ts file": _FOR_ALL,
    "a folder of IDX files": {*_FOR_ALL, "part"},
    "a named set": {*_FOR_ALL, "part", "folder"},
}


def load_data(
    source: str | os.PathLike[str], target: str | int | None = None, **options: Any
) -> tuple[Any, Any]:
    """Return the samples and the labels in a file, a folder or a named set.

    Whatever is left out or filled in, such as a title or a column of IDs, raises a warning.

    Args:
        source: A CSV, TSV, .npy, .npz or .ts file; a folder of IDX files; or ``"mnist"``,
            ``"fashion-mnist"`` or ``"kmnist"``, which come from ``folder`` or else from OpenML.
        target: The labels' column, by name or by position from 0; or their array in an .npz file.
        options: The command line's, such as ``part="test"``, ``sep=";"`` or ``drop=["name"]``.
            ``docs/data.md`` lists them.

    Returns:
        ``X``: a data frame for a table; else an array, or a list of series of unequal lengths.
        ``y``: an array, or ``None`` if there are no labels.

    Raises:
        OSError: If the source cannot be opened or fetched.
        ValueError: If it is damaged or ambiguous. The message names the option that settles it.
    """
    for name in ("missing", "text", "drop", "keep"):
        if isinstance(options.get(name), str | int):
            options[name] = [options[name]]
    labelled = target is not None or options.get("labels") is not None
    data = read_source(source, Options(target, **options), learning=True, find_ids=labelled)
    return data.X.reset_index(drop=True) if hasattr(data.X, "iloc") else data.X, data.y


def read_source(
    source: str | os.PathLike[str],
    options: Options,
    *,
    learning: bool,
    find_ids: bool = False,
    known: Sequence[Any] = (),
    part: str = "train",
) -> Dataset:
    """Read a source.

    Args:
        source, options: As for ``load_data``.
        learning: Whether the labels are wanted.
        find_ids: Whether to leave out a table's IDs.
        known: Names that a table's header is expected to hold.
        part: Which part of a source with two to read, unless ``options`` names one.
    """
    check_choice("--part", options.part, (None, "train", "test"))
    try:
        "".encode(options.encoding)
    except LookupError as error:
        raise ValueError(
            f"--encoding must be a name like utf-8; got {options.encoding!r}."
        ) from error
    try:
        path, lines = Path(source).expanduser(), None
        data = _read(path, options, options.part or part, learning, find_ids, known)
        if options.labels is not None:
            source = options.labels
            y, lines = _read_label_file(Path(source).expanduser(), options, len(data.X))
            data = replace(data, y=y, has_test=False, spellings={})
        return data if data.y is None or data.spellings else _tidy_labels(data, lines, options)
    except UnicodeError as error:
        raise ValueError(
            f"{source}: It is not {options.encoding.removesuffix('-sig')} text. Name its encoding, "
            "as with --encoding cp1252 (Excel's CSV) or --encoding utf-16 (its Unicode text)."
        ) from error
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from error


def _read(
    path: Path, options: Options, part: str, learning: bool, find_ids: bool, known: Sequence[Any]
) -> Dataset:
    name, suffix = str(path).lower().replace("_", "-"), path.suffix.lower()
    if name in OPENML and (options.folder is not None or not path.exists()):
        _check_options(options, "a named set")
        if options.folder is None:
            return fetch(name, part)
        folder = Path(options.folder).expanduser()
        return read_folder(folder / name if (folder / name).is_dir() else folder, part)
    if path.is_dir():
        _check_options(options, "a folder of IDX files")
        return read_folder(path, part)
    if suffix in (".npy", ".npz"):
        _check_options(options, f"an {suffix} file")
        return read_arrays(path, options, part, learning=learning)
    if suffix == ".ts":
        _check_options(options, "a .ts file")
        return read_series(path, options, learning=learning and options.labels is None)
    if "ubyte" in path.name:
        raise ValueError("For IDX files, name their folder.")
    if suffix in _NOT_TEXT:
        raise ValueError(f"{suffix} files are not read. Save it as CSV, or unpack it.")
    path.stat()  # A mistyped name is no table.
    _check_options(options, "a table")
    names = [*known, options.target] if isinstance(options.target, str) else known
    return split_table(Table(path, options, names), options, find_ids=find_ids)


def _check_options(options: Options, kind: str) -> None:
    for field in fields(options):
        if field.name not in _FOR[kind] and getattr(options, field.name) not in (None, (), []):
            option = "--" + field.name.replace("_", "-")
            raise ValueError(f"{option} does not apply to {kind}. Leave it out.")


def _read_label_file(path: Path, options: Options, num_rows: int) -> tuple[np.ndarray, Any]:
    """Return an .npy file's labels; or those of a text file, and their lines."""
    if options.target is not None:
        raise ValueError("Pass --target or --labels, not both.")
    if path.suffix.lower() == ".npy":
        with open_arrays(path) as arrays:
            return arrays["arr_0"], None
    table = Table(path, Options(header=False, encoding=options.encoding))
    if len(table.names) > 1:
        raise ValueError(f"It must have one label on each line; got {len(table.names)} columns.")
    cells = table.cells(0)
    # A blank line may be a missing label, which would shift those above it by one.
    spanned = table.lines[-1] - table.lines[0] + 1
    header = int(num_rows + 1 in (len(cells), spanned) and cells[0] not in cells[1:])
    if header:
        note(f"The first label, {cells[0]!r}, is left out, as a header.")
    return cells[header:], table.lines[header:]


def _tidy_labels(data: Dataset, lines: np.ndarray | None, options: Options) -> Dataset:
    """Read an array of labels as a table's column is read. Fractions stay numbers."""
    y, count = data.y, len(data.X)
    if y.shape not in ((count,), (count, 1)):
        raise ValueError(f"There must be one label for each of {count:,} samples; got {y.shape}.")
    y = y.ravel()
    if y.dtype.kind == "S":
        y = np.strings.decode(y, options.encoding)
    whole = y.dtype.kind == "f" and all(x.is_integer() for x in np.unique(y[y == y]).tolist())
    if y.dtype.kind not in "OU" and not whole:
        return replace(data, y=y)
    cells = [f"{label:.0f}" if whole else label.strip() for label in y.tolist()]
    y, rows, spellings = read_labels(np.array(cells, dtype=object), lines, options)
    X = data.X if len(y) == count else take(data.X, np.flatnonzero(rows))
    return replace(data, X=X, y=y, spellings=spellings)
