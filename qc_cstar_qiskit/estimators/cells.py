"""One column of a data frame, read as numbers, dates or categories.

A reader's hints come from ``frame.attrs``: ``decimal``, ``day_first`` and ``missing``.
"""

from typing import Any

import numpy as np
import pandas as pd

from .spellings import MISSING, YEAR_LAST, decimal_votes, is_date, read_number, value_key


class Cells:
    """One column. If it holds text, each distinct cell is read once."""

    def __init__(self, series: pd.Series, hints: dict[Any, Any]) -> None:
        name = series.name.item() if isinstance(series.name, np.generic) else series.name
        self.series, self.name, self.kind = series, f"Column {name!r}", series.dtype.kind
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
        index, cell = self.series.index, self.series.iloc[row]
        shown = "a gap" if pd.isna(cell) else repr(str(cell)[:60])
        return f"{shown} in {index.name or 'row'} {index[row]}"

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
            last = np.array([bool(YEAR_LAST.fullmatch(text)) for text in self.texts])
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
        matches = map(YEAR_LAST.fullmatch, self.texts)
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
