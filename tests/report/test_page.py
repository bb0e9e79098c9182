import json
import re
import subprocess
import sys
from dataclasses import replace
from html import unescape

import numpy as np
import pytest

from fstrack.records.result import Comparison, FeatureSummary
from fstrack.report import heatmaps
from fstrack.report.page import render_report, render_summary
from tests.report.studies import (
    MARKUP_STRINGS,
    make_custom_objective_study,
    make_markup_study,
    make_study,
    remove_class,
)


def extract_text(html):
    return " ".join(unescape(re.sub("<[^>]*>", " ", html)).split())


class Report:
    def __init__(self, answer, trials):
        html = render_report(answer, trials)
        self.markup = html[: html.index("<script>")]
        sections = re.findall(r'<section id="(\w+)"[^>]*>(.*?)</section>', self.markup, re.DOTALL)
        self.sections = {name: extract_text(body) for name, body in sections}
        self.charts = json.JSONDecoder().raw_decode(html.rpartition("const charts = ")[2])[0]
        assert set(re.findall(r'id="chart-(\w+)"', self.markup)) == set(self.charts)


def test_report_sections_show_answer_fields():
    answer, trials = make_study(("no", "yes"))
    sections = Report(answer, trials).sections
    expected, simplest = answer.expected, answer.simplest
    expected_text = {
        "verdict": [
            f"{expected.value:.4f} 95% interval {expected.low:.4f} to {expected.high:.4f} Baseline 0.6010",
            f"Test rows {answer.test.value:.4f} 45 held-out rows",
            f"Nested search {answer.nested.value:.4f}",
            *answer.notices,
        ],
        "leaderboard": [f"{len(answer.tied)} trials tied", *(f"{e.value:.4f} {e.se:.4f}" for e in answer.leaderboard)],
        "size": [
            ", ".join(simplest.features),
            "none k=9 svm 0.0123 0.210 could be chance",
            f"{answer.best_by_k[0].value:.4f}",
        ],
        "selectors": [
            "fscore is ahead of mutual_info k=5 svm 0.0200 0.012 clear",
            "– not testable",
            f"{answer.best.value:.4f} k=",
        ],
        "curves": ["positive class, yes", ", ".join(f"t{n:02d}" for n in answer.curves[0].roc_encloses)],
        "classes": [f"yes positive 50 {trials[answer.best.trial].classes.precision[1]:.3f}"],
        "features": [
            "the consensus of the training folds",
            "Stability 0.83",
            "alcohol 100% 1.0",
            "malic_acid od280 0.96",
            "alcohol is high and malic_acid is low",
        ],
        "search": ["2 ValueError: too few rows t40, t42 1 MemoryError t41"],
        "use": [
            "at least 0.4172",
            "use the same threshold setting",
            answer.command,
            'load_model("models:/m-0a1b2c3d")',
            "Metric In the search Test rows error",
        ],
    }
    assert list(sections) == list(expected_text)
    assert sections["verdict"].startswith(" ".join(answer.verdict))
    assert [(name, part) for name, parts in expected_text.items() for part in parts if part not in sections[name]] == []


def test_class_scores_come_from_picked_trial():
    answer, trials = make_study()
    simplest = trials[answer.simplest.trial]
    assert simplest.number != answer.best.trial
    section = Report(replace(answer, pick="simplest"), trials[::-1]).sections["classes"]
    assert simplest.name in section
    assert f"{simplest.classes.roc_auc[0]:.3f}" in section
    assert "predicted → 1 2 7" in section


@pytest.mark.parametrize(("classes", "rows"), [(("no", "yes"), [1]), (("1", "2", "7"), [0, 1, 2])])
def test_curve_overlay_uses_positive_class_or_mean(classes, rows):
    answer, trials = make_study(classes)
    traces = Report(answer, trials).charts["pr"]["data"]
    results = trials[answer.curves[0].trial].classes
    assert len(traces) == 2 * len(answer.curves)
    np.testing.assert_allclose(traces[-2]["y"], results.pr[rows].mean(axis=0), atol=1e-4)
    assert traces[-1]["x"] == traces[-1]["y"] == pytest.approx([results.bep[rows].mean()])


def test_threshold_on_decision_values_is_labeled():
    answer, trials = make_study(("no", "yes"))
    assert "decision value" not in Report(answer, trials).markup
    trials = [replace(t, predictions=t.predictions and replace(t.predictions, has_probabilities=False)) for t in trials]
    sections = Report(answer, trials).sections
    assert "decision value" in sections["curves"]
    assert "decision value" in sections["classes"]


def test_undefined_curves_are_omitted():
    answer, trials = make_study(("no", "yes"))
    sections = Report(answer, [replace(t, classes=t.classes and remove_class(t.classes, 1)) for t in trials]).sections
    assert "curves" not in sections
    assert "yes positive 50 – – –" in sections["classes"]


