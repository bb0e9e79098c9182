"""The stock MLflow UI, in a real browser."""

import signal
from pathlib import Path

import pytest
from playwright.sync_api import expect

from fstrack.artifacts.study_run import MAX_CURVES_IN_VIEW
from tests import browser
from tests.processes import find_free_port, is_responding, start_fstrack, wait_for_exit, wait_until

page = browser.page
expect.set_options(timeout=30_000)


@pytest.mark.slow
def test_ui_shows_leaderboard_charts_and_artifacts_of_moved_store(cli, page):
    answer = cli("run sklearn:wine --trials 20 --json --tracking-uri old/mlflow.db").json
    Path("old").rename("new")
    best = answer["best"]
    name = f"t{best['trial']:02d} {best['selector']} k={best['k']} {best['model']}"
    server = start_fstrack(f"ui --tracking-uri new/mlflow.db --no-browser --port {find_free_port()}")
    try:
        url = server.stdout.readline().strip()
        address = url.partition("/#")[0]
        page.goto(url)
        expect(page.get_by_role("link", name=name)).to_be_visible()
        for column in ("error", "selector", "k", "model"):
            expect(page.get_by_role("columnheader").get_by_text(column, exact=True)).to_be_visible()
        first_row = page.locator('.ag-center-cols-container [row-index="0"]')
        expect(first_row).to_contain_text(str(best["value"])[:6])
        expect(page.locator('[role="row"][row-index="0"]').get_by_role("link", name=name)).to_be_visible()

        # After a plain `mlflow ui`, the link in the experiment's description leads to the view.
        home_page = page.context.browser.new_page(viewport={"width": 1600, "height": 1400})
        home_page.goto(address)
        home_page.get_by_role("link", name="wine").first.click()
        with home_page.expect_popup() as popup:
            home_page.get_by_role("link", name="Charts").click()
        charts = popup.value
        expect(charts.locator(".scatterlayer .point").first).to_be_visible()
        expect(charts.locator(".parcoords")).to_contain_text("selector")
        roc_lines = charts.locator(".js-plotly-plot", has_text="curves/roc_fpr").first.locator(".js-line")
        expect(roc_lines).to_have_count(2 * MAX_CURVES_IN_VIEW)  # MLflow draws two lines for each run

        def open_artifact(run, path):
            page.goto("about:blank")
            page.goto(f"{address}/#/experiments/1/runs/{run}/artifacts/{path}?workflowType=machine_learning")

        # A click fails if the link lies under the fade of a collapsed description.
        page.goto(f"{address}/#/experiments/1/runs/{answer['study']}")
        with page.expect_popup() as popup:
            page.get_by_role("link", name="Charts").click()
        expect(popup.value.locator(".scatterlayer .point").first).to_be_visible()
        page.goto(f"{address}/#/experiments/1/models?workflowType=machine_learning")
        expect(page.get_by_role("link", name=answer["name"]).first).to_be_visible()

        open_artifact(best["run_id"], "roc.svg")
        figure = page.locator('img[alt="roc.svg"]')
        expect(figure).to_be_visible()
        assert figure.evaluate("image => image.naturalWidth") > 200
        open_artifact(answer["study"], "report.html")
        expect(page.frame_locator("iframe").locator("body.drawn")).to_contain_text("on new rows")
    finally:
        server.send_signal(signal.SIGTERM)
        wait_for_exit(server)
    wait_until(lambda: not is_responding(f"{address}/health"), 20)
