import io
from dataclasses import replace

import pandas as pd
import pytest

from fstrack.records.result import FeatureRelevance
from fstrack.relevance import compute_q_values
from fstrack.report.page import render_report
from fstrack.report.relevance import group_by_relevance
from fstrack.search.cancellation import CancellationToken
from fstrack.study.relevance import RelevanceTest
from tests import runs, tables
from tests.report.studies import make_study


@pytest.mark.slow
def test_study_stores_relevance_and_applies_new_fdr(cli):
    X, y = tables.make_synthetic_data()
    X = X.assign(c7=X.c0 + X.c7).rename(columns={"c7": "=copy"})
    search = runs.make_small_search(name="study", fdr=0.01).fit(X, y)
    assert sorted(search.relevant_features_) == ["=copy", "c0", "c1"]
    (parent,) = runs.get_runs("study")
    assert parent.data.metrics["n_relevant_features"] == 3
    table = pd.read_csv(io.StringIO((runs.get_artifact_directory(parent) / "relevance.csv").read_text()))
    assert (len(table), sorted(table.feature[table.relevant])) == (8, ["'=copy", "c0", "c1"])
    assert cli("show study --json").json["relevance"] == list(map(vars, search.answer_.relevance))
    summary = cli("show study").out
    assert "3 of 8 features are related" in summary
    assert f"Relevant features: {', '.join(search.relevant_features_)}" in summary
    assert search.set_params(fdr=1e-200).fit(X, y).relevant_features_ == []
    assert len(search.trials_) == 6


def test_rank_reports_relevance(cli):
    path = tables.save_table(*tables.make_mixed_data())
    relevance = cli("rank", path, "--selectors fscore --fdr 0.01 --json").json["relevance"]
    assert [entry["feature"] for entry in relevance if entry["relevant"]] == ["age", "city"]
    assert cli("rank", path, "--selectors fscore --fdr 0.01").out.count(") *") == 2
    result = cli("rank", path, "--fdr 1")
    assert (result.status, "fdr must be" in result.err) == (2, True)


def test_relevance_excludes_test_rows():
    plan = runs.make_plan(*tables.make_synthetic_data(), test_size=0.5)
    records = RelevanceTest(plan).get_result(CancellationToken(), print)
    assert records[0].q_value > 10 * compute_q_values(plan.full_dataset, 0).min()


def test_relevance_is_skipped_after_timeout():
    plan, notices = runs.make_plan(*tables.make_synthetic_data()), []
    assert RelevanceTest(plan).get_result(CancellationToken(deadline=0), notices.append) == []
    assert [notice.code for notice in notices] == ["relevance_skipped"]


def test_report_groups_features_and_escapes_names():
    answer, trials = make_study()
    assert 'id="relevance"' not in render_report(answer, trials)
    chosen = FeatureRelevance(answer.picked.features[0], 0.5, False)
    redundant, unsupported = FeatureRelevance("<b>copy", 1e-9, True), FeatureRelevance("noise", 1.0, False)
    answer = replace(answer, relevance=[redundant, chosen, unsupported], fdr=0.1)
    assert group_by_relevance(answer) == ([chosen], [redundant], [unsupported])
    section = render_report(answer, trials).split('id="relevance"')[1].split("</section>")[0]
    assert "&lt;b&gt;copy" in section
    assert "no evidence for 1 of them" in section
