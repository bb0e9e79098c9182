"""Normalize cell values and column names, and match them case-insensitively."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from fstrack.utils.formatting import format_list

# Case-sensitive: Na is sodium, and None is often a valid category.
MISSING_MARKERS = frozenset(
    ["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N"]
    + [f"#{error}" for error in ("N/A", "DIV/0!", "VALUE!", "REF!", "NAME?", "NUM!", "NULL!")]
)
# Case-insensitive, and only in numeric and date columns.
NUMERIC_MISSING_MARKERS = frozenset(["-", "--", "–", "—", ".", "..", "na", "n.a.", "n/a", "nan", "null", "none"])
_INVISIBLE = dict.fromkeys(map(ord, "\0\x1a\u200b\ufeff"))


def normalize_text(value: object) -> str:
    """Return `value` as NFC text without extra whitespace or enclosing quotes. 1 and 1.0 both give "1"."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = str(value)
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    text = " ".join(text.split())
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" and text[0] not in text[1:-1]
    return text[1:-1].strip() if is_quoted else text


def fold_case(text: str) -> str:
    return unicodedata.normalize("NFKC", normalize_text(text)).casefold()


def find_indices(names: Iterable[str], candidates: Sequence[str]) -> list[int | None]:
    """Return the index in `candidates` of each of `names`: the exact match, else a unique `fold_case` match."""
    exact = {candidate: index for index, candidate in enumerate(candidates)}
    names = list(names)
    if all(name in exact for name in names):
        return [exact[name] for name in names]
    groups = group_indices(map(fold_case, candidates))
    folded = {key: indices[0] for key, indices in groups.items() if len(indices) == 1}
    return [exact[name] if name in exact else folded.get(fold_case(name)) for name in names]


def format_quoted(texts: Iterable[object]) -> str:
    return format_list(map(repr, texts))


def group_indices(keys: Iterable[str]) -> dict[str, list[int]]:
    """Map each distinct item of `keys` to its indices."""
    indices = defaultdict(list)
    for index, key in enumerate(keys):
        indices[key].append(index)
    return indices
