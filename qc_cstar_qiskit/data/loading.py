"""One way in for every kind of source."""

import codecs
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._checks import check_choice
from .arrays import open_arrays, read_arrays
from .dataset import Dataset, Options
from .images import OPENML, fetch, read_folder
from .labels import read_labels
from .roles import split_table
from .series import read_series
from .tables import Table

_NOT_TEXT = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".arff", ".mat", ".pkl", ".zip", ".gz")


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
) -> Dataset:
    """Read a source.

    Args:
        source, options: As for ``load_data``.
        learning: Whether the labels are wanted.
        find_ids: Whether to leave out a table's IDs.
        known: Names that a table's header is expected to hold.
    """
    check_choice("--part", options.part, (None, "train", "test"))
    try:
        codecs.lookup(options.encoding)
    except LookupError as error:
        raise ValueError(
            f"--encoding must be a name like utf-8; got {options.encoding!r}."
        ) from error
    try:
        data = _read(Path(source).expanduser(), options, learning, find_ids, known)
        if options.labels is not None:
            source = options.labels
            data = _with_labels(data, Path(source).expanduser(), options)
        return data if data.y is None else replace(data, y=_one_each(data.y, len(data.X)))
    except UnicodeError as error:
        raise ValueError(
            f"{source}: It is not {options.encoding.removesuffix('-sig')} text. Name its encoding, "
            "as with --encoding cp1252 (Excel's CSV) or --encoding utf-16 (its Unicode text)."
        ) from error
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from error


def _read(
    path: Path, options: Options, learning: bool, find_ids: bool, known: Sequence[Any]
) -> Dataset:
    name, suffix = str(path).lower().replace("_", "-"), path.suffix.lower()
    part = options.part or "train"
    if name in OPENML and options.folder is not None:
        folder = Path(options.folder).expanduser()
        return read_folder(folder / name if (folder / name).is_dir() else folder, part)
    if name in OPENML and not path.exists():
        return fetch(name, part)
    if path.is_dir():
        return read_folder(path, part)
    if suffix in (".npy", ".npz"):
        return read_arrays(path, options, learning=learning)
    if suffix == ".ts":
        return read_series(path, options, learning=learning)
    if "ubyte" in path.name:
        raise ValueError("For IDX files, name their folder.")
    if suffix in _NOT_TEXT:
        raise ValueError(f"{suffix} files are not read. Save it as CSV, or unpack it.")
    names = [*known, options.target] if isinstance(options.target, str) else known
    return split_table(Table(path, options, names), options, find_ids=find_ids)


def _with_labels(data: Dataset, path: Path, options: Options) -> Dataset:
    """Take the labels from a file of their own: an .npy array, or text with one on each line."""
    if options.target is not None:
        raise ValueError("Pass --target or --labels, not both.")
    if path.suffix.lower() == ".npy":
        with open_arrays(path) as arrays:
            return replace(data, y=arrays["arr_0"], has_test=False, spellings={})
    table = Table(path, Options(header=False, encoding=options.encoding))
    if len(table.names) > 1:
        raise ValueError(f"It must have one label on each line; got {len(table.names)} columns.")
    cells = table.cells(0)
    header = int(len(cells) == len(data.X) + 1 and cells[0] not in cells[1:])
    strict = replace(options, unlabelled="keep" if options.unlabelled == "keep" else None)
    y, _, spellings = read_labels(cells[header:], table.lines[header:], strict)
    return replace(data, y=y, has_test=False, spellings=spellings)


def _one_each(y: np.ndarray, num_rows: int) -> np.ndarray:
    if y.shape not in ((num_rows,), (num_rows, 1)):
        raise ValueError(
            f"There must be one label for each of {num_rows:,} samples; got {y.shape}."
        )
    y = y.ravel()
    if y.dtype.kind == "f" and (np.abs(y) < 2**53).all() and not (y % 1).any():
        return y.astype(np.int64)
    return y.astype(str) if y.dtype.kind == "S" else y
