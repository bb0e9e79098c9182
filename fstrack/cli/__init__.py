"""The command-line entry point. Commands import heavy libraries lazily, so that help and usage errors are fast."""

import gc
import os
import sys
import traceback
from contextlib import suppress

import click

from fstrack.cli.terminal import configure_streams, escape_control_characters
from fstrack.exceptions import FstrackError, InputError, format_cause
from fstrack.utils.redaction import redact_secrets

FAILURE, BAD_INPUT, ALIAS_UNCHANGED, INTERRUPTED = 1, 2, 3, 130


def main() -> None:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    gc.set_threshold(50_000)  # imports allocate many objects and no garbage
    configure_streams()
    status = run_command(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):  # a failed write has already been reported by `run_command`
            stream.flush()
    # The results are stored. A normal exit would join the fits that a timeout or an interrupt left running.
    os._exit(status)


def run_command(arguments: list[str]) -> int:
    """Run the command line `arguments` and return the exit status."""
    from fstrack.cli.commands import fstrack

    try:
        return fstrack.main(arguments, "fstrack", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return BAD_INPUT
    except click.ClickException as error:
        return _report_error(error.format_message(), BAD_INPUT)
    except click.Abort:
        return _report_error("Interrupted.", INTERRUPTED)
    except Exception as error:
        if os.environ.get("FSTRACK_DEBUG"):
            click.echo(redact_secrets(traceback.format_exc()), err=True)
        if isinstance(error, FstrackError):
            message = " ".join([error.render("cli"), *getattr(error, "__notes__", [])])
            return _report_error(message, BAD_INPUT if isinstance(error, InputError) else FAILURE)
        return _report_error(f"{format_cause(error)} (set FSTRACK_DEBUG=1 for the traceback)", FAILURE)


def _report_error(message: str, status: int) -> int:
    click.echo(f"fstrack: {escape_control_characters(redact_secrets(message))}", err=True)
    return status
