"""Colors that are distinguishable with color vision deficiency, on light and dark backgrounds."""

import colorsys
import zlib

# Okabe and Ito's palette without yellow and black, extended from Paul Tol's.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#332288", "#999933")
ACCENT_COLOR = PALETTE[0]
BASELINE_COLOR = PALETTE[1]
TEXT_COLOR = "#1f2933"
MUTED_COLOR = "#5f6b7a"
GRID_COLOR = "#e4e8ed"

# The default selectors come first and have the most distinct colors.
_SELECTOR_COLORS = {
    "fscore": "#0072b2",
    "mutual_info": "#e69f00",
    "cmim": "#009e73",
    "mrmr": "#c58af0",
    "rf_importance": "#c43c00",
    "none": "#595959",
    "anova": "#332288",
    "fscore_chen_lin": "#66ccee",
    "cmi": "#a6d96a",
    "jmi": "#ee6688",
    "nmi": "#e8d21d",
    "rf_gini": "#8a2b7f",
    "lasso": "#8c6d31",
    "rfe": "#1b4d3e",
    "relieff": "#ff9da7",
    "boosting_gain": "#00bcd4",
    "reference": "#000000",
}


def get_selector_color(name: str) -> str:
    """Return the color of the selector `name`. The hue of a custom selector is a checksum of its name."""
    if name in _SELECTOR_COLORS:
        return _SELECTOR_COLORS[name]
    hue = zlib.crc32(name.encode(errors="replace")) / 2**32
    return "#" + bytes(round(255 * channel) for channel in colorsys.hls_to_rgb(hue, 0.45, 0.6)).hex()
