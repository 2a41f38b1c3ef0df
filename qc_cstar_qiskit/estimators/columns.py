"""How a data frame's columns become numbers. What is learned is one dictionary per column.

Each has a ``name`` (a position, if the table had no header) and a ``kind``: ``"number"``,
``"date"``, ``"text"``, or ``"unused"`` and ``"target"``, which only keep a column's place.
"""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._checks import check_memory
from .cells import Cells
from .spellings import is_date, name_key

Column = dict[str, Any]

MAX_CATEGORIES = 64
"""A text column gets a feature for at most this many of its commonest values."""

_CYCLES = (1.0, 7.0, 365.2425)


def learn_columns(frame: pd.DataFrame) -> list[Column]:
    """Return what each column is, and how to fill its gaps."""
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"X has two columns named {name!r}. Rename or drop one.")
    columns = [
        {"name": name, **_learn(Cells(cells, frame.attrs))}
        for name, (_, cells) in zip(_names(frame), frame.items(), strict=True)
    ]
    if not used_columns(columns):
        raise ValueError("X has no column to learn from: each is empty, or text with no repeats.")
    return columns


def used_columns(columns: Sequence[Column]) -> list[Column]:
    """Return the columns that the model reads."""
    return [column for column in columns if column["kind"] not in ("unused", "target")]


def count_features(column: Column) -> int:
    """Return how many numbers a used column becomes."""
    if column["kind"] == "text":
        return len(column["categories"])
    return 1 + 2 * len(column.get("cycles", ())) + int(column["flagged"])


def encode_columns(frame: pd.DataFrame, columns: Sequence[Column]) -> np.ndarray:
    """Return a row of finite numbers for each row of ``frame``."""
    used, start = used_columns(columns), 0
    places, width = find_columns(frame, columns), sum(map(count_features, used))
    what = f"{len(frame):,} rows of {width:,} features"
    check_memory(8 * len(frame) * width, what, "Pass fewer rows, or fewer text columns.")
    samples = np.empty((len(frame), width))
    for column, place in zip(used, places, strict=True):
        hints = {**(learned := column.get("spelling", {})), **frame.attrs}
        hints["missing"] = [*learned.get("missing", ()), *frame.attrs.get("missing", ())]
        cells = Cells(frame.iloc[:, place], hints)
        encode = _encode_text if column["kind"] == "text" else _encode_quantity
        stop = start + count_features(column)
        samples[:, start:stop], start = encode(cells, column), stop
    return samples


def find_columns(frame: pd.DataFrame, columns: Sequence[Column]) -> list[int]:
    """Return where each used column is in ``frame``: by name, or without names by position."""
    given, used = _names(frame), [column["name"] for column in used_columns(columns)]
    places = {name: place for place, name in enumerate(given)}
    if any(all(isinstance(name, int) for name in names) for names in (given, used)):
        # A file without its target numbers the later columns differently.
        renumbered = given == list(range(len(given))) and any(map(_is_target, columns))
        if renumbered or not all(name in places for name in used):
            return find_positions(len(given), columns)
        return [places[name] for name in used]
    taken, alike = set(used), {}  # type: set[Any], dict[str, list[int]]
    for place, name in enumerate(given):
        if name not in taken:
            alike.setdefault(name_key(name), []).append(place)
    found, counts = [], Counter(given)
    for name in used:
        matches = [places[name]] * counts[name] if name in places else alike.pop(name_key(name), [])
        if len(matches) != 1:
            shown = ", ".join(map(repr, given[:12])) + (", ..." if len(given) > 12 else "")
            raise ValueError(
                f"The model needs one column named {name!r}, and the data has "
                f"{len(matches) or 'none'}. Its columns are {shown}."
            )
        found += matches
    return found


def find_positions(width: int, columns: Sequence[Column]) -> list[int]:
    """Return where each used column is among all of them, all but the target, or just those."""
    inputs, used = [column for column in columns if not _is_target(column)], used_columns(columns)
    for layout in (columns, inputs, used):
        if len(layout) == width:
            places = {column["name"]: place for place, column in enumerate(layout)}
            return [places[column["name"]] for column in used]
    also = f", or {len(columns)} with the target" if len(columns) > len(inputs) else ""
    raise ValueError(
        f"The data has {width} columns, and the model takes {len(inputs)}{also}. Without names on "
        "both sides they are matched by position, so pass them as they were at fit."
    )


def _is_target(column: Column) -> bool:
    return column["kind"] == "target"


def _names(frame: pd.DataFrame) -> list[Any]:
    return [name if type(name) is int else str(name) for name in frame.columns.tolist()]


