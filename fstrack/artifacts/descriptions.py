"""The descriptions of an experiment and of a study. The UI collapses each, so its first line has the links."""

from collections.abc import Mapping

from fstrack.artifacts import names
from fstrack.artifacts.views import STUDIES_VIEW_ID, VIEW_KEY_PREFIX, WORKFLOW_QUERY, build_view_path
from fstrack.records.result import Answer

INTRODUCTION = "Feature-selection studies by fstrack."
MAX_DESCRIPTION_LENGTH = 20_000  # MLflow's limit for an experiment tag


def build_study_description(answer: Answer) -> str:
    runs_path = f"#/experiments/{answer.experiment_id}/runs"
    links = _build_view_links(answer.experiment_id, answer.study) | {
        "Report": f"{runs_path}/{answer.study}/artifacts/{names.REPORT_FILE}?{WORKFLOW_QUERY}",
        "Chosen trial": f"{runs_path}/{answer.picked.run_id}?{WORKFLOW_QUERY}",
    }
    if answer.ensemble:
        links["Ensemble"] = f"{runs_path}/{answer.ensemble.run_id}?{WORKFLOW_QUERY}"
    headline, *details = map(names.escape_markdown, answer.verdict)
    return names.sanitize_value(f"{_format_links(links)} · **{headline}**\n\n{' '.join(details)}")


def build_experiment_description(experiment_id: str, description: str, study_names: Mapping[str, str]) -> str:
    """Return the user's part of `description`, then links to the views of `study_names`, which is newest first."""
    marker = f"viewStateShareKey={VIEW_KEY_PREFIX}"
    user_lines = [line for line in description.splitlines() if not line.startswith(INTRODUCTION) and marker not in line]
    latest, *earlier = (
        f"{_format_links(_build_view_links(experiment_id, study_id))} of {names.escape_markdown(name)}"
        for study_id, name in study_names.items()
    )
    first_line = (
        f"{INTRODUCTION} {_format_links({'Studies': build_view_path(experiment_id, STUDIES_VIEW_ID)})} · {latest}"
    )
    extended = "\n".join(["\n".join(user_lines).rstrip(), "", first_line, *(f"- {line}" for line in earlier)]).strip()
    return extended if len(extended) <= MAX_DESCRIPTION_LENGTH else description


def _build_view_links(experiment_id: str, study_id: str) -> dict[str, str]:
    return {
        "Leaderboard": build_view_path(experiment_id, study_id),
        "Charts": build_view_path(experiment_id, study_id, charts=True),
    }


def _format_links(links: Mapping[str, str]) -> str:
    return " · ".join(f"[{text}]({path})" for text, path in links.items())
