from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fstrack.data import encode_features, encode_target, make_dataset, read_inference_data, select_columns
from fstrack.exceptions import InputError
from fstrack.records.dataset import ColumnRoles, ReadOptions
from tests.data.inputs import add_statistics, load_table, write_table

NAN = np.nan
TRAINING_FILE = """id;size;code;day;y
7;1.200,5;01;25/01/1970;no
9;3,5;1;02/01/1970;yes
8;-1;B 2;03/01/1970;no
"""


@pytest.fixture
def schema():
    return load_table(TRAINING_FILE, ReadOptions(na=("-1",))).schema


@pytest.mark.parametrize(
    ("rows", "feature_indices", "expected"),
    [
        (pd.DataFrame({"other": [0], "code": [" B 2"], "SIZE": [4]}), [0, 1], [[4, 2]]),
        (pd.DataFrame({"code": ["new", None, " ?", "01", 1.0]}), [1], [[3], [NAN], [NAN], [0], [1]]),
        (pd.DataFrame({"size": ["1.200", 1.25, -1, np.inf]}), [0], [[1200], [1.25], [NAN], [NAN]]),
        ([{"size": None, "code": None, "day": None}], [2, 1, 0], [[NAN] * 3]),
        (pd.DataFrame({"day": ["05/01/1970", "1970-01-05"]}), [2], [[4], [4]]),
        ([[7, 2.5, "1", None, "no"]], [0, 1], [[2.5, 1]]),
        ([[7, 2.5, "1", None]], [0, 1], [[2.5, 1]]),
        ([[2.5, "1", None]], [0, 1], [[2.5, 1]]),
        (sparse.csr_array([[2.5, 1, 0]]), [0, 1], [[2.5, 1]]),
    ],
)
def test_encode_features_matches_training_encoding(schema, rows, feature_indices, expected):
    assert_array_equal(encode_features(rows, schema, feature_indices), expected)


@pytest.mark.parametrize(
    ("rows", "feature_indices", "message"),
    [
        (pd.DataFrame({"sizes": [1]}), [0], "column 'size'"),
        (pd.DataFrame({"size": [1]}), [0, 1, 2], "'code', 'day'"),
        (pd.DataFrame({"size": [1, "big"]}), [0], "'size' holds numbers, but data row 2 has 'big'"),
        (pd.DataFrame({"day": ["01/25/1970"]}), [2], "holds dates"),
        (np.ones((1, 2)), [0], "X has 2 features"),
    ],
)
def test_encode_features_raises_on_incompatible_data(schema, rows, feature_indices, message):
    with pytest.raises(InputError, match=message):
        encode_features(rows, schema, feature_indices)


@pytest.mark.parametrize(
    ("content", "feature_indices", "expected"),
    [
        ("code;size;day;y\n01;1.200;04/01/1970;\n1;-1;;no\n", [0, 1, 2], [[1200, 0, 3], [NAN, 1, NAN]]),
        ("size,code\n1.200,01\n2.5,1\n", [0], [[1.2], [2.5]]),
        ("New rows\n\nsize,code\nbroken,01\n", [1], [[0]]),
        ("size,code\n1,1\n,\n\n2,1\n,\n", [0], [[1], [NAN], [2]]),
        ("size,y\n1,no\n,\n2,no\n", [0], [[1], [2]]),
        ("code\nB 2\n\nB 2\n", [1], [[2], [NAN], [2]]),
        ("size\n1,5\n2,5\n", [0], [[1.5], [2.5]]),
    ],
)
def test_read_inference_data_matches_training_encoding(schema, content, feature_indices, expected):
    assert_array_equal(
        encode_features(read_inference_data(write_table(content), ReadOptions(), schema), schema, feature_indices),
        expected,
    )


@pytest.mark.parametrize(("content", "expected"), [("p,u,5\n", [0, 5]), ("v,6\n", [1, 6]), (",w,\n", [2, NAN])])
def test_read_inference_data_matches_by_position_without_header(content, expected):
    schema = load_table("p,u,1.5\nq,v,2.5\np,v,0.5\nq,u,4\n", target="0").schema
    assert_array_equal(
        encode_features(read_inference_data(write_table(content), ReadOptions(), schema), schema, [0, 1]), [expected]
    )


