"""Detect the field separator of delimited text, and normalize its padding."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from fstrack.data.limits import check_limit
from fstrack.data.normalization import normalize_text
from fstrack.data.readers.cells import is_value
from fstrack.exceptions import InputError

NO_SEPARATOR = "\x1f"  # for a single-column file, whose cells may contain commas and spaces
_SEPARATORS = ",;\t| "
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_NONBLANK_LINE = re.compile(r"[^ \n](?:.*[^ \n])?")
_WHITESPACE_FIELD = re.compile(r'"[^"]*"|[^ \t]+')
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 30, 1 << 16


def parse_separator(sep: str) -> str:
    separator = _SEPARATOR_NAMES.get(sep.lower(), sep)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise InputError(f"The separator must be one ASCII character, 'tab' or 'space'; got {sep!r}.", option="sep")
    return separator


def detect_separator(text: str, start: int, schema_columns: Sequence[str]) -> str:
    """Return the separator of the lines from offset `start`. A space stands for any run of spaces and tabs."""
    lines = [match[0] for match in islice(_NONBLANK_LINE.finditer(text, start), _SAMPLE_LINES)]
    if any(line.startswith("# ") for line in lines[1:]):
        all_lines = (match[0] for match in _NONBLANK_LINE.finditer(text, start))
        lines = list(islice((line for line in all_lines if line[:2] not in ("# ", "#")), _SAMPLE_LINES)) or lines
    check_limit("bytes in a line", max(map(len, lines), default=0), "The file")
    if lines and normalize_text(lines[0]) in schema_columns:
        return NO_SEPARATOR
    separator = _sniff_separator(lines)
    if separator in ("\t", " ", None) and any("\t" in line for line in lines):
        return " " if _is_whitespace_separated(lines) else "\t"
    if separator is None:
        raise InputError("Cannot detect the column separator of the file.", option="sep")
    return separator


def remove_padding(text: str, separator: str) -> str:
    """Remove the whitespace that Arrow would parse as empty fields, or that would hide an opening quote from it."""
    if separator == " ":
        return re.sub(r"(?m)^ +| +$| (?= )", "", text.replace("\t", " "))
    if f'{separator} "' in text:
        return re.sub(rf'(?<![^{re.escape(separator)}\n]) *("(?:[^"]|"")*+")', r"\1", text)
    return text


def _sniff_separator(lines: Sequence[str]) -> str | None:
    candidates = [separator for separator in _SEPARATORS if any(separator in line for line in lines[1:] or lines)]
    # Importing CleverCSV takes longer than reading a small table, so skip it if there is a single candidate.
    if len(candidates) < 2 and all(separator in line for separator in candidates for line in lines):
        return candidates[0] if candidates else ","
    from clevercsv import Detector, Error

    sample = "\n".join(lines[: max(4, _SAMPLE_CHARACTERS // max(map(len, lines)))])
    with suppress(Error):
        if dialect := Detector().detect(sample, delimiters=candidates):
            return dialect.delimiter or NO_SEPARATOR
    return None


def _is_whitespace_separated(lines: Sequence[str]) -> bool:
    """Return True if splitting `lines` at all whitespace gives a more regular table than splitting at tabs."""
    start = next(index for index, line in enumerate(lines) if "\t" in line)
    if any(map(is_value, lines[start].split())):  # a data row, so the preceding line may be the header
        start = 0
    lines = [line.rstrip("\t") for line in lines[start:]]
    lines[1:] = [line for line in lines[1:] if "\t" in line or any(map(is_value, line.split()))]
    [(tab_width, tab_support)] = Counter(line.count("\t") + 1 for line in lines).most_common(1)
    [(width, support)] = Counter(len(_WHITESPACE_FIELD.findall(line)) for line in lines).most_common(1)
    if support != tab_support or tab_width == 1:
        return tab_width == 1 or support > tab_support
    has_merged_columns = all(any(map(_is_number_sequence, line.split("\t"))) for line in lines[len(lines) // 2 :])
    return width > tab_width and has_merged_columns and len(_WHITESPACE_FIELD.findall(lines[0])) == width


def _is_number_sequence(field: str) -> bool:
    return not is_value(field.strip()) and sum(map(is_value, field.split())) > 1
