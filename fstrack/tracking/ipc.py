"""The messages between a process and its logging process: length-prefixed pickles on a pair of pipes."""

import io
import pickle
import struct
from dataclasses import dataclass
from typing import Any

HEADER = struct.Struct("!Q")

# Replies are (kind, value). The parent answers RETRY with whether to try again, then waits for the next reply.
RESULT, ERROR, RETRY = "result", "error", "retry"
# Requests are (method, arguments). These two start and close a session; other methods are called on the session.
START_SESSION, CLOSE_SESSION = "start_session", "close_session"


@dataclass(frozen=True)
class CallerContext:
    """The state of the calling process that determines what MLflow does."""

    environment: dict[str, str]
    working_directory: str
    import_paths: list[str]
    tracking_uri: str | None = None
    registry_uri: str | None = None
    active_run_id: str | None = None
    script: str = ""


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Send a subclass of a scalar type, such as a user's enum, as that type. The receiver may lack the class."""
        for scalar_type, convert in ((str, str.__str__), (int, int.__int__), (float, float.__float__)):
            if isinstance(value, scalar_type):
                return scalar_type, (convert(value),)  # type: ignore[arg-type]
        return NotImplemented


def send_message(pipe: Any, message: object) -> None:
    """Write `message` to the unbuffered binary `pipe`."""
    buffer = io.BytesIO()
    buffer.seek(HEADER.size)
    _Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(message)
    remaining = buffer.getbuffer()
    HEADER.pack_into(remaining, 0, len(remaining) - HEADER.size)
    while remaining:
        remaining = remaining[pipe.write(remaining) :]


def receive_payload(pipe: Any) -> bytearray:
    """Read the next pickled message from the unbuffered binary `pipe`. Raise `EOFError` if the sender has exited."""
    (size,) = HEADER.unpack(_read_exactly(pipe, HEADER.size))
    return _read_exactly(pipe, size)


def _read_exactly(pipe: Any, size: int) -> bytearray:
    content = bytearray(size)
    remaining = memoryview(content)
    while remaining:
        if not (count := pipe.readinto(remaining)):
            raise EOFError
        remaining = remaining[count:]
    return content
