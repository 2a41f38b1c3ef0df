"""Reading what users pass as ``X``, ``y``, ``sample_weight`` and ``random_state``."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from .._checks import check_finite_rows, check_int, check_present, untensor

MAX_CLASSES = 1000
"""A one-vs-one SVM has a machine for each pair: half a million here."""


def read_samples(estimator: Any, X: Any, *, reset: bool, allow_complex: bool) -> np.ndarray:
    """Return ``X`` as a finite numeric array with one flat row per sample.

    With ``reset``, record ``input_shape_``, ``n_features_in_`` and any column names on
    ``estimator``; without, check ``X`` against them. An estimator that ``_learns_columns`` also
    records a data frame's ``columns_``, and its ``input_shape_`` is what they become.
    """
    if reset:
        vars(estimator).pop("columns_", None)
    learns = reset and getattr(estimator, "_learns_columns", False)
    if _is_frame(X) and (learns or hasattr(estimator, "columns_")):
        return _read_frame(estimator, X, reset=reset)
    if hasattr(estimator, "columns_"):
        _check_plain(estimator.columns_)
    validate_data(estimator, X, reset=reset, skip_check_array=True, ensure_2d=False)
    array = _to_array(estimator, untensor(X), allow_complex)
    shape, width = array.shape[1:], math.prod(array.shape[1:])
    if not width:
        raise ValueError(f"X must have at least one value in each row; got shape {array.shape}.")
    if reset:
        estimator.input_shape_, estimator.n_features_in_ = shape, width
    elif width != (expected := math.prod(estimator.input_shape_)):
        raise ValueError(
            f"X has {width} features, but {type(estimator).__name__} is expecting "
            f"{expected} features as input. Pass rows like those given to fit."
        )
    else:
        check_same_layout(shape, estimator.input_shape_)
    samples = array.reshape(len(array), width)
    check_finite_rows("X", samples)
    return samples


def check_same_layout(given: tuple[int, ...], expected: tuple[int, ...]) -> None:
    """Raise ``ValueError`` if samples of equal size are images of different shapes."""
    sides = [tuple(side for side in shape if side != 1) for shape in (given, expected)]
    if min(map(len, sides)) > 1 and sides[0] != sides[1]:
        raise ValueError(
            f"X holds samples of shape {given}, but the model takes {expected}. "
            "Put the axes in that order, for example with np.moveaxis."
        )


def read_targets(y: Any, num_rows: int) -> np.ndarray:
    """Return ``y`` as an array with one finite, non-missing entry or row per sample."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    given = untensor(y)
    targets = np.asarray(given)
    if targets.dtype.kind == "T":
        targets = targets.astype(object)
    if targets.ndim == 0 or len(targets) != num_rows:
        raise ValueError(
            f"y must have one entry for each of the {num_rows} rows of X; "
            f"got shape {targets.shape}."
        )
    if targets.dtype.kind == "c":
        raise ValueError("Complex data not supported in y. Pass labels or real numbers.")
    check_finite_rows("y", targets)
    # A list that mixes text with NaN would become text, "nan" included.
    if targets.dtype == object or (targets.dtype.kind == "U" and isinstance(given, list | tuple)):
        check_present("y", np.asarray(given, dtype=object).reshape(num_rows, -1)[:, 0])
        if all(isinstance(label, Real | np.bool_) for label in targets.flat):
            targets = np.array(targets.tolist())
            check_finite_rows("y", targets)
    return targets


def read_classes(targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each sample's index among them."""
    labels = column_or_1d(targets, warn=True)
    if labels.dtype == object and len({isinstance(label, str) for label in labels}) > 1:
        raise ValueError("y mixes text and numbers. Make them one type, as with y.astype(str).")
    check_classification_targets(labels)
    classes, indices = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"y must hold at least two classes; got 1 class, {classes.tolist()[0]!r}. "
            "Add rows of another class."
        )
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y must hold at most {MAX_CLASSES:,} classes; got {len(classes):,}. "
            "If it is a quantity, use QSVR with an EncoderKernel."
        )
    return classes, indices


