"""The commands and their arguments. Each imports its implementation when it runs, so that `--help` is quick."""

import json
import time
from collections.abc import Callable
from typing import Any

import click

from fstrack.config import options

Command = Callable[..., Any]

START_TIME = time.monotonic()  # a timeout counts from here
READING_OPTIONS = (options.FileOptions, options.MissingValueOptions)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
study_argument = click.argument("study", required=False)


def add_options(*groups: type) -> Callable[[Command], Command]:
    """Return a decorator that adds the options of `groups`. One that is not on the command line is None or ()."""

    def add_to_command(command: Command) -> Command:
        for option in reversed(options.list_options(*groups)):
            if not option.has_flag:
                continue
            flag, attributes = option.flag, dict[str, Any](type=option.kind, metavar=option.metavar)
            if option.kind is bool:
                flag, attributes = f"{flag}/{option.negated_flag}", {"default": None}
            elif option.kind is list:
                attributes |= {"type": str, "multiple": True}
            command = click.option(flag, help=option.description, **attributes)(command)
        return command

    return add_to_command


def add_study_arguments(command: Command) -> Command:
    config_option = click.option("--config", metavar="FILE", help="Options and hyperparameter ranges from TOML.")
    command = add_options(options.StudyOptions)(config_option(json_option(command)))
    return click.argument("data", required=False)(command)


def add_row_arguments(command: Command) -> Command:
    """Add the arguments of a command that writes a row for each row of a table."""
    decorators = [
        click.argument("data"),
        click.option("--study", metavar="STUDY", help="The study whose model is used. Default: the latest."),
        click.option("-o", "--output", metavar="FILE", help="The output CSV file. Default: standard output."),
        click.option("--id-columns", multiple=True, metavar="A,B", help="Columns to copy to the output."),
        add_options(options.OutputOptions, *READING_OPTIONS, options.StoreOptions),
    ]
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


def drop_unset(values: dict[str, Any]) -> dict[str, Any]:
    values = {name: value for name, value in values.items() if value not in (None, ())}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}


def run_study_command(command: str, values: dict[str, Any], config: str | None, as_json: bool) -> int:
    from fstrack.tracking.process_writer import start_logging_process

    start_logging_process()  # it imports MLflow while this process imports the rest and reads the table

    from fstrack.cli.run import run_and_print

    return run_and_print(command, drop_unset(values), config, as_json, START_TIME)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="fstrack")
def fstrack() -> None:
    """Which columns, how many, which model, and how good on new rows? Studies by Optuna, tracked in MLflow.

    DATA is a table file, such as CSV, Excel or Parquet, or sklearn:iris|wine|breast_cancer|digits|diabetes.
    STUDY is a study's name or run id; the default is the latest.
    """


@fstrack.command("run")
@add_study_arguments
def run_command(as_json: bool, config: str | None, **values: Any) -> int:
    """Search selector, k, model and hyperparameters."""
    return run_study_command("run", values, config, as_json)


@fstrack.command("sweep")
@add_study_arguments
def sweep_command(as_json: bool, config: str | None, **values: Any) -> int:
    """Try every selector × k × model at default hyperparameters."""
    return run_study_command("sweep", values, config, as_json)


@fstrack.command("rank")
@click.argument("data")
@add_options(options.TargetOptions, options.ColumnOptions, *READING_OPTIONS, options.RankingOptions)
@click.option("--k", metavar="K", help="List only the K best features.")
@json_option
def rank_command(as_json: bool, **values: Any) -> None:
    """Rank the features on all rows, without MLflow."""
    from fstrack.cli.rank import rank_and_print

    rank_and_print(drop_unset(values), as_json)


@fstrack.command("show")
@study_argument
@add_options(options.StoreOptions)
@json_option
def show_command(study: str | None, tracking_uri: str | None, as_json: bool) -> None:
    """Print a study's answer and leaderboard."""
    from fstrack.cli.output import print_answer, print_message
    from fstrack.study.load import load_study

    answer = load_study(study, tracking_uri=tracking_uri).answer
    for notice in answer.notices:
        print_message(notice)
    print_answer(answer, as_json, tracking_uri)


@fstrack.command("list")
@add_options(options.StoreOptions)
@json_option
def list_command(tracking_uri: str | None, as_json: bool) -> None:
    """List the studies, the newest first."""
    from fstrack.cli.output import print_json, print_studies
    from fstrack.tracking.reader import list_studies

    studies = list_studies(tracking_uri)
    if as_json:
        print_json(json.dumps({"studies": studies}))
    else:
        print_studies(studies)


