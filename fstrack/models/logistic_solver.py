"""L2-penalized logistic regression by preconditioned L-BFGS, which on a small problem is Newton's method.

Arrays have one row per output: 1 for two classes, otherwise one per class. A row of parameters ends in the intercept.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

TOLERANCE = 1e-3  # on the change of any logit in one step
NEWTON_TOLERANCE = 2e-2  # the error after a Newton step is about the square of the step
MAX_ITERATIONS = 500
MAX_BACKTRACKS = 30
HISTORY_LENGTH = 12
MAX_NEWTON_FLOPS = 1e7  # per iteration
MAX_PRECONDITIONER_SIZE = 2**23  # in values
PRECONDITIONER_ROWS_PER_COLUMN = 60
ITERATION_OVERHEAD_FLOPS = 2e6  # the Python time of an iteration


@dataclass
class _Objective:
    X: np.ndarray
    y: np.ndarray
    output_count: int
    alpha: float
    weights: np.ndarray

    def __post_init__(self) -> None:
        row_count = len(self.y)
        self.penalty = np.append(np.full(self.X.shape[1], float(self.alpha)), 0.0)
        # Flat indices of the outputs whose target is 1.
        self.targets = self.y.nonzero()[0] if self.output_count == 1 else self.y * row_count + np.arange(row_count)
        self.target_weights = self.weights[self.targets] if self.output_count == 1 else self.weights

    def compute_logits(self, params: np.ndarray) -> np.ndarray:
        logits = params[:, :-1] @ self.X.T
        logits += params[:, -1:]
        return logits

    def compute_loss(self, params: np.ndarray, logits: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the penalized loss and the probabilities."""
        shift = np.maximum(logits[0], 0) if self.output_count == 1 else logits.max(0)
        probabilities = logits - shift
        np.exp(probabilities, out=probabilities)
        totals = probabilities[0] + np.exp(-shift) if self.output_count == 1 else probabilities.sum(0)
        probabilities /= totals
        loss = self.weights @ (np.log(totals) + shift) - self.target_weights @ logits.take(self.targets)
        return loss + 0.5 * np.vdot(params * self.penalty, params), probabilities

    def compute_gradient(self, params: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        residuals = probabilities * self.weights
        residuals.reshape(-1)[self.targets] -= self.target_weights
        gradient = params * self.penalty
        gradient[:, :-1] += residuals @ self.X
        gradient[:, -1] += residuals.sum(1)
        return gradient

    def get_design(self, rows: np.ndarray | slice) -> np.ndarray:
        """Return the transpose of `X[rows]`, followed by a row of ones."""
        columns = self.X.T[:, rows]
        return np.vstack([columns, np.ones(columns.shape[1])])


def solve_logistic(
    X: np.ndarray, y: np.ndarray, n_classes: int, alpha: float, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `coef_` and `intercept_` that minimize the weighted log loss plus `alpha / 2 * ||coef_||²`."""
    output_count = n_classes if n_classes > 2 else 1
    objective = _Objective(X, y, output_count, alpha, np.ones(len(y)) if weights is None else weights)
    params = np.zeros((output_count, X.shape[1] + 1))
    use_newton = (len(X) + params.size / 3) * params.size**2 <= MAX_NEWTON_FLOPS
    method = _Newton(objective) if use_newton else _LBFGS(objective)
    logits = np.zeros((output_count, len(X)))
    loss, probabilities = objective.compute_loss(params, logits)
    for _ in range(MAX_ITERATIONS):
        gradient = objective.compute_gradient(params, probabilities)
        step = method.compute_step(params, gradient, probabilities)
        logit_step, slope = objective.compute_logits(step), np.vdot(gradient, step)
        if method.is_converged(max(logit_step.max(), -logit_step.min())):
            params = params + step
            break
        logits += logit_step
        for _ in range(MAX_BACKTRACKS):
            new_loss, probabilities = objective.compute_loss(params + step, logits)
            if new_loss < loss + 1e-4 * slope:
                break
            step, slope = step / 2, slope / 2
            logit_step /= 2
            logits -= logit_step
        else:  # the decrease is below the rounding error
            break
        params, loss = params + step, new_loss
    return params[:, :-1].copy(), params[:, -1].copy()


class _Newton:
    def __init__(self, objective: _Objective) -> None:
        self.weights, self.design = objective.weights, objective.get_design(slice(None))
        self.root_weights = np.sqrt(self.weights)
        # The loss is invariant to a common shift of the intercepts, so the Hessian needs a ridge there.
        self.ridge = np.diag(np.tile(objective.penalty + 1e-10 * self.weights.sum(), objective.output_count))

    def compute_step(self, params: np.ndarray, gradient: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        output_count, width = params.shape
        if output_count == 1:
            hessian = (self.design * (self.weights * probabilities * (1 - probabilities))) @ self.design.T + self.ridge
        else:
            scaled = ((probabilities * self.root_weights)[:, None] * self.design).reshape(params.size, -1)
            hessian = self.ridge - scaled @ scaled.T
            blocks = np.einsum("kikj->kij", hessian.reshape(output_count, width, output_count, width))  # a view
            blocks += (scaled @ (self.design * self.root_weights).T).reshape(blocks.shape)
        return -dposv(hessian.T, gradient.ravel(), overwrite_a=True)[1].reshape(params.shape)

    def is_converged(self, logit_change: float) -> bool:
        return logit_change <= NEWTON_TOLERANCE


class _LBFGS:
    """The initial inverse Hessian is that of each output on a sample of rows, updated as often as its cost allows."""

    def __init__(self, objective: _Objective) -> None:
        (row_count, column_count), output_count = objective.X.shape, objective.output_count
        self.objective, self.iteration, self.small_step_count = objective, 0, 0
        self.history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=HISTORY_LENGTH)
        self.previous: tuple[np.ndarray, np.ndarray] | None = None
        self.inverse_blocks: np.ndarray | None = None
        self.sample_size = min(row_count, max(PRECONDITIONER_ROWS_PER_COLUMN * column_count, row_count // 32))
        update_flops = output_count * (column_count + 20) ** 2 * (self.sample_size + 6 * column_count)
        update_flops += 150 * output_count * row_count  # sampling
        iteration_flops = ITERATION_OVERHEAD_FLOPS + row_count * (
            column_count * (20 + 4 * output_count) + 300 * output_count
        )
        self.update_interval = math.ceil(2 * update_flops / iteration_flops)
        if max(output_count * column_count, self.sample_size / 4) * column_count > MAX_PRECONDITIONER_SIZE:
            self.update_interval = MAX_ITERATIONS + 1

    def compute_step(self, params: np.ndarray, gradient: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        if self.previous is not None:
            step, change = params - self.previous[0], gradient - self.previous[1]
            if (curvature := float(np.vdot(step, change))) > 0:
                self.history.append((step, change, curvature))
        self.previous = params, gradient
        self.iteration += 1
        if self.iteration % self.update_interval == 0 or (self.iteration == 1 and self.update_interval <= 3):
            self._update_blocks(probabilities)
        direction, factors = -gradient, []
        for step, change, curvature in reversed(self.history):
            factors.append(np.vdot(step, direction) / curvature)
            direction -= factors[-1] * change
        direction = self._precondition(direction)
        for step, change, curvature in self.history:
            direction += (factors.pop() - np.vdot(change, direction) / curvature) * step
        return direction

    def is_converged(self, logit_change: float) -> bool:
        # Without the blocks, a step can be small only because it is badly scaled.
        self.small_step_count = self.small_step_count + 1 if logit_change <= TOLERANCE else 0
        return self.small_step_count >= (3 if self.inverse_blocks is None else 1)

    def _precondition(self, vector: np.ndarray) -> np.ndarray:
        if self.inverse_blocks is None:
            if not self.history:
                return vector / (self.objective.weights.sum() / 4 * math.sqrt(vector.shape[1]) + self.objective.alpha)
            _, change, curvature = self.history[-1]
            return vector * (curvature / np.vdot(change, change))
        result = np.matvec(self.inverse_blocks, vector)
        if self.history:
            _, change, curvature = self.history[-1]
            result *= min(1, curvature / np.vdot(change, np.matvec(self.inverse_blocks, change)))
        return result - result.mean(0) if len(result) > 1 else result  # the solution sums to 0 over the classes

    def _update_blocks(self, probabilities: np.ndarray) -> None:
        objective = self.objective
        variances = probabilities * (1 - probabilities) * objective.weights
        width = len(objective.penalty)
        blocks = np.empty((len(variances), width, width))
        for block, variance in zip(blocks, variances, strict=True):
            # Systematic sampling in proportion to `variance`, so that rows with certain predictions cost nothing.
            unit = variance.sum() / self.sample_size + 1e-300
            counts = np.diff((variance.cumsum() / unit + 0.5).astype(np.intp), prepend=0)
            rows = counts.nonzero()[0]
            design = objective.get_design(rows) * np.sqrt(unit * counts[rows])
            block[:] = design @ design.T
        blocks += np.diag(objective.penalty + 1e-10 * objective.weights.sum())
        self.inverse_blocks = np.linalg.inv(blocks)
