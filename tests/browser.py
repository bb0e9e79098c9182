"""A page fixture for the Chromium on PATH. Import it into a test module with `page = browser.page`."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome")
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--no-pings"]


def find_chromium():
    for name in CHROMIUM_NAMES:
        if path := shutil.which(name):
            return path
    abort = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return abort(f"browser tests need Chromium, and none of {', '.join(CHROMIUM_NAMES)} is on PATH")


@pytest.fixture
def page():
    # One browser per test: Playwright's event loop must not outlive it, or it interferes with tests that run their own.
    path = find_chromium()
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=OFFLINE_FLAGS) as browser,
    ):
        yield browser.new_page(viewport={"width": 1440, "height": 900})
