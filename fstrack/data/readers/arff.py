"""Read Weka's ARFF files. The text is first converted to the subset of the syntax that liac-arff accepts."""

import re
from contextlib import suppress
from itertools import batched

import arff
import numpy as np
import pandas as pd

from fstrack.data.arrays import ArrayColumn
from fstrack.data.limits import check_shape
from fstrack.data.normalization import normalize_text
from fstrack.data.table import Table, deduplicate_names
from fstrack.exceptions import InputError

_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_COMMENT = re.compile(rf"({_QUOTED})|%.*")
_TOKEN = re.compile(rf"{_QUOTED}|[^\s,{{}}]+")
_TOKEN_BEFORE_WHITESPACE = re.compile(rf"({_QUOTED}|[^\s,]++)([ \t]++(?!,))?")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)\s*(.*)", re.I)
_DATE_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")
# Java's SimpleDateFormat fields as strptime directives: by the exact field, else by its letter.
_DIRECTIVES = {
    **{"yy": "%y", "y": "%Y", "M": "%m", "MM": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d", "D": "%j"},
    **{"EEEE": "%A", "E": "%a", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f"},
    **{"z": "%Z", "Z": "%z", "X": "%z"},
}


def read_arff(text: str) -> Table:
    column_count = len(re.findall(r"(?im)^[ \t]*@attribute\s", text))
    check_shape(text.count("\n") - column_count, column_count)
    lines, date_formats = _normalize_lines(text)
    try:
        content = arff.load(lines)
    except arff.ArffException as error:
        # str(error) fails if the message contains a percent sign.
        cause = error.message.replace("%d", str(error.line))
        raise InputError(f"Cannot read the file as ARFF: {cause}") from error
    names, types = zip(*content["attributes"], strict=True)
    cells = np.array(content["data"], dtype=object).reshape(-1, len(names))

    def get_column(index: int) -> ArrayColumn:
        if date_formats[index]:
            return ArrayColumn(_parse_date_column(cells[:, index], date_formats[index], names[index]))
        return ArrayColumn(cells[:, index], is_category=isinstance(types[index], list))

    return Table(deduplicate_names([normalize_text(name) for name in names]), len(cells), get_column, is_typed=False)


def _normalize_lines(text: str) -> tuple[list[str], list[str]]:
    """Return the lines of `text` without comments and with comma separators, and each attribute's date format."""
    lines, date_formats = [], []
    for line_number, line in enumerate(text.split("\n"), 1):
        line = (_COMMENT.sub(r"\1", line) if "%" in line else line).strip()
        keyword = line[:10].lower()
        if keyword.startswith("@relation"):
            line = "@relation table"
        elif keyword == "@attribute":
            if not (match := _ATTRIBUTE.fullmatch(line)):
                raise InputError(
                    f"Cannot read the file as ARFF: the attribute on line {line_number} has no name or type."
                )
            name, attribute_type, argument = match.groups()
            date_formats.append(normalize_text(argument) if attribute_type.lower() == "date" else "")
            line = f"@attribute {name} {_normalize_type(attribute_type)}"
        elif line.startswith("{") and line.endswith("}"):
            line = "{" + ",".join(map(" ".join, batched(_TOKEN.findall(line), 2, strict=False))) + "}"
        else:
            has_extra_comma = line.endswith(",") and len(_TOKEN.findall(line)) == len(date_formats)
            line = _insert_commas(line[:-1].rstrip() if has_extra_comma else line)
        lines.append(line)
    return lines, date_formats


def _normalize_type(attribute_type: str) -> str:
    if attribute_type.startswith("{"):
        return "{" + _insert_commas(attribute_type[1:-1].strip()) + "}"
    # liac-arff has no date type, and truncates the values of an integer attribute, which Weka does not.
    return {"date": "string", "integer": "real"}.get(attribute_type.lower(), attribute_type)


def _insert_commas(line: str) -> str:
    if " " not in line and "\t" not in line:
        return line
    return _TOKEN_BEFORE_WHITESPACE.sub(lambda match: match[1] + ("," if match[2] else ""), line)


def _parse_date_column(values: np.ndarray, java_format: str, name: str) -> pd.Series:
    def translate_field(match: re.Match[str]) -> str:
        if match[2] is None:
            return (match[0].strip("'") or "'").replace("%", "%%")
        if directive := _DIRECTIVES.get(match[0]) or _DIRECTIVES.get(match[2]):
            return directive
        raise InputError(f"The date format {java_format!r} of {name!r} has the unsupported field {match[0]!r}.")

    date_format = _DATE_FIELD.sub(translate_field, java_format)
    texts = pd.Series(values, dtype=object)
    with suppress(ValueError):  # in Java, yy also accepts a four-digit year
        if "%y" in date_format and texts.str.contains(r"\b\d{4}\b", na=True).all():
            return pd.to_datetime(texts, format=date_format.replace("%y", "%Y"), utc=True).dt.tz_localize(None)
    try:
        return pd.to_datetime(texts, format=date_format, utc=True).dt.tz_localize(None)
    except (ValueError, re.PatternError) as error:
        cause = str(error).partition(". You might")[0]
        raise InputError(f"Attribute {name!r} does not match its date format {java_format!r}: {cause}.") from error
