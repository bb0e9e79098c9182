"""Tracking URIs."""

import os
import re
import sys
from pathlib import Path

import sqlalchemy

from fstrack.exceptions import InputError
from fstrack.utils.redaction import redact_secrets

DATABASE_SCHEMES = ("sqlite", "postgresql", "mysql", "mssql")


def resolve_uri(tracking_uri: str | os.PathLike[str] | None) -> str:
    """Return `tracking_uri`, or MLflow's default for None, with the path of a SQLite file made absolute."""
    uri = str(tracking_uri or _get_default_uri())
    if "://" not in uri and uri.endswith((".db", ".sqlite")):
        uri = f"sqlite:///{uri}"
    try:
        path = get_sqlite_path(uri)
    except sqlalchemy.exc.ArgumentError as error:
        raise InputError(f"Tracking URI {redact_secrets(uri)} is invalid; expected sqlite:///mlflow.db.") from error
    return sqlalchemy.make_url(uri).set(database=str(path)).render_as_string() if path else uri


def get_sqlite_path(uri: str) -> Path | None:
    database = sqlalchemy.make_url(uri).database if uri.startswith("sqlite") else None
    return Path(database).expanduser().resolve() if database and database != ":memory:" else None


def is_database_uri(uri: str) -> bool:
    return re.split(r"[+:]", uri)[0] in DATABASE_SCHEMES


def _get_default_uri() -> str:
    """Importing MLflow takes seconds, so it is asked only if the user has imported it, or may have a file store."""
    if "mlflow" not in sys.modules and not any(Path("mlruns").glob("*/meta.yaml")):
        return os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db"
    import mlflow

    return mlflow.get_tracking_uri()
