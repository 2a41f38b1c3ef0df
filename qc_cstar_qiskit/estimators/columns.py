"""How a data frame's columns become numbers. What is learned is one dictionary per column.

Each has a ``name`` (a position, if the table had no header) and a ``kind``: ``"number"``,
``"date"``, ``"text"``, or ``"unused"`` and ``"target"``, which only keep a column's place.
A reader's hints come in ``frame.attrs``: ``decimal``, ``day_first`` and ``missing``.
"""

import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .._checks import check_memory

Column = dict[str, Any]

MAX_CATEGORIES = 64
"""A text column gets a feature for at most this many of its commonest values."""

# All that pd.read_csv takes as missing, so that its frames and ours agree, and "?", "-" and ".".
MISSING = frozenset(
    {"", "?", "-", "na", "n/a", "#n/a", "#n/a n/a", "#na", "<na>", "nan", "-nan", "null", "none"}
    | {"1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"}
)

_NUMBERS = {
    mark: re.compile(
        rf"([-+]?)([$€£¥]?) ?(-?)((?:[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|\d*)"
        rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?)(-?)( ?[%$€£¥]| ?°?[^\W\d_]{{1,4}}(?:/\w{{1,3}})?|)"
    )
    for mark, group in (".,", ",.")
}
_TIME = r"(?:[ T,]+\d{1,2}:\d\d.*)?"
_YEAR_LAST = re.compile(
    rf"(?!\d\.\d+\.\d\d$)(\d\d?)([-/.])(\d\d?)\2(?:\d{{4}}|\d\d){_TIME}"  # Not version 1.2.10.
)
_PLAIN_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?[ -][a-z]{{3,9}}[ ,-]+\d{{2,4}}"
    rf"|[a-z]{{3,9}}\.? \d\d?,? \d{{4}}){_TIME}",
    re.IGNORECASE,
)
_CYCLES = (1.0, 7.0, 365.2425)


def fold(value: Any) -> str:
    """Return text without its letter case, its stray spaces and any closing full stop."""
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split()).rstrip(".")


def name_key(name: Any) -> str:
    """Return what ``Bill Length (mm)`` and ``bill_length_mm`` have in common."""
    return re.sub(r"[ _()]", "", fold(name))


def value_key(value: Any) -> str:
    """Return what a category's spellings have in common. ``01``, ``1`` and ``1.0`` are one."""
    text = fold(value)
    if len(text) < 40 and re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]\d+)?", text):
        return str(int(text)) if text.lstrip("+-").isdigit() else f"{float(text):.17g}"
    return text


def read_number(text: str, decimal: str) -> tuple[float, str | None]:
    """Return a cell's value and its unit, which may be empty; or NaN and ``None``."""
    if "_" not in text and (decimal == "." or "." not in text):
        try:
            return float(text.replace(decimal, ".")), ""
        except ValueError:
            pass
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    if text.lower() in ("true", "false"):
        return float(text.lower() == "true"), ""
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    if match := _NUMBERS[decimal].fullmatch(text):
        before, currency, between, digits, after, unit = match.groups()
        digits = re.sub(rf"[^-+\deE{decimal}]", "", digits).replace(decimal, ".")
        with suppress(ValueError):
            return float(before + between + after + digits), currency + unit.strip()
    return math.nan, None


def decimal_votes(texts: Iterable[str]) -> Counter[str]:
    """Count the cells that only ``"."``, only ``","``, or ``"either"`` (1,234) makes a number."""
    votes: Counter[str] = Counter()
    for text in texts:
        if "." in text or "," in text:
            marks = [mark for mark in ".," if read_number(text, mark)[1] is not None]
            votes.update(["either"] if len(marks) == 2 else marks)
    return votes


def is_date(text: str) -> bool:
    """Return whether a cell is spelled like a date."""
    return bool(_PLAIN_DATE.fullmatch(text) or _YEAR_LAST.fullmatch(text))


