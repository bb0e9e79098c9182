"""A methods paragraph for a paper, from a study's settings and results."""

from importlib.metadata import version

from fstrack.analysis.summary import describe_threshold_rule
from fstrack.records.result import Answer
from fstrack.records.study import StudyInfo
from fstrack.records.trial import NO_SELECTOR, REFERENCE_SELECTOR
from fstrack.utils.formatting import format_count, format_list, format_number, format_params

SAMPLER_NAMES = {
    "tpe": "Optuna's tree-structured Parzen estimator",
    "random": "random search",
    "sweep": "a grid at default hyperparameters",
}


def write_methods(answer: Answer, info: StudyInfo) -> str:
    """Return the paragraph, or an empty string for a custom objective, whose pipeline fstrack does not know."""
    if info.custom_objective:
        return ""
    data, pairs = answer.data, answer.selector_by_model
    selectors = sorted({item.selector for item in pairs} - {NO_SELECTOR, REFERENCE_SELECTOR}) or [NO_SELECTOR]
    task = f"classification into {len(data.classes)} classes" if data.classes else "regression"
    sentences = [
        f"We used fstrack {version('fstrack')} to select features and a model for {data.target} ({task}) from "
        f"{data.rows:,} {'weighted ' * info.is_weighted}rows and {format_count(len(data.features), 'feature')}.",
        f"{format_count(answer.trials.complete, 'combination')} of a selector ({format_list(selectors)}), a number of "
        f"features, a model ({format_list(sorted({item.model for item in pairs}))}) and its hyperparameters were "
        f"proposed by {SAMPLER_NAMES.get(info.sampler, info.sampler or 'Optuna')} and scored by {answer.metric} under "
        f"{answer.validation} validation (seed {info.seed}).",
        "Imputation, encoding, scaling and feature ranking were fitted on the training rows of each fold only.",
        _describe_final_model(answer),
    ]
    if answer.reliability and answer.reliability.is_calibrated:
        sentences.append("Its probabilities were recalibrated by logistic scaling of out-of-fold predictions.")
    if answer.threshold is not None:
        sentences.append(f"Its cut-off of {format_number(answer.threshold)} {describe_threshold_rule(answer)}.")
    if expected := answer.expected:
        sentences.append(
            "The score was corrected for the search by bootstrap bias-corrected cross-validation (Tsamardinos, "
            f"Greasidou and Borboudakis 2018): {answer.metric} {format_number(expected.value)}, 95% interval "
            f"{format_number(expected.low)} to {format_number(expected.high)}."
        )
    for score, text in (
        (answer.test, "rows held out from the search"),
        (answer.nested, "rows under nested validation"),
    ):
        if score:
            sentences.append(f"On {score.rows:,} {text}, {answer.metric} was {format_number(score.value)}.")
    if answer.relevance:
        sentences.append(
            "Score tests with Benjamini–Hochberg adjustment found "
            f"{format_count(len(answer.relevant_features), 'feature')} related to the target "
            f"at a false discovery rate of {answer.fdr:g}."
        )
    return " ".join(sentences)


def _describe_final_model(answer: Answer) -> str:
    picked = answer.picked
    features = {
        NO_SELECTOR: "all features",
        REFERENCE_SELECTOR: f"{format_count(picked.k, 'prespecified feature')}",
    }.get(picked.selector, f"the {format_count(picked.k, 'feature')} that {picked.selector} selected in most folds")
    if answer.ensemble is None:
        return (
            f"The final model is {picked.model} ({format_params(picked.params) or 'default settings'}) on {features}."
        )
    models = format_list(dict.fromkeys(member.model for member in answer.ensemble.members))
    return (
        f"The final model is a weighted average of {format_count(len(answer.ensemble.members), 'model')} ({models}) "
        f"on {features}, with weights from greedy ensemble selection (Caruana et al. 2004) on out-of-fold predictions."
    )
