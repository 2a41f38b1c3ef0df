"""A column of labels, as people type them."""

from collections import Counter
from typing import Any

import numpy as np

from .._checks import check_choice
from ..estimators.spellings import MISSING, fold, value_key
from .dataset import Options, listing, note

# As a label, each of these is more often a class.
_NO_LABEL = MISSING - {"none", "-"}


def read_labels(
    cells: np.ndarray, lines: np.ndarray | None, options: Options
) -> tuple[np.ndarray, Any, dict[str, str]]:
    """Return the labels, the rows that they belong to, and how each label was typed.

    Whole numbers become integers, and true and false booleans, as they would in pandas.
    ``lines`` holds each cell's line, if the file has lines.
    """
    check_choice("--unlabelled", options.unlabelled, (None, "drop", "keep"))
    counts, rows = Counter(cells.tolist()), slice(None)  # type: Counter[str], Any
    markers = _NO_LABEL | set(map(value_key, options.missing))
    gaps = {text for text in counts if value_key(text) in markers}
    if gaps and options.unlabelled != "keep":
        rows = np.array([text not in gaps for text in cells])
        first, number = np.argmin(rows), f"{np.sum(~rows):,} row(s)"
        place = f"row {first}" if lines is None else f"line {lines[first]}"
        if options.unlabelled is None or not rows.any():
            raise ValueError(
                f"The label is missing in {number}, first in {place} "
                f"({cells[first]!r}). Pass --unlabelled drop to leave them out, or "
                "--unlabelled keep if that is a class."
            )
        note(f"{number} without a label are left out, first {place}.")
        counts = Counter(cells[rows].tolist())
    groups: dict[str, list[str]] = {}
    for text, _ in counts.most_common():
        groups.setdefault(text if options.exact_labels else value_key(text), []).append(text)
    if merged := next((group for group in groups.values() if len(group) > 1), None):
        note(f"Labels such as {listing(merged, 3)} are one class. --exact-labels overrules that.")
    typed = [group[0] for group in groups.values()]
    values = _values(typed)
    slots = {text: slot for slot, group in enumerate(groups.values()) for text in group}
    spellings = dict(zip(map(str, values.tolist()), typed, strict=True))
    return values[[slots[text] for text in cells[rows]]], rows, spellings


def _values(typed: list[str]) -> np.ndarray:
    keys = list(map(value_key, typed))
    if len(set(keys)) == len(keys):
        if all(key.removeprefix("-").isdecimal() and len(key) < 19 for key in keys):
            return np.array(list(map(int, keys)))
        if set(map(fold, typed)) <= {"true", "false"}:
            return np.array([key == "true" for key in keys])
    return np.array(typed, dtype=object)
