from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fstrack.records.trial import CURVE_GRID, Candidate, Trial
from fstrack.report.svg import BOTTOM, LEFT, PLOT_SIZE
from fstrack.report.trial_plots import render_trial_plots
from tests.report.studies import MARKUP_STRINGS, make_class_results, make_predictions, remove_class


def render_plots(names=(), **fields):
    trial = Trial(7, Candidate("fscore", 3, "svm"), "complete", **fields)
    return {name: ElementTree.fromstring(svg.encode()) for name, svg in render_trial_plots(trial, names).items()}


def get_texts(figure):
    return [element.text for element in figure.findall(".//{*}text")]


def to_unit_coordinates(pixels):
    return (np.array(pixels, dtype=float) - [LEFT, BOTTOM]) / [PLOT_SIZE, -PLOT_SIZE]


def get_curves(figure):
    """Return the points of each polyline except the diagonal."""
    lines = figure.findall(".//{*}polyline")[1:]
    return [to_unit_coordinates([point.split(",") for point in line.get("points").split()]) for line in lines]


def get_points(figure):
    return to_unit_coordinates([(dot.get("cx"), dot.get("cy")) for dot in figure.findall(".//{*}circle")])


def test_roc_plot_has_curve_area_and_threshold_per_class():
    results = make_class_results(3)
    results.roc[:, 0] = 0.3
    roc = render_plots(["1", "2", "7"], classes=results)["roc.svg"]
    for curve, values in zip(get_curves(roc), results.roc, strict=True):
        np.testing.assert_allclose(curve, [(0, 0), *zip(CURVE_GRID, values, strict=True)], atol=1e-3)
    np.testing.assert_allclose(get_points(roc).T, [results.threshold_fpr, results.threshold_tpr], atol=1e-3)
    assert get_texts(roc)[-2:] == ["7", f"{results.roc_auc[2]:.3f}"]


def test_pr_plot_marks_break_even_points():
    results = make_class_results(2)
    pr = render_plots(["no", "yes"], classes=results)["pr.svg"]
    np.testing.assert_allclose([curve[:, 1] for curve in get_curves(pr)], results.pr, atol=1e-3)
    np.testing.assert_allclose(get_points(pr).T, [results.bep, results.bep], atol=1e-3)


@pytest.mark.parametrize("name", ["roc.svg", "pr.svg"])
def test_class_without_curve_is_labeled_undefined(name):
    figure = render_plots(["a", "b", "c"], classes=remove_class(make_class_results(3), 2))[name]
    assert get_texts(figure)[-2:] == ["c", "undefined"]
    assert len(get_curves(figure)) == len(get_points(figure)) == 2


def test_line_styles_are_distinct_for_26_classes():
    roc = render_plots([f"类别{i}" for i in range(26)], classes=make_class_results(26))["roc.svg"]
    assert len({(line.get("stroke"), line.get("stroke-dasharray")) for line in roc.findall(".//{*}polyline")[1:]}) == 26
    assert max(float(text.get("y")) for text in roc.findall(".//{*}text")) < float(roc.get("height"))


def test_roc_plot_keeps_classes_with_smallest_area():
    results = make_class_results(500)
    roc = render_plots([f"c{i}" for i in range(500)], classes=results)["roc.svg"]
    assert len(get_curves(roc)) == 27
    assert f"c{results.roc_auc.argmin()}" in get_texts(roc)
    assert "27 of 500" in get_texts(roc)[1]


@settings(max_examples=30, deadline=None, database=None, derandomize=True)
@given(st.sampled_from(MARKUP_STRINGS) | st.lists(st.integers(0, 0xFFFF).map(chr)).map("".join))
def test_class_names_are_escaped(name):
    roc = render_plots([name, "<script>"], classes=make_class_results(2))["roc.svg"]
    assert "<script>" in get_texts(roc)
    assert {element.tag.split("}")[1] for element in roc.iter()} <= {
        "svg",
        "title",
        "rect",
        "text",
        "path",
        "polyline",
        "g",
        "circle",
    }


def test_underprediction_is_below_diagonal_with_positive_residuals():
    exact = make_predictions(0)
    plots = render_plots(predictions=replace(exact, y_pred=exact.validation_index.y_true - 20))
    assert list(plots) == ["predicted.svg", "residuals.svg"]
    actual, predicted = get_points(plots["predicted.svg"]).T
    assert (predicted < actual).all()
    assert (get_points(plots["residuals.svg"])[:, 1] > 0.5).all()


def test_scatter_plot_sampling_is_deterministic():
    first, second = (render_plots(predictions=make_predictions(0, 50_000))["predicted.svg"] for _ in range(2))
    np.testing.assert_array_equal(get_points(first), get_points(second))
    assert f"{len(get_points(first))} of 50,000 out-of-fold predictions" in get_texts(first)


@pytest.mark.parametrize("values", [[0, 0], [5, 5], [1e-12, 2e-12], [-1e30, 1e30], [1, np.inf], [np.nan, 1]])
def test_degenerate_values_stay_inside_axes(values):
    predictions, values = make_predictions(0, 2), np.array(values, dtype=float)
    for figure in render_plots(
        predictions=replace(
            predictions, validation_index=replace(predictions.validation_index, y_true=values), y_pred=values
        )
    ).values():
        assert len(get_points(figure)) == np.isfinite(values).sum()
        assert (abs(get_points(figure) - 0.5) < 0.5).all()


def test_trial_without_results_has_no_plots():
    assert render_plots() == render_plots(["a", "b"], predictions=make_predictions(2)) == {}
