"""Imported by an idle logging process, so that the work below does not delay a study's result."""

from fstrack.report.page import compile_templates
from fstrack.tracking import saved_model  # noqa: F401

compile_templates()
