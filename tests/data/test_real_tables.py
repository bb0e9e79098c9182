import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fstrack.data import encode_features, encode_target, load_dataset, read_inference_data
from fstrack.records.dataset import ColumnRoles, ReadOptions
from tests.shared import get_shared_path

# file: (row count, feature count including identifiers, class counts or target range)
PUBLISHED = {
    "mixed/titanic.csv": (891, 11, {0: 549, 1: 342}),
    "mixed/adult.csv.gz": (32561, 14, {"<=50K": 24720, ">50K": 7841}),
    "mixed/credit-g.arff": (1000, 20, {"good": 700, "bad": 300}),
    "mixed/mammography.csv": (11183, 6, {-1: 10923, 1: 260}),
    "mixed/telco_churn.csv": (7043, 20, {"No": 5174, "Yes": 1869}),
    "mixed/penguins.csv": (344, 7, {"Adelie": 152, "Chinstrap": 68, "Gentoo": 124}),
    "mixed/diabetes.csv": (442, 10, (25, 346)),
    "mixed/ames_housing.csv": (2930, 81, (12789, 755000)),
    "mixed/auto_mpg.csv": (398, 8, (9, 46.6)),
    "mixed/concrete.csv": (1030, 8, (2.33, 82.6)),
    "paper/iris.csv": (150, 4, {"setosa": 50, "versicolor": 50, "virginica": 50}),
    "paper/wine.csv": (178, 13, {1: 59, 2: 71, 3: 48}),
    "paper/glass.csv": (214, 9, {1: 70, 2: 76, 3: 17, 5: 13, 6: 9, 7: 29}),
    "paper/whitewine.csv": (4898, 11, {"bad": 1640, "mid": 2198, "good": 1060}),
    "paper/waveform.csv": (5000, 21, {0: 1657, 1: 1647, 2: 1696}),
    "paper/waveform40.csv.gz": (5000, 40, {0: 1692, 1: 1653, 2: 1655}),
    "raw/winequality-white.csv": (4898, 11, {3: 20, 4: 163, 5: 1457, 6: 2198, 7: 880, 8: 175, 9: 5}),
    "raw/breast-cancer-wisconsin.data": (699, 10, {2: 458, 4: 241}),
    "raw/horse-colic.data": (300, 27, {1: 191, 2: 109}),
    "raw/hypothyroid.arff": (
        3772,
        29,
        {"negative": 3481, "compensated_hypothyroid": 194, "primary_hypothyroid": 95, "secondary_hypothyroid": 2},
    ),
    "raw/Dry_Bean_Dataset.xlsx": (
        13611,
        16,
        {"BARBUNYA": 1322, "BOMBAY": 522, "CALI": 1630, "DERMASON": 3546, "HOROZ": 1928, "SEKER": 2027, "SIRA": 2636},
    ),
    "raw/bankloan.xls": (700, 8, {0: 517, 1: 183}),
    "raw/moment.csv": (203, 10, {1: 51, 2: 44, 3: 78, 4: 24, 5: 6}),
    "raw/Heart.csv": (303, 14, {"No": 164, "Yes": 139}),
    "raw/heart_scale": (270, 13, {1: 120, -1: 150}),
    "raw/AirQualityUCI.csv": (8991, 14, (0.1, 63.7)),
    "wide/madelon.csv.gz": (2600, 500, {-1: 1300, 1: 1300}),
    "wide/colon.csv": (62, 2000, {-1: 40, 1: 22}),
    "wide/leukemia.csv.gz": (72, 7070, {-1: 47, 1: 25}),
    "wide/lymphoma.csv": (96, 4026, dict(enumerate([46, 10, 9, 11, 6, 6, 4, 2, 2], 1))),
    "wide/lung_small.csv": (73, 325, dict(enumerate([6, 5, 5, 16, 7, 13, 21], 1))),
    "wide/prostate_ge.csv.gz": (102, 5966, {1: 50, 2: 52}),
    "wide/isolet.csv.gz": (1560, 617, dict.fromkeys(range(1, 27), 60)),
}
TARGETS = {
    "mixed/titanic.csv": "Survived",
    "mixed/penguins.csv": "species",
    "mixed/auto_mpg.csv": "mpg",
    "raw/horse-colic.data": "23",
    "raw/moment.csv": "类别",
    "raw/AirQualityUCI.csv": "C6H6(GT)",
}
IDENTIFIERS = {
    "mixed/titanic.csv": {"PassengerId", "Name"},
    "mixed/telco_churn.csv": {"customerID"},
    "mixed/ames_housing.csv": {"Order", "PID"},
    "raw/breast-cancer-wisconsin.data": {"x0"},
    "raw/horse-colic.data": {"x2"},
    "raw/moment.csv": {"序号"},
    "raw/Heart.csv": {"Unnamed: 0"},
}


