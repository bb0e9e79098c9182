import numpy as np
import pytest

from fstrack.utils.formatting import format_number


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0, "0.0000"),
        (-0.01667, "-0.0167"),
        (2912.34, "2,912.3"),
        (3.2e-5, "3.2e-05"),
        (4e12, "4e+12"),
        (np.nan, "–"),
        (None, "–"),
    ],
)
def test_format_number_adapts_to_magnitude(value, expected):
    assert format_number(value) == expected
