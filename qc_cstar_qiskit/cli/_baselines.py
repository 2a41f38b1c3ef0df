"""The classical models that a fit is compared with."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ..data.dataset import take
from ..estimators.columns import count_features, used_columns

# libsvm's time grows as the width times the square of the rows.
_MAX_ROWS = 10_000
_MAX_WORK = 1e10

_MAX_STEPS = 128


def classical_predictions(
    model: Any, X: Any, y: np.ndarray, X_test: Any, *, series: bool, seed: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each baseline's name and its predictions. It sees the columns that ``model`` sees."""
    if series:
        steps = min(_MAX_STEPS, max(case.shape[-1] for case in X))
        views = {
            "on the resampled series": lambda cases: _resample(cases, steps),
            "on each channel's statistics": _summarize,
        }
    else:
        views = {"": model._read}
    for name, view in views.items():
        width = view(take(X, np.arange(1))).shape[1]
        size = min(_MAX_ROWS, math.isqrt(int(_MAX_WORK / width)))
        rows = np.arange(len(y))
        if len(y) > size:
            chosen = np.random.default_rng(seed).choice(len(y), size, replace=False)
            rows = np.union1d(chosen, np.unique(y, return_index=True)[1])
            name += f" trained on {len(rows):,} of the rows"
        svm = make_pipeline(StandardScaler() if series else _scaler(model.encoder_), SVC())
        svm.fit(view(take(X, rows)), y[rows])
        yield " ".join(f"RBF SVM {name}".split()), svm.predict(view(X_test))


def _scaler(encoder: Any) -> Any:
    """Scaling each pixel, or each category, on its own would only handicap the baseline."""
    if not (used := used_columns(getattr(encoder, "columns_", ()))):
        return StandardScaler() if len(encoder.input_shape_) == 1 else "passthrough"
    scaled = np.repeat([c["kind"] != "text" for c in used], list(map(count_features, used)))
    return make_column_transformer((StandardScaler(), scaled), remainder="passthrough")


def _resample(cases: Any, steps: int) -> np.ndarray:
    grid = np.linspace(0, 1, steps)
    return np.array(
        [
            np.ravel([np.interp(grid, np.linspace(0, 1, len(c)), c) for c in np.atleast_2d(case)])
            for case in cases
        ]
    )


def _summarize(cases: Any) -> np.ndarray:
    def statistics(case: np.ndarray) -> np.ndarray:
        change = np.abs(np.diff(case, prepend=case[:, :1])).mean(axis=1)
        quantiles = np.quantile(case, [0, 0.25, 0.5, 0.75, 1], axis=1)
        return np.ravel([case.mean(axis=1), case.std(axis=1), change, *quantiles])

    return np.array([statistics(np.atleast_2d(case)) for case in cases])
