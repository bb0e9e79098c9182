"""Builders of plotly.js specifications. They are plain dicts, because plotly's classes are slow to construct."""

from html import escape
from typing import Any

from fstrack.report.colors import GRID_COLOR, MUTED_COLOR, TEXT_COLOR
from fstrack.report.labels import truncate_label

Spec = dict[str, Any]

REFERENCE_LINE_STYLE = {"color": MUTED_COLOR, "width": 1, "dash": "dash"}


def escape_label(text: str, width: int = 40) -> str:
    """Truncate `text` to `width` and escape it, because plotly interprets tags and entities."""
    return escape(truncate_label(text, width), quote=False)


def format_tooltip(*lines: str) -> str:
    return "<br>".join(escape_label(line, 80) for line in lines if line)


def make_trace(x: Any, y: Any, hovertext: str | list[str] | None = None, **style: Any) -> Spec:
    """Return a scatter trace. `hovertext` is never used as a template, in which plotly would expand `%{...}`."""
    hover = {"hoverinfo": "text", "hovertext": hovertext} if hovertext else {"hoverinfo": "skip"}
    return {"type": "scatter", "mode": "markers", "showlegend": "name" in style, "x": x, "y": y} | hover | style


def make_axis(title: str = "", **options: Any) -> Spec:
    style = {"type": "linear", "gridcolor": GRID_COLOR, "zeroline": False, "automargin": True}
    return {"title": {"text": escape_label(title), "standoff": 10}} | style | options


def make_row_axis(names: list[str]) -> Spec:
    """Label the rows 0, 1, ... from the top. A category axis would merge `names` that are equal after truncation."""
    ticks: Spec = {"tickvals": list(range(len(names))), "ticktext": [escape_label(name, 28) for name in names]}
    return make_axis(range=[len(names) - 0.5, -0.5], showgrid=False, fixedrange=True, ticklabelstandoff=8, **ticks)


def make_shape(x0: float, y0: float, x1: float, y1: float, **options: Any) -> Spec:
    """Return a dashed reference line, unless `options` sets another type."""
    return {"type": "line", "x0": x0, "y0": y0, "x1": x1, "y1": y1, "line": REFERENCE_LINE_STYLE} | options


def make_chart(traces: list[Spec], x_axis: Spec, y_axis: Spec, height: int = 380, **layout: Any) -> Spec:
    defaults = {
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": TEXT_COLOR},
        "margin": {"l": 10, "r": 14, "t": 14, "b": 10},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "itemsizing": "constant"},
        "hovermode": "closest",
        "hoverlabel": {"align": "left"},
    }
    return {"data": traces, "layout": defaults | {"xaxis": x_axis, "yaxis": y_axis, "height": height} | layout}
