"""How the final model uses each feature: its permutation importance on held-out rows, and its partial dependence."""

from dataclasses import replace

import numpy as np
from sklearn import config_context

from fstrack.analysis.features import get_consensus_indices
from fstrack.records.dataset import Column
from fstrack.records.result import FeatureEffect
from fstrack.search.cancellation import CancellationToken
from fstrack.search.plan import Plan
from fstrack.serving import FinalModel
from fstrack.study.recipe import Recipe
from fstrack.study.refit import fit_recipe
from fstrack.utils.weights import take_weights

MIN_FEATURES, MAX_FEATURES = 10, 40  # the best ranked of the model's
MAX_FEATURE_PRODUCT = 10_000  # of the described features and the model's, on which the time depends
MAX_TRAINING_ROWS = 3_000
MAX_FOLDS = 3
MIN_TEST_ROWS, MAX_TEST_ROWS = 200, 300
MAX_BLOCK_CELLS = 2_000_000
GRID_QUANTILES = np.linspace(0.025, 0.975, 11)
MAX_CATEGORIES = 12
MAX_CURVES = 6
MAX_GRID_ROWS = 10_000


def compute_importances(plan: Plan, recipe: Recipe, token: CancellationToken) -> dict[int, float]:
    """Return, by feature, the increase in the Brier score or the MSE when it is permuted; empty if `token` stops.

    The recipe is fitted on the last folds, each with the features that it selected, and scored on their test rows.
    """
    selection, described = recipe.trial.selection, _list_features(recipe)
    assert selection is not None
    fraction = min(1.0, MAX_TRAINING_ROWS / plan.space.problem.rows)
    fraction = min(recipe.trial.pipeline.train_fraction, max(fraction, plan.train_fractions[0] * plan.is_large))
    if fraction < 1:
        params = [member.candidate.sampled_params | {"train_fraction": fraction} for member in recipe.members]
        candidates = map(plan.space.make_candidate, params)
        recipe = replace(
            recipe, members=[replace(m, candidate=c) for m, c in zip(recipe.members, candidates, strict=True)]
        )
    generator, increases, weights = np.random.default_rng(plan.settings.random_state), [], []
    for fold in range(len(plan.splits.pairs))[::-1][:MAX_FOLDS]:
        if token.stop_reason:
            return {}
        features, test = (
            selection.fold_features[fold],
            generator.permutation(plan.splits.pairs[fold][1])[:MAX_TEST_ROWS],
        )
        model = fit_recipe(plan, recipe, plan.context.get_preprocessed(fold, fraction), features)
        donors = generator.choice(plan.splits.pairs[fold][0], len(test))  # a few test rows would barely move each other
        block, donor_block = (plan.dataset.get_columns(rows, features) for rows in (test, donors))
        columns = {feature: index for index, feature in enumerate(features.tolist()) if feature in described}
        changes = [(0, block[:, 0]), *((index, donor_block[:, index]) for index in columns.values())]
        with config_context(**plan.context.sklearn_config):
            losses = _compute_losses(_predict_variants(model, block, changes), plan.dataset.y[test])
        by_feature = dict(zip(columns, losses[1:] - losses[0], strict=True))
        increases.append([by_feature.get(feature, np.zeros(len(test))) for feature in described])
        weights.append(take_weights(plan.dataset.sample_weight, test))
        if sum(len(rows[0]) for rows in increases) >= MIN_TEST_ROWS:
            break
    present = [fold_weights for fold_weights in weights if fold_weights is not None]
    means = np.average(np.hstack(increases), 1, np.hstack(present) if present else None)
    return dict(zip(described, means.tolist(), strict=True))


def describe_effects(plan: Plan, recipe: Recipe, model: FinalModel) -> list[FeatureEffect]:
    """Return the mean output over the model's background rows, with one feature at a time set to each of its values."""
    schema, background, features = model.schema, model.background, _list_features(recipe)
    assert background is not None
    rows = np.arange(len(plan.dataset.y))[:: 1 + len(plan.dataset.y) // MAX_GRID_ROWS]
    block = plan.dataset.get_columns(rows, np.array(features))
    grids = [_make_grid(values, schema.columns[feature]) for feature, values in zip(features, block.T, strict=True)]
    changes = [
        (i, value) for i, grid in zip(model.columns.searchsorted(features), grids, strict=True) for value in grid
    ]
    means = _predict_variants(model, background, changes).mean(1)
    outputs = {schema.target: 0}
    if schema.classes:
        largest = np.sort(np.argsort(-np.bincount(plan.dataset.y), kind="stable")[:MAX_CURVES]).tolist()
        outputs = {str(schema.classes[i]): i for i in (largest if schema.positive is None else [schema.positive])}
    effects = []
    for feature, grid, curves in zip(
        features, grids, np.split(means, np.cumsum([len(g) for g in grids])[:-1]), strict=True
    ):
        column = schema.columns[feature]
        by_output = {name: curves[:, index].tolist() for name, index in outputs.items()}
        if column.kind == "text":
            labels = ["(missing)" if np.isnan(code) else column.categories[int(code)] for code in grid]
            effects.append(FeatureEffect(column.name, None, column.kind, labels, by_output))
        elif np.isfinite(grid).all():
            effects.append(FeatureEffect(column.name, None, column.kind, grid.tolist(), by_output))
    return effects


def _list_features(recipe: Recipe) -> list[int]:
    assert recipe.trial.selection is not None
    features = get_consensus_indices(recipe.trial.selection, recipe.trial.pipeline.k)
    return features[: np.clip(MAX_FEATURE_PRODUCT // len(features), MIN_FEATURES, MAX_FEATURES)].tolist()


def _make_grid(values: np.ndarray, column: Column) -> np.ndarray:
    """Return the most frequent categories, or observed quantiles. A column without a value has only NaN."""
    distinct, counts = np.unique(values, return_counts=True)
    if column.kind == "text":
        return distinct[np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]]
    if len(distinct) <= len(GRID_QUANTILES):
        return distinct[~np.isnan(distinct)] if len(distinct) > 1 else distinct
    return np.unique(np.nanquantile(values, GRID_QUANTILES, method="nearest"))


def _predict_variants(model: FinalModel, block: np.ndarray, changes: list[tuple[int, np.ndarray]]) -> np.ndarray:
    """Return the outputs, as changes × rows × outputs, for `block` with one column at a time replaced."""
    outputs, step = [], max(1, MAX_BLOCK_CELLS // block.size)
    for start in range(0, len(changes), step):
        variants = np.repeat(block[None], len(changes[start : start + step]), axis=0)
        for variant, (index, values) in zip(variants, changes[start : start + step], strict=True):
            variant[:, index] = values
        y_pred, probabilities = model.predict_encoded(variants.reshape(-1, block.shape[1]))
        outputs.append((y_pred if probabilities is None else probabilities).reshape(len(variants), len(block), -1))
    return np.concatenate(outputs)


def _compute_losses(outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
    output_count = outputs.shape[2]
    targets = y[:, None] if output_count == 1 else y[:, None] == np.arange(output_count)
    return np.square(outputs - targets).sum(2) / (2 if output_count == 2 else 1)
