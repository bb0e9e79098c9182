"""Print results, tables and notices on the terminal."""

import shlex
from collections.abc import Iterable, Sequence
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table

from fstrack.cli import files
from fstrack.cli.terminal import escape_control_characters
from fstrack.records.notice import Notice
from fstrack.records.result import Answer, pivot_selector_by_model
from fstrack.records.serialization import to_json
from fstrack.utils.formatting import format_list, format_number, format_params
from fstrack.utils.redaction import redact_secrets

MAX_FEATURES = 30
MAX_LEADERBOARD_ROWS = 5
PIPE_WIDTH = 200

stderr_console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def print_message(text: str) -> None:
    """Print `text` on stderr."""
    stderr_console.print(escape_control_characters(text), soft_wrap=True, style="dim")


def print_notice(notice: Notice) -> None:
    """Print `notice` on stderr, with its option spelled as a flag."""
    text = escape_control_characters(notice.render("cli"))
    stderr_console.print(text, soft_wrap=True, style="yellow" if notice.is_warning else "dim")


def print_json(text: str) -> None:
    """Print `text` on stdout as UTF-8, regardless of the stream's encoding."""
    click.echo(text.encode(errors="backslashreplace"))


def write_output(path: str, content: bytes, kind: files.OutputKind, *, force: bool, tracking_uri: str | None) -> None:
    """Write `content` to `path` atomically.

    Parameters
    ----------
    path : str
        A file, a symbolic link, a pipe or a character device.
    content : bytes
        The complete output.
    kind : {"predictions", "explanation", "report", "export"}
        An existing file of this kind is replaced.
    force : bool
        Whether any other existing file is replaced too. A file of a tracking store never is.
    tracking_uri : str or None
        The store in use, or None for MLflow's default.
    """
    files.write_file(path, content, kind, force, tracking_uri)
    print_message(f"Wrote {path}")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for header in headers:
        table.add_column(escape_control_characters(header), overflow="fold")
    for row in rows:
        table.add_row(*map(_format_cell, row))
    _create_console().print(table)


def print_answer(answer: Answer, as_json: bool, tracking_uri: str | None, *, grid: bool = False) -> None:
    """Print `answer` with its leaderboard or, if `grid`, with the best score of each selector and model."""
    if as_json:
        print_json(to_json(answer))
        return
    console = _create_console()
    console.print(f"\n{escape_control_characters(answer.verdict[0])}", style="bold")
    for line in [*answer.verdict[1:], "", *_format_feature_lines(answer), ""]:
        console.print(escape_control_characters(line))
    if grid:
        _print_selector_by_model(answer)
    else:
        _print_leaderboard(answer)
    console.print("", *map(escape_control_characters, _format_footer(answer, tracking_uri)), sep="\n", soft_wrap=True)


def print_studies(studies: list[dict[str, Any]]) -> None:
    headers = [
        "name",
        "experiment",
        "started",
        "status",
        "trials",
        "metric",
        "expected",
        "low",
        "high",
        "best",
        "model",
        "k",
    ]
    rows = (study | {"started": study["started"][:16].replace("T", " ")} for study in studies)
    print_table(headers, ([row.get(header) for header in headers] for row in rows))


def _create_console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = PIPE_WIDTH
    return console


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return format_number(value)
    return "" if value is None else escape_control_characters(str(value))


def _format_feature_lines(answer: Answer) -> list[str]:
    features = [feature for feature in answer.features if feature.chosen]
    names = [feature.name + ("" if feature.share == 1 else f" ({feature.share:.0%} of folds)") for feature in features]
    correlated = [
        f"{format_list(feature.stand_ins, 2)} with {feature.name}" for feature in features if feature.stand_ins
    ]
    interactions = [
        " & ".join(map("".join, zip(interaction.features, interaction.signs, strict=True)))
        for interaction in answer.interactions
    ]
    lines = {
        "Features": format_list(names, MAX_FEATURES),
        "Most important": format_list([item.feature for item in answer.effects[:5] if (item.importance or 0) > 0]),
        "Relevant features": format_list(answer.relevant_features, MAX_FEATURES),
        "Correlated features": "; ".join(correlated[:5]),
        "Interactions": "; ".join(interactions[:3]),
    }
    return [f"{title}: {text}" for title, text in lines.items() if text]


def _format_footer(answer: Answer, tracking_uri: str | None) -> list[str]:
    counts = ", ".join(f"{count} {state}" for state, count in vars(answer.trials).items() if count)
    store_argument = f" --tracking-uri {shlex.quote(redact_secrets(tracking_uri))}" if tracking_uri else ""
    arguments = shlex.quote(answer.name) + store_argument
    lines = [
        f"Study {answer.name}: {counts}" + (f"; {answer.validation}" if answer.picked.model else ""),
        f"  compare trials   fstrack ui {arguments}",
        f"  read the report  fstrack report {arguments} -o report.html",
    ]
    if answer.model_uri:
        lines.append(f"  use the model    fstrack predict NEW.csv --study {arguments} -o predictions.csv")
    return lines


def _print_leaderboard(answer: Answer) -> None:
    trials = answer.leaderboard[:MAX_LEADERBOARD_ROWS]
    columns: list[tuple[str, Sequence[object]]] = [
        ("trial", [trial.trial for trial in trials]),
        (answer.metric, [trial.value for trial in trials]),
        ("± se", [trial.se for trial in trials]),
        ("selector", [trial.selector or None for trial in trials]),
        ("k", [trial.k or None for trial in trials]),
        ("feature cost", [trial.cost for trial in trials]),
        ("model", [trial.model or None for trial in trials]),
        ("hyperparameters", [format_params(trial.params) or None for trial in trials]),
    ]
    # A Tracker objective that evaluates no pipeline has no folds, selector, k or model.
    columns = [(header, cells) for header, cells in columns if any(cell is not None for cell in cells)]
    print_table([header for header, _ in columns], zip(*(cells for _, cells in columns), strict=True))


def _print_selector_by_model(answer: Answer) -> None:
    models, trials_by_selector = pivot_selector_by_model(answer)
    rows = (
        [selector, *(trial and f"{format_number(trial.value)} (k={trial.k})" for trial in trials)]
        for selector, trials in trials_by_selector.items()
    )
    print_table([f"best {answer.metric}", *models], rows)
