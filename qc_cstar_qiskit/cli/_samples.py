"""Data in the form that a saved model takes."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ..data.dataset import Dataset, Options, note
from ..data.loading import read_source
from ..estimators.columns import Column, find_columns, find_positions, used_columns
from ..estimators.encoder import unfrozen
from ..estimators.sequence_encoder import CStarSequenceEncoder
from ..estimators.spellings import value_key


def read_for(model: Any, source: str, reading: dict[str, Any]) -> Any:
    """Return the samples in ``source``, for ``model`` to predict or to encode."""
    reader = unfrozen(model.encoder_) if hasattr(model, "encoder_") else model
    columns = getattr(reader, "columns_", [])
    names = [column["name"] for column in columns] or list(getattr(reader, "feature_names_in_", ()))
    data = read_source(source, Options(**reading), learning=False, known=names, part="test")
    X, table = data.X, isinstance(data.X, pd.DataFrame)
    if isinstance(reader, CStarSequenceEncoder):
        if table:
            raise ValueError(f"The model takes series, as .ts, .npy or .npz; {source} is a table.")
        return X
    if data.series:
        raise ValueError(f"{source} holds time series, but the model was not fitted on series.")
    if columns and X.ndim == 2:
        return _match(data, columns, getattr(model, "classes_", ()))
    if table and names:
        places = find_columns(X, [{"name": name, "kind": "number"} for name in names])
        return X.iloc[:, places].set_axis(names, axis=1)
    if table and X.shape[1] != (width := math.prod(reader.input_shape_)):
        raise ValueError(
            f"{source} has {X.shape[1]} columns, and the model takes {width}, by position. "
            "Leave out any labels and IDs with --drop."
        )
    return X.set_axis(range(X.shape[1]), axis=1) if table else X


def _match(data: Dataset, columns: list[Column], classes: Any) -> pd.DataFrame:
    """Unless both sides have names, pick the model's columns by position, and name them so."""
    X = pd.DataFrame(data.X) if isinstance(data.X, np.ndarray) else data.X
    if isinstance(X.columns[0], str) and isinstance(columns[0]["name"], str):
        return X
    names = [column["name"] for column in used_columns(columns)]
    kept = [place for place, column in enumerate(data.layout) if "kind" not in column]
    usual = find_positions(len(columns), columns)
    if len(data.layout) == len(columns) and set(usual) <= set(kept):  # --drop took nothing needed.
        return X.iloc[:, np.searchsorted(kept, usual)].set_axis(names, axis=1)
    if len(names) < X.shape[1] == len(columns) - 1 and columns[-1]["kind"] == "target":
        labels = set(map(value_key, X.iloc[:, -1].unique()))
        if labels <= set(map(value_key, classes)):
            note(
                "The data is one column short, which is taken to be the target; but its last "
                "column looks like labels. If it lacks its IDs instead, pass --drop -1."
            )
    return X.iloc[:, find_positions(X.shape[1], columns)].set_axis(names, axis=1)