@fstrack.command("report")
@study_argument
@click.option("-o", "--output", default="report.html", metavar="FILE", help="The output file. Default: report.html.")
@add_options(options.OutputOptions, options.StoreOptions)
def report_command(study: str | None, output: str, force: bool | None, tracking_uri: str | None) -> None:
    """Write a study's HTML report."""
    from fstrack.cli.output import write_output
    from fstrack.study.load import load_study

    report = load_study(study, tracking_uri=tracking_uri).report()
    write_output(output, report.encode(), "report", force=bool(force), tracking_uri=tracking_uri)


@fstrack.command("predict")
@add_row_arguments
@click.option(
    "--interval", type=float, metavar="COVERAGE", help="Add lower and upper limits, as for 0.9, in regression."
)
@json_option
def predict_command(
    output: str | None, as_json: bool, id_columns: tuple[str, ...], interval: float | None, **values: Any
) -> None:
    """Predict new rows, and score them if they have the target. Identifiers are copied unless --id-columns is none."""
    from fstrack.cli.predict import predict_and_print

    predict_and_print(drop_unset(values), output, as_json, id_columns, interval)


@fstrack.command("explain")
@add_row_arguments
@click.option("--class", "label", metavar="LABEL", help="The class to explain. Default: the positive or predicted one.")
def explain_command(output: str | None, id_columns: tuple[str, ...], label: str | None, **values: Any) -> None:
    """Write each feature's Shapley contribution to each row's prediction."""
    from fstrack.cli.predict import explain_and_write

    explain_and_write(drop_unset(values), output, id_columns, label)


@fstrack.command("export")
@study_argument
@click.option("--format", "file_format", required=True, metavar="sklearn|onnx", help="A script, or the fitted model.")
@click.option("-o", "--output", required=True, metavar="FILE", help="The output file.")
@add_options(options.OutputOptions, options.StoreOptions)
def export_command(
    study: str | None, file_format: str, output: str, force: bool | None, tracking_uri: str | None
) -> None:
    """Write a study's model in a form that needs no fstrack."""
    from fstrack.cli.output import write_output
    from fstrack.export import export_model
    from fstrack.study.load import load_study

    stored = load_study(study, tracking_uri=tracking_uri)
    content = export_model(stored.model, stored.answer, file_format.lower())
    write_output(output, content, "export", force=bool(force), tracking_uri=tracking_uri)


@fstrack.command("compare")
@click.argument("a")
@click.argument("b")
@click.option("--data", metavar="FILE", help="Labeled rows on which both final models are scored.")
@click.option("-o", "--output", metavar="FILE", help="Also write the comparison as an HTML page.")
@add_options(options.OutputOptions, *READING_OPTIONS, options.StoreOptions)
@json_option
def compare_command(a: str, b: str, output: str | None, as_json: bool, **values: Any) -> None:
    """Say whether study B is better than study A."""
    from fstrack.cli.compare import compare_and_print

    compare_and_print(a, b, drop_unset(values), output, as_json)


@fstrack.command("promote")
@study_argument
@click.option("--register", required=True, metavar="NAME", help="The registered model.")
@click.option("--alias", required=True, metavar="ALIAS", help="The alias to move, such as champion.")
@click.option("--data", required=True, metavar="FILE", help="Labeled rows that neither model was trained on.")
@add_options(options.OutputOptions, *READING_OPTIONS, options.StoreOptions)
@json_option
def promote_command(register: str, alias: str, as_json: bool, **values: Any) -> int:
    """Move an alias to a study's model if that is clearly better. The exit status is 3 if the alias stays."""
    from fstrack.cli.compare import promote_and_print

    return promote_and_print(register, alias, drop_unset(values), as_json)


@fstrack.command("ui")
@study_argument
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="The port. Default: 5000, or a free one.")
@click.option("--browser/--no-browser", default=True, help="Open the page in a browser. Default: yes.")
@add_options(options.StoreOptions)
def ui_command(study: str | None, port: int | None, browser: bool, tracking_uri: str | None) -> None:
    """Start `mlflow ui` and open a study's trials."""
    from fstrack.cli.ui import open_ui

    open_ui(study, tracking_uri, port, browser)