def read_weights(sample_weight: Any, num_rows: int) -> np.ndarray:
    """Return one finite, non-negative weight per sample."""
    weights = np.asarray(1.0 if sample_weight is None else untensor(sample_weight), dtype=float)
    if weights.shape not in ((), (num_rows,)):
        raise ValueError(
            f"sample_weight must have one entry for each of the {num_rows} rows of X; "
            f"got shape {weights.shape}."
        )
    weights = np.broadcast_to(weights, num_rows)
    check_finite_rows("sample_weight", weights)
    if weights.min() < 0:
        row = int(np.argmax(weights < 0))
        raise ValueError(
            f"sample_weight must not be negative; row {row} is {weights[row]}. "
            "Use 0 to leave a row out."
        )
    if not weights.any():
        raise ValueError("sample_weight must hold at least one non-zero number; all are zero.")
    return weights


def accuracy(model: Any, X: Any, y: Any, sample_weight: Any, runner: Any) -> float:
    """Return a classifier's accuracy, having checked every argument before any circuit runs."""
    num_rows = len(model._read(X))
    targets, weights = read_targets(y, num_rows), read_weights(sample_weight, num_rows)
    return float(accuracy_score(targets, model.predict(X, runner=runner), sample_weight=weights))


def read_seed(random_state: Any) -> int:
    """Return a seed, without drawing from NumPy's global generator."""
    if isinstance(random_state, Integral):
        return check_int("random_state", random_state, low=0, high=2**63 - 1)
    if not isinstance(random_state, np.random.RandomState | np.random.Generator | None):
        raise ValueError(
            f"random_state must be None, a whole number or a NumPy generator; got {random_state!r}."
        )
    source = np.random.default_rng() if random_state is None else random_state
    return int.from_bytes(source.bytes(7))


def _is_frame(X: Any) -> bool:
    return hasattr(X, "iloc") and X.ndim == 2


def _read_frame(estimator: Any, frame: Any, *, reset: bool) -> np.ndarray:
    from .columns import encode_columns, learn_columns  # Arrays need no pandas.

    if frame.empty:
        raise ValueError(f"X must be a non-empty table; got shape {frame.shape}.")
    if reset:
        validate_data(estimator, frame, skip_check_array=True)
        estimator.columns_ = learn_columns(frame)
    samples = encode_columns(frame, estimator.columns_)
    if reset:
        estimator.input_shape_ = samples.shape[1:]
    return samples


def _check_plain(columns: list[dict[str, Any]]) -> None:
    """An array can stand for a data frame only if each column is one number."""
    for column in columns:
        if column["kind"] in ("text", "date") or column.get("flagged"):
            raise ValueError(
                f"X must be a DataFrame, as it was at fit, since column {column['name']!r} held "
                "text, dates or missing cells."
            )


def _to_array(estimator: Any, X: Any, allow_complex: bool) -> np.ndarray:
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.result_type(X.dtype, float)), np.nan)
    _check_columns(X)
    options = {"allow_nd": True, "ensure_all_finite": False, "estimator": estimator}
    try:
        # scikit-learn refuses complex numbers, so their real parts stand in for its checks.
        if np.asarray(X).dtype.kind == "c":
            if not allow_complex:
                raise ValueError("Complex data not supported: pass its two parts as columns.")
            check_array(np.asarray(X).real, input_name="X", **options)
            return np.asarray(X)
        array = check_array(X, input_name="X", **options)
    except ValueError as error:
        raise ValueError(f"X must be a non-empty table or stack of numbers. {error}") from error
    if array.dtype.kind in "mM":
        raise ValueError("X holds dates or durations. Turn them into numbers first.")
    plain = array.dtype.kind in "biuf" and array.dtype.isnative and array.dtype.itemsize <= 8
    return array if plain else array.astype(np.float64)


def _check_columns(X: Any) -> None:
    """Name the first column of a pandas frame that does not hold numbers."""
    for name, column in X.items() if _is_frame(X) else ():
        if column.dtype.kind in "biufc":
            continue
        if column.dtype.kind in "mM" or any(isinstance(value, str) for value in column):
            raise ValueError(
                f"X must be numbers, but column {name!r} holds text or dates. Drop it, or encode "
                "it first (for example with OneHotEncoder)."
            )
