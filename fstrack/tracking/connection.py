"""Opens a tracking store without migrating it, and creates a SQLite store atomically."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import mlflow
import sqlalchemy
from filelock import FileLock
from platformdirs import user_cache_path

from fstrack.exceptions import InputError
from fstrack.tracking.errors import monitor_http_requests
from fstrack.tracking.mlflow_internals import find_private_function, has_outdated_schema
from fstrack.tracking.transactions import register_connection_factory
from fstrack.tracking.uris import get_sqlite_path, is_database_uri
from fstrack.utils.redaction import redact_secrets

DATABASE_CONNECT_TIMEOUT_SECONDS = 20


def create_client(uri: str, registry_uri: str | None, *, create: bool) -> mlflow.MlflowClient:
    """Return a client for `uri`. A missing SQLite file is created if `create` is True, and is an error otherwise."""
    monitor_http_requests()
    register_connection_factory()
    _track_engines()
    path = get_sqlite_path(uri)
    if path and not create and not (path.exists() and path.stat().st_size):
        raise InputError(f"There are no studies yet: {path} does not exist or is empty.")
    if not (path and create):
        return _open_store(uri, registry_uri)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):  # MLflow does not lock the creation of a store
        if not path.exists() or not path.stat().st_size:
            _create_database(path)
        return _open_store(uri, registry_uri)


def close_connections() -> None:
    """Close the pooled connections, which MLflow keeps. They would refer to a database that the user may replace."""
    engines = _track_engines()
    while engines:
        engines.pop().dispose()


@cache
def _track_engines() -> set[sqlalchemy.Engine]:
    engines: set[sqlalchemy.Engine] = set()
    sqlalchemy.event.listen(sqlalchemy.Engine, "engine_connect", lambda connection: engines.add(connection.engine))
    return engines


def _open_store(uri: str, registry_uri: str | None) -> mlflow.MlflowClient:
    if is_database_uri(uri):
        is_remote = uri.startswith(("postgresql", "mysql"))
        options = {"connect_timeout": DATABASE_CONNECT_TIMEOUT_SECONDS} if is_remote else {}
        if has_outdated_schema(sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool, connect_args=options)):
            raise InputError(
                f"Tracking store {redact_secrets(uri)} has the schema of an older MLflow, which could not read it "
                f"after a migration. Back it up and run `mlflow db upgrade {redact_secrets(uri)}`, or use another one.",
                option="tracking_uri",
            )
    return mlflow.MlflowClient(uri, registry_uri)


def _create_database(path: Path) -> None:
    """Copy a cached empty database to `path` if possible, since MLflow's migrations take a second."""
    template_path = user_cache_path("fstrack") / f"empty-mlflow-{mlflow.__version__}.db"
    with suppress(OSError):
        _write_atomically(path, lambda target: shutil.copyfile(template_path, target))
        return
    if initialize_tables := find_private_function("initialize_tables"):

        def create_tables(target: Path) -> None:
            url = sqlalchemy.URL.create("sqlite", database=str(target))
            initialize_tables(sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool))

        _write_atomically(path, create_tables)
        with suppress(OSError):
            template_path.parent.mkdir(parents=True, exist_ok=True)
            _write_atomically(template_path, lambda target: shutil.copyfile(path, target))


def _write_atomically(path: Path, write: Callable[[Path], Any]) -> None:
    temporary_path = path.with_name(f"{path.name}.{os.getpid()}.new")
    try:
        write(temporary_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
