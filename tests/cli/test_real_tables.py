import pytest

from tests.data.test_real_tables import PUBLISHED, TARGETS
from tests.shared import get_shared_path


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLISHED)
def test_run_and_predict_beat_baseline_on_real_table(cli, name):
    path, target = get_shared_path(f"data/{name}"), f"--target {TARGETS[name]}" if name in TARGETS else ""
    na_option = "--na -200" if "AirQuality" in name else ""
    answer = cli("run", path, target, na_option, "--trials 8 --folds 3 --json").json
    assert answer["data"]["rows"] == PUBLISHED[name][0]
    assert answer["trials"] == {"complete": 8, "failed": 0, "pruned": 0}
    sign = 1 if answer["greater_is_better"] else -1
    assert sign * answer["best"]["value"] > sign * answer["baseline"]
    summary = cli("predict", path, "-o out.csv --json").json
    assert summary["labelled"] == PUBLISHED[name][0]
    assert sign * summary["metrics"][answer["metric"]] > sign * answer["baseline"]
