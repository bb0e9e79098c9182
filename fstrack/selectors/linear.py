"""Selectors that fit a penalized linear model. Classes are fitted as indicator columns, by least squares."""

import numpy as np

from fstrack.selectors.fscores import center_targets
from fstrack.selectors.inputs import SelectorInput
from fstrack.selectors.ranking import Ranking, rank_by_score

L1_RATIO = 0.9  # the L2 part lets correlated features enter together
PATH_LENGTH = 60
MIN_PENALTY_RATIO = 1e-3  # to the penalty at which the first feature enters
PATH_CHUNK_SIZE = 10
RIDGE_PENALTY_PER_ROW = 0.05
MAX_SINGLE_STEP_FEATURES = 200
ELIMINATION_FRACTION = 0.2  # per step, while more than MAX_SINGLE_STEP_FEATURES remain


def rank_by_lasso(data: SelectorInput) -> Ranking:
    """Rank by the penalty at which a feature enters the elastic-net path."""
    from sklearn.linear_model import enet_path  # slow to import

    X, Y = _reduce_rows(*_standardize_data(data))
    is_constant, scores, tie_breaks = data.is_constant, *np.zeros((2, X.shape[1]))
    max_penalty = np.linalg.norm(X.T @ Y, axis=1).max() / (len(X) * L1_RATIO)
    penalties = max(max_penalty, 1e-12) * np.geomspace(1, MIN_PENALTY_RATIO, PATH_LENGTH + 1)[1:]
    y, coef = np.asfortranarray(Y[:, 0] if Y.shape[1] == 1 else Y), None
    for chunk in np.split(penalties, PATH_LENGTH // PATH_CHUNK_SIZE):
        options = {"l1_ratio": L1_RATIO, "alphas": chunk, "coef_init": coef, "precompute": False, "tol": 1e-3}
        path = enet_path(X, y, check_input=False, **options)[1]
        coef, path = np.asfortranarray(path[..., -1]), path.reshape(Y.shape[1], X.shape[1], -1)
        for penalty, norms in zip(chunk, np.linalg.norm(path, axis=0).T, strict=True):
            is_entering = (norms > 0) & (scores == 0)
            scores[is_entering], tie_breaks[is_entering] = penalty, norms[is_entering]
        if np.count_nonzero(scores) >= min(data.max_k, len(X), int(np.sum(~is_constant))):
            break
    # Inactive features are ordered by their correlation with the residuals.
    tie_breaks[scores == 0] = np.linalg.norm(X.T @ (Y - X @ path[..., -1].T), axis=1)[scores == 0]
    order = rank_by_score(tie_breaks, is_constant).order
    return Ranking(order[np.argsort(-scores[order], kind="stable")], scores)


def rank_by_elimination(data: SelectorInput) -> Ranking:
    """Remove the feature with the smallest ridge coefficients, and refit. Its score is their norm at that step."""
    X, Y = _standardize_data(data)
    penalty, scores = RIDGE_PENALTY_PER_ROW * len(X), np.zeros(X.shape[1])
    X, Y = _reduce_rows(X, Y, preserve_sums=True)
    remaining, eliminated = np.flatnonzero(~data.is_constant), [np.flatnonzero(data.is_constant)[::-1]]
    while len(remaining) > MAX_SINGLE_STEP_FEATURES:
        scores[remaining] = np.linalg.norm(_solve_ridge(X[:, remaining], Y, penalty), axis=1)
        order = remaining[np.argsort(-scores[remaining], kind="stable")]
        count = max(MAX_SINGLE_STEP_FEATURES, int((1 - ELIMINATION_FRACTION) * len(remaining)))
        eliminated.append(order[count:][::-1])
        remaining = np.sort(order[:count])
    remaining = remaining[::-1]  # `argmin` takes the first of a tie, which must be the later column
    X = X[:, remaining]
    inverse = np.linalg.inv(X.T @ X + penalty * np.eye(len(remaining)))
    coef, is_removed = inverse @ (X.T @ Y), np.zeros(len(remaining), bool)
    for _ in remaining:
        norms = np.where(is_removed, np.inf, np.sqrt(np.einsum("ij,ij->i", coef, coef)))
        index = int(np.argmax(norms <= norms.min() * (1 + 1e-9)))
        scores[remaining[index]], is_removed[index] = norms[index], True
        eliminated.append(remaining[[index]])
        # A rank-one update gives the solution without that feature.
        direction = inverse[:, [index]] / inverse[index, index]
        coef, inverse = coef - direction * coef[index], inverse - direction * inverse[index]
    return Ranking(np.concatenate(eliminated)[::-1].astype(np.int32), scores)


def estimate_seconds(row_count: int, feature_count: int, max_k: int) -> float:
    """Estimate the time of one ranking."""
    rank = min(row_count, feature_count)
    return 3e-10 * row_count * feature_count * rank + 1e-6 * rank * feature_count


def _standardize_data(data: SelectorInput) -> tuple[np.ndarray, np.ndarray]:
    """Return the standardized features, and centered targets with a total variance of 1."""
    X = data.X - data.X.mean(0)
    X /= np.where(data.is_constant, np.inf, np.sqrt(np.einsum("ij,ij->j", X, X) / len(X)))
    if data.is_regression:
        Y = center_targets(data.y)[:, None]
    else:
        classes = data.encode_target()
        Y = classes[:, None] == np.arange(classes.max() == 1, classes.max() + 1)
        Y = Y - Y.mean(0)
    return X, Y / np.sqrt(np.vdot(Y, Y) / len(Y))


def _reduce_rows(X: np.ndarray, Y: np.ndarray, *, preserve_sums: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Replace a tall table by a square one with the same mean cross products, or with `preserve_sums` their sums."""
    feature_count, width = X.shape[1], X.shape[1] + Y.shape[1]
    if len(X) > 2 * width:
        cross = X.T @ Y
        values, vectors = np.linalg.eigh(np.block([[X.T @ X, cross], [cross.T, Y.T @ Y]]))
        factor = np.sqrt(values.clip(0) * (1 if preserve_sums else width / len(X)))[:, None] * vectors.T
        X, Y = factor[:, :feature_count] * X.any(0), factor[:, feature_count:]
    return np.asfortranarray(X), Y


def _solve_ridge(X: np.ndarray, Y: np.ndarray, penalty: float) -> np.ndarray:
    if X.shape[1] <= len(X):
        return np.linalg.solve(X.T @ X + penalty * np.eye(X.shape[1]), X.T @ Y)
    return X.T @ np.linalg.solve(X @ X.T + penalty * np.eye(len(X)), Y)
