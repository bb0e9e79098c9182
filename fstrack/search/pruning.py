"""When a trial is stopped because its first folds show that it cannot win."""

import math

import numpy as np
from scipy.special import stdtrit

CHECKPOINT_FRACTIONS = (0.3, 0.5, 0.7)
MIN_FOLDS = 3
CONFIDENCE = 0.95


def list_checkpoints(fold_count: int) -> list[int]:
    """Return the numbers of folds after which a trial is compared with the best one."""
    counts = {math.ceil(fraction * fold_count) for fraction in CHECKPOINT_FRACTIONS}
    return sorted(count for count in counts if MIN_FOLDS <= count < fold_count)


def should_prune(excess_losses: np.ndarray) -> bool:
    """Apply a one-sided paired t-test to `excess_losses`."""
    losses = excess_losses[~np.isnan(excess_losses)]
    if len(losses) < MIN_FOLDS:
        return False
    return bool(losses.mean() > stdtrit(len(losses) - 1, CONFIDENCE) * losses.std(ddof=1) / math.sqrt(len(losses)))
