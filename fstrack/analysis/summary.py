"""The verdict: an `Answer` summarized in a few sentences."""

import re
from collections import defaultdict

from fstrack.records.result import Answer, HoldoutScore, IntervalEstimate, ReferenceResult
from fstrack.records.trial import REFERENCE_SELECTOR
from fstrack.utils.formatting import format_count, format_list, format_number

HIGH_STABILITY, LOW_STABILITY = 0.75, 0.4  # the bands of Nogueira, Sechidis and Brown
MAX_LISTED_COMPARISONS = 3
SCHEME_PATTERN = re.compile(r"""(forward in|grouped by) ('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|row order)""")


def write_verdict(answer: Answer) -> list[str]:
    """Return the sentences that apply to `answer`, headline first."""
    sentences = [
        _describe_expected_score(answer),
        _describe_ranking(answer),
        _describe_holdout(answer, answer.test, "On {rows:,} test rows held out from the search"),
        _describe_holdout(answer, answer.nested, "With the whole search repeated inside outer folds"),
        _describe_picked_trial(answer),
        _describe_ensemble(answer),
        _describe_simplest_trial(answer),
        _describe_reference(answer),
        _describe_selection_gain(answer),
        _describe_stability(answer),
        _describe_relevance(answer),
        _describe_selectors(answer),
        _describe_uncompared_selectors(answer),
        _describe_threshold(answer),
    ]
    return [sentence for sentence in sentences if sentence]


def _format_range(estimate: IntervalEstimate | HoldoutScore | ReferenceResult) -> str:
    return f"{format_number(estimate.low)} to {format_number(estimate.high)}"


def _describe_new_rows(validation: str) -> str:
    """Describe the rows that the scheme named by `validation` imitates."""
    if not (match := SCHEME_PATTERN.search(validation)):
        return "new rows"
    return f"new rows {'that come later in' if match[1] == 'forward in' else 'from unseen groups of'} {match[2]}"


def _describe_expected_score(answer: Answer) -> str:
    expected, baseline = answer.expected, format_number(answer.baseline)
    if expected is None:
        return f"There is no estimate for new rows; the best {answer.metric} of a search is optimistic."
    rule, has_level, level = (answer.threshold_rule or "").partition("=")
    condition = f" at {rule} {level}" if has_level else ""
    reference = answer.baseline_name
    sentence = (
        f"Expect {answer.metric} {format_number(expected.value)}{condition} on {_describe_new_rows(answer.validation)} "
        f"(95% interval {_format_range(expected)})"
    )
    if answer.baseline is None:
        return f"{sentence}."
    if answer.signal:
        return f"{sentence}, against {baseline} for {reference}."
    prefix = "No signal was found. " if answer.signal is False else ""
    return f"{prefix}{sentence}, which is not clearly better than {baseline} for {reference}."


def _describe_ranking(answer: Answer) -> str:
    ranking = answer.ranking
    if ranking is None or answer.signal is False:
        return ""
    name = "ROC AUC" if ranking.metric == "roc_auc" else "Spearman correlation"
    return (
        f"The features do carry signal: the trials rank the rows better than chance ({name} "
        f"{format_number(ranking.value)}, 98% interval {_format_range(ranking)})."
    )


def _describe_holdout(answer: Answer, score: HoldoutScore | None, template: str) -> str:
    if score is None:
        return ""
    interval = "" if score.low is None else f" ({_format_range(score)})"
    return f"{template.format(rows=score.rows)}, {answer.metric} is {format_number(score.value)}{interval}."


def _describe_picked_trial(answer: Answer) -> str:
    picked, feature_count = answer.picked, len(answer.data.features)
    score = f"{answer.metric} {format_number(picked.value)}"
    if not picked.model:
        return f"The best of {answer.trials.complete} trials is trial {picked.trial}, with {score}."
    features = f"all {feature_count:,} features"
    if picked.k < feature_count:
        source = "your own list" if picked.selector == REFERENCE_SELECTOR else f"selected by {picked.selector}"
        features = f"{picked.k:,} of {feature_count:,} features, {source}"
    features += "" if picked.cost is None else f", at a feature cost of {picked.cost:g}"
    subject = "The simplest trial that ties with the best" if answer.pick == "simplest" else "The best trial"
    subject = f"The picked trial, number {picked.trial}," if answer.chosen else subject
    return f"{subject} is {picked.model} on {features}; its cross-validated {score} is optimistic."


def _describe_ensemble(answer: Answer) -> str:
    if answer.ensemble is None:
        return ""
    weights: dict[str, float] = defaultdict(float)
    for member in answer.ensemble.members:
        weights[member.model] += member.weight
    shares = format_list(f"{name} {weights[name]:.0%}" for name in sorted(weights, key=lambda name: -weights[name]))
    names = dict.fromkeys([answer.metric, *(["brier"] if answer.data.classes else [])])
    scores = " and ".join(f"{name} {format_number(answer.ensemble.metrics[name])}" for name in names)
    references = " and ".join(format_number(answer.best.metrics.get(name)) for name in names)
    return (
        f"The final model is an ensemble on those features ({shares}), with {scores} against that trial's {references}."
    )


