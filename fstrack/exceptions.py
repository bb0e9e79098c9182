"""The exceptions and the warning category of fstrack. Each message can be shown to the user as it is."""

from collections.abc import Iterable
from difflib import get_close_matches

from fstrack.utils.formatting import Interface, append_option_hint, format_list


class FstrackError(Exception):
    """Base class of the exceptions that fstrack raises.

    Parameters
    ----------
    message : str
        What failed, with the parameters and values involved. It contains no command-line flag.
    option : str, optional
        The option that resolves the error, as "name" or "name=value".
    """

    def __init__(self, message: str, option: str | None = None) -> None:
        super().__init__(message)
        self.option = option

    def render(self, interface: Interface) -> str:
        """Return the message, with `option` spelled for `interface`."""
        return append_option_hint(self.args[0], self.option, interface)

    def __str__(self) -> str:
        return self.render("python")


class InputError(FstrackError, ValueError):
    """The table or a setting is invalid."""


class StoreError(FstrackError):
    """The tracking store cannot be reached, read or written."""


class FstrackWarning(UserWarning):
    """A notice that affects how far a result can be trusted, such as suspected target leakage."""


def make_unknown_name_error(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """Return the error for a `name` that is not among `choices`, with the closest match if there is one."""
    names = list(choices)
    by_lower_case = {choice.lower(): choice for choice in names}
    if matches := get_close_matches(str(name).lower(), by_lower_case, n=1):
        return InputError(f"Unknown {kind} {name!r}; did you mean {by_lower_case[matches[0]]!r}?")
    return InputError(f"Unknown {kind} {name!r}" + (f"; choose from {format_list(names)}." if names else "."))


def format_cause(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
