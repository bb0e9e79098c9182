"""Property tests: a table serialized in any supported format loads to the same dataset."""

import csv
import gzip
import io
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file

from fstrack.data import encode_features, load_dataset, make_dataset, read_inference_data
from fstrack.records.dataset import ColumnRoles, ReadOptions

CATEGORIES = ["red", "New York", "a,b", "x;y", 'say "hi"', "O'Brien", "None", "<=50K", "p|q", "café au lait", "Zürich"]
DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"]
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    row_count = draw(st.integers(12, 70))
    categories = draw(st.lists(st.sampled_from(CATEGORIES), min_size=2, max_size=4, unique=True))
    columns = {
        "amount (net)": rng.normal(0, 5000, row_count).round(2),
        "visits": rng.integers(0, 9000, row_count),
        "city, or town": rng.choice(categories, row_count),
        "active": rng.random(row_count) < 0.5,
        "joined": [date(2021, *map(int, day)) for day in rng.integers(1, [13, 29], (row_count - 1, 2))]
        + [date(2021, 3, 25)],
    }
    names = draw(st.lists(st.sampled_from(list(columns)), unique=True))
    frame = pd.DataFrame(
        {"size": rng.random(row_count).round(5)} | {name: columns[name] for name in names}, dtype=object
    )
    frame = frame.mask(rng.random(frame.shape) < draw(st.sampled_from([0, 0.1])), None)
    if "joined" in frame:
        frame.loc[row_count - 1, "joined"] = date(2021, 3, 25)  # disambiguates the date order
    return frame.assign(outcome=np.resize(draw(st.sampled_from([["yes", "no"], [3, 1, 2]])), row_count))


@st.composite
def delimited_files(draw, frame):
    """Generate a delimited file of `frame` with a random dialect, number format and encoding."""
    separator = draw(st.sampled_from(",;\t|"))
    marks = draw(st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0")]))
    missing_marker, date_format = draw(st.sampled_from(["", "NA", "?", "#N/A"])), draw(st.sampled_from(DATE_FORMATS))

    def format_cell(value):
        if isinstance(value, date):
            return value.strftime(date_format)
        if isinstance(value, bool | str):
            return str(value)
        return missing_marker if value is None else f"{value:,}".translate({ord("."): marks[0], ord(","): marks[1]})

    rows = [list(frame.columns), *([format_cell(value) for value in row] for row in frame.to_numpy().tolist())]
    rows.insert(draw(st.integers(1, len(rows))), draw(st.sampled_from([[], [""] * frame.shape[1]])))
    if draw(st.booleans()):
        rows = [[*row, ""] if row else row for row in rows]
    rows[:0] = draw(st.sampled_from([[], [["Survey of 2021"], []], [["Report", *[""] * (frame.shape[1] - 1)]]]))
    text = io.StringIO()
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    line_terminator = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_terminator).writerows(rows)
    content = text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))
    return gzip.compress(content) if draw(st.booleans()) else content


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("round_trip") / "table"


def assert_file_matches_frame(path, frame):
    expected = make_dataset(frame, None, ColumnRoles(target="outcome"))
    actual = load_dataset(path, ReadOptions(), ColumnRoles())
    assert [(c.name, c.kind, c.categories) for c in actual.schema.columns] == [
        (c.name, c.kind, c.categories) for c in expected.schema.columns
    ]
    assert actual.schema.classes == expected.schema.classes
    assert_array_equal(actual.X, expected.X)
    assert_array_equal(actual.X[:, 0], frame["size"].astype(float))
    assert_array_equal(actual.y, expected.y)
    inference_data = read_inference_data(path, ReadOptions(), actual.schema)
    assert_array_equal(encode_features(inference_data, actual.schema, range(actual.X.shape[1])), expected.X)


@settings(seeded, max_examples=200)
@given(frame=tables(), data=st.data())
def test_csv_round_trip(path, frame, data):
    path.write_bytes(data.draw(delimited_files(frame)))
    assert_file_matches_frame(path, frame)


@settings(seeded, max_examples=20)
@given(frame=tables(), margin=st.integers(0, 2))
def test_excel_round_trip(path, frame, margin):
    with path.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as workbook:
        pd.DataFrame({"Notes": ["See the next sheet"]}).to_excel(workbook, sheet_name="Read me", index=False)
        frame.to_excel(workbook, sheet_name="Data", index=False, startrow=margin, startcol=margin)
    assert_file_matches_frame(path, frame)


@settings(seeded, max_examples=20)
@given(frame=tables(), with_index=st.booleans())
def test_parquet_round_trip(path, frame, with_index):
    frame.to_parquet(path, index=with_index)
    assert_file_matches_frame(path, frame)


@settings(seeded, max_examples=20)
@given(frame=tables())
def test_arff_round_trip(path, frame):
    attribute_types = {
        "city, or town": "string",
        "active": "string",
        "joined": "date 'yyyy-MM-dd'",
        "outcome": "{yes,no,1,2,3}",
    }
    lines = [
        "% synthetic data",
        "@RELATION test",
        *(f"@attribute {name!r} {attribute_types.get(name, 'numeric')}" for name in frame),
        "@data",
    ]
    lines += [",".join("?" if value is None else repr(str(value)) for value in row) for row in frame.to_numpy()]
    path.write_text("\n".join(lines), encoding="utf-8")
    assert_file_matches_frame(path, frame)


@seeded
@given(seed=st.integers(0, 999), zero_based=st.booleans())
def test_libsvm_round_trip(path, seed, zero_based):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(15, 4)).round(3) * (rng.random((15, 4)) < 0.5), np.arange(15) % 2
    X[-1] = 1
    dump_svmlight_file(X, y, str(path), zero_based=zero_based)
    data = load_dataset(path, ReadOptions(), ColumnRoles())
    assert_array_equal(data.X, X)
    assert_array_equal(data.y, y)
    X[:, [0, -1]] = 0
    X[:, 1] = 2
    dump_svmlight_file(X, y, str(path), zero_based=zero_based)
    assert_array_equal(encode_features(read_inference_data(path, ReadOptions(), data.schema), data.schema, range(4)), X)
