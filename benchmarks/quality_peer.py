"""Score AutoGluon on the suite, and keep the scores for `quality.py`.

It needs a Python 3.13 environment with `autogluon.tabular[lightgbm,catboost]` and `xgboost-cpu<3.4`. Without torch,
AutoGluon trains no neural network.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

from suite import HALVES, ScoreCache, compute_losses, is_classification, split_table

SECONDS = 120
SCORES_PATH = Path(__file__).parent / "scores" / "autogluon.json"


def score_autogluon(directory, name, seed):
    from autogluon.tabular import TabularPredictor

    train, test = split_table(directory, name, seed)
    task = {} if is_classification(train) else {"problem_type": "regression"}
    with tempfile.TemporaryDirectory() as model_directory:
        start_time = time.perf_counter()
        predictor = TabularPredictor("target", path=model_directory, verbosity=0, **task).fit(
            train,
            presets="best_quality_v150",
            time_limit=SECONDS,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        seconds = round(time.perf_counter() - start_time)
        if task:
            return compute_losses(test["target"], predictor.predict(test)) | {"seconds": seconds}
        probabilities = predictor.predict_proba(test)
        y_pred = predictor.predict_from_proba(probabilities)
        return compute_losses(test["target"], y_pred, probabilities, probabilities.columns) | {"seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of public tables")
    parser.add_argument("--tables", nargs="*", default=HALVES["report"].split())
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1])
    arguments = parser.parse_args()
    cache = ScoreCache(SCORES_PATH)
    for seed in arguments.seeds:
        for name in arguments.tables:
            scores = cache.get_or_compute(f"{name} {seed}", partial(score_autogluon, arguments.data, name, seed))
            print(name, seed, scores, flush=True)


if __name__ == "__main__":
    main()
