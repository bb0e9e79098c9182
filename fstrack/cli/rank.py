"""`fstrack rank`."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from fstrack.cli.inputs import build_settings, load_file
from fstrack.cli.output import print_json, print_message, print_notice, print_table
from fstrack.preprocessing import preprocess_fold
from fstrack.records.result import FeatureRelevance, summarize_dataset
from fstrack.relevance import compute_q_values, list_relevance
from fstrack.selectors import Selector, get_default_max_k, rank_features, resolve_selectors
from fstrack.utils.compilation import COMPILATION_MESSAGE, report_compilation

MAX_ROWS_SHOWN = 30


def rank_and_print(values: dict[str, Any], as_json: bool) -> None:
    settings = build_settings(values)
    dataset = load_file(values["data"], settings, settings.column_roles)
    names, (row_count, feature_count) = dataset.schema.features, dataset.X.shape
    max_k, notices = settings.k[1] if settings.k else get_default_max_k(feature_count), list(dataset.notices)
    selectors = resolve_selectors(
        settings.selectors,
        row_count,
        feature_count,
        max_k,
        include_all=False,
        notify=notices.append,
        is_sparse=dataset.is_sparse,
        is_weighted=dataset.sample_weight is not None,
    )
    for notice in notices:
        print_notice(notice)
    fold = preprocess_fold(dataset, np.arange(row_count), settings.random_state)

    def list_entries(selector: Selector) -> list[dict[str, Any]]:
        ranking = rank_features(selector, fold, max_k, settings.random_state, settings.binning)
        scores = [score if np.isfinite(score) else None for score in ranking.scores.tolist()]
        order = ranking.order[: max_k if settings.k else None]
        return [{"feature": names[index], "score": scores[index]} for index in order]

    with report_compilation(lambda: print_message(COMPILATION_MESSAGE)), ThreadPoolExecutor() as executor:
        rankings = dict(zip(selectors, executor.map(list_entries, selectors.values()), strict=True))
    relevance = list_relevance(names, compute_q_values(dataset, settings.random_state), settings.fdr)
    if as_json:
        result = {
            "data": vars(summarize_dataset(dataset)),
            "rankings": rankings,
            "relevance": list(map(vars, relevance)),
            "fdr": settings.fdr,
            "notices": [notice.render("cli") for notice in notices],
        }
        print_json(json.dumps(result))
        return
    rows = list(zip(*rankings.values(), strict=True))
    shown = rows if settings.k else rows[:MAX_ROWS_SHOWN]
    cells = (
        [rank, *map(_format_entry, row), _format_relevance(relevance[rank - 1])] for rank, row in enumerate(shown, 1)
    )
    print_table(["rank", *rankings, "relevance (q-value)"], cells)
    relevant_count = sum(entry.relevant for entry in relevance)
    print_message(f"* Relevant at a false discovery rate of {settings.fdr:g}: {relevant_count:,} of {feature_count:,}.")
    if len(shown) < len(rows):
        print_message(f"These are the first {len(shown)} of {len(rows):,}; --k or --json gives more.")


def _format_entry(entry: dict[str, Any]) -> str:
    return entry["feature"] if entry["score"] is None else f"{entry['feature']} ({entry['score']:.3g})"


def _format_relevance(entry: FeatureRelevance) -> str:
    return f"{entry.feature} ({entry.q_value:.2g}){' *' * entry.relevant}"
