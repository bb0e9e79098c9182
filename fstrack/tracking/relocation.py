"""Finds the artifacts of a SQLite store whose directory was copied or moved. MLflow stores their absolute paths."""

import sqlite3
from contextlib import closing
from pathlib import Path

ARTIFACT_DIRECTORY = "mlruns"
BUSY_TIMEOUT_SECONDS = 20
LOCATION_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
STUDIES_QUERY = """
    SELECT artifact_location, run_uuid FROM tags JOIN runs USING (run_uuid) JOIN experiments USING (experiment_id)
    WHERE key = 'fstrack.kind' AND value = 'study'
"""


def find_relocations(database_path: Path) -> dict[str, str]:
    """Map each stored artifact location to the one beside `database_path`, if the files of a study are there."""
    with closing(sqlite3.connect(database_path, timeout=BUSY_TIMEOUT_SECONDS)) as connection:
        studies = connection.execute(STUDIES_QUERY).fetchall()
    root, relocations = database_path.parent / ARTIFACT_DIRECTORY, {}
    for location, run_id in studies:
        _, separator, subdirectory = location.rpartition(f"/{ARTIFACT_DIRECTORY}/")
        directory = root / subdirectory
        is_local = location.startswith(("file:", "/"))
        is_elsewhere = location not in (directory.as_uri(), str(directory))
        if separator and is_local and is_elsewhere and (directory / run_id).is_dir():
            relocations[location] = directory.as_uri()
    return relocations


def resolve_relocated_uri(uri: str, relocations: dict[str, str]) -> str:
    for stored_location, location in relocations.items():
        if uri.startswith(f"{stored_location}/"):
            return location + uri.removeprefix(stored_location)
    return uri


def apply_relocations(database_path: Path) -> None:
    """Update the stored locations in one transaction, so that MLflow itself uses the files beside `database_path`."""
    if not (relocations := find_relocations(database_path)):
        return
    with closing(sqlite3.connect(database_path, timeout=BUSY_TIMEOUT_SECONDS)) as connection, connection:
        for stored_location, location in relocations.items():
            for table, column in LOCATION_COLUMNS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                    {"old": stored_location, "new": location},
                )
