import pytest

from fstrack.report.page import render_report
from tests import browser
from tests.report.studies import (
    MARKUP_STRINGS,
    make_custom_objective_study,
    make_large_study,
    make_markup_study,
    make_study,
)

page = browser.page


def open_in_preview(page, answer, trials):
    """Open the report offline in a sandbox like MLflow's. Return it with its errors, logs and requests."""
    errors = []
    page.context.set_offline(True)
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: errors.append(request.url))
    page.set_content('<iframe sandbox="allow-scripts" width="640" height="800"></iframe>')
    page.locator("iframe").evaluate("(frame, html) => { frame.srcdoc = html }", render_report(answer, trials))
    report = page.frame_locator("iframe").locator("body.drawn")
    report.wait_for()
    return report, errors


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make_inputs", "charts"), [(make_large_study, 6), (lambda: make_study(()), 6), (make_custom_objective_study, 1)]
)
def test_report_renders_in_sandbox_without_overflow(page, make_inputs, charts):
    report, errors = open_in_preview(page, *make_inputs())
    assert report.locator(".chart").count() == report.locator(".chart:has(.point)").count() == charts
    assert report.evaluate("() => document.documentElement.scrollWidth <= innerWidth")
    report.get_by_role("button", name="Leaderboard").click()
    assert report.evaluate("() => scrollY") > 0
    assert errors == []


@pytest.mark.slow
def test_user_text_is_not_interpreted_as_markup(page):
    report, errors = open_in_preview(page, *make_markup_study())
    assert report.locator("h1").inner_text() == MARKUP_STRINGS[0]
    assert report.locator(".chips span").nth(2).inner_text() == MARKUP_STRINGS[2]
    assert MARKUP_STRINGS[2] in report.locator("#chart-by_k .legendtext").all_text_contents()
    assert report.locator("#chart-importance .ytick").nth(2).text_content().startswith("<b>bold</b> &amp;")

    progress = report.locator("#chart-progress")
    progress.evaluate("chart => Plotly.Fx.hover(chart, [{ curveNumber: 0, pointNumber: 5 }])")
    tooltip = progress.locator(".hovertext").text_content()
    assert MARKUP_STRINGS[2] in tooltip
    assert MARKUP_STRINGS[1] in tooltip

    assert report.locator("a, img, b").count() == 0
    assert report.evaluate("() => window.hacked") is None
    assert errors == []


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail.Exception), ("", pytest.skip.Exception)])
def test_missing_chromium_fails_only_in_ci(monkeypatch, tmp_path, ci, outcome):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception), match="need Chromium") as raised:
        browser.find_chromium()
    assert raised.type is outcome
