"""Read LIBSVM files. The first value of a line is its label, and an absent index means 0."""

import re
from dataclasses import replace
from io import BytesIO

from scipy.sparse import csc_array, hstack
from sklearn.datasets import load_svmlight_file

from fstrack.data.arrays import make_sparse_table
from fstrack.data.limits import check_limit
from fstrack.data.sparse import to_csc
from fstrack.data.table import Table, generate_names
from fstrack.exceptions import InputError
from fstrack.records.dataset import Schema

_TARGET_NAME = "label"
_SUBJECT = "The file"
_MULTIPLE_LABELS = re.compile(r"^[ \t]*([-+.\d]+,[-+.,\d]+)(?!\S)", re.M)


def read_libsvm(text: str, schema: Schema | None) -> Table:
    if "," in text and (match := _MULTIPLE_LABELS.search(text)):
        line_number = text.count("\n", 0, match.start()) + 1
        raise InputError(
            f"Multi-label LIBSVM files are not supported: line {line_number:,} has the labels {match[1]}; "
            "expected one label per line."
        )
    labeled_text = re.sub(r"(?m)^(?=[ \t]*\d+:)", "nan ", text)
    try:
        X, labels = load_svmlight_file(BytesIO(labeled_text.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"Cannot read the file as LIBSVM: {error}") from error
    if schema is None:
        first_index = int(0 not in X.indices)
        check_limit("columns", X.shape[1] - first_index, _SUBJECT)
        features = generate_names(range(first_index, X.shape[1]))
    else:  # inference data may omit the first or the last index
        features = [name for name in schema.source_columns if name != schema.target]
        first_index = int(not (schema.target == _TARGET_NAME and features[0] == "x0" and not schema.named))
    X.resize(len(labels), first_index + len(features))
    matrix = hstack([csc_array(labels[:, None]), to_csc(X[:, first_index:], _SUBJECT)], format="csc")
    names = [_TARGET_NAME if schema is None else schema.target, *features]
    return replace(make_sparse_table(matrix, names, named=schema is not None), is_typed=False, target=0)
