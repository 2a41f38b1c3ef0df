"""Delimited text as a data frame, with a row for each row of the file."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._checks import check_choice, check_int, check_memory
from ..estimators.spellings import MISSING, decimal_votes, fold, read_number
from .dataset import Options, note
from .headers import Row, split_top

MAX_COLUMNS = 100_000

_SEPARATORS = "\t;,|"
_TOP_ROWS = 120
_BLOCK_CELLS = 2**18


class Table:
    """A file's cells as text.

    Attributes:
        names: The header's names or, without one, the positions.
        lines: Each row's line in the file.
        padded: A cell such as ``007`` for each column of numbers that ``frame`` found one in.
    """

    def __init__(self, path: Path, options: Options, known: Sequence[Any] = ()) -> None:
        check_choice("--decimal", options.decimal, (None, ".", ","))
        check_memory(12 * path.stat().st_size, "Reading it", "Split it, or keep fewer rows.")
        self.options, self._blank, self.padded = options, 0, dict[int, str]()
        skip = check_int("--skip", options.skip or 0, low=0)
        with path.open(encoding=options.encoding, newline="") as file:
            rows = self._rows(islice(file, skip, None), skip)
            top = list(islice(rows, _TOP_ROWS))
            if not top:
                raise ValueError("It holds no rows.")
            width = Counter(len(cells) for _, cells in reversed(top)).most_common(1)[0][0]
            if width == 1 and options.target is not None:
                raise ValueError("It has one column. If spaces separate cells, pass --sep space.")
            if width > MAX_COLUMNS:
                raise ValueError(f"It has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
            self.names, first = split_top(top, width, options, known)
            self._store(_without_footer(chain(first, rows), options.footer))
        # A separator at the end of every line makes a last column of nothing.
        while len(self.lines) > 2 and self._is_void(len(self.names) - 1):
            self.names.pop()
        if self._blank:
            note(f"{self._blank:,} blank line(s) between the rows are left out.")

    def cells(self, place: int) -> np.ndarray:
        """Return one column's text, without the spaces around it."""
        column = chain.from_iterable(block[:, place].tolist() for block in self._blocks)
        return np.array(list(map(str.strip, column)), dtype=object)

    def frame(self, places: Iterable[int]) -> pd.DataFrame:
        """Return these columns, indexed by line: floats if they are plain numbers, else text."""
        decimal, options = self.options.decimal or self._find_decimal(), self.options
        columns = {self.names[place]: self._convert(place, decimal) for place in places}
        frame = pd.DataFrame(columns, index=pd.Index(self.lines, name="line"), copy=False)
        hints = {"decimal": decimal, "day_first": options.day_first}
        frame.attrs = {name: hint for name, hint in hints.items() if hint is not None}
        if options.missing:
            frame.attrs["missing"] = list(map(str, options.missing))
        return frame

    def _is_void(self, place: int) -> bool:
        return self.names[place] in (place, f"Unnamed: {place}") and not self.cells(place).any()

    def _rows(self, lines: Iterator[str], skipped: int) -> Iterator[Row]:
        head = list(islice(lines, _TOP_ROWS))
        self._sep = _choose_separator(head, self.options.sep)
        lines = chain(head, lines)
        if self._sep == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        reader = csv.reader(lines, delimiter=self._sep, skipinitialspace=True, strict=True)
        line, blank, started, spans = skipped + 1, 0, False, False
        try:
            for cells in reader:
                if not spans and skipped + reader.line_num > line:
                    spans = True
                    note(f"A cell in quotes runs from line {line} to {skipped + reader.line_num}.")
                if any(map(str.strip, cells)):
                    self._blank += blank if started else 0
                    blank, started = 0, True
                    yield line, cells
                else:
                    blank += 1
                line = skipped + reader.line_num + 1
        except csv.Error as error:
            raise ValueError(f"Line {line} has a stray or unclosed quote ({error}).") from error

    def _store(self, rows: Iterator[Row]) -> None:
        width, lines = len(self.names), []
        self._blocks: list[np.ndarray] = []
        while block := list(islice(rows, max(1, _BLOCK_CELLS // width))):
            for line, cells in block:
                if len(cells) < width or any(map(str.strip, cells[width:])):
                    raise ValueError(
                        f"Line {line} has {len(cells)} cell(s), but the table has {width}: "
                        f"{self._sep.join(cells)[:60]!r}. Correct it; or if it is not data, leave "
                        "it out with --skip (lines at the top) or --footer (rows at the bottom)."
                    )
                lines.append(line)
            self._blocks.append(np.array([cells[:width] for _, cells in block], dtype="T"))
        if not lines:
            raise ValueError("It has a header, but no rows. If that line is data: --no-header.")
        self.lines = np.array(lines)

    def _find_decimal(self) -> str | None:
        """Return the mark that the file's unambiguous numbers use, if they agree."""
        votes = decimal_votes(set(self._blocks[0].ravel()[:50_000].tolist()))
        sure = [mark for mark in ".," if votes[mark] > 20 * votes["." if mark == "," else ","]]
        return sure[0] if sure else None

    def _convert(self, place: int, decimal: str | None) -> np.ndarray:
        cells = self.cells(place)
        values = _plain_numbers(cells) if decimal == "." else None
        if values is None:
            values = self._spelled_numbers(place, cells, decimal)
        if values is None:
            return cells
        if code := re.search(r"\n(0\d+)\n", "\n".join(["", *cells, ""])):
            self.padded[place] = code[1]
        return values

    def _spelled_numbers(
        self, place: int, cells: np.ndarray, decimal: str | None
    ) -> np.ndarray | None:
        """Read each distinct cell once. Return ``None`` if the column has to stay text."""
        codes, texts = pd.factorize(cells)
        votes = decimal_votes(texts[:200])
        if self.options.decimal is None and votes["."] != votes[","]:
            decimal = max(".,", key=votes.__getitem__)
        # Where commas are not the separator, or mark decimals elsewhere, a point may not either.
        doubtful = decimal is None and votes["either"]
        if doubtful and (self._sep == ";" or any("," in text for text in texts)):
            odd = next(text for text in texts if decimal_votes([text])["either"])
            if all(fold(t) in MISSING or read_number(t, ".")[1] is not None for t in texts):
                raise ValueError(
                    f"Column {self.names[place]!r} has {odd!r}, whose mark may be for decimals or "
                    "for thousands. Pass --decimal , or --decimal ."
                )
        values = []
        for text in texts:
            value, unit = read_number(text, decimal or ".")
            # True and false stay text, in case the column had a third value at fit.
            if (unit != "" or text[-1] in "eE") and fold(text) not in MISSING:
                return None
            values.append(value)
        return np.array(values)[codes]


def _plain_numbers(cells: np.ndarray) -> np.ndarray | None:
    """Convert the usual column at once: only what ``float`` reads, and empty cells."""
    try:
        return None if "_" in "".join(cells) else np.where(cells == "", "nan", cells).astype(float)
    except ValueError:
        return None


def _choose_separator(head: list[str], given: str | None) -> str:
    if given is not None:
        sep = {"tab": "\t", "\\t": "\t", "space": " "}.get(given, given)
        if len(sep) != 1 or sep in '"\r\n':
            raise ValueError(f"--sep must be one character, 'tab' or 'space'; got {given!r}.")
        return sep
    lines = [line.strip(" \r\n") for line in head if line.strip()]
    # The middle of the first rows is clear of any title or footer.
    sample = "\n".join(lines[len(lines) // 2 :][: min(10, 1 + len(lines) // 4)])
    if not set(sample) & set(_SEPARATORS):
        return ","
    sniffer = csv.Sniffer()
    # If both fit every row, up to two commas for each semicolon are decimal marks.
    sniffer.preferred = list("\t;," if sample.count(",") <= 2 * sample.count(";") else "\t,;")
    try:
        # Text in quotes has no say, and would mislead the sniffer's own search for quotes.
        return sniffer.sniff(re.sub(r"\"[^\"\n]*\"|'", "x", sample), _SEPARATORS).delimiter
    except csv.Error as error:
        raise ValueError(
            "No separator gives its rows the same number of cells. Name it with --sep."
        ) from error


def _without_footer(rows: Iterator[Row], footer: int | None) -> Iterator[Row]:
    held = list(islice(rows, 1 if footer is None else check_int("--footer", footer, low=0)))
    for row in rows:
        held.append(row)
        yield held.pop(0)
    if footer is None:
        for line, cells in held:
            first = next(filter(None, map(fold, cells)), "").rstrip(":")
            if first in ("total", "totals", "grand total", "sum"):
                raise ValueError(
                    f"Line {line}, the last, looks like a row of totals. "
                    "Pass --footer 1 to leave it out, or --footer 0 to keep it."
                )
            yield line, cells
