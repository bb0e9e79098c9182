"""Write an output file atomically, without replacing an unrelated file or any part of a tracking store."""

import os
import re
import secrets
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal
from urllib.parse import urlparse
from urllib.request import url2pathname

from platformdirs import user_state_path

from fstrack.exceptions import InputError

OutputKind = Literal["predictions", "explanation", "report", "export"]

SIGNATURE_BYTES = 1 << 20
_SIGNATURES = {
    "predictions": re.compile(rb'"prediction"((,"score_([^"]|"")*+")*|,"lower","upper")\n'),
    "explanation": re.compile(rb'"base_value"(,"([^"]|"")*+")*,"output"\n'),
    "export": re.compile(rb'"""Exported by fstrack\.|\x08.\x12\x07fstrack', re.S),  # a script, or ONNX
    "report": re.compile(r"\s*<!doctype html>.*?· fstrack</title>".encode(), re.S),
}
_SQLITE_HEADER = b"SQLite format 3\0"
_SQLITE_SUFFIX = re.compile(r"(-wal|-shm|-journal|\.lock)$")
_ARTIFACT_DIRECTORY = re.compile(r"/(m-)?[0-9a-f]{32}/artifacts/")  # MLflow's layout under any artifact root


def write_file(path: str, content: bytes, kind: OutputKind, force: bool, tracking_uri: str | None) -> None:
    """Write `content` to `path`. An existing regular file must be empty or of the same `kind`, unless `force`."""
    try:
        destination = Path(path).expanduser()
        if _is_in_store(destination.resolve(), tracking_uri):
            raise InputError(f"Output path {path} belongs to a tracking store or a database; choose another path.")
        if stream := find_standard_stream(path):
            stream.write(content)
            stream.flush()
        elif destination.exists() and not destination.is_file():
            _write_special_file(destination, content)
        else:
            if destination.exists():
                _check_replaceable(destination, content, kind, force)
            _write_atomically(destination.resolve(), content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def find_standard_stream(path: str) -> IO[bytes] | None:
    """Return stdout or stderr if `path` refers to it, as /dev/stdout does. A redirected file must not be replaced."""
    for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
        with suppress(OSError):
            if os.path.samestat(Path(path).stat(), os.fstat(descriptor)) and not Path(path).samefile(os.devnull):
                return stream.buffer
    return None


def _is_in_store(path: Path, tracking_uri: str | None) -> bool:
    from fstrack.tracking.uris import get_sqlite_path, resolve_uri

    uri = resolve_uri(tracking_uri)
    directories = [user_state_path("fstrack")]
    if database := get_sqlite_path(uri):
        directories.append(database.parent / "mlruns")
    elif (url := urlparse(uri)).scheme in ("", "file"):
        directories.append(Path(url2pathname(url.path)))
    if any(path.is_relative_to(directory.resolve()) for directory in directories):
        return True
    database_path = Path(_SQLITE_SUFFIX.sub("", str(path)))
    is_database = database_path.is_file() and _read_prefix(database_path).startswith(_SQLITE_HEADER)
    return is_database or database_path == database or bool(_ARTIFACT_DIRECTORY.search(path.as_posix()))


def _check_replaceable(path: Path, content: bytes, kind: OutputKind, force: bool) -> None:
    if force:
        return
    if not os.access(path, os.W_OK):  # a rename ignores the file's permissions
        raise InputError(f"Output file {path} is read-only.", option="force")
    prefix, match = _read_prefix(path), _SIGNATURES[kind].search(content[:SIGNATURE_BYTES])
    identifiers = content[: match.start()] if match else b""  # the copied columns, with which a table begins
    if prefix and not _SIGNATURES[kind].match(prefix.removeprefix(identifiers)):
        raise InputError(f"Output file {path} exists and is not an fstrack {kind} file.", option="force")


def _write_special_file(path: Path, content: bytes) -> None:
    if stat.S_ISBLK(path.stat().st_mode):
        raise InputError(f"Output path {path} is a block device.")
    path.write_bytes(content)


def _write_atomically(path: Path, content: bytes) -> None:
    # Unlike `tempfile`, `open` applies the umask.
    temporary_path = path.with_name(f".fstrack-{secrets.token_hex(8)}.tmp")
    try:
        with temporary_path.open("xb") as file:
            if path.exists():
                shutil.copymode(path, temporary_path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _read_prefix(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(SIGNATURE_BYTES)