def learn_columns(frame: pd.DataFrame) -> list[Column]:
    """Return what each column is, and how to fill its gaps."""
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"X has two columns named {name!r}. Rename or drop one.")
    columns = [
        {"name": name, **_learn(_Cells(cells, frame.attrs))}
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
        cells = _Cells(frame.iloc[:, place], hints)
        encode = _encode_text if column["kind"] == "text" else _encode_quantity
        stop = start + count_features(column)
        samples[:, start:stop], start = encode(cells, column), stop
    return samples


def find_columns(frame: pd.DataFrame, columns: Sequence[Column]) -> list[int]:
    """Return where each used column is in ``frame``: by name, or without names by position."""
    given, used = _names(frame), [column["name"] for column in used_columns(columns)]
    places = {name: place for place, name in enumerate(given)}
    inputs = [column["name"] for column in columns if column["kind"] != "target"]
    if any(all(isinstance(name, int) for name in names) for names in (given, used)):
        # A file without its target numbers the later columns differently.
        renumbered = given == list(range(len(given))) and len(inputs) < len(columns)
        if not renumbered and all(name in places for name in used):
            return [places[name] for name in used]
        for layout in ([column["name"] for column in columns], inputs, used):
            if len(layout) == len(given):
                places = {name: place for place, name in enumerate(layout)}
                return [places[name] for name in used]
        also = f", or {len(columns)} with the target" if len(columns) > len(inputs) else ""
        raise ValueError(
            f"The data has {len(given)} columns, and the model takes {len(inputs)}{also}. Without "
            "names on both sides they are matched by position, so pass them as they were at fit."
        )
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


class _Cells:
    """One column. If it holds text, each distinct cell is read once."""

    def __init__(self, series: pd.Series, hints: dict[Any, Any]) -> None:
        self.series, self.name, self.kind = series, f"Column {series.name!r}", series.dtype.kind
        self.spelling = {k: hints[k] for k in ("decimal", "day_first", "missing") if k in hints}
        self.markers = {value_key(marker) for marker in self.spelling.get("missing", ())}
        if self.kind == "c":
            raise ValueError(f"Complex data not supported: {self.name} must be split into two.")
        if self.kind not in "biufmM":
            self.factorize()

    def factorize(self) -> None:
        self.codes, distinct = pd.factorize(self.series, use_na_sentinel=False)
        self.counts = np.bincount(self.codes)
        cells = zip(distinct.tolist(), pd.isna(distinct), strict=True)
        self.texts = ["" if gap else str(cell).strip() for cell, gap in cells]
        self.texts = ["" if self._is_missing(text) else text for text in self.texts]
        self.filled = np.array(list(map(bool, self.texts)))

    def cite(self, row: Any) -> str:
        index = self.series.index
        return f"{str(self.series.iloc[row])[:60]!r} in {index.name or 'row'} {index[row]}"

    def first(self, chosen: Any) -> str:
        return self.cite(np.argmax(np.asarray(chosen)[self.codes]))

    def read_numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each distinct cell's value and unit."""
        votes = decimal_votes(self.texts[:1000])
        mark = "," if votes[","] > votes["."] else "."
        if votes["either"] and not votes[","] + votes["."]:
            mark = self.spelling.get("decimal", ".")
            doubtful = ["," in text and read_number(text, ",")[1] == "" for text in self.texts]
            if "decimal" not in self.spelling and np.sum(doubtful) * 2 >= votes["either"]:
                raise ValueError(
                    f"{self.name} has {self.first(doubtful)}, whose comma may mark decimals or "
                    "thousands. Pass --decimal , or --decimal . (in Python, convert it first)."
                )
        values, units = zip(*(read_number(text, mark) for text in self.texts), strict=True)
        return np.array(values), np.array(units, dtype=object)

    def numbers(self, unit: str) -> np.ndarray:
        if self.kind == "m":
            return self.series.dt.total_seconds().to_numpy(float, na_value=np.nan)
        if self.kind == "M":
            raise ValueError(f"{self.name} held numbers at fit, but now holds dates.")
        if self.kind in "biuf":
            values = self.series.to_numpy(float, na_value=np.nan)
            gaps = [read_number(marker, ".")[0] for marker in self.markers]
            return np.where(np.isin(values, gaps), np.nan, values) if gaps else values
        values, units = self.read_numbers()
        self._refuse(self.filled & (units != unit) & (units != ""), f"numbers {unit}".strip())
        return values[self.codes]

    def days(self) -> np.ndarray:
        """Return the days since 1970, in UTC."""
        if self.kind == "M":
            moments, rows = pd.DatetimeIndex(pd.to_datetime(self.series, utc=True)), slice(None)
        else:
            self.factorize()
            day_first, texts = self._day_first(), pd.Index(self.texts, dtype=object)
            last = np.array([bool(_YEAR_LAST.fullmatch(text)) for text in self.texts])
            # Swapped here, since pandas would apply dayfirst to 2024/01/02 as well.
            swapped = texts.str.replace(r"^(\d+)\D(\d+)\D", r"\2/\1/", regex=True)
            texts = texts.where(~(last & day_first), swapped).where(texts.map(is_date), "")
            moments = pd.to_datetime(texts, format="mixed", utc=True, errors="coerce")
            self._refuse(self.filled & moments.isna(), "dates")
            rows = self.codes
        return ((moments - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(days=1)).values[rows]

    def keys(self) -> list[str]:
        self.factorize()
        return list(map(value_key, self.texts))

    def _is_missing(self, text: str) -> bool:
        if self.markers and value_key(text) in self.markers:
            return True
        return len(text) < 9 and text.lower().rstrip(".") in MISSING

    def _day_first(self) -> bool:
        matches = map(_YEAR_LAST.fullmatch, self.texts)
        first, second = np.array([(int(m[1]), int(m[3])) if m else (0, 0) for m in matches]).T
        if first.max() > 12 and second.max() > 12:
            raise ValueError(
                f"{self.name} has the day first in {self.first(first > 12)}, but second in "
                f"{self.first(second > 12)}. Spell its dates one way."
            )
        if max(first.max(), second.max()) > 12:
            self.spelling["day_first"] = bool(first.max() > 12)
        elif "day_first" not in self.spelling and (first != second).any():
            raise ValueError(
                f"{self.name} has {self.first(first != second)}, where the day or the month may "
                "come first. Pass --day-first or --month-first (in Python, use pd.to_datetime)."
            )
        return self.spelling.get("day_first", False)

    def _refuse(self, odd: np.ndarray, expected: str) -> None:
        if odd.any():
            raise ValueError(
                f"{self.name} holds {expected}, but also {self.first(odd)}. Correct it; or name "
                "it with --missing; or fit the column as categories, with --text (in Python, "
                "astype('category'))."
            )


def _names(frame: pd.DataFrame) -> list[Any]:
    return [name if type(name) is int else str(name) for name in frame.columns.tolist()]


def _learn(cells: _Cells) -> Column:
    column: Column = {"kind": "date"} if cells.kind == "M" else {"kind": "number", "unit": ""}
    if isinstance(cells.series.dtype, pd.CategoricalDtype):
        column = {"kind": "text"}
    elif cells.kind not in "biufmM" and cells.filled.any():
        column = _choose_kind(cells)
    column = (_learn_text if column["kind"] == "text" else _learn_quantity)(cells, column)
    if column["kind"] == "unused":
        warnings.warn(f"{cells.name} is left out: {column['reason']}.", stacklevel=2)
    return {**column, "spelling": cells.spelling} if cells.spelling else column


def _choose_kind(cells: _Cells) -> Column:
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


def _read_quantity(cells: _Cells, column: Column) -> np.ndarray:
    values = cells.days() if column["kind"] == "date" else cells.numbers(column["unit"])
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"{cells.name} holds an infinity: {cells.cite(infinite.argmax())}. "
            "Correct it, or empty the cell."
        )
    return values


def _learn_quantity(cells: _Cells, column: Column) -> Column:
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


def _encode_quantity(cells: _Cells, column: Column) -> np.ndarray:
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


def _learn_text(cells: _Cells, column: Column) -> Column:
    counts: Counter[str] = Counter()
    for key, count in zip(cells.keys(), cells.counts.tolist(), strict=True):
        counts[key] += count
    if len(counts) > max(20, 0.9 * (counts.total() - counts[""])):
        return {"kind": "unused", "reason": "its text hardly repeats, like an ID or a name"}
    common = sorted(counts, key=lambda key: (-counts[key], key))[:MAX_CATEGORIES]
    kept = sorted(key for key in common if counts[key] > 1 or len(counts) <= 20)
    shares = [counts[key] / counts.total() for key in kept]
    return {**column, "categories": kept, "shares": shares, "rare": len(counts) - len(kept)}


def _encode_text(cells: _Cells, column: Column) -> np.ndarray:
    """One-hot. Any other value gets the training shares, which scale to zero: no evidence."""
    slots = pd.Index(column["categories"]).get_indexer(cells.keys())
    if (unseen := slots < 0).any() and not column["rare"]:
        warnings.warn(
            f"{cells.name} has {cells.counts[unseen].sum():,} cell(s) not seen at fit, such as "
            f"{cells.first(unseen)}. They count for no category.",
            stacklevel=2,
        )
    return np.vstack([np.eye(len(column["shares"])), column["shares"]])[slots[cells.codes]]
