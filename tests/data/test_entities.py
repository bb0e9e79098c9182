import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fstrack.data import load_dataset, make_dataset
from fstrack.records.dataset import ColumnRoles, ReadOptions
from tests.shared import get_shared_path

ENCODERS = {
    "text": lambda entities: np.char.add("k", entities.astype(str)),
    "consecutive": lambda entities: entities + 1,
    "scattered": lambda entities: entities * 7919 % 100_003 + 1000,
}


def make_visits(name="q", entity_count=60, size=5, feature_count=8, noise=0.1, encoding="text", seed=0):
    """Return shuffled rows of entities with one random label each, and the entity of each row."""
    rng = np.random.default_rng(seed)
    entities = rng.permutation(np.repeat(np.arange(entity_count), size))
    X = rng.normal(size=(entity_count, feature_count))[entities]
    X = pd.DataFrame(X + noise * rng.normal(size=X.shape)).add_prefix("f")
    X.insert(feature_count // 2, name, ENCODERS[encoding](entities))
    return X, rng.permutation(np.arange(entity_count) % 2)[entities], entities


def make_cities(name, level_count=50, row_count=1000, encoding="text"):
    """Return rows whose category shifts the odds and determines one feature."""
    rng = np.random.default_rng(0)
    cities = rng.integers(level_count, size=row_count)
    X = pd.DataFrame(rng.normal(size=(row_count, 7))).add_prefix("f")
    X["size"], X[name] = rng.normal(size=level_count)[cities], ENCODERS[encoding](cities)
    return X, X["f0"] + 1.5 * rng.normal(size=level_count)[cities] + rng.logistic(size=row_count) > 0


def assert_grouped(dataset, name, entities):
    assert (dataset.group_column, dataset.has_detected_groups) == (name, True)
    assert_array_equal(dataset.groups, pd.factorize(entities)[0])


@pytest.mark.parametrize("encoding", ENCODERS)
@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"entity_count": 40, "size": 2},
        {"entity_count": 12, "size": 200},
        {"size": np.arange(60) % 12 + 1},
        {"feature_count": 1},
        {"entity_count": 25, "size": 4, "feature_count": 600},
        {"noise": 1.0},
        {"entity_count": 10_000, "size": 2},
    ],
)
def test_entity_is_detected_from_data(shape, encoding):
    X, y, entities = make_visits(encoding=encoding, **shape)
    dataset = make_dataset(X, y, ColumnRoles())
    assert_grouped(dataset, "q", entities)
    assert "q" not in dataset.schema.features
    [notice] = [notice for notice in dataset.notices if notice.is_warning]
    assert (notice.code, notice.option) == ("entity_groups", "groups=none")


def test_entity_is_detected_without_header_among_many_integer_columns():
    X, _, entities = make_visits(entity_count=25, size=4, feature_count=400, noise=0.3, encoding="consecutive")
    X = (X * np.where(X.columns == "q", 1, 5)).round().to_numpy()
    dataset = make_dataset(X, np.random.default_rng(1).normal(size=25)[entities], ColumnRoles())
    assert_grouped(dataset, "x200", entities)
    assert dataset.X.shape[1] == 400


def test_entity_is_detected_from_few_constant_features():
    X, y, entities = make_visits(feature_count=2, noise=0)
    X = X.join(pd.DataFrame(np.random.default_rng(1).normal(size=(len(X), 20))).add_prefix("noise"))
    assert_grouped(make_dataset(X, y, ColumnRoles()), "q", entities)


@pytest.mark.parametrize(
    "name", ["patient_id", "subject", "customerID", "device serial", "Kundennummer", "id_paciente", "患者编号"]
)
def test_entity_is_detected_from_name(name):
    X, _, entities = make_visits(name, noise=1000)
    assert_grouped(make_dataset(X, X["f0"], ColumnRoles()), name, entities)


@pytest.mark.parametrize("roles", [{"drop": ("q",)}, {"keep": ("q",)}, {"retain": ("q",)}])
def test_entity_groups_rows_whatever_its_role(roles):
    X, y, entities = make_visits()
    dataset = make_dataset(X, y, ColumnRoles(**roles))
    assert_grouped(dataset, "q", entities)
    assert ("q" in dataset.schema.features) == ("drop" not in roles)


