"""`fstrack compare` and `fstrack promote`."""

from typing import Any

import click

from fstrack.cli import ALIAS_UNCHANGED
from fstrack.cli.inputs import build_read_options
from fstrack.cli.output import print_json, print_message, print_notice, print_table, write_output
from fstrack.cli.terminal import escape_control_characters
from fstrack.records.comparison import StudyComparison
from fstrack.records.serialization import to_json
from fstrack.report.page import render_comparison
from fstrack.study.compare import compare_studies
from fstrack.study.promote import promote_model

MAX_SHIFTS_SHOWN = 10


def compare_and_print(a: str, b: str, values: dict[str, Any], output: str | None, as_json: bool) -> None:
    options = _get_shared_options(values)
    comparison = compare_studies(a, b, values.get("data"), **options)
    for message in comparison.notices:
        print_message(message)
    if output:
        page = render_comparison(comparison).encode()
        write_output(output, page, "report", force=options["force"], tracking_uri=options["tracking_uri"])
    if as_json:
        print_json(to_json(comparison))
        return
    for sentence in comparison.verdict:
        click.echo(escape_control_characters(sentence))
    _print_scores(comparison)
    if shifts := comparison.shifts[:MAX_SHIFTS_SHOWN]:
        click.echo()
        print_table(
            ["shifted column", "distance", "change"], ([item.feature, item.distance, item.change] for item in shifts)
        )


def promote_and_print(register: str, alias: str, values: dict[str, Any], as_json: bool) -> int:
    """Return the exit status."""
    options: dict[str, Any] = _get_shared_options(values) | {
        "register": register,
        "alias": alias,
        "notify": print_notice,
    }
    outcome = promote_model(values.get("study"), data=values["data"], **options)
    if as_json:
        print_json(to_json(outcome))
    else:
        state = "is now" if outcome.promoted else "stays"
        holder = f"{state} version {outcome.version}" if outcome.version else "stays unset"
        click.echo(escape_control_characters(f"{register}@{alias} {holder}. {outcome.reason}"))
    return 0 if outcome.promoted else ALIAS_UNCHANGED


def _get_shared_options(values: dict[str, Any]) -> dict[str, Any]:
    return {
        "tracking_uri": values.get("tracking_uri"),
        "force": bool(values.get("force")),
        "read_options": build_read_options(values),
    }


def _print_scores(comparison: StudyComparison) -> None:
    rows = (
        [side.name, side.model, side.metric, *(vars(side.score).values() if side.score else [None] * 3)]
        for side in (comparison.a, comparison.b)
    )
    click.echo()
    print_table(
        ["study", "model", "metric", "score" if comparison.method == "data" else "expected", "low", "high"], rows
    )
