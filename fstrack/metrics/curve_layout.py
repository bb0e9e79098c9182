"""Indices into the last axis of `compute_class_curves`' result. Importing them does not import numba."""

from fstrack.records.trial import CURVE_GRID

SUMMARY_COUNT = 8
AUC, AP, BEP, BALANCED_AUC, BEP_THRESHOLD, THRESHOLD, THRESHOLD_FPR, THRESHOLD_TPR = range(SUMMARY_COUNT)
POINT_COUNT = len(CURVE_GRID)
ROC = slice(SUMMARY_COUNT, SUMMARY_COUNT + POINT_COUNT)
PR = slice(SUMMARY_COUNT + POINT_COUNT, SUMMARY_COUNT + 2 * POINT_COUNT)
