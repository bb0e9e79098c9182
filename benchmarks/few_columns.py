"""Held-out error with at most 10 columns, on the suite's tables that have more than 20.

The peer selects 10 columns with each of mRMR, lasso and RFE, tunes LightGBM and a linear model on each set, and keeps
the best by its own cross-validation. `--only selectors` instead ranks fstrack's selectors on the tuning half.
"""

import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from common import load_table, make_parser, print_header, print_row, run_study
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, lasso_path
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder, label_binarize, scale
from suite import HALVES, TEST_FRACTION, ScoreCache, compute_losses, is_classification, split_table

from fstrack.selectors import SELECTORS

K = 10
TABLES = (
    "anneal arcene communities_crime coupon cpu_act credit_card_default cylinder_bands fbis jm1 lung myocardial pcmac "
    "polish_bankruptcy qsar_biodeg steel_plates student_dropout theorem_proving"
)
PEER_PATH = Path(__file__).parent / "scores" / "few_columns.json"
MAX_SWEEP_ROWS = 2_000


def encode_columns(train, test):
    """Return a standardized number for each column. Text gets the mean target, or the largest class's rate."""
    y = train["target"]
    y = y == y.mode()[0] if is_classification(train) else y
    encoder = make_column_transformer(
        (TargetEncoder(), make_column_selector(dtype_exclude="number")), remainder=SimpleImputer(strategy="median")
    )
    pipeline = make_pipeline(encoder, StandardScaler())
    return pipeline.fit_transform(train.drop(columns="target"), y), pipeline.transform(test.drop(columns="target"))


def select_columns(X, y, linear_model):
    """Yield the columns that mRMR, lasso and RFE select."""
    from mrmr import mrmr_classif, mrmr_regression

    is_regression = isinstance(linear_model, Ridge)
    yield (mrmr_regression if is_regression else mrmr_classif)(pd.DataFrame(X), pd.Series(y), K, show_progress=False)
    targets = scale(y if is_regression else label_binarize(y, classes=np.unique(y)).squeeze(), with_std=False)
    sizes = np.abs(lasso_path(X, targets, eps=0.03, alphas=40)[1]).reshape(-1, X.shape[1], 40).sum(0)
    yield np.lexsort([-sizes.sum(1), -np.count_nonzero(sizes, axis=1)])[:K]
    columns = np.arange(X.shape[1])
    while len(columns) > K:  # a fifth at a time
        count = max(K, int(0.8 * len(columns)))
        columns = columns[
            RFE(linear_model, n_features_to_select=count, step=len(columns)).fit(X[:, columns], y).support_
        ]
    yield columns


def score_peer(directory, name, seed):
    train, test = split_table(directory, name, seed)
    (X, X_test), y, classify = encode_columns(train, test), train["target"].to_numpy(), is_classification(train)
    linear_model = LogisticRegression() if classify else Ridge()
    booster = (LGBMClassifier if classify else LGBMRegressor)(learning_rate=0.07, verbose=-1, n_jobs=1)
    grids = [
        (linear_model, {"C" if classify else "alpha": [0.01, 0.1, 1, 10, 100]}),
        (booster, {"num_leaves": [7, 31], "n_estimators": [50, 200]}),
    ]
    options = {"scoring": "accuracy" if classify else "neg_mean_squared_error", "cv": 5, "n_jobs": -1}
    with warnings.catch_warnings(action="ignore"):
        searches = [
            (GridSearchCV(model, grid, **options).fit(X[:, columns], y), columns)
            for columns in select_columns(X, y, linear_model)
            for model, grid in grids
        ]
        search, columns = max(searches, key=lambda item: item[0].best_score_)
        y_pred = search.predict(X_test[:, columns])
    return float(np.mean(y_pred != test["target"])) if classify else compute_losses(test["target"], y_pred)["loss"]


def score_fstrack(directory, name, seed, seconds):
    train, test = split_table(directory, name, seed)
    options = {"metric": "error"} if is_classification(train) else {"task": "regression"}
    y_pred = run_study(train, "target", k=(1, K), timeout=seconds, random_state=seed, **options).predict(test)
    y_true = test["target"]
    return float(np.mean(y_pred != y_true)) if is_classification(train) else compute_losses(y_true, y_pred)["loss"]


def print_peer_comparison(arguments):
    print_header("table", "error or RMSE", "the peer's", "ratio")
    cache, ratios = ScoreCache(PEER_PATH), []
    for name in TABLES.split():
        peer_loss = cache.get_or_compute(f"{name} 0", partial(score_peer, arguments.data, name, 0))
        loss = score_fstrack(arguments.data, name, 0, arguments.seconds)
        ratios.append(loss / peer_loss)
        print_row(name, loss, peer_loss, f"{ratios[-1]:.2f}")
    print_row("mean; median", "", "", f"{np.mean(ratios):.3f}; {np.median(ratios):.2f}")


def print_madelon(arguments):
    X, y = load_table(arguments.data, "wide/madelon.csv.gz")
    X, X_test, y, y_test = train_test_split(X, y, test_size=TEST_FRACTION, random_state=0, stratify=y)
    search = run_study(X, y, k=(1, 20))
    print(f"\nMadelon: error {1 - search.score(X_test, y_test):.4f} with {len(search.best_features_)} columns.")


def print_selector_losses(arguments):
    """Each selector's cross-validated Brier score or MSE with its better model, over the best selector's."""
    selectors, ratios = sorted(SELECTORS.builtin.keys() - {"none"}), {}
    for name in sorted(set(TABLES.split()) & set(HALVES["tuning"].split())):
        train = split_table(arguments.data, name, 0)[0][:MAX_SWEEP_ROWS]
        metric = "brier" if is_classification(train) else "mse"
        options = {"selectors": selectors, "models": "linear,rf", "k": K, "folds": 3, "metric": metric, "pick": "best"}
        losses = run_study(train, "target", sweep=True, **options).trials_.groupby("selector")[metric].min()[selectors]
        ratios[name] = losses / losses.min()
    print_header("selector", *ratios, "geometric mean")
    table = pd.DataFrame(ratios)
    for selector, mean in table.apply(geometric_mean, axis=1).sort_values().items():
        print_row(selector, *(f"{ratio:.2f}" for ratio in table.loc[selector]), f"{mean:.3f}")


PARTS = {"peer": print_peer_comparison, "madelon": print_madelon, "selectors": print_selector_losses}


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--only", nargs="*", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seconds", type=float, default=15)
    arguments = parser.parse_args()
    for part in arguments.only:
        PARTS[part](arguments)


if __name__ == "__main__":
    main()
