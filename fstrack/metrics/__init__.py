"""Metric definitions, curves and bootstrap resampling of predictions."""
