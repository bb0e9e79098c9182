"""Support vector machines with the RBF kernel: scikit-learn estimators that share one numba solver."""

from fstrack.svm.estimators import SVC, SVR

__all__ = ["SVC", "SVR"]
