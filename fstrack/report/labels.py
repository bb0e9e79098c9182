"""Labels for display."""

import re
from bisect import bisect_right
from itertools import accumulate

from rich.cells import cell_len

from fstrack.records.result import TrialSummary
from fstrack.records.trial import Candidate, format_trial_name

# Control characters, lone surrogates and noncharacters, which XML or UTF-8 cannot represent.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def replace_unprintable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)


def truncate_label(text: str, width: int) -> str:
    """Return `text` as one line of at most `width` cells. The middle is elided, as names often differ in a suffix."""
    text = " ".join(replace_unprintable(text).split())
    if _get_prefix(text, width) == text:
        return text
    suffix_width = width // 3
    return f"{_get_prefix(text, width - suffix_width - 1)}…{_get_prefix(text[::-1], suffix_width)[::-1]}"


def format_run_name(summary: TrialSummary) -> str:
    return format_trial_name(summary.trial, Candidate(summary.selector, summary.k, summary.model).label)


def _get_prefix(text: str, width: int) -> str:
    if text.isascii():
        return text[:width]
    return text[: bisect_right(list(accumulate(map(cell_len, text[: 2 * width]))), width)]
