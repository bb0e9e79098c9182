"""The `fstrack ui` command."""

import signal
import webbrowser
from contextlib import suppress

import click

from fstrack.cli.output import print_message
from fstrack.exceptions import FstrackError
from fstrack.study.load import load_study
from fstrack.tracking.server import get_server_address, serve_ui
from fstrack.tracking.uris import resolve_uri


def open_ui(name: str | None, tracking_uri: str | None, port: int | None, browser: bool) -> None:
    """Print the URL of study `name` in the MLflow UI, starting a local server unless the store is one."""
    study, uri = load_study(name, tracking_uri=tracking_uri), resolve_uri(tracking_uri)

    def open_page(address: str) -> None:
        url = f"{address}/{study.get_view_path()}"
        click.echo(url)
        if browser:
            webbrowser.open(url)

    if address := get_server_address(uri):
        open_page(address)
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # SIGTERM must also stop the server
    print_message("Starting MLflow's UI; Ctrl-C stops it.")
    with suppress(KeyboardInterrupt), serve_ui(uri, port) as (address, server):
        open_page(address)
        if server.wait() > 0:
            raise FstrackError(f"`mlflow ui` exited with status {server.returncode}.")
