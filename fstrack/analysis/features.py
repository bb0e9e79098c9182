"""Which features were selected, and how consistently."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fstrack.analysis.leaderboard import Leaderboard
from fstrack.metrics.statistics import Z_95
from fstrack.preprocessing import PreprocessedFold
from fstrack.preprocessing.sparse import impute_sparse
from fstrack.records.result import FeatureSummary, IntervalEstimate
from fstrack.records.trial import NO_SELECTOR, REFERENCE_SELECTOR, Selection, Trial
from fstrack.utils.sparse import compute_column_moments

MIN_CORRELATION = 0.95  # absolute value
MAX_CORRELATED_FEATURES = 5
MAX_CORRELATION_ROWS = 5_000
MAX_CORRELATION_ENTRIES = 5_000_000  # of a sparse matrix, where 5,000 rows would leave few values in each column
MAX_REPORTED_RANK = 50


def compute_stability(subsets: Sequence[np.ndarray], feature_count: int) -> IntervalEstimate | None:
    """Return Nogueira, Sechidis and Brown's Φ for the folds' feature `subsets`, or None if it is undefined."""
    fold_count = len(subsets)
    frequency = np.bincount(np.concatenate(subsets), minlength=feature_count) / fold_count
    fractions, q = np.array([len(subset) for subset in subsets]) / feature_count, frequency.mean()
    if fold_count < 2 or not 0 < q < 1:
        return None
    phi = 1 - fold_count / (fold_count - 1) * np.mean(frequency * (1 - frequency)) / (q * (1 - q))
    agreement = np.array([frequency[subset].sum() for subset in subsets]) / feature_count
    influence = (agreement - fractions * q + phi / 2 * (2 * q * fractions - fractions - q + 1)) / (q * (1 - q))
    margin = Z_95 * np.sqrt(4 / fold_count * influence.var())
    return IntervalEstimate(float(phi), float(phi - margin), float(min(1, phi + margin)))


def get_consensus_indices(selection: Selection, k: int) -> np.ndarray:
    """Return the indices of the top `k` features, best first: by selection frequency, then by mean rank."""
    if selection.final_features is not None:
        return selection.final_features
    frequency = selection.frequency
    indices = np.flatnonzero(frequency) if np.count_nonzero(frequency) >= k else np.arange(len(frequency))
    return indices[np.lexsort((selection.mean_rank[indices], -frequency[indices]))[:k]]


def get_consensus_features(trial: Trial, names: Sequence[str]) -> list[str]:
    """Return the `names` of the trial's consensus features, best first."""
    if trial.selection is None or trial.candidate is None:
        return []
    return [names[index] for index in get_consensus_indices(trial.selection, trial.candidate.k)]


def summarize_features(
    leaderboard: Leaderboard, selected_names: list[str], correlated_features: dict[str, dict[str, float]]
) -> list[FeatureSummary]:
    """Describe `selected_names`, then the other features that a fold selected or that a selector ranks high."""
    data, selection = leaderboard.info.data, leaderboard.picked_trial.selection
    if selection is None or data is None:
        return []
    names = data.features
    ranks = {
        trial.candidate.selector: _pad_features(trial.selection.mean_rank, len(names), np.nan)
        for trial in leaderboard.find_best_per_key(lambda candidate: candidate.selector)
        if trial.selection and trial.candidate and trial.candidate.selector not in (NO_SELECTOR, REFERENCE_SELECTOR)
    }
    frequency = _pad_features(selection.frequency, len(names), 0)
    best_rank = np.fmin.reduce([np.full(len(names), np.inf), *ranks.values()])
    index_by_name = {name: index for index, name in enumerate(names)}
    selected = [index_by_name[name] for name in selected_names]
    others = np.setdiff1d(np.flatnonzero((frequency > 0) | (best_rank <= MAX_REPORTED_RANK)), selected)
    return [
        FeatureSummary(
            name=names[index],
            chosen=rank < len(selected),
            share=float(frequency[index]),
            ranks={selector: float(values[index]) for selector, values in ranks.items() if not np.isnan(values[index])},
            stand_ins=correlated_features.get(names[index], {}),
        )
        for rank, index in enumerate([*selected, *others[np.lexsort((best_rank[others], -frequency[others]))]])
    ]


def find_correlated_features(fold: PreprocessedFold, selected: np.ndarray) -> dict[str, dict[str, float]]:
    """Map each `selected` feature to the unselected ones most correlated with it. Categories are target-encoded."""
    names = fold.dataset.schema.features
    if len(selected) == len(names):
        return {}
    correlate = _correlate_sparse_features if fold.dataset.is_sparse else _correlate_dense_features
    result = {}
    for feature, correlations in zip(selected, map(np.abs, correlate(fold, selected)), strict=True):
        matches = np.setdiff1d(np.flatnonzero(correlations >= MIN_CORRELATION), selected)
        if len(matches):
            matches = matches[np.argsort(-correlations[matches], kind="stable")[:MAX_CORRELATED_FEATURES]]
            result[names[feature]] = {names[index]: float(min(correlations[index], 1)) for index in matches}
    return result


def _correlate_dense_features(fold: PreprocessedFold, selected: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the correlations of each `selected` feature with all features, on a sample of the rows."""
    step = -(-len(fold.rows) // MAX_CORRELATION_ROWS)
    cross_fitted = {feature: values[::step] for feature, values in fold.cross_fitted.items()}
    X = replace(fold, rows=fold.rows[::step], cross_fitted=cross_fitted).get_selector_input()[0]
    is_constant = np.ptp(X, axis=0) == 0
    X = X - X.mean(0)
    X /= np.where(is_constant, np.inf, np.sqrt(np.einsum("ij,ij->j", X, X)))
    yield from X[:, selected].T @ X


def _correlate_sparse_features(fold: PreprocessedFold, selected: np.ndarray) -> Iterator[np.ndarray]:
    rows = fold.rows[:: 1 + fold.dataset.X.nnz // MAX_CORRELATION_ENTRIES]
    X, _, means, squared_deviations = compute_column_moments(
        impute_sparse(fold.dataset.X[rows], fold.preprocessor.fill_value)
    )
    norms, X_by_row = np.where(squared_deviations > 0, np.sqrt(squared_deviations), np.inf), X.tocsr()
    for feature in selected:
        products = (X[:, [feature]].T @ X_by_row).toarray()[0]
        yield (products - len(rows) * means[feature] * means) / (norms[feature] * norms)


def _pad_features(values: np.ndarray, feature_count: int, fill_value: float) -> np.ndarray:
    """Extend `values` to `feature_count`: later trials of a custom objective may add features."""
    return np.pad(values, (0, feature_count - len(values)), constant_values=fill_value)
