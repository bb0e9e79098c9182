"""A large sparse input stays sparse, and is read and checked as its dense form is."""

import hashlib
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from fstrack.data import encode_features, load_dataset, make_dataset, read_inference_data
from fstrack.exceptions import InputError
from fstrack.records.dataset import ColumnRoles, ReadOptions

ROW_COUNT = 400


@pytest.fixture
def low_threshold(monkeypatch):
    for module in ("sparse", "arrays"):
        monkeypatch.setattr(f"fstrack.data.{module}.MAX_DENSIFIED_CELLS", 20_000)


def make_counts(seed=0):
    rng = np.random.default_rng(seed)
    X = rng.poisson(0.03, (ROW_COUNT, 300)).astype(float)
    return X, rng.integers(2, size=ROW_COUNT).astype(float), rng


def hash_parts(dataset):
    digest = hashlib.sha256()
    for part in dataset.get_fingerprint_parts():
        for array in [part] if isinstance(part, np.ndarray) else part:
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def add_counter(X, y, rng):
    X[:, 50] = np.arange(ROW_COUNT)
    return "identifier_excluded"


def add_duplicates(X, y, rng):
    X[200:], y[200:] = X[:200], y[:200]
    return "duplicate_groups"


def add_leak(X, y, rng):
    X[:, 70] = y
    return "target_leakage"


def add_entity(X, y, rng):
    entities = rng.permutation(np.repeat(np.arange(80), 5))
    X[:, :14] = rng.normal(size=(80, 14))[entities] + rng.normal(0, 0.05, (ROW_COUNT, 14))
    X[:, 20], y[:] = entities, rng.integers(2, size=80)[entities]
    return "entity_groups"


def add_nonfinite_values(X, y, rng):
    X[3, 5], X[4, 6], y[7] = np.nan, np.inf, np.nan
    return "infinite_values"


@pytest.mark.parametrize("modify", [add_counter, add_duplicates, add_leak, add_entity, add_nonfinite_values])
def test_sparse_dataset_equals_dense_dataset(low_threshold, modify):
    X, y, rng = make_counts()
    expected_code = modify(X, y, rng)
    expected, dataset = (make_dataset(convert(X), y, ColumnRoles()) for convert in (np.array, sparse.csr_matrix))
    assert dataset.is_sparse and not expected.is_sparse
    assert expected_code in [notice.code for notice in dataset.notices]
    assert (dataset.schema, dataset.notices) == (expected.schema, expected.notices)
    assert_array_equal(dataset.groups, expected.groups)
    assert hash_parts(dataset) == hash_parts(expected)
    rows, features = np.array([9, 3, 3, 200]), np.array([6, 5, 100])
    assert_array_equal(dataset.get_columns(rows, features), expected.X[rows][:, features])
    assert_array_equal(dataset.select_rows(rows).X.toarray(), expected.select_rows(rows).X)


@pytest.mark.parametrize("seed", range(3))
def test_sparse_noise_is_not_grouped_or_reported(low_threshold, seed):
    X, y, _ = make_counts(seed)
    X[:, 6:] = 0  # rows are equal by chance
    dataset = make_dataset(sparse.csr_array(X), y, ColumnRoles(task="classification", positive=1))
    expected = make_dataset(X, y, ColumnRoles(task="classification", positive=1))
    assert dataset.notices == expected.notices
    assert not any(notice.is_warning for notice in dataset.notices)


def test_sparse_frame_stays_sparse_and_keeps_names(low_threshold):
    X, y, _ = make_counts()
    frame = pd.DataFrame(X).add_prefix("word_").astype(pd.SparseDtype(float, 0))
    dataset = make_dataset(frame, y, ColumnRoles(drop=("word_0",)))
    assert dataset.is_sparse and dataset.schema.features[0] == "word_1"
    assert_array_equal(dataset.X.toarray(), X[:, 1:])


def test_small_or_mostly_nonzero_input_is_densified(low_threshold):
    X, y, _ = make_counts()
    assert not make_dataset(sparse.csr_array(X[:, :20]), y, ColumnRoles()).is_sparse
    assert not make_dataset(sparse.csr_array(X + 1), y, ColumnRoles()).is_sparse


def test_zero_as_missing_marker_densifies_within_limit(low_threshold):
    X, y, _ = make_counts()
    assert np.isnan(make_dataset(sparse.csr_array(X), y + 1, ColumnRoles(), na=["0"]).X).sum() == (X == 0).sum()
    with pytest.raises(InputError, match="over the limit"):
        make_dataset(sparse.eye_array(20_000), np.arange(20_000) % 2 + 1, ColumnRoles(), na=["0"])


def test_libsvm_file_over_dense_limit_stays_sparse(tmp_path):
    X = sparse.random_array((10_000, 30_000), density=0.0005, format="csr", rng=0)
    y = np.arange(10_000) % 2
    dump_svmlight_file(X, y, str(path := tmp_path / "data.svm"), zero_based=False)
    tracemalloc.start()
    dataset = load_dataset(path, ReadOptions(), ColumnRoles())
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert dataset.is_sparse and peak_bytes < 150 * 2**20
    assert abs(dataset.X - X).max() < 1e-12
    assert_array_equal(dataset.y, y)
    frame = read_inference_data(path, ReadOptions(), dataset.schema, ["x8"])
    for source in (frame, X):
        assert encode_features(source, dataset.schema, [7])[:, 0] == pytest.approx(X[:, [7]].toarray()[:, 0])


def test_fingerprint_over_dense_limit_ignores_storage_format(low_threshold, monkeypatch):
    monkeypatch.setattr("fstrack.records.dataset.MAX_DENSE_FINGERPRINT_CELLS", 0)
    X, y, _ = make_counts()
    with_stored_zeros = sparse.bsr_array(X, blocksize=(2, 2))
    digests = [
        hash_parts(make_dataset(matrix, y, ColumnRoles()))
        for matrix in (sparse.coo_array(X), with_stored_zeros, sparse.coo_array(X[::-1]))
    ]
    assert digests[0] == digests[1] != digests[2]


def test_tall_array_columns_are_copied_exactly():
    X = np.random.default_rng(0).normal(size=(30_000, 40)).astype(np.float32)
    X[15_000:, :] = X[:15_000]
    dataset = make_dataset(X, np.arange(30_000) % 2, ColumnRoles(drop=("1",)))
    assert_array_equal(dataset.X, np.delete(X, 1, axis=1))
    assert dataset.X.flags.f_contiguous and dataset.groups.max() == 14_999
    assert_array_equal(dataset.get_columns(np.array([5, 2]), np.array([3, 0])), X[[5, 2]][:, [4, 0]])
