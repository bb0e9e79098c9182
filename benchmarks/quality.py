"""The final model after 30 s against AutoGluon's after 120 s, on held-out rows of the suite.

Both optimize the error or the squared error. AutoGluon's scores are those that `quality_peer.py` stored.
"""

from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from common import make_parser, print_header, print_row, run_study
from quality_peer import SCORES_PATH
from suite import HALVES, ScoreCache, compute_losses, is_classification, split_table


def score_fstrack(directory, name, seed, seconds):
    train, test = split_table(directory, name, seed)
    classify = is_classification(train)
    options = {"metric": "error"} if classify else {"task": "regression"}
    search = run_study(train.drop(columns="target"), train["target"], timeout=seconds, random_state=seed, **options)
    probabilities = (search.predict_proba(test), search.classes_) if classify else ()
    return compute_losses(test["target"], search.predict(test), *probabilities) | {
        "fraction": len(search.best_features_) / (train.shape[1] - 1),
        "trials": len(search.trials_),
    }


def average_results(results):
    return {key: float(np.mean([result[key] for result in results])) for key in results[0]}


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1])
    parser.add_argument("--results", type=Path, help="a JSON file of the fits done so far, to continue a long run")
    arguments = parser.parse_args()
    cache, peer_scores = ScoreCache(arguments.results), ScoreCache(SCORES_PATH).results
    print_header("table", "error or RMSE", "AutoGluon's", "ratio", "log loss ratio", "columns used", "trials")
    ratios, log_loss_ratios, fractions = [], [], []
    for name in HALVES["report"].split():
        score = partial(score_fstrack, arguments.data, name, seconds=arguments.seconds)
        own = average_results(
            [cache.get_or_compute(f"{name} {seed}", partial(score, seed)) for seed in arguments.seeds]
        )
        peer = average_results([peer_scores[f"{name} {seed}"] for seed in arguments.seeds])
        ratios.append(own["loss"] / peer["loss"])
        fractions.append(own["fraction"])
        if "log_loss" in own:
            log_loss_ratios.append(own["log_loss"] / peer["log_loss"])
        log_loss = f"{log_loss_ratios[-1]:.2f}" if "log_loss" in own else ""
        cells = [f"{ratios[-1]:.2f}", log_loss, f"{own['fraction']:.0%}", round(own["trials"])]
        print_row(name, own["loss"], peer["loss"], *cells)
    print(
        f"\nGeometric means: loss {geometric_mean(ratios):.3f}, log loss {geometric_mean(log_loss_ratios):.3f}."
        f" Tables won: {sum(ratio < 1 for ratio in ratios)} of {len(ratios)}. Columns used: {np.mean(fractions):.0%}."
    )


if __name__ == "__main__":
    main()
