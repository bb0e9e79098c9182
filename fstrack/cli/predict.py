"""`fstrack predict` and `fstrack explain`, which write one row for each row of a table."""

import json
import sys
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from fstrack.artifacts.csv import build_prediction_columns, build_text_column, to_csv_bytes
from fstrack.cli.files import OutputKind, find_standard_stream
from fstrack.cli.inputs import build_read_options
from fstrack.cli.output import print_json, print_notice, write_output
from fstrack.cli.terminal import escape_control_characters
from fstrack.data import encode_target, read_inference_data
from fstrack.data.table import deduplicate_names
from fstrack.exceptions import InputError
from fstrack.explanation import explain_rows
from fstrack.metrics.inference import score_predictions
from fstrack.records.notice import Notice, Notify
from fstrack.serving import FinalModel
from fstrack.study.labeled_rows import read_frame_weights
from fstrack.study.load import load_study
from fstrack.utils.formatting import format_count, format_number
from fstrack.utils.weights import take_weights

DEFAULT_METRICS = ("error", "accuracy", "precision", "recall", "f1", "roc_auc", "mse", "rmse", "mae", "r2", "coverage")


def predict_and_print(
    values: dict[str, Any], output: str | None, as_json: bool, id_columns: tuple[str, ...], coverage: float | None
) -> None:
    """Write predictions for `values["data"]` to `output` (stdout if None), and score them if the target is present."""
    is_stdout = not output or find_standard_stream(output) is sys.stdout.buffer
    if as_json and is_stdout:
        raise InputError("The JSON summary uses standard output, so the predictions need a file.", option="output")
    _check_output_path(output, values["data"])
    study, messages = load_study(values.get("study"), tracking_uri=values.get("tracking_uri")), []
    model, schema = study.model, study.model.schema

    def notify(notice: Notice) -> None:
        print_notice(notice)
        messages.append(notice.render("cli"))

    frame, identifiers = _read_rows(model, values, id_columns or None, notify)
    block = model.encode_features(frame, force=bool(values.get("force")), notify=notify)
    y_pred, probabilities = model.predict_encoded(block)
    class_names = [str(label) for label in schema.classes]
    columns = build_prediction_columns("prediction", y_pred, probabilities, class_names)
    if coverage is not None:
        columns["lower"], columns["upper"] = model.predict_encoded_interval(block, y_pred, coverage).T
    _write_rows(identifiers, columns, output, "predictions", values)

    metrics: dict[str, float] = {}
    y_true = encode_target(frame[schema.target], schema) if schema.target in frame else np.empty(0)
    if labeled_count := int((is_labeled := np.isfinite(y_true)).sum()):
        weights = read_frame_weights(frame, schema, y_true)
        options: dict[str, Any] = {"beta": study.info.beta, "weights": weights, "error_costs": study.info.error_costs}
        metrics = score_predictions(y_true, y_pred, probabilities, schema, **options).metrics
        if coverage is not None:
            is_covered = (columns["lower"] <= y_true) & (y_true <= columns["upper"])
            metrics["coverage"] = float(np.average(is_covered[is_labeled], weights=take_weights(weights, is_labeled)))
    if class_names and (unseen_count := int((y_true == len(class_names)).sum())):
        rows = format_count(unseen_count, "row")
        notify(Notice("unseen_classes", f"A class absent from the training data counts as an error ({rows})."))
    if as_json:
        summary = {"study": study.run_id, "rows": len(frame), "labelled": labeled_count, "metrics": metrics}
        print_json(json.dumps(summary | {"notices": messages}))
    elif metrics:
        names = [name for name in dict.fromkeys([study.info.metric, *DEFAULT_METRICS]) if name in metrics]
        scores = ", ".join(f"{name} {format_number(metrics[name])}" for name in names)
        click.echo(escape_control_characters(f"On {labeled_count:,} labelled rows: {scores}"), err=is_stdout)


def explain_and_write(
    values: dict[str, Any], output: str | None, id_columns: tuple[str, ...], label: str | None
) -> None:
    _check_output_path(output, values["data"])
    model = load_study(values.get("study"), tracking_uri=values.get("tracking_uri")).model
    frame, identifiers = _read_rows(model, values, id_columns, print_notice)
    contributions = explain_rows(model, frame, label, force=bool(values.get("force")), notify=print_notice)
    columns = {str(name): column.to_numpy() for name, column in contributions.items()}
    _write_rows(identifiers, columns, output, "explanation", values)


def _check_output_path(output: str | None, data: str) -> None:
    paths = [Path(path).expanduser() for path in (output or "", data)]
    if all(path.is_file() for path in paths) and paths[0].samefile(paths[1]):
        raise InputError(f"Output file {output} would overwrite the input.", option="output")


def _read_rows(
    model: FinalModel, values: dict[str, Any], id_columns: tuple[str, ...] | None, notify: Notify
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Return the table and the text of `id_columns`; for None, of the identifiers that the study left out."""
    schema, copied = model.schema, () if id_columns == ("none",) else id_columns
    frame = read_inference_data(
        values["data"],
        build_read_options(values),
        schema,
        model.features,
        optional_columns=[schema.weight_column] if schema.weight_column else [],
        copied_columns=copied,
    )
    for notice in frame.attrs.pop("notices"):
        notify(notice)
    return frame, frame.attrs.pop("copies")


def _write_rows(
    identifiers: dict[str, list[str]],
    columns: dict[str, Any],
    output: str | None,
    kind: OutputKind,
    values: dict[str, Any],
) -> None:
    names = deduplicate_names([*columns, *identifiers])[len(columns) :]
    copies = {name: build_text_column(tuple(texts)) for name, texts in zip(names, identifiers.values(), strict=True)}
    content = to_csv_bytes(copies | columns)
    if output:
        write_output(output, content, kind, force=bool(values.get("force")), tracking_uri=values.get("tracking_uri"))
    else:
        click.echo(content, nl=False)
