"""Seeded synthetic inputs for the report."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from fstrack.records.result import (
    Answer,
    Comparison,
    CurveDominance,
    DataSummary,
    FeatureSummary,
    HoldoutScore,
    Interaction,
    IntervalEstimate,
    SelectedTrial,
    SelectionGain,
    TrialCounts,
    TrialSummary,
)
from fstrack.records.trial import CURVE_GRID, Candidate, ClassResults, Predictions, Trial, ValidationIndex

SELECTORS = ("fscore", "mutual_info", "cmim", "mrmr", "rf_importance")
MODELS = ("cart", "svm", "rf", "linear")
FEATURES = ("alcohol", "malic_acid", "ash", "magnesium", "total_phenols", "flavanoids", "hue", "proline", "od280")
MARKUP_STRINGS = (
    "<script>window.hacked=1</script>",
    '"><img src=x onerror="window.hacked=1">',
    "<b>bold</b> &amp; %{x} {{ 7*7 }}",
    '<a href="#top">link</a><!--',
    "$x^2$ \x00\x1b\ud800\n]]>",
)


def make_class_results(n_classes, skill=20.0):
    rng = np.random.default_rng(0)
    power = 1 / (1 + skill * rng.uniform(0.2, 1, n_classes))
    roc = CURVE_GRID ** power[:, None]
    pr = 1 - 0.7 * CURVE_GRID ** (1 / power[:, None])
    corner = np.argmin(CURVE_GRID**2 + (1 - roc) ** 2, axis=1)
    confusion = rng.poisson(2 / n_classes, (n_classes, n_classes)) + np.diag(rng.integers(20, 60, n_classes))
    precision, recall = confusion.diagonal() / confusion.sum(0), confusion.diagonal() / confusion.sum(1)
    return ClassResults(
        confusion=confusion,
        precision=precision,
        recall=recall,
        specificity=rng.uniform(0.9, 1, n_classes),
        f1=2 * precision * recall / (precision + recall),
        roc_auc=roc.mean(1),
        pr_auc=pr.mean(1),
        bep=CURVE_GRID[np.argmin(abs(pr - CURVE_GRID), axis=1)],
        threshold=rng.uniform(0.2, 0.6, n_classes),
        threshold_fpr=CURVE_GRID[corner],
        threshold_tpr=roc[np.arange(n_classes), corner],
        roc=roc,
        pr=pr,
    )


def remove_class(results, class_index):
    """Return `results` as if no validation row had the class `class_index`."""
    fields = {name: values.copy() for name, values in vars(results).items()}
    for name, values in fields.items():
        values[class_index] = 0 if name == "confusion" else np.nan
    return ClassResults(**fields)


def make_predictions(n_classes, row_count=200):
    rng = np.random.default_rng(0)
    row = np.arange(row_count)
    y_true = rng.integers(n_classes, size=row_count) if n_classes else rng.normal(150, 70, row_count)
    index = ValidationIndex(row, row * 10 // row_count, row * 0, row, y_true, n_classes, 1 if n_classes == 2 else None)
    return Predictions(
        index, y_true if n_classes else 0.6 * y_true + rng.normal(60, 30, row_count), has_probabilities=True
    )


def make_trials(n_classes, n_features, count, metric):
    rng = np.random.default_rng(0)
    shared = make_predictions(n_classes)
    trials = []
    for number in range(count):
        model = MODELS[number % len(MODELS)]
        uses_all_features = number < len(MODELS)
        k = n_features if uses_all_features else int(n_features ** rng.uniform())
        params = (
            {"C": float(rng.lognormal(1, 2)), "gamma": "scale"} if model == "svm" else {"max_depth": number % 9 + 2}
        )
        candidate = Candidate("none" if uses_all_features else str(rng.choice(SELECTORS)), k, model, params)
        error = 0.02 + 0.2 / k**1.5 + 0.03 * k / n_features + 0.05 * (model == "cart") + rng.exponential(0.02)
        metrics = {metric: error, "f1": 1 - error} if n_classes else {metric: 2800 + 9000 * error, "r2": 0.5 - error}
        classes = make_class_results(n_classes, (0.3 + number % 5 / 5) / error) if n_classes else None
        trials.append(Trial(number, candidate, "complete", metrics, predictions=shared, classes=classes))
    return trials


def find_best_per_key(summaries, key):
    return sorted({key(summary): summary for summary in reversed(summaries)}.values(), key=key)


def to_summary(trial, metric):
    candidate = trial.candidate or Candidate(params=trial.objective_params)
    return TrialSummary(
        trial.number,
        "run",
        candidate.selector,
        candidate.k,
        candidate.model,
        candidate.params,
        trial.metrics[metric],
        None,
    )


def make_minimal_answer(trials, metric, data):
    """Return an answer with only the required fields, and the trial summaries, best first."""
    summaries = sorted((to_summary(trial, metric) for trial in trials), key=lambda summary: summary.value)
    best = SelectedTrial(
        **vars(summaries[0]), features=data.features[: summaries[0].k], metrics=trials[summaries[0].trial].metrics
    )
    empty = {name: [] for name in ("tied", "best_by_k", "selector_by_model", "comparisons", "features", "curves")}
    undefined = dict.fromkeys(("expected", "baseline", "signal", "selection_gain", "stability"))
    answer = Answer(
        study="5f0c9d1e" * 4,
        name="wine-brisk-otter",
        experiment_id="1",
        data=data,
        metric=metric,
        greater_is_better=False,
        validation="",
        trials=TrialCounts(len(trials), 0, 0),
        best=best,
        simplest=best,
        pick="best",
        leaderboard=summaries[:10],
        importance={},
        verdict=[f"The best trial has {metric} {best.value:.3f}."],
        **empty,
        **undefined,
    )
    return answer, summaries


def make_custom_objective_study():
    """Return the answer and trials of a custom objective that evaluates no pipeline."""
    points = np.random.default_rng(0).uniform(-3, 3, 20).tolist()
    trials = [Trial(i, None, "complete", {"value": x * x}, objective_params={"x": x}) for i, x in enumerate(points)]
    return make_minimal_answer(trials, "value", DataSummary(0, [], "classification", {}, ""))[0], trials


def make_feature_summaries(features, k):
    rng = np.random.default_rng(0)
    summaries = []
    for rank, name in enumerate(features[: k + 15]):
        ranks = {selector: min(len(features), 1 + rank * rng.lognormal(0, 0.4)) for selector in SELECTORS}
        frequency = min(10, max(0, 7 + 2 * (k - rank) - 2)) / 10 if rank < k else max(0, 3 + k - rank) / 10
        summaries.append(FeatureSummary(name, rank < k, frequency, ranks, {features[-1]: 0.957} if rank == 1 else {}))
    return summaries


def make_study(classes=("1", "2", "7"), features=FEATURES, count=40):
    """Return an answer for a single final model, and its trials. Empty `classes` gives a regression study."""
    metric, features = "error" if classes else "mse", list(features)
    trials = make_trials(len(classes), len(features), count, metric)
    task, positive = "classification" if classes else "regression", classes[1] if len(classes) == 2 else None
    data = DataSummary(200, features, task, dict.fromkeys(classes, 50), "cultivar", positive)
    answer, summaries = make_minimal_answer(trials, metric, data)
    summaries = [replace(summary, se=summary.value / 4) for summary in summaries]
    value, top_numbers = summaries[0].value, [summary.trial for summary in summaries[:4]]
    tied = [summary for summary in summaries if summary.value <= value * 1.25]
    best, simplest = (
        SelectedTrial(**vars(summary), features=features[: summary.k], metrics=trials[summary.trial].metrics)
        for summary in (summaries[0], min(tied, key=lambda summary: summary.k))
    )
    causes = ["ValueError: too few rows", "MemoryError", "ValueError: too few rows"]
    trials += [Trial(count + i, Candidate("cmim", 2, "knn"), "failed", cause=cause) for i, cause in enumerate(causes)]
    trials.append(Trial(count + 3, Candidate("cmim", 1, "cart"), "pruned", cause="behind after 3 folds"))
    curves = [CurveDominance(number, top_numbers[2:] if number == best.trial else [], []) for number in top_numbers]
    answer = replace(
        answer,
        validation="stratified 10-fold",
        trials=TrialCounts(count, 3, 1),
        best=best,
        simplest=simplest,
        expected=IntervalEstimate(value * 1.3, value * 0.6, value * 2.1),
        baseline=0.601 if classes else 7930.0,
        signal=True,
        leaderboard=summaries[:10],
        tied=[summary.trial for summary in tied[1:]],
        uncompared_selectors=["jmi"],
        best_by_k=find_best_per_key(summaries, lambda summary: summary.k),
        selector_by_model=find_best_per_key(summaries, lambda summary: (summary.selector, summary.model)),
        selection_gain=SelectionGain("cmim k=5 svm", "none k=9 svm", "", 0.0123, 0.21, True, True),
        comparisons=[
            Comparison(*pair, "k=5 svm", 0.02 / (i + 1), 0.012 * 3**i if i < 4 else None)
            for i, pair in enumerate(combinations(SELECTORS, 2))
        ],
        features=make_feature_summaries(features, best.k),
        stability=IntervalEstimate(0.83, 0.74, 0.92),
        curves=curves if classes else [],
        importance={"k": 0.52, "model": 0.27, "svm.C": 0.12, "selector": 0.09},
        interactions=[Interaction(features[:2], ["+", "-"], classes[0] if classes else "high", 0.95, 0.88)],
        test=HoldoutScore(value * 1.4, value * 0.5, value * 2.4, 45, {metric: value * 1.4, "f1": 0.9}),
        nested=HoldoutScore(value * 1.5, None, None, 200, {}),
        threshold=0.4172 if positive else None,
        verdict=[
            f"Expect {metric} {value * 1.3:.3f} on new rows.",
            f"{features[0]} leads.",
            "Selection helped little.",
        ],
        model_uri="models:/m-0a1b2c3d",
        snippet='import mlflow\n\nmodel = mlflow.pyfunc.load_model("models:/m-0a1b2c3d")\nmodel.predict(table)',
        command="fstrack run wine.csv --target cultivar --trials 40 --seed 0",
        notices=[f"Took the last column as the target, and filled 3 missing values in {features[1]}."],
    )
    return answer, trials


def make_large_study():
    classes = [f"第{i}类 葡萄酒品种" for i in range(26)]
    return make_study(classes, [f"基因表达量_{'很长的名字' * (i % 4)}_{i}" for i in range(6000)], 1000)


def make_markup_study():
    """Return a study with markup in every field that holds user text."""
    answer, trials = make_study(MARKUP_STRINGS, MARKUP_STRINGS + FEATURES)
    trials[5] = replace(
        trials[5], candidate=Candidate(MARKUP_STRINGS[2], 2, MARKUP_STRINGS[0], {MARKUP_STRINGS[1]: MARKUP_STRINGS[3]})
    )
    trials[-2] = replace(trials[-2], cause=MARKUP_STRINGS[1])
    text_fields = {
        "name": MARKUP_STRINGS[0],
        "snippet": MARKUP_STRINGS[0],
        "command": MARKUP_STRINGS[1],
        "verdict": list(MARKUP_STRINGS),
    }
    data = replace(answer.data, target=MARKUP_STRINGS[1])
    return replace(
        answer,
        data=data,
        uncompared_selectors=list(MARKUP_STRINGS),
        importance=dict.fromkeys(MARKUP_STRINGS, 0.2),
        **text_fields,
    ), trials
