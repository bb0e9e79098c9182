"""An adaptive study against the full sweep of the same selectors and models, with a tenth of its model fits."""

from common import get_table_stem, load_table, make_parser, print_header, print_row, run_study

SPACE = {"selectors": "fscore,mutual_info,cmim,mrmr,rf_importance", "models": "cart,linear,knn,svm,rf"}
TABLES = ["paper/waveform40.csv.gz", "wide/madelon.csv.gz"]
FOLDS = 10


def main():
    arguments = make_parser(__doc__).parse_args()
    print_header("table", "sweep: best ± se", "sweep: fits", "study: best", "study: fits, at most", "within one se")
    for name in TABLES:
        X, y = load_table(arguments.data, name)
        sweep = run_study(X, y, sweep=True, **SPACE)
        # A trial counts as all its folds, even if pruned. The fits after the search add a tenth.
        trial_count = int(len(sweep.trials_) / 10 / 1.1)
        search = run_study(X, y, n_trials=trial_count, prune=True, **SPACE)
        sweep_best, search_best = sweep.answer_.best, search.answer_.best
        print_row(
            get_table_stem(name),
            f"{sweep_best.value:.4f} ± {sweep_best.se:.4f} ({sweep_best.selector} k={sweep_best.k} {sweep_best.model})",
            f"{FOLDS * len(sweep.trials_):,}",
            f"{search_best.value:.4f} ({search_best.selector} k={search_best.k} {search_best.model})",
            f"{FOLDS * (trial_count + trial_count // 10):,}",
            "yes" if search_best.value <= sweep_best.value + sweep_best.se else "no",
        )


if __name__ == "__main__":
    main()
