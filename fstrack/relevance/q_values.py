"""One q-value per feature, from several tests that each detect another kind of relation."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from fstrack.records.dataset import Dataset
from fstrack.records.result import FeatureRelevance
from fstrack.relevance.conditional import adjust_p_values, compute_conditional_p_values
from fstrack.relevance.marginal import compute_category_p_values, compute_shape_p_values
from fstrack.relevance.products import compute_product_p_values
from fstrack.relevance.sampling import MAX_SCREENING_ROWS, MAX_TESTED_CELLS, sample_rows, screen_features
from fstrack.relevance.score_test import MIN_VARIANCE, ScoreTest, build_score_tests
from fstrack.relevance.terms import (
    Terms,
    build_linear_terms,
    compute_cosines,
    compute_quantiles,
    concatenate_terms,
    encode_target,
)

# Weights of the Bonferroni correction over the tests of one feature. They sum to 1.
WEIGHTS = {"marginal": 0.4, "conditional": 0.3, "shape": 0.1, "spread": 0.02, "pairs": 0.15, "triples": 0.03}
SIGNIFICANT_DIGITS = 4


def compute_q_values(
    dataset: Dataset, seed: int, *, thread_count: int = 1, should_stop: Callable[[], object] | None = None
) -> np.ndarray:
    """Test each feature for a relation to the target.

    Parameters
    ----------
    dataset : Dataset
        Its `groups` and `times` determine which rows count as independent.
    seed : int
        Fixes the row sample of a large table and the folds that encode text features.
    thread_count : int, default=1
        Has no effect on the result.
    should_stop : callable, optional
        Polled between the tests.

    Returns
    -------
    ndarray of shape (n_features,)
        The features with `q <= fdr` are relevant at the false discovery rate `fdr`.

    Raises
    ------
    TimeoutError
        If `should_stop` returned a true value.
    """

    def check_stop() -> None:
        if should_stop is not None and should_stop():
            raise TimeoutError("should_stop ended the relevance test.")

    check_stop()
    rng, is_classification = np.random.default_rng(seed), dataset.schema.task == "classification"
    rows, features = sample_rows(dataset, rng), np.arange(dataset.X.shape[1])
    if len(rows) * len(features) > MAX_TESTED_CELLS:
        screened_rows = sample_rows(dataset, rng, MAX_SCREENING_ROWS) if dataset.is_sparse else rows
        targets = encode_target(dataset.y[screened_rows], is_classification)
        features = screen_features(
            dataset, screened_rows, targets - targets.mean(axis=0), MAX_TESTED_CELLS // len(rows)
        )
    X, targets = dataset.get_columns(rows, features), encode_target(dataset.y[rows], is_classification)
    is_text = np.array([dataset.schema.columns[feature].kind == "text" for feature in features])
    quantiles = Terms(compute_quantiles(X[:, ~is_text]), np.flatnonzero(~is_text))
    codes = Terms(np.nan_to_num(X[:, is_text], nan=-1), np.flatnonzero(is_text))
    groups, times = (None if values is None else values[rows] for values in (dataset.groups, dataset.times))
    tests = build_score_tests(len(rows), groups, times)
    with ThreadPoolExecutor(thread_count, "fstrack-relevance") as executor:
        results = [
            _compute_p_values(test, quantiles, codes, targets, is_classification, seed, executor, check_stop)
            for test in tests
        ]
    p_values = np.ones(dataset.X.shape[1])
    p_values[features] = np.min(results, axis=0) * len(tests)
    return adjust_p_values(p_values)


def _compute_p_values(
    test: ScoreTest,
    quantiles: Terms,
    codes: Terms,
    targets: np.ndarray,
    is_classification: bool,
    seed: int,
    executor: ThreadPoolExecutor,
    check_stop: Callable[[], None],
) -> np.ndarray:
    """Return one p-value per feature, combining all tests with `WEIGHTS`."""
    check_stop()
    feature_count = len(quantiles.features) + len(codes.features)
    terms = _center_terms(test, build_linear_terms(quantiles, codes))
    spreads, targets = test.center_columns(np.abs(targets)), test.center_columns(targets)
    marginal = test.compute_p_values(terms.values, targets)
    conditional, residuals, fitted_count = compute_conditional_p_values(test, terms.values, targets, marginal)

    def test_shapes() -> np.ndarray:
        p_values = np.empty(feature_count)
        p_values[quantiles.features] = compute_shape_p_values(test, quantiles.values, residuals)
        p_values[codes.features] = compute_category_p_values(test, codes.values, targets, seed)
        return p_values

    def test_products(factors: Terms, factor_count: int) -> np.ndarray:
        return compute_product_p_values(test, factors, residuals, factor_count, fitted_count, feature_count)

    def run_task(task: Callable[[], np.ndarray]) -> np.ndarray:
        check_stop()
        return task()

    ranked = terms.select_terms(np.argsort(np.minimum(marginal, conditional), kind="stable"))
    u_shapes = _center_terms(test, Terms(compute_cosines(quantiles.values, 2), quantiles.features))
    tasks: dict[str, Callable[[], np.ndarray]] = {
        "marginal": partial(terms.combine_p_values, marginal, feature_count),
        "conditional": partial(terms.combine_p_values, conditional, feature_count),
        "shape": test_shapes,
        "pairs": lambda: (
            2 * np.minimum(test_products(ranked, 2), test_products(concatenate_terms(ranked, u_shapes), 2))
        ),
        "triples": partial(test_products, ranked, 3),
    }
    if not is_classification:
        tasks["spread"] = lambda: terms.combine_p_values(test.compute_p_values(terms.values, spreads), feature_count)
    results = executor.map(run_task, tasks.values())
    return np.min([p_values / WEIGHTS[name] for name, p_values in zip(tasks, results, strict=True)], axis=0)


def _center_terms(test: ScoreTest, terms: Terms) -> Terms:
    """Center `terms` and drop the constant ones."""
    centered = terms._replace(values=test.center_columns(terms.values))
    return centered.select_terms(np.flatnonzero(centered.values.var(axis=0) > MIN_VARIANCE))


def list_relevance(names: list[str], q_values: np.ndarray, fdr: float) -> list[FeatureRelevance]:
    """Return a record for each of `names`, most significant first, that is relevant if its q-value is at most `fdr`."""
    # Rounding hides the last bits, which depend on the BLAS library and its thread count.
    rounded = [float(f"{q_value:.{SIGNIFICANT_DIGITS}g}") for q_value in q_values]
    records = (FeatureRelevance(name, q_value, q_value <= fdr) for name, q_value in zip(names, rounded, strict=True))
    return sorted(records, key=lambda record: record.q_value)
