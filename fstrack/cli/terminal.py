"""Standard streams and text that is safe to print. Usage errors depend on this module, so it has no heavy imports."""

import codecs
import io
import os
import re
import sys
from typing import Any, TextIO

ENCODING_ERROR_HANDLER = "fstrack.transliterate"
_ASCII_SYMBOLS = str.maketrans({"±": "+/-", "×": "x", "–": "-", "−": "-", "…": "...", "²": "2", "≤": "<=", "≥": ">="})


class _PipeWriter(io.FileIO):
    """Discards output once the reader has exited, so that `fstrack run | head` still completes the study."""

    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except BrokenPipeError:
            return len(content)


def configure_streams() -> None:
    """Make stdout and stderr accept any text, even if they are closed or their encoding is not UTF-8."""
    codecs.register_error(ENCODING_ERROR_HANDLER, _transliterate_text)
    sys.stdout, sys.stderr = _wrap_stream(sys.stdout), _wrap_stream(sys.stderr)


def escape_control_characters(text: str) -> str:
    """Replace the control characters in `text` with escape sequences that a terminal does not interpret."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def _wrap_stream(stream: Any) -> TextIO:
    if stream is None:  # the descriptor is closed; this also keeps the tracking store from reusing it
        return open(os.devnull, "w", encoding="utf-8", errors=ENCODING_ERROR_HANDLER)  # noqa: PTH123
    stream.reconfigure(errors=ENCODING_ERROR_HANDLER)
    if stream.isatty():
        return stream
    buffer = io.BufferedWriter(_PipeWriter(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True)


def _transliterate_text(error: Any) -> tuple[str, int]:
    text = error.object[error.start : error.end].translate(_ASCII_SYMBOLS)
    return text.encode("ascii", "backslashreplace").decode(), error.end
