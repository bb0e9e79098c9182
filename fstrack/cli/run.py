"""`fstrack run` and `fstrack sweep`."""

from functools import partial
from pathlib import Path
from typing import Any

from fstrack.cli import INTERRUPTED
from fstrack.cli.inputs import build_settings, load_file
from fstrack.cli.output import print_answer, print_message
from fstrack.cli.progress import ProgressBar
from fstrack.config.files import format_command, format_config, read_config
from fstrack.exceptions import InputError, StoreError
from fstrack.study.run import Invocation, run_study


def run_and_print(
    command: str, arguments: dict[str, Any], config_path: str | None, as_json: bool, start_time: float
) -> int:
    """Run the study that `arguments` and the config file specify, and return the exit status."""
    values = read_config(config_path, arguments) if config_path else dict(arguments)
    if "data" not in values:
        raise InputError(f"No table was given; pass one, as in: fstrack {command} table.csv")
    if command == "sweep":
        values["sweep"] = True
    settings, path = build_settings(values), values["data"]

    def format_named_command(name: str | None) -> str:
        return format_command(command, arguments | {"data": path, "name": name}, config_path)

    experiment = Path(path.removeprefix("sklearn:").removesuffix(".gz")).stem
    source = path if path.startswith("sklearn:") else str(Path(path).expanduser().absolute())
    invocation = Invocation("cli", experiment, format_named_command(None), format_config(values), start_time, source)
    with ProgressBar(settings.timeout, start_time) as progress:
        try:
            answer = run_study(partial(load_file, path), settings, invocation, progress).answer
        except StoreError as error:
            if progress.name:
                error.add_note(f"To store the pending trials and continue: {format_named_command(progress.name)}")
            raise
        except KeyboardInterrupt:
            if progress.name:
                print_message(f"To continue: {format_named_command(progress.name)}")
            raise
        for message in answer.notices:
            progress.print_once(message)
    print_answer(answer, as_json, settings.tracking_uri, grid=settings.sweep)
    if answer.stopped != "interrupted":
        return 0
    print_message(f"Interrupted. To continue: {format_named_command(answer.name)}")
    return INTERRUPTED
