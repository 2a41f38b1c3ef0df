"""Users' files as samples and labels: tables, arrays, IDX folders and series."""

from .loading import load_data

__all__ = ["load_data"]
