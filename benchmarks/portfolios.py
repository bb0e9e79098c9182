"""What each candidate adds to a greedy ensemble on all columns, on the tuning half of the suite.

Out-of-fold and test predictions are stored in --cache, so other portfolios and ensembling rules need no refit.
"""

import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from common import make_parser, print_header, print_row
from joblib import Memory, Parallel, delayed
from suite import HALVES, compute_losses, split_table

from fstrack.config.settings import Settings
from fstrack.data.target import encode_target
from fstrack.evaluation.ensemble import select_ensemble
from fstrack.records.trial import Predictions
from fstrack.search.plan import plan_study
from fstrack.serving import assemble_model, describe_training_rows, fit_member
from fstrack.study.python_interface import load_arguments

MAX_TRAINING_ROWS = 2_500
EXCLUDED_TABLES = ("pcmac", "lung", "anneal")  # too wide for all columns, or with too few errors for a ratio
BASE = {name: (name, {}) for name in ("linear", "knn", "svm", "rf", "boosting")}
SLOW_BOOSTING = {"n_estimators": 300, "learning_rate": 0.03, "num_leaves": 24}
ADDITIONS = {
    "extra_trees": ("extra_trees", {}),
    "mlp": ("mlp", {}),
    "boosting, low rate": ("boosting", SLOW_BOOSTING),
    "boosting, random thresholds": ("boosting", SLOW_BOOSTING | {"learning_rate": 0.05, "extra_trees": True}),
}


def plan_table(directory, name):
    train, test = split_table(directory, name, 0)
    settings = Settings(folds=4, models="linear,knn,svm,rf,boosting,extra_trees,mlp", threshold="none")
    return plan_study(
        load_arguments(train[:MAX_TRAINING_ROWS], "target", None, settings, settings.column_roles), settings
    ), test


def predict_candidate(directory, name, model_name, overrides):
    """Return the out-of-fold outputs, the folds' mean outputs on the test rows, and the CPU seconds."""
    plan, test = plan_table(directory, name)
    space, features, start_time = plan.space, np.arange(plan.dataset.X.shape[1]), time.process_time()
    params, model = (
        space.make_candidate(space.get_initial_params(model_name)).params | overrides,
        space.models[model_name],
    )
    build, validation_outputs, test_outputs = partial(model.build_estimator, space.problem, params, 0), [], []
    for index, (_, rows) in enumerate(plan.splits.pairs):
        fold = plan.context.get_preprocessed(index, 1.0)
        member = fit_member(fold, features, build, model.get_inputs(params), calibrate=True)
        fitted, output = assemble_model(fold, features, [member]), bool(space.problem.n_classes)
        describe_training_rows(fitted, fold)
        validation_outputs.append(fitted.predict_encoded(plan.dataset.get_columns(rows, features))[output])
        test_outputs.append(fitted.predict_outputs(test, force=True, notify=lambda notice: None)[output])
    return np.concatenate(validation_outputs), np.mean(test_outputs, axis=0), time.process_time() - start_time


def score_ensemble(plan, test, results):
    index, y = plan.splits.validation_index, encode_target(test["target"], plan.dataset.schema)
    candidates = [
        Predictions(index, outputs.argmax(1), outputs, True) if index.n_classes else Predictions(index, outputs)
        for outputs, _, _ in results
    ]
    outputs = np.tensordot(select_ensemble(candidates)[0], [result[1] for result in results], 1)
    if index.n_classes:
        return compute_losses(y, outputs.argmax(1), outputs, np.arange(index.n_classes))
    return compute_losses(y, outputs)


def score_table(directory, name, predict):
    """Return the losses of each portfolio, and the seconds of its additions, over those of the base portfolio."""
    plan, test = plan_table(directory, name)
    results = {title: predict(directory, name, *candidate) for title, candidate in (BASE | ADDITIONS).items()}
    base, ratios = [results[title] for title in BASE], {}
    base_losses = score_ensemble(plan, test, base)
    for title, additions in ({title: [title] for title in ADDITIONS} | {"all": list(ADDITIONS)}).items():
        losses = score_ensemble(plan, test, base + [results[addition] for addition in additions])
        seconds = sum(results[addition][2] for addition in additions) / sum(result[2] for result in base)
        ratios[title] = {key: losses[key] / base_losses[key] for key in losses} | {"seconds": seconds}
    return ratios


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "fstrack-portfolios")
    arguments = parser.parse_args()
    predict = Memory(arguments.cache, verbose=0).cache(predict_candidate)
    names = [name for name in HALVES["tuning"].split() if name not in EXCLUDED_TABLES]
    tables = Parallel(-1)(delayed(score_table)(arguments.data, name, predict) for name in names)
    print_header("added to " + ", ".join(BASE), "error or RMSE", "log loss", "added time")
    for title in tables[0]:
        keys = ("loss", "log_loss", "seconds")
        print_row(title, *(f"{geometric_mean(t[title][key] for t in tables if key in t[title]):.3f}" for key in keys))


if __name__ == "__main__":
    main()
