"""Comparison with values computed in R (the information filters by praznik) and with scikit-learn."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.feature_selection import f_classif, f_regression

from fstrack import TopK
from tests import tables
from tests.shared import load_labeled_table


def load_reference(name):
    return json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text())


def load_table(name):
    return tables.load_wine_data() if name == "wine" else load_labeled_table(f"paper/{name}.csv")


def fit_selector(selector, X, y, **params):
    return TopK(selector, X.shape[1], **params).fit(X, y)


@pytest.mark.parametrize("table", ["iris", "wine", "glass", "edge"])
@pytest.mark.parametrize("selector", ["fscore", "fscore_chen_lin"])
def test_f_scores_match_r(table, selector):
    reference = load_reference("fscore")[table]
    X, y = (pd.DataFrame(reference["X"]), reference["y"]) if table == "edge" else load_table(table)
    top_k = fit_selector(selector, X, y)
    assert_allclose(top_k.scores_, reference[selector]["scores"], rtol=1e-9)
    assert np.argsort(top_k.ranking_).tolist() == reference[selector]["order"]


@pytest.mark.parametrize("table", ["wine", "waveform"])
@pytest.mark.parametrize("binning", ["quantile", "width"])
def test_information_filters_match_praznik(table, binning):
    reference, (X, y) = load_reference("information")[f"{table}/{binning}"], load_table(table)
    for selector in ("mutual_info", "nmi"):
        assert_allclose(fit_selector(selector, X, y, binning=binning).scores_, reference[selector], atol=1e-9)
    for selector in ("cmim", "jmi", "mrmr", "cmi"):
        # The reference ends at the first tie.
        top_k, expected_order = fit_selector(selector, X, y, binning=binning), reference[selector]["order"]
        assert np.argsort(top_k.ranking_)[: len(expected_order)].tolist() == expected_order
        assert_allclose(top_k.scores_[expected_order], reference[selector]["scores"], atol=1e-9)


@pytest.mark.parametrize(("classes", "reference"), [(3, f_classif), (0, f_regression)])
def test_anova_matches_scikit_learn(classes, reference):
    X, y = tables.make_synthetic_data(classes=classes)
    assert_allclose(fit_selector("anova", X, y).scores_, reference(X, y)[0], rtol=1e-9)


def test_greedy_selector_stops_after_k_features():
    X, y = tables.make_synthetic_data(columns=30)
    assert np.isfinite(TopK("mrmr", 4).fit(X, y).scores_).sum() == 4


@given(
    st.sampled_from(["fscore", "fscore_chen_lin", "anova"]),
    st.permutations(range(6)),
    st.lists(st.text(min_size=1).filter(str.isidentifier), min_size=6, max_size=6, unique=True),
    st.integers(0, 1000),
    st.sampled_from([-3.0, 1e-6, 1e6]),
)
def test_f_scores_are_invariant_to_column_order_names_and_units(selector, permutation, names, seed, factor):
    X, y = tables.make_synthetic_data(40, 6, classes=3, seed=seed)
    changed = (factor * (X.iloc[:, permutation] + 5)).set_axis(names, axis=1)
    assert_allclose(
        fit_selector(selector, changed, y).scores_, fit_selector(selector, X, y).scores_[permutation], rtol=1e-8
    )
