import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from fstrack.config.settings import OPTIONS
from fstrack.metrics.definitions import get_builtin_metrics
from fstrack.models import MODELS
from fstrack.selectors import SELECTORS

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
RUNNERS = {"sh": ["bash", "-e", "-c"], "python": [sys.executable, "-c"]}


def test_every_link_resolves_to_a_file():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_every_option_selector_model_and_metric_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    metrics = [
        re.sub("_micro|_weighted", "", name) for classify in (True, False) for name in get_builtin_metrics(classify)
    ]
    names = [*(option.flag for option in OPTIONS if option.has_flag), *SELECTORS.builtin, *MODELS.builtin, *metrics]
    assert [name for name in names if not re.search(f"`{name}[` ]", manual)] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        *("quick-start", "predicting", "explaining", "comparing", "extending", "forest", "svm"),
        *("how-to/biomarker-panel", "how-to/cost-sensitive", "how-to/regression-intervals"),
    ],
)
def test_code_blocks_of_a_page_run_in_order(page, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL)
    assert blocks
    for language, code in blocks:
        process = subprocess.run([*RUNNERS[language], code], capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
