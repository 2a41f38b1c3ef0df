"""The .ts files of the UCR and UEA archives, aeon and sktime."""

from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from .dataset import Dataset, Options, note, take
from .labels import read_labels


def read_series(path: Path, options: Options, *, learning: bool) -> Dataset:
    """Return ``(n, channels, time)``, or a list of ``(channels, time)`` if lengths differ."""
    from sktime.datasets import load_from_tsfile_to_dataframe

    with path.open(encoding=options.encoding) as file:
        head = [line.split() for line in takewhile(lambda s: s.strip().lower() != "@data", file)]
    tags = {words[0].lower(): words[1:] for words in head if words}
    try:
        content = load_from_tsfile_to_dataframe(str(path), encoding=options.encoding)
    except (OSError, TypeError, ValueError) as error:
        raise ValueError(f"It is not a valid .ts file: {error}.") from error
    frame, labels = content if isinstance(content, tuple) else (content, None)
    if "true" in map(str.lower, tags.get("@timestamps", ())):
        note("The time stamps are left out: steps are taken as evenly spaced.")
    cases = [_stack(number, row) for number, row in enumerate(frame.to_numpy(), 1)]
    if gaps := sum(int(np.isnan(case).sum()) for case in cases):
        note(f"{gaps:,} missing value(s) are filled in from their neighbours in time.")
        cases = [pd.DataFrame(c.T).interpolate(limit_direction="both").to_numpy().T for c in cases]
    y, spellings = None, {}  # type: np.ndarray | None, dict[str, str]
    if labels is not None and learning:
        # sktime lowers the case of every line, so the header's list gives the labels back.
        declared = tags.get("@classlabel", [])[1:]
        typed = {label.lower(): label for label in declared}
        if len(typed) < len(set(declared)):
            raise ValueError("Two of its classes differ only in letter case. Rename one.")
        cells = np.array([typed.get(label, label) for label in labels.tolist()], dtype=object)
        y, rows, spellings = read_labels(cells, len(head) + 2 + np.arange(len(cells)), options)
        cases = take(cases, np.arange(len(cases))[rows])
    equal = len({case.shape for case in cases}) == 1
    return Dataset(np.stack(cases) if equal else cases, y, series=True, spellings=spellings)


def _stack(number: int, channels: np.ndarray) -> np.ndarray:
    if len({len(channel) for channel in channels}) > 1:
        raise ValueError(f"The channels of series {number} differ in length. Resample them.")
    case = np.array([channel.to_numpy(float) for channel in channels])
    known = ~np.isnan(case)
    if not known.any(axis=1).all():
        raise ValueError(f"A channel of series {number} has no values. Remove that series.")
    # Some files pad short series with missing values.
    return case[:, : np.flatnonzero(known.any(axis=0))[-1] + 1]
