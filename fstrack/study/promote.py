"""Move an alias in MLflow's model registry to a study's model, if that is better than the model which has it."""

import json
from dataclasses import replace
from typing import Any

from fstrack.exceptions import InputError
from fstrack.records.comparison import Promotion, StudyScore
from fstrack.records.dataset import ReadOptions
from fstrack.records.notice import Notice, Notify
from fstrack.records.serialization import to_json
from fstrack.study.compare import choose_metric, compare_models, describe_study
from fstrack.study.labeled_rows import LabeledRows, predict_labeled_rows
from fstrack.study.load import load_study
from fstrack.tracking.registry import Registry

TAG_PREFIX = "fstrack.promotion"


def promote_model(
    study: str | None = None,
    *,
    register: str,
    alias: str,
    data: Any,
    tracking_uri: str | None = None,
    force: bool = False,
    read_options: ReadOptions | None = None,
    notify: Notify = lambda notice: None,
) -> Promotion:
    """Give `alias` to a study's model if no version has it, or if the model is clearly better than that version.

    Parameters
    ----------
    study : str, optional
        The study's name or run id. The default is the latest study.
    register, alias : str
        The registered model's name, and the alias.
    data : DataFrame or path
        Labeled rows that neither model was trained on.
    tracking_uri : str, optional
        The MLflow store.
    force : bool, default=False
        Whether to accept a model without signal, and rows that are unlike the training rows.
    read_options : ReadOptions, optional
        How to read a file.
    notify : callable, optional
        Receives each `Notice`.

    Returns
    -------
    Promotion
    """
    stored, registry = load_study(study, tracking_uri=tracking_uri), Registry(tracking_uri, register, alias)
    options, holder = read_options or ReadOptions(), registry.load_holder()
    rows = predict_labeled_rows(stored.model, data, options, notify, force=force)
    _check_unseen(rows, f"study {stored.name}", notify)
    version = holder.version if holder else None
    outcome = Promotion(True, f"No version has the alias {alias}.", register, alias, version, version)
    if holder:
        name = f"version {holder.version}"
        holder_rows = predict_labeled_rows(holder.model, data, options, notify, force=force)
        _check_unseen(holder_rows, name, notify)
        sides, metric = [StudyScore(name, holder.run_id, "", "", None), describe_study(stored)], choose_metric(stored)
        comparison = compare_models([holder.model, stored.model], [holder_rows, rows], sides, metric, notify)
        is_better = comparison.better is not None and metric.to_loss(comparison.difference) < 0
        outcome = replace(outcome, promoted=is_better, reason=comparison.verdict[0], comparison=comparison)
    if stored.answer.signal is False and not force:
        reason = f"Study {stored.name} found no signal, so its model is not registered without force."
        outcome = replace(outcome, promoted=False, reason=reason)
    assert stored.model_uri is not None
    new_version = registry.record_outcome(
        stored.run_id, stored.model_uri, _build_tags(outcome), outcome.promoted, version
    )
    return replace(outcome, version=new_version) if outcome.promoted else outcome


def _check_unseen(rows: LabeledRows, name: str, notify: Notify) -> None:
    if rows.training_fraction is None:
        message = f"It cannot be checked whether {name} was trained on these rows."
        notify(Notice("training_rows_unchecked", message, is_warning=True))
    elif rows.training_fraction:
        count = max(1, round(rows.training_fraction * len(rows.y_true)))
        raise InputError(
            f"The model of {name} was trained on {count:,} of these {len(rows.y_true):,} rows, which would favor it. "
            "Pass rows that neither model was trained on."
        )


def _build_tags(outcome: Promotion) -> dict[str, str]:
    values: dict[str, Any] = {
        name: getattr(outcome, name) for name in ("promoted", "reason", "alias", "previous_version")
    }
    if outcome.comparison:
        comparison = json.loads(to_json(outcome.comparison))
        values |= {name: comparison[name] for name in ("metric", "difference", "low", "high", "rows")}
    return {f"{TAG_PREFIX}.{name}": str(value) for name, value in values.items() if value is not None}
