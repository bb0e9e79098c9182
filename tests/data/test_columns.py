import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fstrack.data import encode_features, make_dataset
from fstrack.exceptions import InputError
from fstrack.records.dataset import ColumnRoles, ReadOptions
from tests.data.inputs import get_notice_codes, load_table

NAN = np.nan


def make_single_column_dataset(values):
    return make_dataset(pd.DataFrame({"a": values}), np.arange(len(values)) % 2, ColumnRoles(keep=("a",)))


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (["1.5", " 2 ", " ", "?", "-", "1e3"], "number", [1.5, 2, NAN, NAN, NAN, 1000]),
        (["1,234.5", "12", "1,23,456"], "number", [1234.5, 12, 123456]),
        (["1.234,5", "1.234", "0,5", "1\u202f000"], "number", [1234.5, 1234, 0.5, 1000]),
        (["(3.5)", "−2", "4-", "１２"], "number", [-3.5, -2, -4, 12]),
        (["$1,200.50", "-$3"], "number", [1200.5, -3]),
        (["5%", "7.5 %"], "number", [5, 7.5]),
        ([f"{weight} kg" for weight in range(12)], "number", range(12)),
        (["TRUE", "false", None], "number", [1, 0, NAN]),
        ([1, "2", None, 3.5], "number", [1, 2, NAN, 3.5]),
        (pd.array([1, None], "Int64"), "number", [1, NAN]),
        (pd.array([True, None], "boolean"), "number", [1, NAN]),
        (pd.array([1.5, None], "float64[pyarrow]"), "number", [1.5, NAN]),
        ([1, pd.NA], "number", [1, NAN]),
        ([None, None], "number", [NAN, NAN]),
        (pd.to_timedelta(["1min", None]), "number", [60, NAN]),
        (pd.to_datetime(["1970-01-03", None]), "date", [2, NAN]),
        (pd.to_datetime(["1970-01-02T12:00+06:00"] * 2), "date", [1.25, 1.25]),
        (
            ["1970-01-02T06:00:00Z", "1970-01-02 12:00+06:00", "3 Jan 1970", "1/13/70 6:00 PM"],
            "date",
            [1.25, 1.25, 2, 12.75],
        ),
        (["3G", "4G", "3G"], "text", [0, 1, 0]),
        (["none", "1", "2"], "text", [0, 1, 2]),
        (["2", "3", "5more", "5more"], "text", [0, 1, 2, 2]),
        (["18.00.00", "10.11.12"], "text", [0, 1]),
        (["caf\u00e9", "cafe\u0301 ", "Na", "NA"], "text", [0, 0, 1, NAN]),
        (pd.Categorical([30, 10, None, 30]), "text", [0, 1, NAN, 0]),
    ],
)
def test_read_column_infers_kind_and_values(values, kind, expected):
    dataset = make_single_column_dataset(values)
    assert dataset.schema.columns[0].kind == kind
    assert_allclose(dataset.X[:, 0], expected)
    for row in range(len(values)):
        assert_array_equal(
            encode_features(pd.DataFrame({"a": values}).iloc[[row]], dataset.schema, [0]), dataset.X[[row]]
        )


@pytest.mark.parametrize(
    ("values", "code"),
    [
        (["1,250", "3,500"], "ambiguous_decimal_mark"),
        (["01/02/2024", "03/04/2024"], "ambiguous_date_order"),
        (["5%", "7%"], "unit_removed"),
        (["Male", "male"], "merged_categories"),
        (["AA", "Aa"], "similar_categories"),
        (["yes", "yes."], "similar_categories"),
        (["1", "2"] * 10 + ["two"], "column_read_as_text"),
    ],
)
def test_read_column_reports_assumption(values, code):
    assert code in get_notice_codes(make_single_column_dataset(values))


def test_word_among_measurements_raises_unless_declared_missing():
    frame = pd.DataFrame({"a": [*map(str, np.arange(29) / 4), "lost"]})
    with pytest.raises(InputError, match="'a' holds numbers, but data row 30 has 'lost'"):
        make_dataset(frame, np.arange(30) % 2, ColumnRoles())
    assert np.isnan(make_dataset(frame, np.arange(30) % 2, ColumnRoles(), na=["lost"]).X[-1, 0])


@pytest.mark.parametrize(
    ("values", "expected", "inference_values", "inference_codes"),
    [
        (["Rent", "own", "rent", "RENT", "OWN"], [0, 1, 0, 0, 1], ["rENT", "Own", "free"], [0, 1, 2]),
        (["Yes", "no", "YES", "No", "NO"], [0, 1, 0, 1, 1], ["yes", "nO"], [0, 1]),
        (["iPhone", "IPHONE", "Über", "ÜBER"], [0, 0, 1, 1], ["iphone", "über"], [0, 1]),
        (["AA", "Aa", "aa"], [0, 1, 2], ["aa", "Aa", "aA"], [2, 1, 3]),
        (["AA", "Aa", "bb", "Unknown", "unknown"], [0, 1, 2, 3, 3], ["BB", "UNKNOWN"], [4, 3]),
        (["AaBb", "AABB", "aabb", "Aaa", "AAA"], [0, 1, 2, 3, 4], ["aabb", "AAbb"], [2, 5]),
        (["M", "F"], [0, 1], ["f", "m"], [1, 0]),
    ],
)
def test_case_variants_merge_unless_codes(values, expected, inference_values, inference_codes):
    dataset = make_single_column_dataset(values)
    assert dataset.X[:, 0].tolist() == expected
    assert encode_features({"a": values}, dataset.schema, [0])[:, 0].tolist() == expected
    assert encode_features({"a": inference_values}, dataset.schema, [0])[:, 0].tolist() == inference_codes


def test_case_sensitive_option_keeps_variants_distinct():
    dataset = load_table("a,y\nRent,0\nrent,1\nOwn,0\nRent,1\n", ReadOptions(case_sensitive=True))
    assert dataset.schema.columns[0].categories == ("Rent", "rent", "Own")
    assert encode_features({"a": ["rent", "RENT", "OWN"]}, dataset.schema, [0])[:, 0].tolist() == [1, 3, 2]


@pytest.mark.parametrize(
    ("name", "first_code", "irregular_code"),
    [("a", 2100, "02139-4307"), ("a", 90200, "90210 1234"), ("a", 2100, "K1A 0B1"), ("zip_code", 90200, "SW1A")],
)
def test_postal_codes_with_irregular_code_are_categories(name, first_code, irregular_code):
    codes = [f"{first_code + index % 30:05d}" for index in range(119)]
    dataset = make_dataset({name: [*codes, irregular_code]}, np.arange(120) % 2, ColumnRoles(keep=(name,)))
    assert dataset.schema.columns[0].categories == (*codes[:30], irregular_code)


@pytest.mark.parametrize(("values", "expected"), [(["10001", "02139"], 2139), (["K1A 0B1", "02139"], 1)])
def test_zip_plus_4_is_encoded_as_its_prefix_at_inference(values, expected):
    schema = make_single_column_dataset(values).schema
    assert encode_features({"a": ["02139-4307", "02139"]}, schema, [0]).tolist() == [[expected]] * 2
