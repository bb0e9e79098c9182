"""Plug-in entropy estimates of discretized columns, in nats.

`terms[c]` is -(c/n)·log(c/n), so an entropy is a sum of table lookups. `counts` is a scratch buffer that is zero on
entry and on return.
"""

import numpy as np
from scipy.special import entr

from fstrack.selectors.binning import BIN_COUNT
from fstrack.selectors.ranking import TIE_TOLERANCE
from fstrack.utils.jit import device_function, kernel


def make_entropy_terms(row_count: int) -> np.ndarray:
    """Return the lookup table `terms` for counts from 0 to `row_count`."""
    return entr(np.arange(row_count + 1) / row_count)


@device_function
def _compute_joint_entropy(x: np.ndarray, z: np.ndarray, terms: np.ndarray, counts: np.ndarray) -> float:
    for row in range(len(x)):
        counts[np.uint32(z[row] * BIN_COUNT + x[row])] += 1
    entropy = 0.0
    if len(counts) <= len(x):
        for cell in range(len(counts)):
            entropy += terms[np.uint32(counts[cell])]
            counts[cell] = 0
    else:
        for row in range(len(x)):
            index = np.uint32(z[row] * BIN_COUNT + x[row])
            entropy += terms[np.uint32(counts[index])]
            counts[index] = 0
    return entropy


@kernel
def compute_conditional_entropies(codes: np.ndarray, mask: np.ndarray, z: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Return H(X | z) for each feature X in `mask`, and 0 for the others."""
    counts = np.zeros((z.max() + 1) * BIN_COUNT, np.int32)
    z_entropy = _compute_joint_entropy(np.zeros(len(z), np.uint8), z, terms, counts)
    entropies = np.zeros(len(codes))
    for feature in range(len(codes)):
        if mask[feature]:
            entropies[feature] = _compute_joint_entropy(codes[feature], z, terms, counts) - z_entropy
    return entropies


@kernel
def select_by_cmim(
    codes: np.ndarray, is_candidate: np.ndarray, y: np.ndarray, relevance: np.ndarray, terms: np.ndarray, max_k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the features that CMIM selects, in order, and their criteria.

    Evaluation is lazy: a candidate's upper bound is updated only while it exceeds the best criterion of the iteration.
    """
    row_count, class_count = len(y), y.max() + 1
    bounds, update_counts, is_candidate = relevance.copy(), np.zeros(len(codes), np.int64), is_candidate.copy()
    selected, criteria, target_entropies = np.empty(max_k, np.int64), np.empty(max_k), np.empty(max_k)
    pair_counts, triple_counts = np.zeros(BIN_COUNT**2, np.int32), np.zeros(BIN_COUNT**2 * class_count, np.int32)
    zeros = np.zeros(row_count, np.uint8)
    z, z_and_y = np.empty(row_count, np.int32), np.empty(row_count, np.int32)
    for step in range(max_k):
        best_feature, best_criterion = -1, 0.0
        for feature in range(len(codes)):
            if not is_candidate[feature]:
                continue
            while update_counts[feature] < step and bounds[feature] > best_criterion + TIE_TOLERANCE:
                _encode_condition(codes[selected[update_counts[feature]]], y, class_count, z, z_and_y)
                information = (
                    _compute_joint_entropy(codes[feature], z, terms, pair_counts)
                    - _compute_joint_entropy(codes[feature], z_and_y, terms, triple_counts)
                    + target_entropies[update_counts[feature]]
                )
                bounds[feature] = min(bounds[feature], information)
                update_counts[feature] += 1
            if bounds[feature] > best_criterion + TIE_TOLERANCE:
                best_feature, best_criterion = feature, bounds[feature]
        if best_feature < 0:
            return selected[:step], criteria[:step]
        selected[step], criteria[step], is_candidate[best_feature] = best_feature, best_criterion, False
        _encode_condition(codes[best_feature], y, class_count, z, z_and_y)
        joint_entropy = _compute_joint_entropy(zeros, z_and_y, terms, triple_counts)
        target_entropies[step] = joint_entropy - _compute_joint_entropy(zeros, z, terms, pair_counts)  # H(y | z)
    return selected, criteria


@device_function
def _encode_condition(x: np.ndarray, y: np.ndarray, class_count: int, z: np.ndarray, z_and_y: np.ndarray) -> None:
    """Write `x` to `z`, and the joint code of `x` and `y` to `z_and_y`."""
    for row in range(len(x)):
        z[row] = x[row]
        z_and_y[row] = x[row] * class_count + y[row]
