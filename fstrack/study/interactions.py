"""The feature interactions of a final model that can report them, under the user's column names."""

import numpy as np
import pandas as pd

from fstrack.records.result import Interaction
from fstrack.records.trial import Trial
from fstrack.search.plan import Plan

MAX_INTERACTIONS = 20


def find_interactions(plan: Plan, trial: Trial, features: np.ndarray) -> list[Interaction]:
    """A feature may be encoded as several columns, and only a numeric column has a sign."""
    model, schema = plan.space.models[trial.pipeline.model], plan.dataset.schema
    estimator = model.build_estimator(plan.space.problem, trial.pipeline.params, plan.settings.random_state)
    if not hasattr(estimator, "interactions"):
        return []
    if hasattr(estimator, "n_jobs"):
        estimator.n_jobs = estimator.n_jobs or plan.worker_count
    fold = plan.context.get_preprocessed(None)
    X = pd.DataFrame(fold.transform_train(features, model.inputs)).rename(columns=str)
    sources = fold.preprocessor.get_input_sources(features, model.inputs)
    interactions = []
    table = estimator.fit(X, fold.y, fold.weights).interactions(X, fold.y, sample_weight=fold.weights)
    for row in table.head(MAX_INTERACTIONS).itertuples():
        source_signs = {sources[int(name)]: sign for name, sign in zip(row.features, row.signs, strict=True)}
        names = [schema.columns[feature].name for feature, _ in source_signs]
        signs = [sign if is_numeric else "" for (_, is_numeric), sign in source_signs.items()]
        target = str(schema.classes[row.target_class]) if schema.classes else str(row.target_class)
        if len(set(names)) > 1:
            interactions.append(Interaction(names, signs, target, float(row.stability), float(row.precision)))
    return interactions
