"""Studies of format 2, which every later release must open. Never regenerate the archive once that format is released.

The archive omits plots, reports and the models' bundled code.
"""

from io import StringIO

import pandas as pd
import pytest

from tests.migration.stores import extract_store


@pytest.mark.parametrize(("name", "options"), [("classification", ""), ("regression", "--interval 0.8")])
def test_format_2_study_shows_predicts_and_resumes(cli, name, options):
    expected = extract_store("format_2.zip")[name]
    command, shown = expected.pop("command"), cli(f"show {name} --json").json
    assert {key: shown[key] for key in expected} == expected
    predictions = pd.read_csv(StringIO(cli(f"predict {name}.csv --study {name} {options}").out))
    pd.testing.assert_frame_equal(predictions, pd.read_csv(f"{name}_predictions.csv"))
    resumed = cli(command, "--trials 9 --json").json
    assert (resumed["study"], resumed["trials"]["complete"]) == (shown["study"], 9)
