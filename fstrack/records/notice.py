"""A message to the user about a decision that fstrack made, or a risk that it found."""

from collections.abc import Callable
from dataclasses import dataclass

from fstrack.utils.formatting import Interface, append_option_hint


@dataclass(frozen=True)
class Notice:
    """A message with a stable code.

    Parameters
    ----------
    code : str
        Identifies the kind of notice, such as "target_leakage".
    message : str
        The text. It contains no command-line flag.
    option : str, optional
        The option that overrides the decision, as "name" or "name=value".
    is_warning : bool, default=False
        Whether the Python interface emits it as an `FstrackWarning`.
    """

    code: str
    message: str
    option: str | None = None
    is_warning: bool = False

    def render(self, interface: Interface) -> str:
        """Return the message, with `option` spelled for `interface`."""
        return append_option_hint(self.message, self.option, interface)


Notify = Callable[[Notice], None]
