"""Decision trees, random forests, extra trees and iterative random forests on one compiled tree builder."""

from fstrack.forest._forest import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from fstrack.forest._iterative import IterativeRandomForestClassifier, IterativeRandomForestRegressor
from fstrack.forest._tree import DecisionTreeClassifier, DecisionTreeRegressor

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "IterativeRandomForestClassifier",
    "IterativeRandomForestRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
