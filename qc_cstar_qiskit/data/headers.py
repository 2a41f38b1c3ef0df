"""Where a table starts, and whether it has a header."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from ..estimators.spellings import MISSING, fold, is_date, name_key, read_number
from .dataset import Options, note

Row = tuple[int, list[str]]
"""A line's number, and its cells."""

_MAX_TITLE_ROWS = 50

# The first columns are evidence enough.
_MAX_COLUMNS = 200


def split_top(
    top: list[Row], width: int, options: Options, known: Sequence[Any]
) -> tuple[list[Any], list[Row]]:
    """Return the columns' names, or their positions, and the rows of ``top`` that are data.

    Args:
        top: The first rows of the file that are not blank.
        width: The usual number of cells in a row.
        options: ``header``, ``skip`` and ``units`` overrule what the rows suggest.
        known: Names that a header is expected to hold.
    """
    body = _Body([cells for _, cells in top if len(cells) == width], width)
    start = 0
    if options.skip is None:
        last = min(_MAX_TITLE_ROWS, len(top) - 1)
        start = next((row for row in range(last) if not body.is_title(top[row][1])), last)
    header = options.header
    if header is None:
        header = body.is_header(top[start], known)
    if not header:
        # Above data, a sparse row may be data too, unless a blank line sets it apart.
        while start and len(top[start - 1][1]) == width and top[start - 1][0] + 1 == top[start][0]:
            start -= 1
        _note_left_out(top[:start])
        return list(range(width)), top[start:]
    stop = start + 1
    while stop < min(start + 3, len(top) - 1) and body.is_second_header(top[stop][1]):
        stop += 1
    # Group names above the names, and units below them, repeat or leave gaps.
    chosen = max(range(start, stop), key=lambda row: len(set(top[row][1]) - {""}))
    if options.units is None and chosen + 1 < stop:
        line, cells = top[chosen + 1]
        raise ValueError(
            f"Line {line} may be units, or data: {', '.join(cells)[:80]!r}. "
            "Pass --units to leave it out, or --no-units."
        )
    stop = chosen + 1 + bool(options.units)
    _note_left_out(top[:chosen] + top[chosen + 1 : stop])
    return _names(top[chosen], width, top[stop:], known), top[stop:]


