"""Model families and their search spaces. Importing a family's module registers it in `MODELS`."""

from fstrack.models import boosting, linear, mlp, neighbors, svm, trees  # noqa: F401
from fstrack.models.base import MODELS, Model, Problem, Relative

__all__ = ["MODELS", "Model", "Problem", "Relative"]