def _learn(cells: Cells) -> Column:
    column: Column = {"kind": "date"} if cells.kind == "M" else {"kind": "number", "unit": ""}
    if isinstance(cells.series.dtype, pd.CategoricalDtype):
        column = {"kind": "text"}
    elif cells.kind not in "biufmM" and cells.filled.any():
        column = _choose_kind(cells)
    column = (_learn_text if column["kind"] == "text" else _learn_quantity)(cells, column)
    if column["kind"] == "unused":
        warnings.warn(f"{cells.name} is left out: {column['reason']}.", stacklevel=2)
    return {**column, "spelling": cells.spelling} if cells.spelling else column


def _choose_kind(cells: Cells) -> Column:
    """Tell numbers or dates with a few slips, which are then refused, from text."""

    def mostly(fits: np.ndarray) -> bool:
        total, others = cells.counts[cells.filled].sum(), cells.counts[cells.filled & ~fits]
        levels = cells.filled.sum() <= 12 and len(others) and others.min() > 1  # 2, 3, 4, 5more
        few = others.sum() < total / 10 or (len(others) <= 3 and others.sum() < total / 2)
        return bool(few and not levels)

    if mostly(np.array(list(map(is_date, cells.texts)))):
        return {"kind": "date"}
    units = cells.read_numbers()[1]
    tally = Counter(unit for unit in units if unit is not None)
    unit = tally.most_common(1)[0][0] if tally else ""
    if mostly((units == unit) | (units == "")):
        return {"kind": "number", "unit": unit}
    return {"kind": "text"}


def _read_quantity(cells: Cells, column: Column) -> np.ndarray:
    values = cells.days() if column["kind"] == "date" else cells.numbers(column["unit"])
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"{cells.name} holds an infinity: {cells.cite(infinite.argmax())}. "
            "Correct it, or empty the cell."
        )
    return values


def _learn_quantity(cells: Cells, column: Column) -> Column:
    values = _read_quantity(cells, column)
    known = values[~np.isnan(values)]
    if not len(known):
        return {"kind": "unused", "reason": "it is empty"}
    if column["kind"] == "date":
        varies = [np.ptp(known % period) > 0 and np.ptp(known) >= period for period in _CYCLES]
        column["cycles"] = np.compress(varies, _CYCLES).tolist()
    gaps = len(values) - len(known)
    # A flag that is almost never set would scale to an outlier.
    flagged = gaps >= max(2, len(values) / 20)
    return {**column, "fill": float(np.median(known)), "gaps": gaps, "flagged": flagged}


def _encode_quantity(cells: Cells, column: Column) -> np.ndarray:
    values = _read_quantity(cells, column)
    gaps = np.isnan(values)
    if gaps.any() and not column["gaps"]:
        warnings.warn(
            f"{cells.name} had no missing cells at fit, and has {gaps.sum():,} now, such as "
            f"{cells.cite(gaps.argmax())}. They are filled with its median.",
            stacklevel=2,
        )
    features = [np.where(gaps, column["fill"], values)]
    for period in column.get("cycles", ()):
        features += [wave(2 * np.pi * (features[0] / period % 1)) for wave in (np.cos, np.sin)]
    return np.column_stack([*features, gaps] if column["flagged"] else features)


def _learn_text(cells: Cells, column: Column) -> Column:
    counts: Counter[str] = Counter()
    keys = cells.keys()
    for key, count in zip(keys, cells.counts.tolist(), strict=True):
        counts[key] += count
    if len(counts) > max(20, 0.9 * (counts.total() - counts[""])):
        return {"kind": "unused", "reason": "its text hardly repeats, like an ID or a name"}
    spelled = {" ".join(text.split()): key for text, key in zip(cells.texts, keys, strict=True)}
    shared = Counter(key for key in spelled.values() if key.islower())
    if merged := next((key for key, count in shared.items() if count > 1), None):
        alike = ", ".join([repr(text) for text, key in spelled.items() if key == merged][:3])
        warnings.warn(
            f"{cells.name} has {alike}, read as one category. If they differ, rename them.",
            stacklevel=2,
        )
    common = sorted(counts, key=lambda key: (-counts[key], key))[:MAX_CATEGORIES]
    kept = sorted(key for key in common if counts[key] > 1 or len(counts) <= 20)
    shares = [counts[key] / counts.total() for key in kept]
    return {**column, "categories": kept, "shares": shares, "rare": len(counts) - len(kept)}


def _encode_text(cells: Cells, column: Column) -> np.ndarray:
    """One-hot. Any other value gets the training shares, which scale to zero: no evidence."""
    slots = pd.Index(column["categories"]).get_indexer(cells.keys())
    if (unseen := slots < 0).any() and not column["rare"]:
        warnings.warn(
            f"{cells.name} has {cells.counts[unseen].sum():,} cell(s) not seen at fit, such as "
            f"{cells.first(unseen)}. They count for no category.",
            stacklevel=2,
        )
    return np.vstack([np.eye(len(column["shares"])), column["shares"]])[slots[cells.codes]]
