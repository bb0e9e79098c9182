import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fstrack.data import encode_target, read_inference_data
from fstrack.data.arrays import make_column
from fstrack.data.target import read_target
from fstrack.records.dataset import ColumnRoles, ReadOptions
from tests.data.inputs import get_notice_codes, load_table, write_table


def read_values(values, name="y", options=None, **roles):
    notices = []
    cells = make_column(values, "y")
    target = read_target(name, cells, True, options or ReadOptions(), ColumnRoles(**roles), notices.append)
    return target, {notice.code: notice for notice in notices}


def format_table(labels):
    return "a,y\n" + "".join(f"{index / 7},{label}\n" for index, label in enumerate(labels))


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("y", range(25, 56), "regression"),
        ("y", range(18, 31), "regression"),
        ("y", range(1990, 2021), "regression"),
        ("y", range(-15, 16), "regression"),
        ("y", range(5000, 20001, 500), "regression"),
        ("y", range(500, 4001, 500), "regression"),
        ("y", range(0, 101, 5), "regression"),
        ("y", [1000, 1500, 2500, 4000, 9500], "regression"),
        ("age", range(60), "regression"),
        ("sale_price", range(100, 701, 100), "regression"),
        ("y", range(1, 27), "classification"),
        ("y", range(100), "classification"),
        ("y", range(10), "classification"),
        ("quality", range(3, 10), "classification"),
        ("age", range(1, 8), "classification"),
        ("stage", range(1, 27), "classification"),
        ("y", range(2, 27), "classification"),
        ("y", [0, 500], "classification"),
        ("y", range(10, 61, 10), "classification"),
        ("y", [200, 301, 404, 500, 503], "classification"),
        ("y", [*range(3, 45), 999], "classification"),
    ],
)
def test_task_inference_separates_rounded_measurements_from_codes(name, values, expected):
    target, notices = read_values(np.repeat(list(values), 50), name)
    assert target.schema.task == expected
    assert notices["task_inferred"].option == "task"


def test_explicit_task_overrides_inference():
    target, notices = read_values(np.repeat(range(25, 56), 50), task="classification")
    assert (target.schema.classes, notices) == (tuple(range(25, 56)), {})


@pytest.mark.parametrize(("outlier", "rows"), [(1e99, [7]), (-1e300, [7]), (9999, [7, 20])])
def test_target_outlier_is_reported_with_value_and_row(outlier, rows):
    values = np.random.default_rng(0).normal(50, 10, 200)
    values[rows] = outlier
    values[0] = np.nan
    notice = read_values(values)[1]["target_outlier"]
    assert notice.is_warning
    assert all(f"{outlier:g} in data row {row + 1}" in notice.message for row in rows)


@pytest.mark.parametrize("seed", range(10))
def test_skewed_target_has_no_outlier_notice(seed):
    rng = np.random.default_rng(seed)
    for values in (rng.lognormal(0, 1.5, 500), np.where(rng.random(500) < 0.9, 0, rng.exponential(900, 500))):
        assert "target_outlier" not in read_values(values)[1]


@pytest.mark.parametrize("other_labels", [["EU"], ["EMEA", "APAC"], ["Europe", "Asia"], ["ZA", "BW"]])
def test_na_is_class_beside_region_codes(other_labels):
    labels = ["NA", *other_labels] * 3
    dataset = load_table(format_table([*labels, "", "N/A"]))
    assert dataset.schema.labels[dataset.y].tolist() == labels
    assert "na_is_class" in get_notice_codes(dataset)
    frame = read_inference_data(write_table(format_table([*labels, ""])), ReadOptions(), dataset.schema)
    assert_array_equal(encode_target(frame["y"], dataset.schema), [*dataset.y, np.nan])


@pytest.mark.parametrize("other_labels", [["yes", "no"], ["YES", "NO"], ["OK", "NG"], ["M", "F"], ["0", "1"]])
def test_na_is_missing_beside_other_labels(other_labels):
    dataset = load_table(format_table([*other_labels, "NA"] * 3))
    assert (len(dataset.y), len(dataset.schema.classes)) == (6, 2)


def test_na_is_class_if_declared_as_category_or_positive():
    assert read_values(pd.Categorical(["NA", "west", None]))[0].schema.classes == ("NA", "west")
    assert read_values(["NA", "west"], positive="NA")[0].schema.positive == 0


def test_na_option_makes_na_missing():
    assert read_values(["NA", "EU", "APAC"], options=ReadOptions(na=("NA",)))[0].schema.classes == ("APAC", "EU")


@pytest.mark.parametrize("labels", [("+", "-"), ("Rent", "rent")])
def test_labels_in_file_keep_spelling(labels):
    assert load_table(format_table(labels * 3)).schema.classes == labels
