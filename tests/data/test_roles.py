import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fstrack.data import make_dataset
from fstrack.exceptions import InputError
from fstrack.records.dataset import ColumnRoles
from tests.data.inputs import load_table

ROW_COUNT = 120
SORTED_Y = np.repeat(["p", "q", "r"], ROW_COUNT // 3)


def make_noise(row_count=ROW_COUNT, column_count=3):
    return np.random.default_rng(0).normal(size=(row_count, column_count))


def make_frame(**columns):
    return pd.DataFrame({**columns, **dict(zip("abc", make_noise().T, strict=True)), "y": SORTED_Y})


def build_dataset(frame, **roles):
    return make_dataset(frame, None, ColumnRoles(**{"target": "y", **roles}))


def get_notices(dataset):
    return {notice.code: notice for notice in dataset.notices}


@pytest.mark.parametrize(
    "y", [[1, 2], [False, True], ["01", "1"], [1.0, 2.0], [" a", "b"], ["A", "a"], [1, "x"], pd.array([1, 2], "Int64")]
)
def test_labels_in_memory_keep_type_and_spelling(y):
    classes = make_dataset(make_noise(2), y, ColumnRoles()).schema.classes
    assert repr(classes) == repr(tuple(pd.Series(y).tolist()))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ("+1 -1", (-1, 1)),
        ("1.0 2", (1, 2)),
        ("01 1", ("01", "1")),
        ("TRUE false", (False, True)),
        ("1 none", ("1", "none")),
    ],
)
def test_labels_in_file_are_numbers_if_lossless(labels, classes):
    content = "a,y\n" + "".join(f"0.5,{label}\n" for label in labels.split() * 2)
    assert repr(load_table(content).schema.classes) == repr(classes)


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (np.arange(600) % 20, "classification"),
        (np.arange(600) % 26, "classification"),
        (np.arange(600) % 100, "regression"),
        (np.arange(600) % 4 / 2, "regression"),
        (np.arange(12) * 100, "regression"),
    ],
)
def test_task_is_inferred_and_reported(y, task):
    dataset = make_dataset(make_noise(len(y)), y, ColumnRoles())
    assert dataset.schema.task == task
    assert task in dataset.notices[0].message
    assert make_dataset(make_noise(len(y)), y, ColumnRoles(task="regression")).y.tolist() == y.tolist()


@pytest.mark.parametrize(
    ("y", "requested", "positive"),
    [
        ("abb", None, "a"),
        ("ba", None, "b"),
        ("abb", "B", "b"),
        ([0, 1, 1], "1", 1),
        ([True, True, False], "true", True),
    ],
)
def test_positive_class_is_requested_or_rarer(y, requested, positive):
    schema = make_dataset(make_noise(len(y)), list(y), ColumnRoles(positive=requested)).schema
    assert schema.classes[schema.positive] == positive


def test_rows_without_target_are_excluded_and_counted():
    dataset = make_dataset(make_noise(5), [1, None, 2, np.inf, -9], ColumnRoles(), groups=list("uvwxy"), na=["-9"])
    assert (dataset.source_rows.tolist(), dataset.groups.tolist(), dataset.schema.classes) == ([0, 2], [0, 1], (1, 2))
    assert_array_equal(dataset.X, make_noise(5)[[0, 2]])
    assert "3 rows" in get_notices(dataset)["missing_target"].message


def test_roles_accept_name_or_index():
    frame = make_frame(n=range(ROW_COUNT), patient=np.arange(ROW_COUNT) // 10, flat=1, empty=np.nan)
    dataset = build_dataset(frame, target="-1", drop=("B", "6"), keep=("n", "a"), groups="patient")
    assert (dataset.schema.features, dataset.required_features) == (["n", "flat", "empty", "a"], (0, 3))
    assert_array_equal(dataset.groups, frame["patient"])


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"target": "yy"}, "did you mean 'y'"),
        ({"target": "9"}, "0 to 3"),
        ({"drop": ("y",)}, "both the target and dropped"),
        ({"drop": ("a",), "keep": ("a",)}, "both dropped and kept"),
        ({"drop": ("a", "b", "c")}, "no column to use"),
        ({"task": "regression"}, "data row 1 has 'p'"),
        ({"target": "a", "task": "classification"}, "continuous"),
        ({"positive": "p"}, "for two classes"),
    ],
)
def test_invalid_roles_raise(roles, message):
    with pytest.raises(InputError, match=message):
        build_dataset(make_frame(), **roles)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (make_noise(4) * 1j, [0, 1, 0, 1], "Complex data not supported"),
        (np.arange(4), [0, 1, 0, 1], "Reshape your data"),
        ([[1, 2], [3]], [0, 1], "equal length"),
        ([[{}], [1]], [0, 1], "argument must be a string, a date or a number"),
        (make_noise(0), [], "no data rows"),
        (make_noise(4, 0), [0, 1, 0, 1], "0 feature"),
        (make_noise(4), [1, 1, 1, 1], "one class"),
        (make_noise(1), [0.5], "1 sample"),
        (make_noise(4), [0, 1], "inconsistent numbers"),
        (make_noise(4), make_noise(4), "1d array"),
        (make_noise(4), None, "y is None"),
        (make_noise(2), [np.nan, np.inf], "no values"),
        (make_noise(2002), [f"c{index // 2}" for index in range(2002)], "classes, over the limit"),
        (sparse.csr_array((100_000, 100_000)), None, "y is None"),
        (sparse.csr_array((100_000, 300_000)), [0], "columns, over the limit"),
    ],
)
def test_invalid_input_raises(X, y, message):
    with pytest.raises(InputError, match=message):
        make_dataset(X, y, ColumnRoles())


