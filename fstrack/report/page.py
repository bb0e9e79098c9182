"""The report as one self-contained HTML page, and its summary for notebooks."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fstrack.records.comparison import StudyComparison
from fstrack.records.result import Answer
from fstrack.records.trial import ENSEMBLE_NUMBER, Trial, format_trial_name
from fstrack.report.colors import get_selector_color
from fstrack.report.heatmaps import build_confusion_heatmap, build_rank_heatmap, build_selector_heatmap
from fstrack.report.labels import format_run_name, replace_unprintable, truncate_label
from fstrack.report.model_charts import build_model_charts
from fstrack.report.prediction_charts import build_prediction_charts, find_top_trials
from fstrack.report.relevance import group_by_relevance
from fstrack.report.search_charts import build_search_charts
from fstrack.utils.formatting import format_count, format_list, format_number, format_params

MAX_LISTED_FEATURES = 200


def render_report(answer: Answer, trials: Sequence[Trial]) -> str:
    """Render the HTML report. It uses no network, storage or links, so it works in MLflow's sandboxed preview.

    Parameters
    ----------
    answer : Answer
    trials : sequence of Trial
        Charts that need trials are omitted if this is empty.

    Returns
    -------
    str
    """
    by_number = {trial.number: trial for trial in trials}
    picked_trial = by_number.get(ENSEMBLE_NUMBER) or by_number.get(answer.picked.trial)
    trials = [trial for trial in trials if trial.number != ENSEMBLE_NUMBER]
    results = picked_trial.classes if picked_trial and answer.data.classes else None
    top_trials = find_top_trials(answer, trials)
    charts = build_search_charts(answer, trials) | build_prediction_charts(top_trials, picked_trial)
    charts |= build_model_charts(answer)
    return _render_template(
        "report.html",
        answer=answer,
        picked_trial=picked_trial,
        results=results,
        top_trials=top_trials,
        charts={name: chart for name, chart in charts.items() if chart},
        selector_heatmap=build_selector_heatmap(answer),
        confusion=results and build_confusion_heatmap(results.confusion, list(answer.data.classes)),
        ranks=build_rank_heatmap(answer.features[:MAX_LISTED_FEATURES]),
        relevance=group_by_relevance(answer),
        failures=_group_failures(trials),
        plotly_js=_read_plotly_js(),
    )


def render_summary(answer: Answer) -> str:
    """Render the verdict, features and top trials of `answer` as an HTML fragment without scripts."""
    return _render_template("summary.html", answer=answer)


def render_comparison(comparison: StudyComparison) -> str:
    """Render the comparison of two studies as a page without scripts."""
    return _render_template("comparison.html", comparison=comparison)


def compile_templates() -> None:
    """Compile the templates before the first report, because compiling takes longer than rendering."""
    environment = _get_environment()
    for name in environment.list_templates(["html"]):
        environment.get_template(name)


def _group_failures(trials: Sequence[Trial]) -> list[tuple[str, list[int]]]:
    """Return each cause of failure with its trial numbers, most frequent first."""
    numbers_by_cause = defaultdict(list)
    for trial in trials:
        if trial.state == "failed":
            numbers_by_cause[trial.cause].append(trial.number)
    return sorted(numbers_by_cause.items(), key=lambda item: -len(item[1]))


def _render_template(name: str, **context: object) -> str:
    return _get_environment().get_template(name).render(context)


@cache
def _read_plotly_js() -> Markup:
    return Markup((files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"))


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fstrack.report"),
        autoescape=True,
        undefined=StrictUndefined,
        optimized=False,  # a process renders few reports, so optimizing costs more than it saves
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else replace_unprintable(str(value)),
    )
    environment.policies["json.dumps_kwargs"] = {"default": lambda array: array.tolist(), "separators": (",", ":")}
    filters = (
        format_count,
        format_list,
        format_number,
        format_params,
        format_run_name,
        format_trial_name,
        get_selector_color,
        truncate_label,
    )
    environment.filters |= {function.__name__: function for function in filters}
    environment.tests["finite"] = lambda value: value is not None and math.isfinite(value)
    return environment
