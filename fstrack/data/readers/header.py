"""Find the header rows among the first rows of a sheet or a delimited file."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise, zip_longest
from math import isnan, prod

from fstrack.data.normalization import fold_case
from fstrack.data.numbers import parse_number
from fstrack.data.readers.cells import (
    EDGE_COLUMNS,
    MISSING_CELLS,
    Row,
    is_numeric_column,
    is_prose,
    is_value,
    normalize_rows,
)

_MAX_TITLE_ROWS = 20
_MAX_SUBHEADER_ROWS = 3
_QUALTRICS_PREFIX = '{"ImportId"'
_SURVEYMONKEY_LABELS = {"Response", "Open-Ended Response"}
# Upper bounds on the probability that a data row has only unseen categories, with and without other evidence.
_MAX_DESCRIPTIVE_ROW_PROBABILITY, _MAX_ROW_PROBABILITY = 2e-3, 1e-5


class HeaderDetector:
    """Classify the first nonblank rows `head` by comparing them with the column types of later rows."""

    def __init__(self, head: Sequence[Row], na: Sequence[str]) -> None:
        self.rows = normalize_rows(head)
        self.missing_cells = MISSING_CELLS.union(na)
        columns = list(zip(*self.rows[len(head) // 2 :][-20:], strict=True))
        self.used_columns = [index for index, cells in enumerate(columns) if any(cells)]
        self.numeric_columns = [
            index for index, cells in enumerate(columns) if is_numeric_column(cells, self.missing_cells, 0.8)
        ]

    def find_header_candidate(self, expected_names: Collection[str]) -> int:
        """Return the first mostly filled row, or a later row of more labels if the first has none of the names."""
        used_count = len(self.used_columns)
        filled_counts = [sum(map(bool, row)) for row in self.rows]
        best = next((index for index, count in enumerate(filled_counts) if 2 * count > used_count), 0)
        for index in range(best + 1, min(_MAX_TITLE_ROWS, len(self.rows) - 1)):
            if self._has_only_labels(index) and len({*self.rows[index], ""}) > len({*self.rows[best], ""}):
                is_named = self.count_names(best, expected_names) > self.count_names(index, expected_names)
                if self._is_qualtrics_row(index) or (is_named and self._has_only_labels(best)):
                    break
                best = index
            elif filled_counts[index] >= used_count and self._get_values(index):
                break
        return best

    def count_names(self, index: int, folded_names: Collection[str]) -> int:
        return sum(name in folded_names for name in set(map(fold_case, self.rows[index])))

    def find_first_data_row(self) -> int:
        """Return the first row that is not a single-cell title, for a table without a header."""
        for index, row in enumerate(self.rows):
            if len(self.used_columns) <= 2 or any(row[1:]) or not self._get_labels(index):
                return index
        return 0

    def is_header(self, index: int) -> bool:
        row = self.rows[index]
        if self._is_surveymonkey_row(index):
            return True
        if labels := self._get_labels(index):  # a minority of labels among unordered numbers are invalid values
            return len(labels) >= len(self._get_values(index)) or all(step > 0 for step in self._get_steps(row))
        text_columns = self._get_text_columns(index)
        recurring_count = sum(self._is_recurring(index, column) for column in text_columns)
        if not self.numeric_columns:
            return 2 * recurring_count < len(text_columns)
        has_progression_below = any(map(self._is_progression, self.rows[index + 1 : index + 4]))
        return not recurring_count and self._is_progression(row) and not has_progression_below

    def has_parent_header(self, index: int) -> bool:
        """Return True if the row above `index` names columns whose cells in row `index` are blank or duplicated."""
        if index == 0:
            return False
        parent, row = self.rows[index - 1], self.rows[index]
        filled = [column for column, cell in enumerate(parent) if cell]
        if len(filled) < 2 or filled[-1] < 2 or any(is_value(parent[column]) for column in filled):
            return False
        if self._is_surveymonkey_row(index) and _SURVEYMONKEY_LABELS.issuperset(self._get_labels(index)):
            return True
        counts = Counter(row)
        unnamed = [column for column in filled if not row[column] or counts[row[column]] > 1]
        is_index_only = unnamed == [0] and 2 * filled[-1] < len(row)
        return not is_index_only and not set(unnamed).isdisjoint(self.used_columns)

    def count_subheader_rows(self, header_index: int, has_target: bool) -> int:
        """Return the number of rows below the header that hold units, questions or other metadata."""
        indices = range(header_index + 1, min(header_index + 1 + _MAX_SUBHEADER_ROWS, len(self.rows) - 1))
        count = next((index - header_index for index in indices if self._is_qualtrics_row(index)), 0)
        for index in indices[count:]:
            if not self._is_subheader(index, header_index, has_target):
                break
            count += 1
        return count

    def _is_subheader(self, index: int, header_index: int, has_target: bool) -> bool:
        if self._get_values(index):
            return False
        row, labels = self.rows[index], self._get_labels(index)
        filled = [cell for cell in row if cell]
        is_dashes = bool(self.numeric_columns) and len(filled) > 1 and not "".join(filled).strip("-–—")
        if index == header_index + 1 and (is_dashes or len(labels) > 1):
            return True
        present = [column for column, cell in enumerate(row) if cell not in self.missing_cells]
        unseen = [column for column in present if not self._is_recurring(index, column)]
        if self._is_surveymonkey_row(index):
            return True
        if not unseen or not all(column in unseen or self._is_checkbox(index, column) for column in present):
            return False
        if labels:
            return True
        columns = {column: self._get_cells_below(index, column) for column in unseen}
        is_descriptive = len({row[column] for column in unseen}) < len(unseen) or any(
            row[column] == self.rows[header_index][column] or row[column].endswith("?") or is_prose(row[column], cells)
            for column, cells in columns.items()
        )
        # The next row is excluded from the estimate, because it may belong to the header too.
        probability = prod(_estimate_unseen_probability(cells[1:]) for cells in columns.values())
        if is_descriptive:
            return probability < _MAX_DESCRIPTIVE_ROW_PROBABILITY
        return has_target and probability < _MAX_ROW_PROBABILITY

    def _is_qualtrics_row(self, index: int) -> bool:
        return all(cell.startswith(_QUALTRICS_PREFIX) for cell in self.rows[index] if cell)

    def _is_surveymonkey_row(self, index: int) -> bool:
        columns = [column for column, cell in enumerate(self.rows[index]) if cell in _SURVEYMONKEY_LABELS]
        return index > 0 and any(not self._is_recurring(index, column) for column in columns)

    def _is_checkbox(self, index: int, column: int) -> bool:
        """Return True if `column` has only blanks and the cell of row `index`, as a multiple-choice option does."""
        return set(self._get_cells_below(index, column)) == {"", self.rows[index][column]}

    def _is_recurring(self, index: int, column: int) -> bool:
        return self.rows[index][column] in self._get_cells_below(index, column)

    def _is_progression(self, row: Sequence[str]) -> bool:
        """Return True if the numbers in `row` increase evenly, as indices, years or wavelengths in a header do."""
        steps = self._get_steps(row)
        return len(steps) > 1 and all(step > 0 for step in steps) and max(steps) < 1.2 * min(steps)

    def _has_only_labels(self, index: int) -> bool:
        return bool(self._get_labels(index)) and not self._get_values(index)

    def _get_steps(self, row: Sequence[str]) -> list[float]:
        numbers = [parse_number(row[column]) for column in self.numeric_columns if column < EDGE_COLUMNS]
        return [after - before for before, after in pairwise(number for number in numbers if not isnan(number))]

    def _get_cells_below(self, index: int, column: int) -> list[str]:
        return [row[column] for row in self.rows[index + 1 :]]

    def _get_text_columns(self, index: int) -> list[int]:
        return [column for column, cell in enumerate(self.rows[index]) if cell and column not in self.numeric_columns]

    def _get_values(self, index: int) -> list[str]:
        return [self.rows[index][column] for column in self.numeric_columns if is_value(self.rows[index][column])]

    def _get_labels(self, index: int) -> list[str]:
        """Return the labels that row `index` has in numeric columns."""
        cells = (self.rows[index][column] for column in self.numeric_columns)
        return [cell for cell in cells if cell not in self.missing_cells and not is_value(cell)]


def merge_header_rows(parent: Sequence[str], child: Sequence[str]) -> list[str]:
    """Return the names of `parent`; a blank or duplicate one becomes "<nearest parent name> <child name>"."""
    counts = Counter(parent)
    names, group = [], ""
    for name, child_name in zip_longest(parent, child, fillvalue=""):
        group = name or group
        is_unique = name and counts[name] == 1
        names.append(name if is_unique or not child_name else f"{group} {child_name}".strip())
    return names


def _estimate_unseen_probability(cells: Sequence[str]) -> float:
    """Return the smoothed Good-Turing probability that one more cell differs from all `cells`."""
    singleton_count = sum(count == 1 for count in Counter(cells).values())
    return (singleton_count + 1) / (len(cells) + 1) if any(cells) else 1.0
