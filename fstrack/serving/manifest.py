"""Read a stored model's `model.json`. This imports no estimator library, so the logging process can use it."""

import json
from pathlib import Path
from typing import Any

from fstrack.exceptions import InputError

MODEL_FORMAT_VERSION = 2
MANIFEST_FILE = "model.json"


def read_manifest(directory: str | Path) -> dict[str, Any]:
    """Return the content of `model.json`, without loading any estimator."""
    manifest = json.loads(Path(directory, MANIFEST_FILE).read_bytes())
    if manifest["format"] > MODEL_FORMAT_VERSION:
        raise InputError(
            f"The model is stored in format {manifest['format']}, and this fstrack reads up to format "
            f"{MODEL_FORMAT_VERSION}; upgrade fstrack."
        )
    return manifest