def load_shared_dataset(name):
    options = ReadOptions(na=("-200",) if "AirQuality" in name else ())
    return load_dataset(get_shared_path(f"data/{name}"), options, ColumnRoles(target=TARGETS.get(name)))


@pytest.mark.parametrize("name", PUBLISHED)
def test_load_dataset_matches_published_shape_and_target(name):
    row_count, column_count, target = PUBLISHED[name]
    data = load_shared_dataset(name)
    schema = data.schema
    excluded = set(schema.source_columns) - {*schema.features, schema.target}
    assert excluded == IDENTIFIERS.get(name, set())
    assert data.X.shape == (row_count, column_count - len(excluded))
    assert data.X.flags.f_contiguous
    if isinstance(target, dict):
        assert dict(zip(schema.classes, np.bincount(data.y), strict=True)) == target
    else:
        assert (schema.task, data.y.min(), data.y.max()) == ("regression", *target)
    assert any(notice.code == "target_leakage" for notice in data.notices) == ("AirQuality" in name)

    inference_data = read_inference_data(get_shared_path(f"data/{name}"), ReadOptions(), schema).iloc[data.source_rows]
    assert_array_equal(encode_features(inference_data, schema, range(data.X.shape[1])), data.X)
    assert_array_equal(encode_target(inference_data[schema.target], schema), data.y)


@pytest.mark.parametrize(
    ("name", "text_column_count", "missing_count"),
    [
        ("mixed/adult.csv.gz", 8, 1836 + 1843 + 583),
        ("mixed/telco_churn.csv", 15, 11),
        ("mixed/ames_housing.csv", 43, 719 + 13278),
        ("mixed/auto_mpg.csv", 1, 6),
        ("mixed/credit-g.arff", 13, 0),
        ("raw/hypothyroid.arff", 22, 6064),
        ("raw/horse-colic.data", 0, 1605),
        ("raw/heart_scale", 0, 0),
    ],
)
def test_text_column_and_missing_value_counts(name, text_column_count, missing_count):
    data = load_shared_dataset(name)
    assert sum(column.kind == "text" for column in data.schema.columns) == text_column_count
    assert np.isnan(data.X).sum() == missing_count


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mixed/adult.csv.gz", {}),
        ("mixed/telco_churn.csv", {}),
        ("mixed/titanic.csv", {}),
        ("mixed/mammography.csv", {"header": None}),
        ("raw/Heart.csv", {}),
        ("raw/breast-cancer-wisconsin.data", {"header": None}),
        ("raw/AirQualityUCI.csv", {"sep": ";"}),
    ],
)
def test_pandas_frame_encodes_like_source_file(name, options):
    data = load_shared_dataset(name)
    frame = pd.read_csv(get_shared_path(f"data/{name}"), **options).iloc[data.source_rows]
    assert_allclose(encode_features(frame, data.schema, range(data.X.shape[1])), data.X, rtol=1e-14)
    target = frame.iloc[:, data.schema.source_columns.index(data.schema.target)]
    assert_array_equal(encode_target(target, data.schema), data.y)


@pytest.mark.parametrize(
    ("name", "group_count"),
    [
        ("paper/whitewine.csv", 3961),
        ("mixed/concrete.csv", 1005),
        ("paper/iris.csv", None),
        ("mixed/mammography.csv", None),
        ("raw/breast-cancer-wisconsin.data", None),
    ],
)
def test_duplicate_rows_are_grouped_unless_rare_or_coincidental(name, group_count):
    data = load_shared_dataset(name)
    assert (None if data.groups is None else len(set(data.groups))) == group_count


@pytest.mark.parametrize(
    ("name", "shape", "class_count"),
    [
        ("iris", (150, 4), 3),
        ("wine", (178, 13), 3),
        ("breast_cancer", (569, 30), 2),
        ("digits", (1797, 64), 10),
        ("diabetes", (442, 10), 0),
    ],
)
def test_sklearn_dataset_shape_and_class_count(name, shape, class_count):
    data = load_dataset(f"sklearn:{name}", ReadOptions(), ColumnRoles())
    assert (data.X.shape, len(data.schema.classes)) == (shape, class_count)