class _Body:
    """What the rows well below the top say about each column."""

    def __init__(self, rows: list[list[str]], width: int) -> None:
        self.width = width
        self.places = sorted({*range(min(width, _MAX_COLUMNS)), width - 1})
        self.counts = {place: Counter(fold(row[place]) for row in rows) for place in self.places}
        self.numeric = set()
        for place in self.places:
            kinds = Counter(_kind(row[place]) for row in rows[len(rows) // 2 :])
            if kinds["value"] > kinds["word"]:
                self.numeric.add(place)

    def is_title(self, cells: list[str]) -> bool:
        filled = [(place, cell) for place, cell in enumerate(cells) if cell.strip()]
        place, first = filled[0]
        if first.startswith(("# ", "sep=")) and len(cells) != self.width:
            return True
        if _kind(first) != "word" or self._recurs(place, first):
            return False
        if len(cells) == self.width:
            return len(filled) <= min(2, self.width // 2)
        return len(filled) <= max(1, self.width // 2) or len(cells) < self.width - 1

    def is_header(self, row: Row, known: Sequence[Any]) -> bool:
        line, cells = row
        if len(cells) != self.width:
            return not any(_kind(cell) == "value" for cell in cells)
        lone = [cell for place, cell in enumerate(cells) if not self._recurs(place, cell)]
        wanted = {name_key(name) for name in known if _kind(str(name)) == "word"}
        kinds = self._numeric_kinds(cells)
        named = set(known) & {cell.strip() for cell in cells}  # Names can be numbers, like 2024.
        if len(named) > max(1, self.width / 2):
            return True
        # A word such as "unknown" in place of a number does not make a row of data a header.
        names_only = wanted & set(map(name_key, lone)) or not self._has_usual_word(cells)
        if (kinds["word"] and not kinds["value"] and names_only) or _counts_up(cells):
            return True
        # Without words over numbers, a word that never comes again is the only sign of a name.
        repeating = [
            self._recurs(place, cells[place])
            for place in self.places
            if place not in self.numeric
            and 2 * len(self.counts[place]) <= self.counts[place].total()
        ]
        if wanted & set(map(name_key, lone)) and not any(repeating):
            return True
        if repeating and not any(repeating) and not kinds["value"] and len(repeating) > 1:
            return True
        numbers = [read_number(cells[place], ".")[0] for place in sorted(self.numeric)]
        rising = len(numbers) > 4 and all(a < b for a, b in pairwise(numbers))
        if not kinds["word"] and (any(repeating) or (kinds["value"] and not rising)):
            return False
        if not kinds["word"] and not repeating and len(lone) < len(cells):
            return False
        if self.counts[0].total() == 1:
            return not kinds["value"]
        raise ValueError(
            f"Line {line} may be the columns' names, or data: {', '.join(cells)[:80]!r}. "
            "Pass --header or --no-header."
        )

    def is_second_header(self, cells: list[str]) -> bool:
        if len(cells) != self.width:
            return False
        kinds = self._numeric_kinds(cells)
        units = kinds["word"] or any(cells[place].strip() == "-" for place in self.numeric)
        return bool(units) and not kinds["value"] and not self._has_usual_word(cells)

    def _has_usual_word(self, cells: list[str]) -> bool:
        return any(self._recurs(p, cells[p]) and _kind(cells[p]) == "word" for p in self.places)

    def _recurs(self, place: int, cell: str) -> bool:
        return place in self.counts and self.counts[place][fold(cell)] > 1

    def _numeric_kinds(self, cells: list[str]) -> Counter[str]:
        return Counter(_kind(cells[place]) for place in self.numeric)


def _kind(cell: str) -> str:
    if fold(cell) in MISSING:
        return "gap"
    number = any(read_number(cell, mark)[1] is not None for mark in ".,")
    return "value" if number or is_date(cell.strip()) else "word"


def _counts_up(cells: list[str]) -> bool:
    """Return whether a row is ``0, 1, 2, ...``, the header that pandas gives an array."""
    numbers = [cell.strip() for cell in cells if _kind(cell) == "value"]
    return len(numbers) > 3 and numbers == list(map(str, range(len(numbers))))


def _names(row: Row, width: int, below: list[Row], known: Sequence[Any]) -> list[str]:
    """Return a name for each column, with blanks and repeats named as pandas names them."""
    line, cells = row[0], [cell.strip() for cell in row[1]]
    if len(cells) == width - 1 and not any(rest[-1].strip() for _, rest in below):
        cells.append("")
    elif len(cells) == width - 1 > 1:
        note(f"The header in line {line} is one name short, so the first column is row names.")
        cells.insert(0, "")
    if len(cells) < width or any(cells[width:]):
        raise ValueError(
            f"The header in line {line} has {len(cells)} names, but most rows have {width} cells. "
            "Correct it, or pass --sep, or --skip with the number of lines above the header."
        )
    names, seen = [], Counter[str]()
    for place, cell in enumerate(cells[:width]):
        name = cell or f"Unnamed: {place}"
        names.append(f"{name}.{seen[name]}" if seen[name] else name)
        if name in known and names[-1] not in known:
            raise ValueError(f"The header in line {line} has {name!r} twice. Rename one.")
        seen[name] += 1
    return names


def _note_left_out(rows: list[Row]) -> None:
    if rows:
        text = " ".join(filter(None, rows[0][1]))[:40]
        lines = ", ".join(str(line) for line, _ in rows)
        note(f"Line {lines} ({text!r}) is left out, as a title or units.")
