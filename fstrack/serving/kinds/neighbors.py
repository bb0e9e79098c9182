"""Nearest neighbors, as the training matrix and the parameters of scikit-learn's estimator."""

from typing import Any

from fstrack.serving.nearest_neighbors import NeighborsEstimator

REQUIREMENTS = ()


def has_json_params(estimator: Any) -> bool:
    """Return False if a parameter of `estimator`, such as `metric`, is a function or an array."""
    return all(isinstance(value, str | int | float | None) for value in estimator.get_params().values())


def to_state(estimator: Any) -> dict[str, Any]:
    if isinstance(estimator, NeighborsEstimator):
        params = {name: value for name, value in estimator.get_params().items() if name != "classify"}
        return {"params": params, "X": estimator.X_, "y": estimator.y_, "classes": estimator.classes_}
    # scikit-learn has no public attribute for the training data.
    X, y, classes = estimator._fit_X, estimator._y, getattr(estimator, "classes_", None)
    return {"params": estimator.get_params(), "X": X, "y": y, "classes": classes}


def from_state(state: dict[str, Any]) -> Any:
    params, classify = state["params"], state["classes"] is not None
    y = state["classes"][state["y"]] if classify else state["y"]
    # An estimator of scikit-learn stores all its parameters, so it is restored as one and breaks ties as before.
    if NeighborsEstimator.supports_params(params):
        return NeighborsEstimator(classify, **params).fit_arrays(state["X"], y)
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor  # slow to import

    return (KNeighborsClassifier if classify else KNeighborsRegressor)(**params).fit(state["X"], y)
