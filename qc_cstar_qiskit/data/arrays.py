"""NumPy's .npy and .npz files."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..estimators.spellings import name_key
from .dataset import Dataset, Options, listing
from .roles import find_place

_SAMPLES = ("x", "data", "features", "images", "samples", "arr_0")
_LABELS = ("y", "target", "targets", "labels", "label", "arr_1")


def read_arrays(path: Path, options: Options, part: str, *, learning: bool) -> Dataset:
    """Return an .npz file's samples and labels, or an .npy file's rows and target column."""
    with open_arrays(path) as arrays:
        names, target = list(arrays), options.target
        key = options.features or _find(names, _SAMPLES, part) or _find(names, _SAMPLES, "")
        if key is None and len(others := [name for name in names if name != target]) == 1:
            key = others[0]
        if key is None or key not in names:
            raise ValueError(f"Name the samples with --features: one of {listing(names)}.")
        if options.part and options.part != (_part_of(key) or "train"):
            raise ValueError(f"{key!r} is not its {part} part. Leave out --part.")
        X, y = arrays[key], None
        if target in names:
            if _part_of(key) != _part_of(str(target)) != "":
                raise ValueError(f"{target!r} is not the labels of {key!r}. Pass --features.")
            y, target = arrays[target], None
        elif target is None and learning and (found := _find(names, _LABELS, _part_of(key))):
            y = arrays[found]
    if X.ndim < 2 or X.dtype.kind not in "biufc" or not X.size:
        raise ValueError(
            f"It must hold numbers, a row or an image for each sample; got {X.dtype} {X.shape}."
        )
    # pandas takes neither another machine's byte order nor half precision.
    X = X.astype(np.float32 if X.dtype.char == "e" else X.dtype.newbyteorder("="), copy=False)
    has_test = _part_of(key) != "test" and options.features is None and options.target is None
    has_test = has_test and all(_find(names, usual, "test") for usual in (_SAMPLES, _LABELS))
    if target is None and not options.drop:
        return Dataset(X, y, has_test=has_test)
    if X.ndim != 2 or not str(target or 0).lstrip("-").isdecimal():
        raise ValueError(
            f"--target must name an array ({listing(names)}), and only a two-dimensional array "
            f"has columns for --target or --drop; got {target!r} and shape {X.shape}."
        )
    places = range(X.shape[1])
    roles = {find_place(places, column, "--drop"): "unused" for column in options.drop}
    if target is not None:
        place = find_place(places, target, "--target")
        y, roles[place] = X[:, place], "target"
    layout = [{"name": p, "kind": roles[p]} if p in roles else {"name": p} for p in places]
    return Dataset(np.delete(X, list(roles), axis=1), y, has_test=has_test, layout=layout)


@contextmanager
def open_arrays(path: Path) -> Iterator[Any]:
    """Yield a file's arrays by name. Nothing is unpickled."""
    with path.open("rb") as file:
        try:
            content = np.load(file, allow_pickle=False)
            yield {"arr_0": content} if isinstance(content, np.ndarray) else content
        except (EOFError, zipfile.BadZipFile) as error:
            raise ValueError(f"It is empty or truncated ({error}). Save it again.") from error
        except ValueError as error:
            if "pickle" not in str(error):
                raise
            raise ValueError(
                "It is not an array of numbers or text, and pickled objects are never loaded. "
                "Save it again with np.save, after astype(float) or astype(str)."
            ) from error


def _find(names: list[str], usual: tuple[str, ...], part: str) -> str | None:
    """Return the first name like ``X_train`` or ``trainX``; for no part, like ``X``."""
    given = {name_key(name): name for name in names}
    spellings = (name_key(form) for name in usual for form in (name + part, part + name))
    return next((given[form] for form in spellings if form in given), None)


def _part_of(name: str) -> str:
    found = re.search(r"train|test|val(id|idation)?(?![a-z])", name.lower())
    return found[0] if found else ""