def test_date_order_is_detected_if_training_dates_were_year_first():
    schema = load_table("day,y\n1970-01-01,p\n1970-01-02,q\n").schema
    assert_array_equal(encode_features([["02/01/1970"], ["25/01/1970"]], schema, [0]), [[1], [24]])
    with pytest.raises(InputError, match="day or month first"):
        encode_features([["02/01/1970"]], schema, [0])
    rows = read_inference_data(write_table("day\n02/01/1970\n"), ReadOptions(date_order="mdy"), schema)
    assert_array_equal(encode_features(rows, schema, [0]), [[31]])


def test_encode_target_handles_missing_and_unseen_labels(schema):
    assert_array_equal(encode_target([" yes", "no", None, "maybe"], schema), [1, 0, NAN, 2])
    regression_schema = load_table("a;y\n1;1.200,5 €\n3;2,5 €\n").schema
    assert_array_equal(encode_target(["1.300 €", 2, "?"], regression_schema), [1300, 2, NAN])


def test_select_columns_preserves_container_type():
    values = np.array([[1, 0, 3], [4, 5, 0]], dtype=np.float32)
    frame = pd.DataFrame(values, columns=list("abc"), index=[8, 9])
    schema = make_dataset(frame, [0, 1], ColumnRoles()).schema
    pd.testing.assert_frame_equal(select_columns(frame[["c", "a"]], schema, [0, 2]), frame[["a", "c"]])
    assert_array_equal(select_columns(values, schema, [0, 2]), values[:, [0, 2]], strict=True)
    assert_array_equal(select_columns(values.tolist(), schema, [1]), [[0.0], [5.0]], strict=True)
    selected = select_columns(sparse.coo_array(values), schema, [2])
    assert (selected.format, selected.toarray().tolist()) == ("csr", [[3], [0]])


@pytest.mark.parametrize("labels", [[3, 1, 0, 2], [0, 1, 2, 3], [2009, 2007, 2008, 2010], [4, 1, 2, 3]])
def test_integer_labels_are_matched_in_every_order(labels):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 4)), columns=labels)
    schema = make_dataset(frame, [0, 1] * 3, ColumnRoles()).schema
    expected = frame.iloc[:, [0, 3]]
    for order in map(list, permutations(labels)):
        assert_array_equal(encode_features(frame[order], schema, [0, 3]), expected)
        assert_array_equal(encode_features(frame[order].rename(columns=str), schema, [0, 3]), expected)
        pd.testing.assert_frame_equal(select_columns(frame[order], schema, [0, 3]), expected)
    assert_array_equal(encode_features(expected.iloc[:, ::-1], schema, [0, 3]), expected)
    assert_array_equal(encode_features(frame.to_numpy(), schema, [0, 3]), expected)


def test_default_labels_are_positions_if_training_labels_differ():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 3)), columns=[1, 2, 3])
    schema = make_dataset(frame, [0, 1] * 3, ColumnRoles()).schema
    assert_array_equal(encode_features(pd.DataFrame(frame.to_numpy()), schema, [0]), frame[[1]])


def test_numeric_header_is_matched_by_label_in_file():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 3)), columns=[2007, 2008, 2009])
    schema = make_dataset(frame, [0, 1] * 3, ColumnRoles()).schema
    rows = read_inference_data(write_table(frame[[2009, 2007, 2008]].to_csv(index=False)), ReadOptions(), schema)
    assert_array_equal(encode_features(rows, schema, range(3)), frame)


def test_lazy_frame_is_collected():
    frame = pl.DataFrame({"a": [1.5, 2.5, 0.5, 4.0], "b": list("ppqq")})
    dataset = make_dataset(frame.lazy(), pl.LazyFrame({"y": [0, 1, 0, 1]}), ColumnRoles())
    assert_array_equal(dataset.X, [[1.5, 0], [2.5, 0], [0.5, 1], [4, 1]])
    assert_array_equal(encode_features(frame.lazy(), dataset.schema, [0, 1]), dataset.X)