def test_regression_report_has_scatter_plots_and_no_curves():
    answer, trials = make_study(())
    report, predictions = Report(answer, trials), trials[answer.best.trial].predictions
    assert not {"curves", "classes"} & set(report.sections)
    assert report.charts["predicted"]["data"][0]["x"] == predictions.validation_index.y_true.tolist()
    assert (
        report.charts["residuals"]["data"][0]["y"]
        == (predictions.validation_index.y_true - predictions.y_pred).tolist()
    )


def test_custom_objective_report_omits_pipeline_sections():
    report = Report(*make_custom_objective_study())
    assert list(report.sections) == ["verdict", "leaderboard", "search"]
    assert "Trial value Parameters" in report.sections["leaderboard"]
    assert not re.search(r"None|k=0|0 rows|simplest", extract_text(report.markup.partition("<body>")[2]))


def test_report_renders_without_trials():
    report = Report(replace(make_study()[0], stopped="interrupted"), [])
    assert set(report.charts) == {"estimate", "importance"}
    assert "was interrupted" in report.sections["verdict"]


@pytest.mark.parametrize(
    ("greater_is_better", "best_scores"), [(False, {0: 3, 3: 1, 4: 1}), (True, {0: 3, 1: 4, 4: 4})]
)
def test_progress_line_follows_metric_direction_and_skips_unscored_trials(greater_is_better, best_scores):
    answer, trials = make_custom_objective_study()
    metrics = [{"value": 3}, {"value": 4}, {}, {"value": 1}, {"value": 2}]
    trials = [replace(trial, metrics=values) for trial, values in zip(trials, metrics, strict=False)]
    line = Report(replace(answer, greater_is_better=greater_is_better), trials).charts["progress"]["data"][1]
    assert list(zip(line["x"], line["y"], strict=True)) == list(best_scores.items())


def test_score_axis_excludes_outlier():
    answer, trials = make_study()
    trials[9] = replace(trials[9], metrics={"error": 1e6})
    layout = Report(answer, trials).charts["by_k"]["layout"]
    low, high = layout["yaxis"]["range"]
    assert low < answer.best.value < high < 1
    assert "1 outlier" in layout["annotations"][0]["text"]


@pytest.mark.parametrize("greater_is_better", [False, True])
def test_selector_heatmap_intensity_follows_score(greater_is_better):
    heatmap = heatmaps.build_selector_heatmap(replace(make_study()[0], greater_is_better=greater_is_better))
    cells = sorted(
        (cell for _, row in heatmap.rows for cell in row if cell.annotation), key=lambda cell: cell.intensity
    )
    values = [float(cell.text) for cell in cells]
    assert values == sorted(values, reverse=not greater_is_better)


def test_confusion_heatmap_keeps_classes_with_most_errors():
    counts = 10 * np.eye(500, dtype=int)
    counts[499, 250] = 4
    heatmap = heatmaps.build_confusion_heatmap(counts, [str(i) for i in range(500)])
    assert len(heatmap.columns) == 30
    cell = dict(heatmap.rows)["499"][heatmap.columns.index("250")]
    assert (cell.text, cell.is_error) == ("4", True)


def test_report_escapes_user_text():
    html = render_report(*make_markup_study()).encode()
    assert html.count(b"</script>") == 2
    assert html.count(b"plotly.js v") == 1
    assert not any(tag in html for tag in (b"<img src=x", b"<b>bold", b"<!--", b"<script>window"))


def test_summary_is_small_fragment_without_scripts():
    answer, _ = make_markup_study()
    html = render_summary(answer)
    assert len(html) < 10_000
    assert not re.search("<(script|img|style|html)", html)
    assert f"Features: {MARKUP_STRINGS[0]}" in extract_text(html)
    assert f"{answer.leaderboard[4].value:.4f}" in extract_text(html)
    assert make_custom_objective_study()[0].verdict[0] in render_summary(make_custom_objective_study()[0])


def test_feature_table_is_limited_to_top_features():
    answer, trials = make_study(features=[f"gene{i}" for i in range(300)], count=4)
    features = [FeatureSummary(f"gene{i}", True, 1.0, {"fscore": i + 1.0}) for i in range(300)]
    section = Report(replace(answer, features=features), trials).sections["features"]
    assert "all of them, by mean rank under the study's first selector" in section
    assert "Only the first 200 are shown. Feature Selection frequency fscore gene0 100% 1.0 gene1" in section


def test_selector_section_shows_ties_and_uncompared_selectors():
    answer, trials = make_study()
    answer = replace(answer, comparisons=[Comparison("cmim", "mrmr", "k=5 svm", 0.0, 1.0)])
    section = Report(answer, trials).sections["selectors"]
    assert "cmim ties with mrmr k=5 svm 0.0000 1.000 tie" in section
    assert "ahead" not in section.lower()
    assert re.search("Not compared.*: jmi", section)


@pytest.mark.slow
def test_report_import_skips_numba_sklearn_and_optuna():
    modules = "report.page", "report.trial_plots", "analysis.exports", "analysis.features", "analysis.result"
    code = f"import sys, {', '.join(f'fstrack.{name}' for name in modules)}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "fstrack.report.page" in loaded
    assert not {"numba", "sklearn", "optuna"} & set(loaded)
