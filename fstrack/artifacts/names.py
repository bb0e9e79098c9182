"""Tag keys and file names of the stored format, and conversions of user text to what MLflow accepts."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection

PARENT_TAG = "mlflow.parentRunId"
DESCRIPTION_TAG = "mlflow.note.content"
COLOR_TAG = "mlflow.runColor"
FEATURES_TAG = "features"
KIND_TAG = "fstrack.kind"
FORMAT_TAG = "fstrack.format"
TRIAL_TAG = "fstrack.trial"
STATE_TAG = "fstrack.state"
CAUSE_TAG = "fstrack.cause"
NAME_TAG = "fstrack.name"
IDENTITY_TAG = "fstrack.identity"
HEARTBEAT_TAG = "fstrack.heartbeat"
RESULT_KEY_TAG = "fstrack.answered"
RESUMING_TAG = "fstrack.resuming"
MODEL_TAG = "fstrack.model"
HEADLINE_TAG = "fstrack.headline"
REPORT_TAG = "fstrack.report"
LOGGED_MODEL_TAG = "fstrack.logged_model"  # followed by "." and the name of the model's directory
LEADERS_TAG = "fstrack.leaders"
VIEW_TAG = "fstrack.view"
ROLE_TAG = "role"
SOURCE_TAGS = ("mlflow.user", "mlflow.source.name", "mlflow.source.type")
SORT_METRIC = "sort_key"

INFO_FILE = "study.json"
CONFIG_FILE = "config.toml"
VERSIONS_FILE = "versions.json"
ANSWER_FILE = "answer.json"
REPORT_FILE = "report.html"
RELEVANCE_FILE = "relevance.csv"
COLUMNS_FILE = "columns.json"
TRIAL_TABLE_FILE = "trials.parquet"
TRIAL_FILE = "trial.json"

MAX_KEY_LENGTH = 80
MAX_VALUE_LENGTH = 5_000  # MLflow truncates params at 6,000 characters and tags at 8,000


def sanitize_key(text: str) -> str:
    """Return `text` as a valid part of an MLflow key. Changed text gets a digest, so distinct inputs stay distinct."""
    key = re.sub(r"[^\w.\- ]|^[. ]+|[. ]$", "_", text)[:MAX_KEY_LENGTH]
    return key if key == text and text else f"{key}-{compute_digest(text)[:6]}"


def sanitize_keys(texts: Collection[str]) -> list[str]:
    """Return keys that also differ where case is ignored, as in MySQL."""
    counts = Counter(text.casefold() for text in texts)
    return [sanitize_key(text) + f"-{compute_digest(text)[:6]}" * (counts[text.casefold()] > 1) for text in texts]


def compute_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def sanitize_value(value: object) -> str:
    """Return `value` as a param or tag value of about `MAX_VALUE_LENGTH` characters at most."""
    # PostgreSQL rejects NUL, and no store accepts a lone surrogate.
    text = str(value).replace("\0", "").encode(errors="backslashreplace").decode()
    if len(text) <= MAX_VALUE_LENGTH:
        return text
    return f"{text[:MAX_VALUE_LENGTH]}… (truncated; the artifacts hold the full value)"


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>!#|~&$@]|:(?=/)|(?<=www)\.)", r"\\\1", " ".join(text.split()))


def build_cause_tags(cause: str) -> dict[str, str]:
    return {CAUSE_TAG: sanitize_value(cause), DESCRIPTION_TAG: sanitize_value(escape_markdown(cause))}
