"""The report's heatmaps. They are HTML tables rather than charts, so that they can be searched, copied and scrolled."""

import math
from dataclasses import dataclass

import numpy as np

from fstrack.records.result import Answer, FeatureSummary, TrialSummary, pivot_selector_by_model
from fstrack.report.labels import format_run_name
from fstrack.utils.formatting import format_number, format_params

MAX_CLASSES = 30


@dataclass(frozen=True)
class Cell:
    text: str = ""
    intensity: float = 0.0  # from 0 (white) to 1
    annotation: str = ""
    tooltip: str = ""
    is_error: bool = False


@dataclass(frozen=True)
class Heatmap:
    columns: list[str]
    rows: list[tuple[str, list[Cell]]]


def build_selector_heatmap(answer: Answer) -> Heatmap | None:
    """Return the best score of each selector and model, or None if there are fewer than 2 pairs."""
    if len(answer.selector_by_model) < 2:
        return None
    # Intensity follows rank rather than value, so that an outlier does not compress the scale.
    values = sorted({summary.value for summary in answer.selector_by_model}, reverse=not answer.greater_is_better)
    intensities = {value: (rank / len(values)) ** 2 for rank, value in enumerate(values, 1)}

    def make_cell(summary: TrialSummary | None) -> Cell:
        if summary is None:
            return Cell("–")
        tooltip = f"{format_run_name(summary)} {format_params(summary.params)}"
        return Cell(format_number(summary.value), intensities[summary.value], f"k={summary.k}", tooltip)

    models, rows = pivot_selector_by_model(answer)
    return Heatmap(models, [(selector, list(map(make_cell, summaries))) for selector, summaries in rows.items()])


def build_confusion_heatmap(counts: np.ndarray, class_names: list[str]) -> Heatmap:
    """Return the confusion matrix `counts`, limited to the `MAX_CLASSES` classes with the most errors."""
    error_counts = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    labels = np.sort(np.argsort(-error_counts, kind="stable")[:MAX_CLASSES]).tolist()

    def make_cell(actual: int, predicted: int) -> Cell:
        count = counts[actual, predicted]
        if not count:
            return Cell("·")
        fraction = count / counts[actual].sum()
        tooltip = f"{fraction:.1%} of {class_names[actual]} predicted as {class_names[predicted]}"
        return Cell(f"{count:,.0f}", math.sqrt(fraction), tooltip=tooltip, is_error=actual != predicted)

    rows = [(class_names[actual], [make_cell(actual, predicted) for predicted in labels]) for actual in labels]
    return Heatmap([name for name, _ in rows], rows)


def build_rank_heatmap(features: list[FeatureSummary]) -> Heatmap:
    """Return the mean rank of each of `features` under each selector."""
    selectors = list(dict.fromkeys(selector for feature in features for selector in feature.ranks))
    max_rank = max([2.0, *(rank for feature in features for rank in feature.ranks.values() if math.isfinite(rank))])

    def make_cell(rank: float) -> Cell:
        if not math.isfinite(rank):
            return Cell("–")
        # Logarithmic: the difference between ranks 1 and 10 matters more than that between 1,000 and 1,010.
        return Cell(f"{rank:,.1f}", 1 - math.log(max(rank, 1), max_rank))

    rows = [(item.name, [make_cell(item.ranks.get(name, math.nan)) for name in selectors]) for item in features]
    return Heatmap(selectors, rows)
