"""The common representation of every data source, before column types and roles are assigned."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from fstrack.data.normalization import find_indices
from fstrack.exceptions import InputError, make_unknown_name_error
from fstrack.records.notice import Notice

UNNAMED = "Unnamed: "  # pandas' prefix for an empty header cell, so that frames from `read_csv` match


class RawColumn(Protocol):
    """A column in the representation of its source."""

    is_category: bool  # declared categorical by the source, regardless of the values

    def to_numeric(self) -> np.ndarray | None:
        """Return a numeric or datetime64 array, or None if the values need further parsing."""

    def factorize(self) -> tuple[np.ndarray, list[object]]:
        """Return each cell's index into the distinct values (-1 if null), and those values in order of appearance."""


@dataclass
class Table:
    """Column names and lazy access to the columns of a data source.

    Parameters
    ----------
    names : list of str
        Unique column names.
    row_count : int
        Number of data rows.
    get_column : callable
        Returns the `RawColumn` for a column index.
    named : bool, default=True
        False if `names` are generated because the source has no header.
    is_typed : bool, default=True
        False if the format does not distinguish 1 from "1" or 1.0.
    decimal : {".", ","}, optional
        The `decimal` option, or else the mark that the file's unambiguous numbers use.
    target : int, optional
        Index of the default target, if the format determines it.
    notices : list of Notice
        The reader's decisions.
    separator : str, optional
        The field separator of a delimited file with several columns.
    matrix : ndarray or csc_array, optional
        All columns, if the source is a numeric array or is sparse.
    """

    names: list[str]
    row_count: int
    get_column: Callable[[int], RawColumn]
    named: bool = True
    is_typed: bool = True
    decimal: str | None = None
    target: int | None = None
    notices: list[Notice] = field(default_factory=list)
    separator: str | None = None
    matrix: Any = None

    def find_columns(self, columns: Sequence[str | int]) -> list[int]:
        """Return the indices of `columns`, each of which is a name or a 0-based index."""
        keys = [str(column) for column in columns]
        indices = find_indices(keys, self.names) if keys else []
        return [self._parse_index(key) if index is None else index for key, index in zip(keys, indices, strict=True)]

    def _parse_index(self, key: str) -> int:
        column_count = len(self.names)
        if not key.removeprefix("-").isdecimal():
            if self.named:
                raise make_unknown_name_error("column", key, self.names)
            raise InputError(f"Unknown column {key!r}: the table has no header, so use a 0-based column index.")
        if not -column_count <= int(key) < column_count:
            raise InputError(f"Column index {key} is out of range; expected 0 to {column_count - 1}.")
        return int(key) % column_count


def check_real_dtype(dtype: Any) -> None:
    if dtype.kind == "c":
        raise InputError("Complex data not supported: pass the real and imaginary parts as separate columns.")


def generate_names(indices: Iterable[int]) -> list[str]:
    return [f"x{index}" for index in indices]


def deduplicate_names(names: Sequence[str]) -> list[str]:
    """Replace empty and duplicate `names` as `pandas.read_csv` does."""
    original_names = set(names)
    unique_names: dict[str, None] = {}
    suffixes: dict[str, int] = {}
    for index, name in enumerate(names):
        candidate = name or f"{UNNAMED}{index}"
        while candidate in unique_names or (candidate != name and candidate in original_names):
            suffixes[name] = suffixes.get(name, 0) + 1
            candidate = f"{name}.{suffixes[name]}"
        unique_names[candidate] = None
    return list(unique_names)
