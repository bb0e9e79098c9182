import re
from itertools import combinations

import numpy as np
import pytest

from fstrack.report.colors import get_selector_color
from fstrack.report.labels import truncate_label
from tests.report.studies import SELECTORS

DEFAULT_SELECTORS = (*SELECTORS, "anova", "none")
# Machado, Oliveira and Fernandes (2009), on linear RGB.
VISION = {
    "typical": np.eye(3),
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
}


def test_selector_colors_are_unique():
    names = (*DEFAULT_SELECTORS, "fscore_chen_lin", "cmi", "jmi", "nmi", "rf_gini", "SelectKBest", "选择器", "")
    colors = {get_selector_color(name) for name in names}
    assert len(colors) == len(names)
    assert all(re.fullmatch("#[0-9a-f]{6}", color) for color in colors)


def test_custom_selector_color_is_deterministic():
    assert get_selector_color("SelectKBest") == "#562eb8"


@pytest.mark.parametrize("vision", VISION)
def test_default_selector_colors_are_distinguishable(vision):
    linear = (np.array([list(bytes.fromhex(get_selector_color(name)[1:])) for name in DEFAULT_SELECTORS]) / 255) ** 2.2
    perceived = 255 * np.clip(linear @ np.transpose(VISION[vision]), 0, 1) ** (1 / 2.2)
    assert min(np.linalg.norm(first - second) for first, second in combinations(perceived, 2)) > 50


@pytest.mark.parametrize(
    ("text", "expected"),
    [("short", "short"), ("a\nb\x00", "a b\ufffd"), ("measurement_017", "measur…017"), ("基因表达量数值", "基因表…值")],
)
def test_truncate_label_elides_middle(text, expected):
    assert truncate_label(text, 10) == expected
