"""Find the column that names an entity with repeated rows, such as a patient with several visits.

If folds split the rows of an entity, a model can recognize it and is scored on a target that it has already seen.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from fstrack.data.checks import names
from fstrack.data.checks.similarity import RowSample, Similarity, encode_targets, measure_similarity, rank_columns
from fstrack.records.dataset import Column

MAX_CANDIDATES = 48
MIN_SAMPLE_ROWS, MAX_SAMPLE_CELLS, MIN_SAMPLE_FEATURES = 5_000, 400_000, 24
MIN_NAMED_LEVELS, MIN_LEVELS, MANY_LEVELS = 5, 10, 20
SMALL_LEVEL_ROWS, MAX_LEVEL_ROWS = 25, 2_000  # mean rows per level
YEAR_RANGE = (1800, 2035)


class _NameKind(IntEnum):
    """How strongly the name of a column suggests an entity."""

    MEASUREMENT = 0
    CATEGORY = 1
    NEUTRAL = 2
    IDENTIFIER = 3
    ENTITY = 4


@dataclass(frozen=True)
class _Candidate:
    index: int
    name_kind: _NameKind
    is_code: bool  # text, or nearly consecutive integers
    similarity: Similarity


def find_entity_columns(
    candidates: Sequence[tuple[Column, np.ndarray]], feature_count: int, y: np.ndarray, time_names: Collection[object]
) -> list[int]:
    """Return the index of the column that names an entity, followed by others that identify it too.

    Parameters
    ----------
    candidates : sequence of (Column, ndarray)
        The features with their float values, followed by columns that are not features, such as dropped ones.
    feature_count : int
        The number of features.
    y : ndarray
        The target: integer classes or float values.
    time_names : collection of str
        The columns that hold times, which are never entities.

    Returns
    -------
    list of int
        Indices into `candidates`; empty if no column names an entity.
    """
    columns, values = zip(*candidates, strict=True)
    # A sample of 25 sqrt(n) rows contains about 300 pairs even if each entity has only two rows.
    row_count = min(len(y), max(MIN_SAMPLE_ROWS, int(25 * np.sqrt(len(y)))))
    rows = np.random.default_rng(0).choice(len(y), row_count, replace=False)
    codes = _find_code_columns(columns, values, rows)
    codes = {index: sampled for index, sampled in codes.items() if columns[index].name not in time_names}
    if not codes:
        return []
    size = min(feature_count, max(MIN_SAMPLE_FEATURES, MAX_SAMPLE_CELLS // max(row_count, 1_000)))
    features = np.linspace(0, feature_count - 1, size, dtype=np.intp)
    sample = RowSample(
        np.ascontiguousarray(rank_columns(np.column_stack([values[index][rows] for index in features]))),
        np.array([columns[index].kind == "text" for index in features]),
        encode_targets(rank_columns(y[rows])[:, 0] if y.dtype.kind == "f" else y[rows]),
    )
    matches = []
    for index in _select_candidates(columns, codes, sample):
        column, name_kind = columns[index], _classify_name(columns[index].name)
        is_number = column.kind == "number"
        is_year = is_number and name_kind < _NameKind.IDENTIFIER and _is_within(codes[index], YEAR_RANGE)
        if is_year or name_kind == _NameKind.MEASUREMENT:
            continue
        is_code = not is_number or _is_nearly_consecutive(codes[index], len(y))
        similarity = measure_similarity(
            codes[index], sample, features != index, is_ordered=is_number, skip_duplicates=not is_code
        )
        candidate = _Candidate(index, name_kind, is_code, similarity)
        if _is_entity(candidate, column.name, values[index]):
            matches.append(candidate)
    return _choose_columns(matches, columns, values) if matches else []


def _find_code_columns(
    columns: Sequence[Column], values: Sequence[np.ndarray], rows: np.ndarray
) -> dict[int, np.ndarray]:
    """Return the sampled values of the text and integer columns that are mostly present and have enough levels."""
    first_rows = np.array([column_values[:8] for column_values in values])
    indices = np.flatnonzero(~(first_rows % 1 > 0).any(axis=1)).tolist()
    codes: dict[int, np.ndarray] = {}
    step = max(1, MAX_SAMPLE_CELLS // len(rows))
    for start in range(0, len(indices), step):
        block = np.array([values[index][rows] for index in indices[start : start + step]])
        level_counts = 1 + np.count_nonzero(np.diff(np.sort(block, axis=1), axis=1) > 0, axis=1)
        is_code = (level_counts >= MIN_NAMED_LEVELS) & (np.isnan(block).mean(axis=1) <= 0.5)
        is_code &= ~(block > np.floor(block)).any(axis=1)
        codes |= {indices[start + offset]: block[offset] for offset in np.flatnonzero(is_code)}
    return codes


def _select_candidates(columns: Sequence[Column], codes: dict[int, np.ndarray], sample: RowSample) -> list[int]:
    """Keep `MAX_CANDIDATES` columns: first by name, then those on which rows agree with their nearest neighbor."""
    if len(codes) <= MAX_CANDIDATES:
        return list(codes)
    ranks = sample.ranks.astype(np.float32)
    rows = np.arange(min(200, len(ranks)))
    distances = (ranks**2).sum(axis=1) - 2 * ranks[rows] @ ranks.T
    distances[rows, rows] = np.inf
    block = np.array(list(codes.values()))
    agreement, chance = (
        (block[:, rows] == block[:, others]).mean(axis=1) for others in (distances.argmin(axis=1), rows - 1)
    )
    is_named = np.array([names.has_entity_name(columns[index].name) for index in codes])
    order = np.argsort(chance - agreement - 2 * is_named, kind="stable")
    return sorted(np.array(list(codes))[order[:MAX_CANDIDATES]].tolist())


def _classify_name(name: str) -> _NameKind:
    if names.has_entity_name(name):
        return _NameKind.ENTITY
    if names.has_measurement_name(name):
        return _NameKind.MEASUREMENT
    if names.has_category_name(name):
        return _NameKind.CATEGORY
    return _NameKind.IDENTIFIER if names.has_identifier_name(name) else _NameKind.NEUTRAL


def _is_within(values: np.ndarray, bounds: tuple[int, int]) -> bool:
    return bool(bounds[0] <= np.nanmin(values) and np.nanmax(values) <= bounds[1])


def _is_nearly_consecutive(sampled_values: np.ndarray, row_count: int) -> bool:
    steps = np.diff(np.unique(sampled_values[~np.isnan(sampled_values)]))
    return bool(steps.mean() <= 1.25 * row_count / len(sampled_values))


def _is_entity(candidate: _Candidate, name: str, values: np.ndarray) -> bool:
    """Return True if `candidate` names an entity. A lower `name_kind` requires a higher `similarity`."""
    name_kind, similarity = candidate.name_kind, candidate.similarity
    has_similar_features = similarity.features >= 0.15 or similarity.fingerprint_count > 0
    # In a small table, a target that depends on the entity only in part may not reach significance.
    has_evidence = has_similar_features and (similarity.target >= 0.05 or similarity.features >= 0.8)
    if name_kind < _NameKind.IDENTIFIER and not has_evidence:
        return False
    sizes = pd.Series(values).value_counts(sort=False).to_numpy()
    level_count, mean_size = len(sizes), sizes.mean()
    repeated_fraction, largest_fraction = sizes[sizes > 1].sum() / sizes.sum(), sizes.max() / sizes.sum()
    if repeated_fraction < 0.01 or largest_fraction > 0.5:
        return False
    has_many_levels = level_count >= MANY_LEVELS
    if name_kind == _NameKind.ENTITY:
        # With few levels, `subject` may be a school subject and `device` a type of device.
        return has_many_levels or has_similar_features or names.has_identifier_name(name)
    if name_kind == _NameKind.IDENTIFIER:
        if has_many_levels and mean_size <= SMALL_LEVEL_ROWS:
            return has_similar_features or similarity.target >= 0.25
        return level_count >= MIN_LEVELS and has_evidence
    if level_count < MIN_LEVELS or mean_size > MAX_LEVEL_ROWS or repeated_fraction < 0.5 or largest_fraction > 0.3:
        return False
    if name_kind == _NameKind.CATEGORY:
        return candidate.is_code and has_many_levels and similarity.features >= 0.8 and similarity.target >= 0.5
    # Other integers are usually measurements, unless they are far apart and nearly all of them recur.
    is_sparse = np.nanmax(values) - np.nanmin(values) >= 3 * level_count
    if not candidate.is_code and not (is_sparse and repeated_fraction >= 0.85):
        return similarity.features >= 0.85
    return _has_entity_similarity(similarity, has_many_levels, mean_size)


def _has_entity_similarity(similarity: Similarity, has_many_levels: bool, mean_size: float) -> bool:
    """Decide from the data alone. The fewer and larger the levels, the more likely they are a category."""
    if not has_many_levels:
        return similarity.features >= (0.4 if similarity.target >= 0.85 else 0.7)
    if similarity.target >= 0.85:  # one target per level, and features that reveal the level
        return True
    if mean_size <= SMALL_LEVEL_ROWS:
        return similarity.features >= 0.3 or (similarity.fingerprint_count >= 2 and similarity.target >= 0.3)
    return similarity.features >= 0.4 or (similarity.fingerprint_count >= 3 and similarity.target >= 0.4)


def _choose_columns(matches: list[_Candidate], columns: Sequence[Column], values: Sequence[np.ndarray]) -> list[int]:
    """Return the best of `matches`, followed by the text and identifier columns that are nested in it."""

    def is_nested(inner: _Candidate, outer: _Candidate) -> bool:
        pairs = pd.DataFrame({"inner": values[inner.index], "outer": values[outer.index]}).dropna().drop_duplicates()
        return bool(pairs["inner"].is_unique)

    best = max(matches, key=lambda match: (match.name_kind, round(match.similarity.features, 1), match.is_code))
    for match in matches:  # of sessions within patients, the patients have to be held out
        if match is not best and match.name_kind == _NameKind.ENTITY and is_nested(best, match):
            best = best if is_nested(match, best) else match
    aliases = [
        match.index
        for match in matches
        if match is not best
        and (columns[match.index].kind == "text" or match.name_kind >= _NameKind.IDENTIFIER)
        and is_nested(match, best)
    ]
    return [best.index, *aliases]
