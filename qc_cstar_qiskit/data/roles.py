"""Which of a table's columns are the target, IDs and features."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..estimators.spellings import name_key
from .dataset import Dataset, Options, listing, note
from .labels import read_labels
from .tables import Table

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|index|idx)|id[\W_].*|unnamed: \d+|row(id|names?|[\W_]?number)?|no\.?|#)"
    r"|.*[a-z](Id|ID)"
)


def split_table(table: Table, options: Options, *, find_ids: bool) -> Dataset:
    """Return a table's features and labels. With ``find_ids``, its IDs are left out."""
    names = table.names
    roles = {
        find_place(names, column, "--drop"): {"kind": "unused", "reason": "it was dropped"}
        for column in options.drop
    }
    y, rows, spellings = None, slice(None), {}  # type: Any, Any, dict[str, str]
    if options.target is not None:
        target = find_place(names, options.target, "--target")
        roles[target] = {"kind": "target"}
        y, rows, spellings = read_labels(table.cells(target), table.lines, options)
    X = table.frame(place for place in range(len(names)) if place not in roles).iloc[rows]
    if find_ids:
        text = {find_place(names, column, "--text") for column in options.text}
        kept = text | {find_place(names, column, "--keep") for column in options.keep}
        for place, name in enumerate(names):
            if place in roles:
                continue
            if place in text:
                X[name] = X[name].astype("category")
            elif name == f"Unnamed: {place}" and X[name].isna().all():
                roles[place] = {"kind": "unused", "reason": "it is empty"}
            elif place not in kept and _is_id(name, X[name]):
                roles[place] = {"kind": "unused", "reason": "it is an ID"}
                note(f"Column {name!r} is left out, as an ID. --keep overrules that.")
            elif code := table.padded.get(place):
                note(f"Column {name!r} has {code!r}, read as a quantity. For codes, pass --text.")
        X = X.drop(columns=[names[place] for place in roles], errors="ignore")
    if X.empty:
        raise ValueError("It has no column left to learn from. To use an ID, pass --keep.")
    layout = [{"name": name, **roles.get(place, {})} for place, name in enumerate(names)]
    return Dataset(X, y, layout=layout, spellings=spellings)


def find_place(names: Sequence[Any], column: str | int, option: str) -> int:
    """Return where a column is, given its name or its position from 0, or from -1 at the end."""
    if isinstance(column, str) and isinstance(names[0], str):
        if column in names:
            return names.index(column)
        alike = [place for place, name in enumerate(names) if name_key(name) == name_key(column)]
        if len(alike) == 1:
            return alike[0]
    if re.fullmatch(r"-?\d+", str(column)) and -len(names) <= int(column) < len(names):
        return int(column) % len(names)
    positions = f"a position from 0 to {len(names) - 1} (-1 is the last)"
    if isinstance(names[0], str):
        raise ValueError(
            f"{option} must be one of {listing(names)}, or {positions}; got {column!r}."
        )
    raise ValueError(
        f"No header was found, so {option} must be {positions}; got {column!r}. "
        "If the first row is a header, pass --header."
    )


def _is_id(name: Any, column: pd.Series) -> bool:
    """An ID counts the rows; or it hardly repeats, and its name or its place gives it away."""
    values = column.dropna()
    if len(values) < 2 or values.nunique() < 0.5 * len(values):
        return False
    named = isinstance(name, str) and _ID_NAME.fullmatch(name) is not None
    if values.dtype.kind != "f":
        return named and not name.lower().endswith(("index", "idx"))
    numbers = values.to_numpy()
    if not np.isfinite(numbers).all() or (numbers % 1).any():
        return False
    distinct = values.nunique() >= 0.9 * len(values)
    if named:
        return distinct or not name.lower().endswith(("index", "idx"))
    counts = len(numbers) >= 10 and (np.diff(numbers) == 1).all()
    return bool(counts or (name == 0 and distinct and np.median(numbers) >= 10_000))
