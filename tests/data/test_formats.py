"""Readers of formats other than delimited text, archives and size limits."""

import gzip
import io
import json
import sys
import zipfile
from datetime import date, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from fstrack.data import load_dataset
from fstrack.data.limits import LIMITS
from fstrack.data.readers import read_table
from fstrack.exceptions import InputError
from fstrack.records.dataset import ColumnRoles, ReadOptions
from tests.data.inputs import load_table, write_table

FRAME = pd.DataFrame({"a": [0.1, 0.0, 2.5, np.nan, 1 / 3, 7.0], "b": [9.0, 4, 6, 4, 1, 8], "y": list("pqpqqp")})
CSV = FRAME.to_csv(index=False)
ARFF_HEADER = "@relation r\n@attribute a real\n@attribute b integer\n@attribute y {p,q}\n@data\n"


def make_workbook(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(content := io.BytesIO())
    return content.getvalue()


def make_zip(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def load_path(path, **roles):
    return load_dataset(path, ReadOptions(), ColumnRoles(**roles))


def assert_matches_frame(dataset):
    assert (dataset.schema.features, dataset.schema.target) == (["a", "b"], "y")
    assert_array_equal(dataset.X, FRAME[["a", "b"]])
    assert_array_equal(dataset.schema.labels[dataset.y], FRAME["y"])


def test_excel_selects_data_sheet_unless_named():
    rows = [["a", "y"], *([index / 7, index % 2] for index in range(30))]
    content = make_workbook(
        Notes=[["About", "this"]], Data=[["Title"], [], *rows, ["Total", 15], ["Source: survey"]], Few=rows[:5]
    )
    table = read_table(write_table(content), ReadOptions(), [])
    assert (table.row_count, table.notices[0].code) == (30, "sheet_selected")
    assert len(load_table(content, ReadOptions(sheet="few")).y) == 4
    with pytest.raises(InputError, match="did you mean 'Data'"):
        load_table(content, ReadOptions(sheet="Dta"))


def test_excel_durations_are_seconds():
    rows = [[timedelta(hours=hours), time(0, hours, 30), "pq"[hours % 2]] for hours in (30, 1, 7, 4)]
    dataset = load_table(make_workbook(Data=[["total", "lap", "y"], *rows, [None, None, "p"]]))
    assert_array_equal(dataset.X, [[108000, 1830], [3600, 90], [25200, 450], [14400, 270], [np.nan, np.nan]])


@pytest.mark.parametrize("is_array", [False, True])
def test_json_records(is_array):
    records = [{key: value for key, value in row.items() if value == value} for row in FRAME.to_dict("records")]
    assert_matches_frame(load_table(json.dumps(records, indent=1) if is_array else "\n".join(map(json.dumps, records))))


def test_json_objects_are_flattened_and_lists_excluded():
    path = write_table(
        '{"size": {"w": 1, "h": 2}, "tags": ["u"], "y": "p"}\n\n{"size": {"w": 3}, "tags": [], "y": "q"}\n'
    )
    table = read_table(path, ReadOptions(), [])
    assert (table.names, table.notices[0].code) == (["size.w", "size.h", "y"], "nested_columns_excluded")
    assert_array_equal(table.get_column(1).to_numeric(), [2, np.nan])


@pytest.mark.parametrize("file_format", ["sav", "dta", "xport"])
def test_statistical_formats(tmp_path, file_format):
    getattr(pyreadstat, f"write_{file_format}")(FRAME, tmp_path / "table")
    assert_matches_frame(load_path(tmp_path / "table"))


def test_stata_114_with_value_labels(tmp_path):
    FRAME.astype({"y": "category"}).to_stata(tmp_path / "table", write_index=False, version=114)
    assert_matches_frame(load_path(tmp_path / "table"))


def test_spss_labels_apply_only_to_fully_labeled_variables(tmp_path):
    labels = {"b": {9: "refused"}, "y": {1: "p", 2: "q"}}
    frame = FRAME.assign(y=FRAME["y"].map({"p": 1, "q": 2}))
    pyreadstat.write_sav(frame, tmp_path / "table", variable_value_labels=labels, compress=True)
    assert_matches_frame(load_path(tmp_path / "table"))


def test_missing_pyreadstat_raises_with_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"pip install .*\[stats\]"):
        load_table(b"$FL2@(#) SPSS DATA FILE")


@pytest.mark.parametrize(
    "members",
    [
        {"table.csv": CSV},
        {"data/": "", "data/table.csv": CSV, "README.txt": "About", "__MACOSX/._table.csv": "\0"},
        {"table.csv.gz": gzip.compress(CSV.encode())},
        {"table.parquet": FRAME.to_parquet()},
    ],
    ids=lambda members: " ".join(members),
)
def test_zip_of_one_table(members):
    assert_matches_frame(load_table(make_zip(members)))


def test_parquet_directory_is_read_in_natural_order(tmp_path):
    FRAME[:3].to_parquet(tmp_path / "part-2.parquet")
    FRAME[3:].astype({"b": int}).to_parquet(tmp_path / "part-10.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert_matches_frame(load_path(tmp_path))


def test_parquet_partition_key_is_column_but_not_default_target(tmp_path):
    FRAME.assign(site=list("uuuvvv")).to_parquet(tmp_path, partition_cols=["site"])
    assert load_path(tmp_path).schema.features == ["a", "b", "site"]
    assert_array_equal(load_path(tmp_path, target="site").y, [0, 0, 0, 1, 1, 1])


def test_parquet_named_index_is_not_default_target():
    dataset = load_table(FRAME.set_index("b").to_parquet())
    assert_matches_frame(dataset)


def test_parquet_list_column_is_excluded_unless_target():
    frame = FRAME.assign(tags=[["u"], []] * 3)
    assert_matches_frame(load_table(frame.to_parquet(), target="y"))
    assert_matches_frame(load_table(frame[["tags", "a", "b", "y"]].to_parquet()))
    for target in (None, "tags"):
        with pytest.raises(InputError, match="'tags' contains lists"):
            load_table(frame.to_parquet(), target=target)


@pytest.mark.parametrize(
    "content",
    [
        ARFF_HEADER + "1.5 2 p,\n3\t4.5 , 'q'\n",
        ARFF_HEADER.replace("\n", " % it's a note\n") + "1.5,2,p % first\n3,4.5,q%second\n",
        ARFF_HEADER.replace(" ", "\t").replace("p,q", "p q") + "{0 1.5, 1 2}\n{0 3 1 4.5 2 q} % sparse\n",
    ],
    ids=["whitespace", "comments", "sparse"],
)
def test_arff_weka_syntax(content):
    dataset = load_table(content)
    assert (dataset.X.tolist(), dataset.y.tolist()) == ([[1.5, 2], [3, 4.5]], [0, 1])


def test_arff_percent_sign_in_quotes_is_not_comment():
    dataset = load_table(ARFF_HEADER.replace("p,q", "'5% off','it\\'s 9%'") + "1,2,'5% off'\n3,4,'it\\'s 9%' % note\n")
    assert dataset.schema.classes == ("5% off", "it's 9%")


@pytest.mark.parametrize(
    ("date_format", "text"),
    [
        ("yy-MM-dd", "03-04-05"),
        ('"dd/MM/yyyy"', "05/04/2003"),
        ("dd.MM.yy", "05.04.2003"),
        ("yyyyMMdd", "20030405"),
        ('"d MMM yy"', "'5 Apr 03'"),
        ("\"yyyy-MM-dd'T'HH:mm:ssZ\"", "2003-04-05T02:00:00+0200"),
        ("", "2003-04-05T00:00:00"),
    ],
)
def test_arff_declared_date_format(date_format, text):
    dataset = load_table(ARFF_HEADER.replace("real", f"date {date_format}") + f"{text},2,p\n?,4,q\n")
    assert_array_equal(dataset.X[:, 0], [(date(2003, 4, 5) - date(1970, 1, 1)).days, np.nan])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(CSV.encode(), mtime=0)[:-12], "Cannot read"),
        (b"PK\x03\x04 truncated", "not a zip file"),
        (b"\xd0\xcf\x11\xe0 truncated", "workbook"),
        (make_zip({"train.csv": CSV, "test.csv": CSV}), "2 files.*train.csv"),
        (b"PAR1\0 truncated", "Parquet"),
        (b"$FL2@ truncated", "SPSS"),
        (b"\0" * 12 + b"\xc2\xea\x81\x60 truncated", "SAS"),
        ('{"a": 1}\n{"a": \n', "line 2 as JSON"),
        ("[[1, 2], [3, 4]]", "JSON: record 1 is not an object"),
        ("@relation r\n@attribute a real\n@data\n1,2\n", "ARFF"),
        ("@relation\tr\n@attribute a {p,q}\n@data\n'5%'\n", "5% not found .* line 4"),
        ("@relation r\n@attribute\n@data\n", "has no name"),
        (ARFF_HEADER.replace("real", "date yy-MM-dd") + "5/4/3,2,p\n5/4/3,2,q\n", "'a' does not match"),
        ("1 1:2\n0 1:x\n", "LIBSVM"),
        ("1,3 1:2 4:1\n0 1:5\n", "Multi-label LIBSVM.* line 1"),
        ("1 1:2 4:1\n0,2 1:5\n", "Multi-label LIBSVM.* line 2"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "content",
)
def test_malformed_file_raises_with_cause(content, message):
    with pytest.raises(InputError, match=message):
        load_table(content)


def test_invalid_source_raises_with_closest_match(tmp_path):
    write_table(CSV, "flowers.csv")
    for source, message in [
        (tmp_path / "flower.csv", "flowers.csv"),
        (tmp_path, "Cannot read"),
        ("sklearn:irs", "'iris'"),
    ]:
        with pytest.raises(InputError, match=message):
            load_path(source)


def test_small_file_that_expands_beyond_limit_raises():
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1000000"] = 1
    workbook.save(workbook_content := io.BytesIO())
    for content, limit_name in [
        (gzip.compress(b"1\n" * (LIMITS["rows"] + 9), 1), "rows"),
        (make_zip({"table.csv": b"1\n" * (LIMITS["rows"] + 9)}), "rows"),
        (gzip.compress(b"1" * (LIMITS["bytes in a line"] + 9), 1), "bytes in a line"),
        (pd.DataFrame({"a": np.zeros(LIMITS["rows"] + 1, bool)}).to_parquet(), "rows"),
        (workbook_content.getvalue(), "cells"),
        ("1 1:1\n0 999999999:1\n", "columns"),
        ("1," * LIMITS["columns"] + "1\n", "columns"),
        ("".join(f'{{"key{index}": 1}}\n' for index in range(20_000)), "cells"),
    ]:
        with pytest.raises(InputError, match=f"{limit_name}, over the limit"):
            load_table(content)


def test_parquet_directory_limit_applies_to_all_files_together(tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "rows", 10)
    for name in ("first", "second"):
        FRAME.to_parquet(tmp_path / name)
    with pytest.raises(InputError, match="12 rows, over the limit"):
        load_path(tmp_path)
