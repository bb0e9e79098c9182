"""Detect the format of a source from its content, and dispatch to a lazily imported reader."""

import re
from collections.abc import Sequence
from pathlib import Path

from fstrack.data.arrays import make_table
from fstrack.data.table import Table
from fstrack.exceptions import make_unknown_name_error
from fstrack.records.dataset import ReadOptions, Schema

_SKLEARN_DATASETS = ("iris", "wine", "breast_cancer", "digits", "diabetes")
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# The group names are the suffixes of pyreadstat's `read_` functions.
_STATISTICAL_SIGNATURE = re.compile(
    rb"(?P<sav>\$FL[23]@)|(?P<dta><stata_dta>|[\x68-\x73][\x01\x02]\x01\0)"
    rb"|(?P<sas7bdat>\0{12}\xc2\xea\x81\x60)|(?P<xport>HEADER RECORD\*{7}LIB)"
)
_ARFF = re.compile(r"(?:\s*%.*\n)*\s*@relation\s", re.I)
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"(?:[^"\\\n]|\\.)*"\s*:|\s*\[\s*\[')
_LIBSVM = re.compile(
    r"(?:\s*#.*\n|\s*[-+.\d]+ *\n)*\s*(?:[-+.,\deE]+[ \t]+)?(?:(?:\d+|qid):[-+.\deE]+[ \t]*)+(?:#.*)?$", re.M
)


def read_table(
    source: str | Path, options: ReadOptions, expected: Sequence[str], schema: Schema | None = None
) -> Table:
    """Read a table in any supported format.

    Parameters
    ----------
    source : str or Path
        A file, a Parquet directory, or "sklearn:NAME".
    options : ReadOptions
        Overrides of what is otherwise detected.
    expected : sequence of str
        Column names that identify the header row: the requested target, or the columns of `schema`.
    schema : Schema, optional
        The training schema, if `source` is inference data.

    Returns
    -------
    Table
    """
    if options.decimal not in (None, ".", ","):
        raise make_unknown_name_error("decimal mark", options.decimal, ["'.'", "','"])
    if options.date_order not in (None, "dmy", "mdy"):
        raise make_unknown_name_error("date order", options.date_order, ["dmy", "mdy"])
    if str(source).startswith("sklearn:"):
        return _load_sklearn_dataset(str(source).removeprefix("sklearn:"))
    path = Path(source).expanduser()
    if path.is_dir():
        from fstrack.data.readers.parquet import read_parquet_directory

        return read_parquet_directory(path, expected)
    from fstrack.data.readers.content import decode_content, read_content

    content = read_content(path)
    if table := _read_binary_table(content, options, expected, schema):
        return table
    text, notices = decode_content(content, options.encoding)
    del content  # reduces peak memory by the file size
    table = _read_text_table(text, options, expected, schema)
    table.notices[:0] = notices
    return table


def _read_binary_table(
    content: bytes, options: ReadOptions, expected: Sequence[str], schema: Schema | None
) -> Table | None:
    if content.startswith(b"PAR1") and b"\0" in content:
        from fstrack.data.readers.parquet import read_parquet

        return read_parquet(content, expected)
    if content.startswith(_WORKBOOK_SIGNATURES):
        from fstrack.data.readers.excel import read_excel

        return read_excel(content, options, expected, schema)
    if signature := _STATISTICAL_SIGNATURE.match(content):
        from fstrack.data.readers.statistical import read_statistical_file

        return read_statistical_file(content, str(signature.lastgroup), options.encoding, schema)
    return None


def _read_text_table(text: str, options: ReadOptions, expected: Sequence[str], schema: Schema | None) -> Table:
    if _ARFF.match(text):
        from fstrack.data.readers.arff import read_arff

        return read_arff(text)
    if options.sep is None and _JSON.match(text):
        from fstrack.data.readers.json import read_json

        return read_json(text, expected)
    if options.sep is None and _LIBSVM.match(text):
        from fstrack.data.readers.libsvm import read_libsvm

        return read_libsvm(text, schema)
    from fstrack.data.readers.csv import read_csv

    return read_csv(text, options, expected, schema)


def _load_sklearn_dataset(name: str) -> Table:
    if name not in _SKLEARN_DATASETS:
        raise make_unknown_name_error("scikit-learn table", name, _SKLEARN_DATASETS)
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    if name in ("iris", "breast_cancer"):  # the other datasets have no descriptive class names
        bunch.frame["target"] = bunch.target_names[bunch.target]
    table = make_table(bunch.frame)
    table.target = len(table.names) - 1
    return table
