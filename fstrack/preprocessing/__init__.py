"""Imputation, encoding and scaling, fitted on training rows only."""

from fstrack.preprocessing.fold import PreprocessedFold, assign_inner_folds, preprocess_fold
from fstrack.preprocessing.preprocessor import Inputs

__all__ = ["Inputs", "PreprocessedFold", "assign_inner_folds", "preprocess_fold"]
