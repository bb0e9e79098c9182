"""Charts of out-of-fold predictions: the top classifiers' curves, or the picked regressor's scatter plots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from fstrack.records.result import Answer, CurveDominance
from fstrack.records.trial import ClassResults, Predictions, Trial
from fstrack.report.colors import ACCENT_COLOR, PALETTE
from fstrack.report.plotting import Spec, format_tooltip, make_axis, make_chart, make_shape, make_trace
from fstrack.report.trial_plots import Curves, get_pr_curves, get_roc_curves, sample_predictions
from fstrack.utils.formatting import format_number

MAX_POINTS = 2000


@dataclass(frozen=True)
class TopTrial:
    """A trial whose curves are overlaid."""

    trial: Trial
    results: ClassResults
    dominance: CurveDominance
    color: str

    def aggregate_classes(self, values: np.ndarray) -> np.ndarray:
        predictions = self.trial.predictions
        return self.results.aggregate_classes(values, predictions.validation_index.positive if predictions else None)


def find_top_trials(answer: Answer, trials: Sequence[Trial]) -> list[TopTrial]:
    trials_by_number = {trial.number: trial for trial in trials}
    return [
        TopTrial(trial, trial.classes, dominance, color)
        for dominance, color in zip(answer.curves, cycle(PALETTE))
        if (trial := trials_by_number.get(dominance.trial)) and trial.classes
    ]


def build_prediction_charts(top_trials: list[TopTrial], picked_trial: Trial | None) -> dict[str, Spec | None]:
    if top_trials:
        return {"roc": _build_overlay(top_trials, get_roc_curves), "pr": _build_overlay(top_trials, get_pr_curves)}
    if picked_trial and picked_trial.predictions and not picked_trial.predictions.validation_index.n_classes:
        return _build_regression_charts(picked_trial.predictions)
    return {}


def _build_overlay(top_trials: list[TopTrial], get_curves: Callable[[ClassResults], Curves]) -> Spec | None:
    # Reversed, so that the first trial is drawn on top.
    traces = [trace for top in reversed(top_trials) for trace in _make_curve_traces(top, get_curves(top.results))]
    if not traces:
        return None
    plot = get_curves(top_trials[0].results).plot
    x_axis, y_axis = (make_axis(axis.title, range=[-0.02, 1.02], dtick=0.2) for axis in (plot.x, plot.y))
    return make_chart(traces, x_axis, y_axis, shapes=[make_shape(0, 0, 1, 1)])


def _make_curve_traces(top: TopTrial, curves: Curves) -> list[Spec]:
    x, y = curves.get_points(top.aggregate_classes(curves.values))
    if not len(x):
        return []
    marker_x, marker_y, area = (
        float(top.aggregate_classes(values)) for values in (curves.marker_x, curves.marker_y, curves.area)
    )
    line_tooltip = format_tooltip(top.trial.name, f"{curves.area_name} {format_number(area, 3)}")
    marker_tooltip = format_tooltip(top.trial.name, f"{curves.marker_name} at ({marker_x:.3f}, {marker_y:.3f})")
    marker = {"color": top.color, "size": 10, "line": {"color": "#fff", "width": 1}}
    return [
        make_trace(x.round(4), y.round(4), line_tooltip, mode="lines", line={"color": top.color, "width": 2}),
        make_trace([marker_x], [marker_y], marker_tooltip, marker=marker),
    ]


def _build_regression_charts(predictions: Predictions) -> dict[str, Spec | None]:
    y_true, y_pred, caption = sample_predictions(predictions, MAX_POINTS)
    if not len(y_true):
        return {}
    style = {"name": caption, "hoverinfo": "x+y", "marker": {"color": ACCENT_COLOR, "size": 6, "opacity": 0.45}}
    scatter, residuals = make_trace(y_true, y_pred, None, **style), make_trace(y_pred, y_true - y_pred, None, **style)
    diagonal = make_shape(y_true.min(), y_true.min(), y_true.max(), y_true.max())
    zero_line = make_shape(0, 0, 1, 0, xref="paper")
    predicted_axis = make_axis("Predicted")
    return {
        "predicted": make_chart([scatter], make_axis("Actual"), predicted_axis, shapes=[diagonal]),
        "residuals": make_chart([residuals], predicted_axis, make_axis("Actual − predicted"), shapes=[zero_line]),
    }
