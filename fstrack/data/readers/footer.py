"""Find the notes and the totals row below a table."""

import re
from collections.abc import Sequence
from math import isnan

from fstrack.data.normalization import normalize_text
from fstrack.data.numbers import parse_number
from fstrack.data.readers.cells import (
    MISSING_CELLS,
    Row,
    is_numeric_column,
    is_prose,
    is_value,
    normalize_rows,
)
from fstrack.records.notice import Notice
from fstrack.utils.formatting import format_count

_TOTALS_LABEL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|合计|总计", re.I)
_NOTE_LABEL = re.compile(r"(?:(?:foot)?notes?|sources?|remarks?|quelle)(?::|$)|[*†©]|注[:：]|.*[:：]$", re.I)


def count_footer_rows(rows: Sequence[Row], is_ragged: Sequence[bool] = (), is_strict: bool = True) -> int:
    """Return the number of trailing `rows` that are notes.

    A note is sparse or ragged (`is_ragged`), and repeats no cell of its column. Unless `is_strict`, an unseen
    category is sufficient evidence of a note; in inference data it can be a valid row.
    """
    is_ragged = is_ragged or [False] * len(rows)
    filled_counts = [sum(cell != "" for cell in row) for row in rows]
    regular_counts = sorted(count for count, ragged in zip(filled_counts, is_ragged, strict=True) if not ragged)
    if not regular_counts:
        return 0
    typical_count = regular_counts[3 * len(regular_counts) // 4]
    max_note_count = min(typical_count - 1, max(2, typical_count // 2))
    is_candidate = [ragged or count <= max_note_count for count, ragged in zip(filled_counts, is_ragged, strict=True)]
    is_candidate[-1] = is_candidate[-1] or _is_full_width_note(rows[-1], rows[len(rows) // 2])
    if not is_candidate[-1] or all(is_candidate):
        return 0
    texts = normalize_rows(rows)
    columns = list(zip(*(row for row, flag in zip(texts, is_candidate, strict=True) if not flag), strict=True))
    is_numeric = [is_numeric_column(cells, MISSING_CELLS, 0.5) for cells in columns]
    footer_count = 0
    for count, index in enumerate(reversed(range(len(rows))), 1):
        if is_ragged[index] and filled_counts[index] == 1:
            footer_count = count
            continue
        cells = {column: cell for column, cell in enumerate(texts[index]) if cell not in MISSING_CELLS}
        labels = {column: cell for column, cell in cells.items() if not is_value(cell)}
        if not is_candidate[index] or any(cell in columns[column] for column, cell in labels.items()):
            break
        if any(_NOTE_LABEL.match(cell) or is_prose(cell, columns[column]) for column, cell in labels.items()):
            footer_count = count
        elif len(labels) < len(cells) and (list(cells), list(labels)) != ([0, 1], [0]):  # except a key and its value
            break
        elif any(is_numeric[column] or (not is_strict and _is_categorical(columns[column])) for column in labels):
            footer_count = count
    return footer_count


def is_totals_row(row: Row, previous_row: Row) -> bool:
    """Return True if `row` is a label such as "Total", which `previous_row` lacks, followed only by numbers."""
    filled = [(column, text) for column, text in enumerate(map(normalize_text, row)) if text]
    if not filled or not _TOTALS_LABEL.fullmatch(filled[0][1]):
        return False
    column, label = filled[0]
    is_category = label in map(normalize_text, previous_row[column : column + 1])
    return not is_category and all(not isnan(parse_number(text)) for _, text in filled[1:])


def make_notes_notice(line_count: int, first_text: str) -> Notice:
    message = f"Skipped {format_count(line_count, 'line')} of notes, starting with {first_text[:40]!r}."
    return Notice("notes_skipped", message)


def _is_full_width_note(row: Row, data_row: Row) -> bool:
    """Return True if `row` starts with a label such as "Note:" and, unlike `data_row`, has no values."""
    if not _NOTE_LABEL.match(normalize_text(row[0])):
        return False
    has_values, data_has_values = (any(map(is_value, cells)) for cells in normalize_rows([row, data_row]))
    return data_has_values and not has_values


def _is_categorical(cells: Sequence[str]) -> bool:
    return 3 * len(set(cells)) <= len(cells)
