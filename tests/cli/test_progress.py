import time

from fstrack.cli import progress
from fstrack.records.notice import Notice


def test_remaining_time_excludes_compilation(monkeypatch, capsys):
    now = 0.0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    with progress.ProgressBar(None, 0.0) as bar:
        bar.on_start("mine", "error", 100)
        bar.on_notice(Notice("compiling", "Compiling."))
        for trial_count in range(1, 51):
            now += 20 if trial_count == 2 else 0.25
            bar.on_trial(trial_count, None, trial_count / 100)
        bar.on_finalize()
    lines = capsys.readouterr().err.splitlines()
    assert (lines[2], lines[-1]) == ("2/100 trials", "50/100 trials, 0:12 left")
