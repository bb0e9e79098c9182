"""The SVG plots that are logged with each trial."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fstrack.records.trial import CURVE_GRID, ClassResults, Predictions, Trial
from fstrack.report.colors import ACCENT_COLOR, MUTED_COLOR, PALETTE
from fstrack.report.labels import truncate_label
from fstrack.report.svg import PLOT_SIZE, RIGHT, TOP, Axis, Plot, draw_text

DASH_PATTERNS = ("none", "7 3", "2 3")
MAX_CLASSES = len(PALETTE) * len(DASH_PATTERNS)
LEGEND_WIDTH = 290
MAX_POINTS = 600
MUTED_STYLE = f'fill="{MUTED_COLOR}"'


@dataclass(frozen=True, eq=False)
class Curves:
    """ROC or precision-recall curves. Each array has one row per class."""

    title: str
    plot: Plot
    values: np.ndarray  # on CURVE_GRID
    area_name: str
    area: np.ndarray
    marker_name: str
    marker_x: np.ndarray
    marker_y: np.ndarray
    includes_origin: bool

    def get_points(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return x and y of the finite `values`. The grid cannot represent a ROC curve's vertical first segment."""
        is_finite = np.isfinite(values)
        origin = [0.0] if self.includes_origin and is_finite.any() else []
        return np.concatenate([origin, CURVE_GRID[is_finite]]), np.concatenate([origin, values[is_finite]])


def get_roc_curves(results: ClassResults) -> Curves:
    plot = Plot(Axis("False-positive rate"), Axis("True-positive rate"))
    marker = "ROC-optimal threshold", results.threshold_fpr, results.threshold_tpr
    return Curves("ROC", plot, results.roc, "AUC", results.roc_auc, *marker, includes_origin=True)


def get_pr_curves(results: ClassResults) -> Curves:
    plot = Plot(Axis("Recall"), Axis("Precision"))
    marker = "break-even point", results.bep, results.bep
    return Curves("Precision–recall", plot, results.pr, "Area", results.pr_auc, *marker, includes_origin=False)


def render_trial_plots(trial: Trial, class_names: Sequence[str]) -> dict[str, str]:
    """Return SVG documents by file name: a classifier's curves, a regressor's scatter plots, or none."""
    name = truncate_label(trial.name, 44)
    if trial.classes is not None:
        return {
            "roc.svg": _render_curves(get_roc_curves(trial.classes), class_names, name),
            "pr.svg": _render_curves(get_pr_curves(trial.classes), class_names, name),
        }
    if trial.predictions is not None and not trial.predictions.validation_index.n_classes:
        return _render_regression_plots(trial.predictions, name)
    return {}


def sample_predictions(predictions: Predictions, max_rows: int) -> tuple[np.ndarray, np.ndarray, str]:
    """Return y_true and y_pred of at most `max_rows` rows, the same rows for every trial, and a caption."""
    row_count = len(predictions.y_pred)
    rows = np.arange(row_count)
    if row_count > max_rows:  # random, because a fixed stride could alias with a period in the data
        rows = np.random.default_rng(0).choice(row_count, max_rows, replace=False)
    y_true, y_pred = predictions.validation_index.y_true[rows], predictions.y_pred[rows]
    is_finite = np.isfinite(y_true) & np.isfinite(y_pred)
    count = f"{is_finite.sum():,} of {row_count:,}" if is_finite.sum() < row_count else f"{row_count:,}"
    return y_true[is_finite], y_pred[is_finite], f"{count} out-of-fold predictions"


def _render_curves(curves: Curves, class_names: Sequence[str], trial_name: str) -> str:
    labels = np.sort(np.argsort(curves.area, kind="stable")[:MAX_CLASSES])
    caption = f"One-vs-rest. Dots: {curves.marker_name}."
    if len(labels) < len(class_names):
        caption += f" Only the {len(labels)} of {len(class_names):,} classes with the smallest area are drawn."
    elements = [
        curves.plot.draw_reference_line(0, 1),
        _draw_legend_row(TOP + 4, "Class", curves.area_name, MUTED_STYLE),
    ]
    row_height = min(20, PLOT_SIZE // len(labels) + 1)
    for row, label in enumerate(labels):
        elements.append(_draw_class_curve(curves, label, class_names[label], row, TOP + 4 + row_height * (row + 1)))
    return curves.plot.render_document(f"{curves.title}: {trial_name}", caption, "".join(elements), LEGEND_WIDTH)


def _draw_class_curve(curves: Curves, label: int, name: str, style_index: int, legend_y: int) -> str:
    x, y = curves.get_points(curves.values[label])
    if not len(x):
        return _draw_legend_row(legend_y, name, "undefined", MUTED_STYLE)
    dash_index, color_index = divmod(style_index, len(PALETTE))
    color, area = PALETTE[color_index], curves.area[label]
    stroke = f'stroke="{color}" stroke-width="1.8" stroke-dasharray="{DASH_PATTERNS[dash_index]}"'
    marker = curves.marker_x[[label]], curves.marker_y[[label]]
    return (
        curves.plot.draw_line(x, y, stroke)
        + (curves.plot.draw_points(*marker, 4.5, f'fill="{color}" stroke="#fff"') if np.isfinite(marker).all() else "")
        + f'<path d="M{RIGHT + 18} {legend_y - 4}h24" {stroke}/>'
        + _draw_legend_row(legend_y, name, f"{area:.3f}" if np.isfinite(area) else "–")
    )


def _draw_legend_row(y: int, name: str, area: str, style: str = "") -> str:
    name_element = draw_text(RIGHT + 50, y, truncate_label(name, 26), style)
    return name_element + draw_text(RIGHT + LEGEND_WIDTH + 12, y, area, f'text-anchor="end" {style}')


def _render_regression_plots(predictions: Predictions, trial_name: str) -> dict[str, str]:
    y_true, y_pred, caption = sample_predictions(predictions, MAX_POINTS)
    residuals, all_values = y_true - y_pred, np.concatenate([y_true, y_pred])
    scatter = Plot(Axis.from_values("Actual", all_values), Axis.from_values("Predicted", all_values))
    residual_axis = Axis.from_values("Actual − predicted", np.append(residuals, -residuals))
    residual_plot = Plot(Axis.from_values("Predicted", y_pred), residual_axis)
    style = f'fill="{ACCENT_COLOR}" fill-opacity="0.45"'
    diagonal = scatter.draw_reference_line(scatter.y.low, scatter.y.high)
    scatter_body = scatter.draw_points(y_true, y_pred, 2.8, style) + diagonal
    residual_body = residual_plot.draw_points(y_pred, residuals, 2.8, style) + residual_plot.draw_reference_line(0, 0)
    return {
        "predicted.svg": scatter.render_document(f"Predictions: {trial_name}", caption, scatter_body),
        "residuals.svg": residual_plot.render_document(f"Residuals: {trial_name}", caption, residual_body),
    }