@pytest.mark.parametrize("convert", [np.array, np.ndarray.tolist, pd.DataFrame, sparse.csr_matrix, sparse.coo_array])
def test_input_containers_give_equal_matrix_and_are_not_modified(convert):
    values = np.column_stack([np.arange(10), [0, -9, 3, 0, 1] * 2]).astype(float)
    X = convert(values)
    dataset = make_dataset(X, np.arange(10) % 2, ColumnRoles(), na=["-9"])
    assert_array_equal(dataset.X, np.where(values == -9, np.nan, values))
    assert (dataset.schema.features, dataset.schema.named) == (["x0", "x1"], False)
    assert_array_equal(X.toarray() if sparse.issparse(X) else X, values)


def test_repeated_and_numeric_names_are_made_unique_strings():
    frame = pd.DataFrame(make_noise(4, 4), columns=["a", "a", 7, "a.1"])
    assert make_dataset(frame, [0, 1, 0, 1], ColumnRoles()).schema.features == ["a", "a.2", "7", "a.1"]


RNG = np.random.default_rng(1)


@pytest.mark.parametrize(
    ("name", "values", "is_identifier"),
    [
        ("n", np.arange(ROW_COUNT) + 1, True),
        ("n", np.arange(ROW_COUNT)[::-1] + 50_001, True),
        ("n", np.delete(np.arange(ROW_COUNT + 3), [5, 40, 77]), True),
        ("n", RNG.permutation(ROW_COUNT), True),
        ("n", np.arange(ROW_COUNT) % 40 + 1, True),
        ("userId", RNG.integers(0, 10**9, ROW_COUNT), True),
        ("who", [f"person {index}" for index in range(ROW_COUNT)], True),
        ("year", np.arange(ROW_COUNT) + 1900, False),
        ("age", np.arange(ROW_COUNT) + 18, False),
        ("dose", np.linspace(0, 50, ROW_COUNT), False),
        ("price", np.sort(RNG.integers(10**5, 10**6, ROW_COUNT)), False),
        ("uric acid", RNG.integers(0, 10**5, ROW_COUNT), False),
        ("price index", RNG.integers(0, 10**5, ROW_COUNT), False),
        ("store_id", RNG.integers(0, 9, ROW_COUNT), False),
        ("hour", np.arange(ROW_COUNT) % 24, False),
        ("day", pd.date_range("1970-01-01", periods=ROW_COUNT), False),
    ],
)
def test_only_identifiers_are_excluded(name, values, is_identifier):
    dataset = build_dataset(make_frame(**{name: values}))
    assert (name not in dataset.schema.features) == is_identifier
    assert ("identifier_excluded" in get_notices(dataset)) == is_identifier


def test_large_unnamed_integer_measurements_are_not_record_numbers():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        values = 10_000 + rng.lognormal(rng.uniform(6, 12), rng.uniform(0.1, 1.2), 300).round()
        assert (
            make_dataset(np.column_stack([values, make_noise(300)]), np.arange(300) % 2, ColumnRoles()).X.shape[1] == 4
        )


@pytest.mark.parametrize(
    ("values", "is_leak"),
    [
        (np.repeat([5, 1, 3], 40) + make_noise()[:, 0] / 10, True),
        ([f"{label}{index % 4}" for index, label in enumerate(SORTED_Y)], True),
        (np.repeat([np.nan, 0, 1], 40), True),
        (np.repeat([0, 2, 4], 40) + make_noise()[:, 0], False),
        (np.zeros(ROW_COUNT), False),
    ],
)
def test_leaking_column_is_reported_and_stays_feature(values, is_leak):
    dataset = build_dataset(make_frame(leak=values))
    assert ("target_leakage" in get_notices(dataset)) == is_leak
    assert "leak" in dataset.schema.features


def test_wide_noise_has_no_leakage():
    assert "target_leakage" not in get_notices(make_dataset(make_noise(14, 5000), np.arange(14) % 2, ColumnRoles()))