def _describe_reference(answer: Answer) -> str:
    reference = answer.reference
    if reference is None:
        return ""
    sentence = (
        f"Your list of {format_count(reference.k, 'feature')} scores {answer.metric} "
        f"{format_number(reference.value)} with {reference.model}"
    )
    if reference.difference is None:
        return f"{sentence}."
    outcome = {"search": "the search is better", "reference": "your list is better", None: "neither is clearly better"}
    return (
        f"{sentence}; {outcome[reference.better]} (search minus list {format_number(reference.difference)}, "
        f"95% interval {_format_range(reference)})."
    )


def _describe_simplest_trial(answer: Answer) -> str:
    simplest = answer.simplest
    if answer.pick == "simplest" or simplest.trial == answer.best.trial:
        return ""
    margin = "one standard error" if answer.tolerance is None else f"{100 * answer.tolerance:g}%"
    cost = "" if simplest.cost is None else f" at a feature cost of {simplest.cost:g}"
    return (
        f"{simplest.k:,} {'feature does' if simplest.k == 1 else 'features do'} as well{cost}, within {margin}: "
        f"{simplest.model} with {simplest.selector} scores {format_number(simplest.value)}."
    )


def _describe_selection_gain(answer: Answer) -> str:
    comparison = answer.selection_gain
    if comparison is None:
        return ""
    if comparison.gain == 0:
        return "Selecting features tied with keeping them all."
    margin = format_number(comparison.gain) + ("" if comparison.clear else ", which could be chance")
    if comparison.selection_won:
        return f"Selecting features beat keeping them all by {margin}."
    if comparison.same_params:
        return f"With the same model and hyperparameters, keeping all features beat selecting by {margin}."
    return (
        f"The best trial on all features beat the best that selects by {margin}; "
        "their models or hyperparameters differ, so this does not show that selection is the cause."
    )


def _describe_stability(answer: Answer) -> str:
    if answer.stability is None:
        return ""
    value = answer.stability.value
    overlap = (
        "mostly the same"
        if value >= HIGH_STABILITY
        else "partly the same"
        if value >= LOW_STABILITY
        else "mostly different"
    )
    return f"The training folds selected {overlap} features (stability {value:.2f})."


def _describe_relevance(answer: Answer) -> str:
    if not answer.relevance:
        return ""
    relevant, rate = set(answer.relevant_features), f"at a false discovery rate of {answer.fdr:g}"
    if not relevant:
        return f"No individual feature has evidence of a relation to the target {rate}."
    return (
        f"{len(relevant):,} of {len(answer.relevance):,} features {'is' if len(relevant) == 1 else 'are'} related to "
        f"the target {rate}; the model uses {len(relevant.intersection(answer.picked.features)):,} of these."
    )


def _describe_selectors(answer: Answer) -> str:
    if not answer.comparisons:
        return ""
    first = answer.comparisons[0]
    ties = [item.worse for item in answer.comparisons if item.better == first.better and item.gain == 0]
    wins = [f"{item.better} beat {item.worse}" for item in answer.comparisons if item.clear]
    clauses = [f"{format_list([first.better, *ties[:-1]])} and {ties[-1]} tied"] if ties else []
    if any(item.gain for item in answer.comparisons):
        clauses.append(format_list(wins, MAX_LISTED_COMPARISONS) or "no selector was clearly better than another")
    return f"At {first.setting}, {'; '.join(clauses)}."


def _describe_uncompared_selectors(answer: Answer) -> str:
    names = answer.uncompared_selectors
    return f"Not compared with the other selectors at equal settings: {', '.join(names)}." if names else ""


def _describe_threshold(answer: Answer) -> str:
    if answer.threshold is None:
        return ""
    metrics = ", ".join(
        f"{name} {format_number(answer.final_metrics.get(name))}" for name in ("recall", "specificity", "precision")
    )
    return (
        f"The model predicts {answer.data.positive} at a probability of {format_number(answer.threshold)} or more, "
        f"which {describe_threshold_rule(answer)}; the scores above use the same threshold setting ({metrics})."
    )


def describe_threshold_rule(answer: Answer) -> str:
    """Return a clause about the cut-off, such as "optimizes f1"."""
    rule, _, level = (answer.threshold_rule or "").partition("=")
    if level:
        return f"gives a {rule} of {level}"
    objective = "the cost of errors" if "cost" in answer.final_metrics else answer.metric
    clauses = {"roc": "is nearest the ROC curve's corner", "bep": "equalizes precision and recall"}
    return (clauses | {"metric": f"is tuned for {objective}"}).get(rule, "was set in advance")
