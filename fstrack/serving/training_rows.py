"""What a model stores of its training rows: a small representative sample, and digests that recognize the rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from fstrack.records.dataset import Schema

BACKGROUND_SIZE = 24
MAX_DIGESTS = 200_000  # with more rows, the smallest digests are a sample that any table agrees on
SIGNIFICANCE_LEVEL = 1e-4
DIGEST_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class RowDigests:
    """Digests of the target and of some features of each training row.

    Attributes
    ----------
    columns : ndarray of int
        The indices of those features in the schema.
    digests : ndarray of uint64
        Distinct and ascending.
    duplicate_rate : float
        The fraction of training rows that equal another, which is the chance that a new row does.
    is_complete : bool
        False if only the smallest digests are kept.
    """

    columns: np.ndarray
    digests: np.ndarray
    duplicate_rate: float
    is_complete: bool

    def estimate_overlap(self, block: np.ndarray, y: np.ndarray) -> float:
        """Return the fraction of the rows that are training rows; 0 if chance explains the matches."""
        digests = _compute_digests(block, y)
        digests = digests if self.is_complete else digests[digests <= self.digests[-1]]
        match_count = int(np.isin(digests, self.digests).sum())
        if not match_count:
            return 0.0
        # The duplicate rate is an estimate, whose duplicates come in pairs.
        margin = 3 * np.sqrt(2 * self.duplicate_rate * (1 - self.duplicate_rate) / len(self.digests))
        is_chance = bdtrc(match_count - 1, len(digests), min(1, self.duplicate_rate + margin)) > SIGNIFICANCE_LEVEL
        return 0.0 if is_chance else (match_count / len(digests) - self.duplicate_rate) / (1 - self.duplicate_rate)


def digest_rows(block: np.ndarray, y: np.ndarray, columns: np.ndarray) -> RowDigests:
    """`block` has the encoded `columns` of the training rows."""
    digests, counts = np.unique(_compute_digests(block, y), return_counts=True)
    duplicate_rate = float(counts[counts > 1].sum() / len(y))
    return RowDigests(columns, digests[:MAX_DIGESTS], duplicate_rate, len(digests) <= MAX_DIGESTS)


def select_background(block: np.ndarray, schema: Schema, columns: np.ndarray) -> np.ndarray:
    """Return rows of `block` whose column means and category frequencies are close to those of all its rows."""
    parts = [np.isnan(block[:, np.isnan(block).any(0)])]
    for values, column in zip(block.T, columns.tolist(), strict=True):
        if schema.columns[column].kind == "text":
            parts.append(values[:, None] == np.arange(min(len(schema.columns[column].categories), BACKGROUND_SIZE)))
    moments = np.column_stack([block, *parts])
    moments = np.nan_to_num(moments - np.ma.masked_invalid(moments).mean(0).filled(0))
    moments /= np.maximum(np.abs(moments).max(0), 1e-300)
    moments /= np.maximum(moments.std(0), 1e-300)
    # Herding: each step adds the row that brings the sample's mean closest to the overall mean.
    norms, total = np.einsum("ij,ij->i", moments, moments), np.zeros(moments.shape[1])
    rows: list[int] = []
    for step in range(min(BACKGROUND_SIZE, len(block))):
        # Every other row is arbitrary, because pure herding prefers rows near the center.
        costs = 2 * moments @ total + norms if step % 2 else np.roll(np.arange(len(block)), step * len(block) // 25)
        costs = costs.astype(float)
        costs[rows] = np.inf
        rows.append(int(costs.argmin()))
        total += moments[rows[-1]]
    return block[np.sort(rows)]


def _compute_digests(block: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Single precision makes a digest independent of the last digits, which saving a table can change."""
    digests = np.zeros(len(y), np.uint64)
    with np.errstate(over="ignore"):
        for values in (*block.T, y):
            rounded = np.where(np.isnan(values), np.inf, values + 0.0).astype(np.float32)
            digests = pd.util.hash_array(digests * DIGEST_MULTIPLIER + rounded.view(np.uint32))
    return digests
