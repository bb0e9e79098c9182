"""Read, decompress and decode the content of a file."""

import gzip
import lzma
import re
import zipfile
import zlib
from io import BufferedIOBase, BytesIO, TextIOWrapper
from pathlib import Path
from typing import IO

import chardet

from fstrack.data.limits import LIMITS, check_limit
from fstrack.data.normalization import format_quoted
from fstrack.exceptions import InputError, make_unknown_name_error
from fstrack.records.notice import Notice

# Each further candidate makes a Windows-1252 file with few non-ASCII characters more likely to be misdetected.
ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "koi8-r"),
    *("gb18030", "big5", "cp932", "euc_jis_2004", "cp949"),
]
_MAX_COMPRESSION_DEPTH = 2
_ASCII_SAMPLE_BYTES = 1 << 20
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}
_HIDDEN_MEMBER = re.compile(r"(?:^|/)(?:\.[^/.]|__MACOSX/)|/$")
_DOCUMENTATION_MEMBER = re.compile(r"(?:^|/)(?:readme|licen[sc]e)[^/]*$|\.(?:md|pdf|names)$", re.I)
_SUBJECT = "The decompressed file"
# zipfile raises RuntimeError for an encrypted member or an unsupported compression method.
_READ_ERRORS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def read_content(path: Path) -> bytes:
    """Return the bytes of `path`, decompressed if it is a gzip file or a zip archive of one table."""
    try:
        check_limit("bytes", path.stat().st_size, "The file")
        content = path.read_bytes()
        for _ in range(_MAX_COMPRESSION_DEPTH):
            if content.startswith(b"\x1f\x8b"):
                content = _read_within_limits(gzip.GzipFile(fileobj=BytesIO(content)))
            elif content.startswith(b"PK\x03\x04"):
                archive = zipfile.ZipFile(BytesIO(content))
                if _WORKBOOK_MEMBERS.isdisjoint(archive.namelist()):
                    content = _read_within_limits(archive.open(_find_table_member(archive)))
        return content
    except FileNotFoundError:
        raise make_unknown_name_error("file", str(path), map(str, path.parent.glob("*.*"))) from None
    except _READ_ERRORS as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def decode_content(content: bytes, encoding: str | None) -> tuple[str, list[Notice]]:
    """Return `content` as text with LF line endings, and a notice if a non-UTF encoding was detected."""
    codec = encoding or _detect_encoding(content)
    if codec is None:
        raise InputError("The file is not a table in a known format or text encoding.", option="encoding")
    try:
        text = TextIOWrapper(BytesIO(content), codec).read().removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"Cannot decode the file as {codec}: {error}.", option="encoding") from error
    if encoding or codec.lower().startswith(("utf", "ascii")):
        return text, []
    return text, [Notice("encoding_detected", f"The file is not UTF-8, and is decoded as {codec}.", "encoding")]


def _detect_encoding(content: bytes) -> str | None:
    # The start of a file without high bytes tells ASCII from UTF-16 and from binary data.
    sample = content[:_ASCII_SAMPLE_BYTES] if content.isascii() else content
    return chardet.detect(sample, max_bytes=len(sample) or 1, include_encodings=ENCODINGS)["encoding"]


def _find_table_member(archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not _HIDDEN_MEMBER.search(name)]
    names = [name for name in names if not _DOCUMENTATION_MEMBER.search(name)]
    if len(names) != 1:
        contents = f"{len(names)} files ({format_quoted(names)}); extract the table" if names else "no table"
        raise InputError(f"Expected one table in the zip archive, but it contains {contents}.")
    check_limit("bytes", archive.getinfo(names[0]).file_size, _SUBJECT)
    return names[0]


def _read_within_limits(stream: IO[bytes] | BufferedIOBase) -> bytes:
    """Read and close `stream` in chunks, so that an oversized table is rejected before it is fully decompressed."""
    content, line_count, cell_count = BytesIO(), 0, 0
    with stream:
        while chunk := stream.read(LIMITS["bytes in a line"] + 1):
            content.write(chunk)
            check_limit("bytes", content.tell(), _SUBJECT)
            newline_count = chunk.count(b"\n") or chunk.count(b"\r")
            line_count += newline_count
            cell_count += max(chunk.count(separator) for separator in (b",", b";", b"\t"))
            check_limit("bytes in a line", 0 if newline_count else len(chunk), _SUBJECT)
            check_limit("rows", line_count - 1, _SUBJECT)
            check_limit("cells", cell_count - LIMITS["columns"], _SUBJECT)
    return content.getvalue()
