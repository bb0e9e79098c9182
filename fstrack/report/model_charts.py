"""Charts of the final model: the features' importances and effects, and the reliability of its probabilities."""

from itertools import cycle

from fstrack.records.result import Answer, FeatureEffect, Reliability
from fstrack.report.colors import ACCENT_COLOR, PALETTE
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
from fstrack.utils.formatting import format_day, format_number


def build_model_charts(answer: Answer) -> dict[str, Spec | None]:
    values = [value for effect in answer.effects for curve in effect.curves.values() for value in curve]
    margin = 0.05 * (max(values) - min(values)) if values else 0
    # One range for all, so that a steeper curve is a larger effect.
    y_range = [min(values) - margin, max(values) + margin] if margin else None
    charts = {
        f"effect_{index}": _build_effect_chart(answer, item, y_range) for index, item in enumerate(answer.effects)
    }
    return {
        "feature_importance": _build_importance_chart(answer),
        "reliability": _build_reliability_chart(answer.reliability) if answer.reliability else None,
        **charts,
    }


def _build_importance_chart(answer: Answer) -> Spec | None:
    if not (effects := [effect for effect in answer.effects if effect.importance is not None]):
        return None
    tooltips = [format_tooltip(effect.feature, format_number(effect.importance)) for effect in effects]
    style = {"type": "bar", "orientation": "h", "marker": {"color": ACCENT_COLOR}, "width": 0.6}
    bars = make_trace([effect.importance for effect in effects], list(range(len(effects))), tooltips, **style)
    x_axis = make_axis(f"Increase in {'Brier score' if answer.data.classes else 'mse'} when permuted")
    return make_chart([bars], x_axis, make_row_axis([effect.feature for effect in effects]), 70 + 24 * len(effects))


def _build_effect_chart(answer: Answer, effect: FeatureEffect, y_range: list[float] | None) -> Spec:
    x: list = list(effect.values)
    x_axis, mode = make_axis(effect.feature), "lines+markers"
    if effect.kind == "text":
        x, mode = list(range(len(x))), "markers"
        x_axis |= {"tickvals": x, "ticktext": [escape_label(str(value), 14) for value in effect.values]}
    elif effect.kind == "date":
        x, x_axis = list(map(format_day, x)), x_axis | {"type": "date"}
    traces = []
    for (name, curve), color in zip(effect.curves.items(), cycle(PALETTE)):
        style: Spec = {"mode": mode, "marker": {"color": color, "size": 9 if mode == "markers" else 4}}
        style |= {"name": escape_label(name, 14)} if len(effect.curves) > 1 else {}
        traces.append(make_trace(x, curve, [format_tooltip(name, format_number(value)) for value in curve], **style))
    title = answer.data.target if not answer.data.classes else f"P({answer.data.positive or 'class'})"
    return make_chart(traces, x_axis, make_axis(title, range=y_range), 240)


def _build_reliability_chart(reliability: Reliability) -> Spec:
    tooltips = [format_tooltip(f"{count:,} rows") for count in reliability.rows]
    style: Spec = {"mode": "lines+markers", "marker": {"color": ACCENT_COLOR, "size": 8}}
    trace = make_trace(reliability.predicted, reliability.observed, tooltips, **style)
    x_axis, y_axis = (
        make_axis(title, range=[-0.02, 1.02], dtick=0.2) for title in ("Predicted probability", "Observed frequency")
    )
    return make_chart([trace], x_axis, y_axis, shapes=[make_shape(0, 0, 1, 1)])
