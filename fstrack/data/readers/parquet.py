"""Read a Parquet file, or a directory of Parquet files with optional Hive partitioning."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from fstrack.data.arrays import ArrayColumn
from fstrack.data.limits import check_limit, check_shape
from fstrack.data.readers.nested import report_nested_columns
from fstrack.data.table import Table, deduplicate_names
from fstrack.exceptions import InputError
from fstrack.records.notice import Notice

_UNNAMED_INDEX_PREFIX = "__index_level_"


def read_parquet(content: bytes, expected: Sequence[str]) -> Table:
    try:
        metadata = parquet.read_metadata(pa.BufferReader(content))
        _check_declared_size([metadata])
        return _build_table(_read_file(pa.BufferReader(content), metadata), metadata, expected)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read the file as Parquet: {error}") from error


def read_parquet_directory(directory: Path, expected: Sequence[str]) -> Table:
    from pyarrow import dataset

    if (directory / "_delta_log").exists():
        raise InputError(f"Cannot read {directory}: a Delta table also stores deleted rows; export it to Parquet.")
    try:
        fragments = list(dataset.dataset(directory, format="parquet", partitioning="hive").get_fragments())
        if not fragments:
            raise InputError(f"Cannot read {directory}: the directory contains no Parquet file.")
        # Natural order, so that part-2 precedes part-10.
        fragments.sort(key=lambda fragment: re.sub(r"\d+", lambda match: match[0].zfill(20), fragment.path))
        _check_declared_size([fragment.metadata for fragment in fragments])
        parts = []
        for fragment in fragments:
            part = _read_file(fragment.path, fragment.metadata)
            for name, value in sorted(dataset.get_partition_keys(fragment.partition_expression).items()):
                if name not in part.column_names:
                    part = part.append_column(name, pa.repeat(value, len(part)))
            parts.append(part)
        check_shape(sum(map(len, parts)), len({name for part in parts for name in part.column_names}))
        return _build_table(pa.concat_tables(parts, promote_options="permissive"), fragments[0].metadata, expected)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {directory} as a Parquet directory: {error}") from error


def _check_declared_size(files: Sequence[parquet.FileMetaData]) -> None:
    check_shape(sum(file.num_rows for file in files), max(file.num_columns for file in files))
    size = sum(file.row_group(index).total_byte_size for file in files for index in range(file.num_row_groups))
    check_limit("bytes", size, "The decompressed file")


def _read_file(source: str | pa.BufferReader, metadata: parquet.FileMetaData) -> pa.Table:
    # Dictionary encoding keeps long repeated strings as small in memory as in the file.
    names = [field.name for field in metadata.schema.to_arrow_schema() if not _is_nested(field.type)]
    with parquet.ParquetFile(source, metadata=metadata, read_dictionary=names) as file:
        return file.read()


def _build_table(cells: pa.Table, metadata: parquet.FileMetaData, expected: Sequence[str]) -> Table:
    file_schema = metadata.schema.to_arrow_schema()
    categorical_names = {field.name for field in file_schema if pa.types.is_dictionary(field.type)}
    # pandas stores the index after the data columns, and partition keys are appended; neither is a default target.
    index_names = (file_schema.pandas_metadata or {}).get("index_columns", [])
    data_names = [name for name in file_schema.names if name not in index_names]
    data_names = [name for name in data_names if not name.startswith(_UNNAMED_INDEX_PREFIX)]
    if not data_names:
        raise InputError("The Parquet file has no data columns.")
    nested_names = [field.name for field in cells.schema if _is_nested(field.type)]
    notices = report_nested_columns(nested_names, data_names[-1], expected)
    columns = [
        (name, column)
        for name, column in zip(cells.column_names, cells.columns, strict=True)
        if not name.startswith(_UNNAMED_INDEX_PREFIX) and not _is_nested(column.type)
    ]

    def get_column(index: int) -> ArrayColumn:
        name, column = columns[index]
        is_nullable_integer = pa.types.is_integer(column.type) and column.null_count
        values = column.to_pandas(types_mapper=pd.ArrowDtype if is_nullable_integer else None)
        return ArrayColumn(values, is_category=name in categorical_names)

    names = [name for name, _ in columns]
    table = Table(deduplicate_names(names), len(cells), get_column, notices=notices)
    if not expected and names[-1] != data_names[-1]:
        table.target = names.index(data_names[-1])
        message = f"The target is {data_names[-1]!r}, the last column that is not an index or a partition key."
        notices.append(Notice("default_target", message, "target"))
    return table


def _is_nested(data_type: pa.DataType) -> bool:
    return pa.types.is_nested(getattr(data_type, "storage_type", data_type))