COMMA_UNITS = "a;b;y\n5,13;p;no\n2,5;q;yes\n8,25;p;no\n"
COMMA_THOUSANDS = "a;b;y\n5.130,5;p;no\n2.500;q;yes\n8.250;p;no\n"
PERIOD_UNITS = "a,b,y\n5.13,p,no\n2.5,q,yes\n8.25,p,no\n"
PERIOD_THOUSANDS = "a,b,y\n5130.5,p,no\n2500,q,yes\n8250,p,no\n"
COMMA_WIDE_RANGE = "a;b;y\n1,5;p;no\n2500;q;yes\n8250;p;no\n"
PERIOD_WIDE_RANGE = "a,b,y\n1.5,p,no\n2500,q,yes\n8250,p,no\n"


def encode_file(training_content, content, options=None, has_statistics=True):
    dataset = load_table(training_content)
    schema = add_statistics(dataset) if has_statistics else dataset.schema
    return encode_features(read_inference_data(write_table(content), options or ReadOptions(), schema), schema, [0])


@pytest.mark.parametrize(
    ("training_content", "content", "expected"),
    [
        (COMMA_UNITS, "a,b\n3.125,p\n", 3.125),
        (COMMA_UNITS, "a;b\n3.125;p\n", 3.125),
        (COMMA_UNITS, "a\tb\n3.125\tp\n", 3.125),
        (COMMA_UNITS, 'a,b\n"3,125",p\n', 3.125),
        (COMMA_UNITS, "a\n3.125\n", 3.125),
        (COMMA_THOUSANDS, "a;b\n3.125;p\n", 3125),
        (COMMA_WIDE_RANGE, "a,b\n3.125,p\n", 3.125),
        (COMMA_WIDE_RANGE, "a;b\n3.125;p\n", 3125),
        (PERIOD_UNITS, "a;b\n3,125;p\n", 3.125),
        (PERIOD_UNITS, "a\tb\n3,125\tp\n", 3.125),
        (PERIOD_THOUSANDS, 'a,b\n"3,125",p\n', 3125),
        (PERIOD_THOUSANDS, "a;b\n3.125;p\n", 3125),
        (PERIOD_WIDE_RANGE, "a;b\n3,125;p\n", 3.125),
    ],
)
def test_decimal_mark_follows_separator_and_training_range(training_content, content, expected):
    assert encode_file(training_content, content).tolist() == [[expected]]


@pytest.mark.parametrize(
    ("training_content", "content"), [(COMMA_UNITS, "a,b\n3.125,p\n"), (PERIOD_UNITS, "a;b\n3,125;p\n")]
)
def test_decimal_mark_follows_separator_without_statistics(training_content, content):
    assert encode_file(training_content, content, has_statistics=False).tolist() == [[3.125]]


@pytest.mark.parametrize(
    ("training_content", "content"),
    [
        (COMMA_THOUSANDS, "a,b\n3.125,p\n"),
        (COMMA_WIDE_RANGE, "a\tb\n3.125\tp\n"),
        (PERIOD_WIDE_RANGE, "a\tb\n3,125\tp\n"),
    ],
)
def test_ambiguous_decimal_mark_raises_unless_specified(training_content, content):
    with pytest.raises(InputError, match="'a'") as error:
        encode_file(training_content, content)
    assert error.value.option == "decimal"
    expected = 3.125 if "3,125" in content else 3125
    assert encode_file(training_content, content, ReadOptions(decimal=",")).tolist() == [[expected]]


def test_decimal_mark_of_in_memory_text_follows_training_range():
    schema = add_statistics(load_table(COMMA_UNITS))
    assert encode_features({"a": ["3.125"]}, schema, [0]).tolist() == [[3.125]]


def test_decimal_mark_of_features_applies_to_target():
    schema = add_statistics(load_table("a;y\n5,13;1,5\n2,5;2,25\n"))
    frame = read_inference_data(write_table("a\ty\n3.125\t1.750\n"), ReadOptions(), schema)
    assert frame.to_numpy().tolist() == [[3.125, 1.75]]
