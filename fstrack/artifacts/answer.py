"""The notices and files that a store adds to an answer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fstrack.artifacts.csv import build_text_column, to_csv_bytes
from fstrack.records.notice import Notice
from fstrack.records.result import Answer
from fstrack.records.study import StudyResult
from fstrack.utils.formatting import Interface


def append_notices(answer: Answer, notices: Sequence[Notice], interface: Interface = "cli") -> Answer:
    codes = answer.notice_codes or [""] * len(answer.notices)  # format 1 has no codes
    return replace(
        answer,
        notices=[*answer.notices, *(notice.render(interface) for notice in notices)],
        notice_codes=[*codes, *(notice.code for notice in notices)],
    )


def append_result_notices(result: StudyResult, notices: Sequence[Notice]) -> StudyResult:
    info = replace(result.info, notices=[*result.info.notices, *notices])
    return replace(result, info=info, answer=append_notices(result.answer, notices, info.interface))


def build_relevance_csv(answer: Answer) -> bytes:
    entries, chosen = answer.relevance, set(answer.picked.features)
    return to_csv_bytes(
        {
            "feature": build_text_column(tuple(entry.feature for entry in entries)),
            "q_value": np.array([entry.q_value for entry in entries]),
            "relevant": np.array([entry.relevant for entry in entries]),
            "chosen": np.array([entry.feature in chosen for entry in entries]),
        }
    )
