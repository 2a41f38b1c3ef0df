"""Data in the form that a saved model takes."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ..data.dataset import Options, note
from ..data.loading import read_source
from ..estimators.columns import Column, find_columns, used_columns
from ..estimators.encoder import unfrozen
from ..estimators.sequence_encoder import CStarSequenceEncoder
from ..estimators.spellings import value_key


def read_for(model: Any, source: str, reading: dict[str, Any]) -> Any:
    """Return the samples in ``source``, for ``model`` to predict or to encode."""
    reader = unfrozen(model.encoder_) if hasattr(model, "encoder_") else model
    columns = getattr(reader, "columns_", [])
    names = [column["name"] for column in columns] or list(getattr(reader, "feature_names_in_", ()))
    data = read_source(source, Options(**{"part": "test", **reading}), learning=False, known=names)
    X, table = data.X, isinstance(data.X, pd.DataFrame)
    if isinstance(reader, CStarSequenceEncoder):
        if table:
            raise ValueError(f"The model takes series, as .ts, .npy or .npz; {source} is a table.")
        return X
    if data.series:
        raise ValueError(f"{source} holds time series, but the model was not fitted on series.")
    if table and columns:
        _note_labels_last(X, columns, getattr(model, "classes_", ()))
        return X
    if table and names:
        places = find_columns(X, [{"name": name, "kind": "number"} for name in names])
        return X.iloc[:, places].set_axis(names, axis=1)
    if columns and X.ndim == 2:
        return X[:, find_columns(pd.DataFrame(columns=range(X.shape[1])), columns)]
    if table and X.shape[1] != (width := math.prod(reader.input_shape_)):
        raise ValueError(
            f"{source} has {X.shape[1]} columns, and the model takes {width}, by position. "
            "Leave out any labels and IDs with --drop."
        )
    return X.set_axis(range(X.shape[1]), axis=1) if table else X


def take(X: Any, rows: np.ndarray) -> Any:
    """Return some rows of a data frame, an array or a list."""
    if isinstance(X, list):
        return [X[row] for row in rows]
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def _note_labels_last(X: pd.DataFrame, columns: list[Column], classes: Any) -> None:
    """A file without names that is one column short may lack an ID, and not the target."""
    by_position = isinstance(X.columns[0], int | np.integer) or type(columns[0]["name"]) is int
    if by_position and len(used_columns(columns)) < X.shape[1] == len(columns) - 1:
        labels = set(map(value_key, X.iloc[:, -1].unique()))
        if columns[-1]["kind"] == "target" and labels <= set(map(value_key, classes)):
            note(
                "The data is one column short, which is taken to be the target; but its last "
                "column looks like labels. If it lacks its IDs instead, pass --drop -1."
            )
