"""The features of a study, grouped by whether the model uses them and whether they are relevant."""

from typing import NamedTuple

from fstrack.records.result import Answer, FeatureRelevance


class RelevanceGroups(NamedTuple):
    """Each list is in order of significance."""

    chosen: list[FeatureRelevance]
    redundant: list[FeatureRelevance]
    unsupported: list[FeatureRelevance]


def group_by_relevance(answer: Answer) -> RelevanceGroups:
    groups, chosen = RelevanceGroups([], [], []), set(answer.picked.features)
    for entry in answer.relevance:
        group = groups.chosen if entry.feature in chosen else groups.redundant if entry.relevant else groups.unsupported
        group.append(entry)
    return groups