def test_duplicates_are_grouped_unless_coincidental():
    def get_groups(X, keyword=None):
        return make_dataset(X, X[:, 0] > 0, ColumnRoles(groups=keyword)).groups

    duplicated = make_noise()[np.r_[0:100, 0:10]]
    duplicated[[3, 103], 1] = np.nan
    assert_array_equal(get_groups(duplicated), np.r_[0:100, 0:10])
    assert get_groups(duplicated, "none") is None
    assert get_groups(make_noise()[np.r_[0:120, 0]]) is None
    assert get_groups(np.vstack([make_noise(), np.zeros((40, 3))])) is None
    coarse = make_noise(500).round()
    assert get_groups(coarse) is None
    assert len(set(get_groups(coarse, "duplicates"))) == len(np.unique(coarse + 0.0, axis=0))


@pytest.mark.parametrize(
    ("make_target", "encode"),
    [
        (lambda values: values > 0.3, lambda y: y),
        (lambda values: values > 0.3, lambda y: np.where(y, "yes", "no")),
        (lambda values: values > 0.3, lambda y: np.where(y, 1, np.nan)),
        (lambda values: values > 1.5, lambda y: ~y),
        (lambda values: np.digitize(values, [-1, 0, 1]), lambda y: y * 7 % 4),
        (lambda values: values, lambda y: 100 * y),
        (lambda values: np.round(8 * values), lambda y: y),
    ],
)
def test_target_copy_with_errors_is_reported(make_target, encode):
    X = pd.DataFrame(make_noise(900), columns=list("abc"))
    y = make_target(X["a"].to_numpy() + X["b"].to_numpy())
    copy = y.copy()
    copy[:27] = ~y[:27] if y.dtype == bool else y[-27:]
    notice = get_notices(make_dataset(X.assign(copy=encode(copy)), y, ColumnRoles()))["target_leakage"]
    assert ("'copy'" in notice.message, notice.option, notice.is_warning) == (True, "drop", True)


def test_strong_predictors_are_not_reported_as_leakage():
    signal, error, _ = make_noise(900).T
    X = np.column_stack([signal + 0.15 * error, signal + 0.5 * error > 0])
    for y in (signal > 0, signal + 0.1 * make_noise(900)[:, 2]):
        assert "target_leakage" not in get_notices(make_dataset(X, y, ColumnRoles()))


@pytest.mark.parametrize(
    ("name", "roles", "is_excluded"),
    [
        ("sample_weight", {}, True),
        ("RowWeights", {}, True),
        ("weight", {}, False),
        ("birth_weight", {}, False),
        ("sample_weight", {"keep": ("sample_weight",)}, False),
    ],
)
def test_row_weights_are_excluded(name, roles, is_excluded):
    dataset = build_dataset(make_frame(**{name: np.exp(make_noise()[:, 0])}), **roles)
    assert (name not in dataset.schema.features) == is_excluded
    assert ("weights_excluded" in [notice.code for notice in dataset.notices]) == is_excluded


def test_retained_columns_are_never_excluded_or_required():
    frame = make_frame(id=range(ROW_COUNT), sample_weight=1.5, patient=np.arange(ROW_COUNT) // 4)
    names = tuple(frame.columns[:-1])
    dataset = build_dataset(frame, retain=names, detect_entities=False)
    assert_array_equal(dataset.X, frame[list(names)])
    assert (dataset.groups, dataset.required_features) == (None, ())


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (("price ($), net",), ["price ($), net"]),
        (("a, b",), ["a", "b"]),
        (("a,price ($), net,3",), ["price ($), net", "a", "b"]),
        (("price ($)", "c,"), ["price ($)", "c"]),
    ],
)
def test_drop_and_keep_split_at_commas_outside_names(values, expected):
    frame = make_frame(**{"price ($), net": 1.5, "price ($)": 2.5})
    assert [name for name in frame if name not in build_dataset(frame, drop=values).schema.features] == [*expected, "y"]
    dataset = build_dataset(frame, keep=values)
    assert [dataset.schema.features[index] for index in dataset.required_features] == expected


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(ROW_COUNT),
        pd.Index([f"r{row // 2}" for row in range(ROW_COUNT)]),
        pd.MultiIndex.from_product([range(ROW_COUNT // 2), ["u", "v"]]),
    ],
)
def test_equal_index_in_different_order_raises(index):
    X = make_frame().set_axis(index)
    y = X.pop("y")
    with pytest.raises(InputError, match="X and y have the same index"):
        make_dataset(X, y.iloc[::-1], ColumnRoles())
    with pytest.raises(InputError, match="X and groups have the same index"):
        make_dataset(X, y, ColumnRoles(), groups=y.iloc[::-1])
    assert len(make_dataset(X.iloc[::-1], y.iloc[::-1], ColumnRoles()).y) == ROW_COUNT
    assert len(make_dataset(X.iloc[::2], y.iloc[::2].reset_index(drop=True), ColumnRoles()).y) == ROW_COUNT // 2
