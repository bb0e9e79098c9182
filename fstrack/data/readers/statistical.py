"""Read SPSS, Stata and SAS files with pyreadstat, an optional dependency."""

from io import BytesIO

import pandas as pd

from fstrack.data.arrays import ArrayColumn
from fstrack.data.limits import check_shape
from fstrack.data.table import Table, deduplicate_names
from fstrack.exceptions import InputError
from fstrack.records.dataset import Schema
from fstrack.utils.extras import import_extra

_FORMAT_NAMES = {"sav": "SPSS", "dta": "Stata", "sas7bdat": "SAS", "xport": "SAS transport"}


def read_statistical_file(content: bytes, file_format: str, encoding: str | None, schema: Schema | None) -> Table:
    """Read `content` with `pyreadstat.read_<file_format>`."""
    format_name = _FORMAT_NAMES[file_format]
    pyreadstat = import_extra("pyreadstat", "stats", f"Reading {format_name} files")
    read_file = getattr(pyreadstat, f"read_{file_format}")
    try:
        _, metadata = read_file(BytesIO(content), metadataonly=True, encoding=encoding)
        check_shape(metadata.number_rows or 0, metadata.number_columns)  # a transport file declares no row count
        frame, metadata = read_file(BytesIO(content), dates_as_pandas_datetime=True, encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise InputError(f"Cannot read the file as {format_name}: {error}.") from error
    check_shape(*frame.shape)
    uses_labels = {column.name: column.kind == "text" for column in schema.columns} if schema else {}
    if schema is not None:
        uses_labels[schema.target] = any(isinstance(label, str) for label in schema.classes)

    def get_column(index: int) -> ArrayColumn:
        values: pd.Series = frame.iloc[:, index]
        labels = metadata.variable_value_labels.get(values.name)
        # A partially labeled variable is a measurement with special codes, so it remains numeric.
        if labels and uses_labels.get(str(values.name), values.dropna().isin(labels).all()):
            return ArrayColumn(values.map(lambda value: labels.get(value, value)), is_category=True)
        return ArrayColumn(values)

    return Table(deduplicate_names(list(frame.columns)), len(frame), get_column, is_typed=False)
