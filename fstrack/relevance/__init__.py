"""Which features are related to the target, with control of the false discovery rate. See docs/relevance.md."""

from fstrack.relevance.q_values import compute_q_values, list_relevance

__all__ = ["compute_q_values", "list_relevance"]
