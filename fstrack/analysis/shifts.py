"""The distribution of each column, and how it differs between two studies."""

from collections.abc import Sequence

import numpy as np

from fstrack.records.comparison import ColumnProfile, ColumnShift
from fstrack.records.dataset import Column, Dataset
from fstrack.utils.formatting import format_day, format_number

MAX_PROFILED_FEATURES = 300
MAX_PROFILED_ROWS = 20_000
QUANTILE_COUNT = 49
MAX_CATEGORIES = 20
MIN_DISTANCE = 0.1
CRITICAL_VALUE = 2.0  # of the Kolmogorov distribution: a false positive in about one of 1,500 columns


def profile_columns(dataset: Dataset, selected: np.ndarray) -> list[ColumnProfile]:
    """Profile the target and up to `MAX_PROFILED_FEATURES` features, those in `selected` first."""
    schema, others = dataset.schema, np.setdiff1d(np.arange(dataset.X.shape[1]), selected)
    features = np.concatenate([selected, others])[:MAX_PROFILED_FEATURES]
    rows = np.sort(np.random.default_rng(0).choice(len(dataset.y), min(len(dataset.y), MAX_PROFILED_ROWS), False))
    target = Column(schema.target, "text" if schema.classes else "number", tuple(map(str, schema.classes)))
    columns = [
        (schema.columns[i], values) for i, values in zip(features, dataset.get_columns(rows, features).T, strict=True)
    ]
    return [_profile_column(*item) for item in [(target, dataset.y[rows].astype(float)), *columns]]


def find_shifts(before: Sequence[ColumnProfile], after: Sequence[ColumnProfile]) -> list[ColumnShift]:
    """Return the columns of both studies that differ by more than chance and by at least `MIN_DISTANCE`."""
    earlier, shifts = {profile.name: profile for profile in before}, []
    for new in after:
        if old := earlier.get(new.name):
            shift = _measure_shift(old, new)
            counts = [max(1, profile.row_count * (1 - profile.missing_rate)) for profile in (old, new)]
            if shift.distance >= min(1, max(MIN_DISTANCE, CRITICAL_VALUE * np.sqrt(1 / counts[0] + 1 / counts[1]))):
                shifts.append(shift)
    return sorted(shifts, key=lambda shift: -shift.distance)


def _profile_column(column: Column, values: np.ndarray) -> ColumnProfile:
    observed, quantiles, frequencies = np.sort(values[~np.isnan(values)]), [], {}
    if column.kind == "text":
        counts = np.bincount(observed.astype(int))
        common = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
        frequencies = {column.categories[code]: float(counts[code] / len(observed)) for code in common}
    elif len(observed):
        quantiles = observed[((np.arange(QUANTILE_COUNT) + 0.5) * len(observed) / QUANTILE_COUNT).astype(int)].tolist()
    return ColumnProfile(column.name, column.kind, len(values), 1 - len(observed) / len(values), quantiles, frequencies)


def _measure_shift(old: ColumnProfile, new: ColumnProfile) -> ColumnShift:
    if old.kind != new.kind:
        return ColumnShift(new.name, 1.0, f"{old.kind} to {new.kind}")
    changes = [(abs(new.missing_rate - old.missing_rate), f"missing {old.missing_rate:.0%} to {new.missing_rate:.0%}")]
    if old.quantiles and new.quantiles:
        points = np.array(old.quantiles + new.quantiles)
        old_cdf, new_cdf = (np.searchsorted(item.quantiles, points, "right") / QUANTILE_COUNT for item in (old, new))
        format_value = format_day if new.kind == "date" else format_number
        quartiles = [", ".join(map(format_value, item.quantiles[12::12][:3])) for item in (old, new)]
        changes.append((float(np.abs(new_cdf - old_cdf).max()), f"quartiles {quartiles[0]} to {quartiles[1]}"))
    elif old.frequencies and new.frequencies:
        # A category that one list lacks is at most as frequent as the rarest in that list.
        old_floor, new_floor = (
            min(p.frequencies.values()) * (len(p.frequencies) == MAX_CATEGORIES) for p in (old, new)
        )
        pairs = {
            name: (old.frequencies.get(name, min(old_floor, rate)), new.frequencies.get(name, min(new_floor, rate)))
            for name, rate in (old.frequencies | new.frequencies).items()
        }
        name = max(pairs, key=lambda name: abs(pairs[name][1] - pairs[name][0]))
        distance = sum(abs(second - first) for first, second in pairs.values()) / 2
        changes.append((distance, f"{name!r} {pairs[name][0]:.0%} to {pairs[name][1]:.0%}"))
    return ColumnShift(new.name, *max(changes))
