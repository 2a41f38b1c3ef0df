"""How people spell names, numbers, dates and missing cells."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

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
YEAR_LAST = re.compile(
    rf"(?!\d\.\d+\.\d\d$)(\d\d?)([-/.])(\d\d?)\2(?:\d{{4}}|\d\d){_TIME}"  # Not version 1.2.10.
)
_PLAIN_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?[ -][a-z]{{3,9}}[ ,-]+\d{{2,4}}"
    rf"|[a-z]{{3,9}}\.? \d\d?,? \d{{4}}){_TIME}",
    re.IGNORECASE,
)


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
    return bool(_PLAIN_DATE.fullmatch(text) or YEAR_LAST.fullmatch(text))
