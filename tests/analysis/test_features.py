import json
from pathlib import Path

import numpy as np
import pytest

from fstrack.analysis.features import compute_stability, get_consensus_indices
from fstrack.records.trial import Selection

# Computed with Nogueira's reference implementation, on generated selections.
STABILITY_REFERENCE = json.loads((Path(__file__).parent / "reference" / "stability.json").read_text())


@pytest.mark.parametrize("case", STABILITY_REFERENCE)
def test_stability_matches_reference(case):
    expected = STABILITY_REFERENCE[case]
    result = compute_stability([np.flatnonzero(row) for row in expected["selected"]], 12)
    assert [result.value, result.low, result.high] == pytest.approx([expected["stability"], *expected["ci95"]])


def test_stability_is_undefined_for_all_features():
    assert compute_stability([np.arange(3)] * 5, 3) is None
    assert compute_stability([np.arange(2)] * 5, 3).value == 1


def test_consensus_orders_by_frequency_then_mean_rank():
    selection = Selection(np.array([3, 1.5, 2, 2.5]), np.zeros(4), (np.array([3, 0]), np.array([3, 2])))
    assert get_consensus_indices(selection, 3).tolist() == [3, 2, 0]
