"""Charts of the whole study: its estimates, its trials and the parameter importances."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from fstrack.analysis.leaderboard import find_improving_trials, get_feature_count, get_hyperparameters, has_score
from fstrack.metrics.definitions import Metric
from fstrack.records.result import Answer, HoldoutScore, IntervalEstimate, TrialSummary
from fstrack.records.trial import Trial
from fstrack.report.colors import ACCENT_COLOR, BASELINE_COLOR, MUTED_COLOR, TEXT_COLOR, get_selector_color
from fstrack.report.plotting import (
    Spec,
    escape_label,
    format_tooltip,
    make_axis,
    make_chart,
    make_row_axis,
    make_shape,
    make_trace,
)
from fstrack.utils.formatting import format_count, format_number, format_params

MARKER_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x")
MAX_OPAQUE_TRIALS = 300  # with more trials, markers are fainter so that the lines stay visible
MAX_LINEAR_K = 50
LOG_SCALE = {
    "type": "log",
    "tickvals": [digit * 10**power for power in range(7) for digit in (1, 2, 5)],
    "tickformat": ",d",
}


def build_search_charts(answer: Answer, trials: Sequence[Trial]) -> dict[str, Spec | None]:
    metric = _get_metric(answer)
    scored = sorted((trial for trial in trials if has_score(trial, metric)), key=lambda trial: trial.number)
    return {
        "estimate": _build_estimate_chart(answer),
        "by_k": _build_k_chart(answer, [trial for trial in scored if get_feature_count(trial)]),
        "by_cost": _build_cost_chart(answer, [trial for trial in scored if "feature_cost" in trial.metrics]),
        "progress": _build_progress_chart(answer, scored),
        "importance": _build_importance_chart(answer.importance),
    }


def _get_metric(answer: Answer) -> Metric:
    return Metric(answer.metric, answer.greater_is_better)


def _build_estimate_chart(answer: Answer) -> Spec | None:
    candidates = {"Expected": answer.expected, "Test rows": answer.test, "Nested search": answer.nested}
    estimates = {name: estimate for name, estimate in candidates.items() if estimate}
    if not estimates:
        return None
    traces = [trace for row, item in enumerate(estimates.values()) for trace in _make_interval_traces(row, item)]
    marker = {"size": 10, "color": MUTED_COLOR, "symbol": "circle-open"}
    score = answer.final_metrics.get(answer.metric, answer.picked.value)
    traces.append(make_trace([score], [len(estimates)], format_number(score), marker=marker))
    names = [*estimates, "In the search (optimistic)"]
    if answer.baseline is not None:
        style: Spec = {"mode": "lines", "line": {"color": BASELINE_COLOR, "width": 2, "dash": "dot"}}
        traces.append(make_trace([answer.baseline] * 2, [-1, len(names)], name="Baseline", **style))
    x_axis = make_axis(_format_score_title(answer), fixedrange=True)
    return make_chart(traces, x_axis, make_row_axis(names), 90 + 26 * len(names))


def _make_interval_traces(row: int, estimate: IntervalEstimate | HoldoutScore) -> list[Spec]:
    line, marker = {"color": ACCENT_COLOR, "width": 8}, {"size": 12, "color": ACCENT_COLOR}
    return [
        make_trace([estimate.low, estimate.high], [row, row], mode="lines", line=line, opacity=0.3),
        make_trace([estimate.value], [row], format_number(estimate.value), marker=marker),
    ]


def _build_k_chart(answer: Answer, trials: list[Trial]) -> Spec | None:
    k_values = set(map(get_feature_count, trials))
    if len(k_values) < 2:
        return None
    trials_by_selector = defaultdict(list)
    for trial in trials:
        trials_by_selector[trial.candidate.selector if trial.candidate else ""].append(trial)
    size, opacity = (5, 0.45) if answer.trials.complete > MAX_OPAQUE_TRIALS else (8, 0.75)
    traces = []
    for selector, symbol in zip(sorted(trials_by_selector), cycle(MARKER_SYMBOLS)):
        color = get_selector_color(selector)
        marker = {"color": color, "symbol": symbol, "size": size, "opacity": opacity}
        points, line = _make_score_traces(answer, trials_by_selector[selector], get_feature_count, marker, color)
        points |= {"name": escape_label(selector or "no selector"), "showlegend": True}
        traces += [trace | {"legendgroup": symbol + color} for trace in (points, line)]
    traces.append(_make_highlight(answer.best, "best", "bottom center"))
    if answer.simplest.trial != answer.best.trial:
        traces.append(_make_highlight(answer.simplest, "simplest", "top center"))
    scale = LOG_SCALE if max(k_values) > MAX_LINEAR_K else _get_integer_ticks(max(k_values))
    x_axis = make_axis("Selected features (k)", **scale)
    return _make_score_chart(answer, trials, traces, x_axis, height=440, shapes=_make_tie_band(answer))


def _build_cost_chart(answer: Answer, trials: list[Trial]) -> Spec | None:
    if not trials or not answer.cost_front:
        return None
    marker = {"color": MUTED_COLOR, "size": 7, "opacity": 0.45}
    traces = _make_score_traces(answer, trials, lambda trial: trial.metrics["feature_cost"], marker, ACCENT_COLOR)
    front = [summary.cost for summary in answer.cost_front], [summary.value for summary in answer.cost_front]
    traces.append(make_trace(*front, name="Pareto front", marker={"color": ACCENT_COLOR, "size": 10}))
    return make_chart(
        traces, make_axis("Cost of the features"), make_axis(_format_score_title(answer)), shapes=_make_tie_band(answer)
    )


def _make_score_traces(
    answer: Answer, trials: list[Trial], get_x: Callable[[Trial], float], marker: Spec, line_color: str
) -> list[Spec]:
    """Return a trace with a marker for each of `trials`, and a step line of the best score up to each x."""
    x, scores = list(map(get_x, trials)), _get_scores(answer, trials)
    tooltips = [
        format_tooltip(trial.name, f"{answer.metric} {format_number(score)}", format_params(get_hyperparameters(trial)))
        for trial, score in zip(trials, scores, strict=True)
    ]
    improving = find_improving_trials((trial for trial in trials if trial.is_feasible), _get_metric(answer), get_x)
    steps = dict(zip(map(get_x, improving), _get_scores(answer, improving), strict=True))
    if improving:
        steps[max(x)] = improving[-1].metrics[answer.metric]
    return [
        make_trace(x, scores, tooltips, marker=marker),
        make_trace(list(steps), list(steps.values()), mode="lines", line={"color": line_color, "shape": "hv"}),
    ]


def _make_highlight(summary: TrialSummary, text: str, text_position: str) -> Spec:
    marker = {"symbol": "circle-open", "size": 16, "color": TEXT_COLOR, "line": {"width": 1.5}}
    style: Spec = {"mode": "markers+text", "text": [text], "textposition": text_position, "cliponaxis": False}
    return make_trace([summary.k], [summary.value], marker=marker, **style)


def _make_tie_band(answer: Answer) -> list[Spec]:
    best = answer.best
    if not best.se:
        return []
    limit = best.value - best.se if answer.greater_is_better else best.value + best.se
    style = {"type": "rect", "fillcolor": ACCENT_COLOR, "opacity": 0.09, "line": {"width": 0}, "layer": "below"}
    return [make_shape(0, best.value, 1, limit, xref="paper", **style)]


def _build_progress_chart(answer: Answer, trials: list[Trial]) -> Spec | None:
    if len(trials) < 2:
        return None
    marker = {"color": MUTED_COLOR, "size": 6, "opacity": 0.45}
    traces = _make_score_traces(answer, trials, lambda trial: trial.number, marker, ACCENT_COLOR)
    x_axis = make_axis("Trial", **_get_integer_ticks(trials[-1].number))
    return _make_score_chart(answer, trials, traces, x_axis, height=320)


def _build_importance_chart(importances: dict[str, float]) -> Spec | None:
    if not importances:
        return None
    names = sorted(importances, key=lambda name: -importances[name])
    tooltips = [format_tooltip(name, f"{importances[name]:.0%}") for name in names]
    style = {"type": "bar", "orientation": "h", "marker": {"color": ACCENT_COLOR}, "width": 0.6}
    bars = make_trace([importances[name] for name in names], list(range(len(names))), tooltips, **style)
    x_axis = make_axis("Share of explained variance", tickformat=".0%")
    return make_chart([bars], x_axis, make_row_axis(names), 70 + 30 * len(names))


def _get_scores(answer: Answer, trials: list[Trial]) -> list[float]:
    return [trial.metrics[answer.metric] for trial in trials]


def _format_score_title(answer: Answer) -> str:
    return f"{answer.metric} ({'higher' if answer.greater_is_better else 'lower'} is better)"


def _make_score_chart(answer: Answer, trials: list[Trial], traces: list[Spec], x_axis: Spec, **layout: Any) -> Spec:
    """Return a chart whose initial y range excludes outliers, with an annotation that counts them."""
    y_axis = make_axis(_format_score_title(answer))
    sign = -1 if answer.greater_is_better else 1
    losses = sign * np.array(_get_scores(answer, trials))
    min_loss = losses.min()
    span = 5 * max(np.quantile(losses, 0.75) - min_loss, answer.best.se or 0)
    outlier_count = int((losses > min_loss + span).sum())
    if span and outlier_count:
        y_axis["range"] = sorted([sign * (min_loss - 0.08 * span), sign * (min_loss + span)])
        text = f"Double-click to show {format_count(outlier_count, 'outlier')}"
        anchor = {"xref": "paper", "yref": "paper", "x": 1, "y": int(sign > 0), "showarrow": False}
        layout["annotations"] = [{"text": text, "font": {"color": MUTED_COLOR, "size": 11}, "bgcolor": "#fff"} | anchor]
    return make_chart(traces, x_axis, y_axis, **layout)


def _get_integer_ticks(max_value: int) -> Spec:
    return {"dtick": 1} if max_value <= 15 else {}
