"""CSV and Arrow tables whose text cells a spreadsheet does not evaluate."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

_FORMULA_PREFIX = re.compile(r"\s*[=+\-@]|[\t\r]")
# A number, or signs without an operand, such as the labels +, -- and +/-.
_LITERAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[-+/]+|[=@]")


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if _FORMULA_PREFIX.match(text) and not _LITERAL.fullmatch(text) else text


@lru_cache(maxsize=16)
def build_text_column(texts: tuple[str, ...]) -> pa.Array:
    return pa.array([escape_formula(text) for text in texts], pa.string())


def build_arrow_table(columns: Mapping[str, Any]) -> pa.Table:
    """Combine `columns`: numeric NumPy arrays, in which NaN becomes null, or results of `build_text_column`."""
    arrays = [
        pa.array(values, from_pandas=True) if isinstance(values, np.ndarray) else values for values in columns.values()
    ]
    return pa.Table.from_arrays(arrays, [escape_formula(name) for name in columns])


def to_csv_bytes(columns: Mapping[str, Any]) -> bytes:
    sink = pa.BufferOutputStream()
    csv.write_csv(build_arrow_table(columns), sink)
    return sink.getvalue().to_pybytes()


def build_prediction_columns(
    name: str, y_pred: np.ndarray, scores: np.ndarray | None, class_names: Sequence[str]
) -> dict[str, Any]:
    """Return the labels or values of `y_pred` under `name`, followed by one score column per class."""
    columns = {name: build_text_column(tuple(class_names)).take(y_pred) if class_names else y_pred}
    if scores is not None:
        columns |= {f"score_{label}": scores[:, index] for index, label in enumerate(class_names)}
    return columns