def test_entity_is_detected_in_index():
    X, y, entities = make_visits("subject")
    assert_grouped(make_dataset(X.set_index("subject"), y, ColumnRoles()), "subject", entities)


@pytest.mark.parametrize("roles", [{"groups": "none"}, {"groups": "duplicates"}, {"detect_entities": False}])
def test_entity_detection_can_be_disabled(roles):
    X, y, _ = make_visits("patient_id")
    dataset = make_dataset(X, y, ColumnRoles(**roles))
    assert (dataset.groups, dataset.schema.features) == (None, list(X))


def test_explicit_groups_take_precedence():
    X, y, _ = make_visits("patient_id")
    dataset = make_dataset(X, y, ColumnRoles(), groups=np.arange(len(y)) % 7)
    assert (dataset.groups.max(), dataset.has_detected_groups, dataset.schema.features) == (6, False, list(X))


def test_outer_entity_is_chosen_and_its_measurements_stay():
    X, y, entities = make_visits("patient_id", size=6)
    rng = np.random.default_rng(1)
    X.insert(0, "session_id", entities * 2 + rng.integers(2, size=len(y)))
    X.insert(0, "x", rng.choice(90_000, 60, replace=False)[entities])
    dataset = make_dataset(X, y, ColumnRoles())
    assert_grouped(dataset, "patient_id", entities)
    assert set(X) - set(dataset.schema.features) == {"patient_id", "session_id"}


def test_entity_groups_are_merged_with_duplicates():
    X, y, entities = make_visits("patient_id")
    is_copied = entities < 10
    copies = X[is_copied].assign(patient_id=lambda frame: frame["patient_id"] + "b")
    dataset = make_dataset(pd.concat([X, copies]), np.r_[y, y[is_copied]], ColumnRoles())
    assert_grouped(dataset, "patient_id", np.r_[entities, entities[is_copied]])


def test_rows_without_entity_are_separate_groups():
    X, y, _ = make_visits("patient_id")
    X.loc[:2, "patient_id"] = None
    groups = make_dataset(X, y, ColumnRoles()).groups
    assert np.bincount(groups)[groups[:3]].tolist() == [1, 1, 1]


@pytest.mark.parametrize("encoding", ENCODERS)
@pytest.mark.parametrize(
    ("name", "level_count", "row_count"),
    [("city", 50, 1000), ("q", 50, 1000), ("q", 50, 300), ("city_id", 50, 300), ("year", 30, 300)],
)
def test_category_that_shifts_odds_stays_feature(name, level_count, row_count, encoding):
    X, y = make_cities(name, level_count, row_count, encoding)
    dataset = make_dataset(X, y, ColumnRoles())
    assert (dataset.groups, dataset.schema.features) == (None, list(X))


def test_school_subject_stays_feature():
    X, y = make_cities("subject", level_count=8)
    assert make_dataset(X.drop(columns="size"), y, ColumnRoles()).groups is None


@pytest.mark.parametrize("noise", [0, 0.01, 0.1, 0.5])
@pytest.mark.parametrize("row_count", [100, 1000])
def test_correlated_integer_measurements_stay_features(row_count, noise):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        latent = rng.normal(size=row_count)
        X = np.round(50 + 10 * (latent[:, None] + noise * rng.normal(size=(row_count, 4))))
        assert make_dataset(X, latent + 0.1 * rng.normal(size=row_count), ColumnRoles()).group_column is None


@pytest.mark.parametrize(
    ("path", "target", "name"),
    [("mixed/ames_housing.csv", "SalePrice", "Neighborhood"), ("suite/communities_crime.csv.gz", "target", "state")],
)
def test_real_category_stays_feature_under_any_name(path, target, name):
    path = get_shared_path(f"data/{path}")
    assert load_dataset(path, ReadOptions(), ColumnRoles(target=target)).groups is None
    frame = pd.read_csv(path).rename(columns={name: "q"})
    assert make_dataset(frame, None, ColumnRoles(target=target)).groups is None
