"""Keep passwords out of what is printed and stored."""

import re


def redact_secrets(text: str) -> str:
    """Return `text` with the passwords and tokens in its URIs replaced by asterisks."""
    text = re.sub(r"(://[^/:\s]*:)\S*@", r"\1***@", text)
    return re.sub(r"(?i)\b(password|passwd|pwd|token)=[^&;\s]+", r"\1=***", text)
