"""BFGS search for the between-study covariance, for many problems in one call.

The search is over a full square factor F of Sigma = F F'. That needs no bounds, reaches singular
matrices as ordinary points, and lacks the false minima that a triangular factor has where one of
its diagonal elements vanishes.
"""

import numpy as np

from metalloy.jit import kernel
from metalloy.models.base import Floats
from metalloy.models.mixed.deviance import Problem, Workspace, deviance, workspace_for

_MAX_STEPS = 2000
_MAX_HALVINGS = 40
# The predicted fall in deviance at which to stop: about 1e-7 standard errors from the minimum.
_TOLERANCE = 1e-14
_ROUNDING = 1e-13


@kernel(reorder=True)
def _newton_step(inverse_hessian: Floats, gradient: Floats, step: Floats) -> float:
    """Set `step` to -H g, and return g'H g. All but H are flat."""
    fall = 0.0
    for i in range(len(step)):
        value = 0.0
        for j in range(len(step)):
            value += inverse_hessian[i, j] * gradient[j]
        step[i] = -value
        fall += value * gradient[i]
    return fall


@kernel(reorder=True)
def _learn(inverse_hessian: Floats, step: Floats, change: Floats, scratch: Floats) -> None:
    """The BFGS update from a `step` and the `change` in gradient along it."""
    curvature = 0.0
    for i in range(len(step)):
        curvature += step[i] * change[i]
    if curvature <= 0.0:
        # The deviance is concave here, as near a saddle: longer steps leave sooner.
        for i in range(len(step)):
            for j in range(len(step)):
                inverse_hessian[i, j] *= 2.0
        return
    stretch = 1.0 + _newton_step(inverse_hessian, change, scratch) / curvature
    for i in range(len(step)):
        for j in range(len(step)):
            update = step[i] * (stretch * step[j] + scratch[j]) + scratch[i] * step[j]
            inverse_hessian[i, j] += update / curvature


@kernel
def _minimise(problem: Problem, factor: Floats, metric: Floats, work: Workspace) -> float:
    """Move `factor` to the minimum and return the deviance there, or NaN on failure."""
    d, size = len(factor), factor.size
    inverse_hessian = np.empty((size, size))
    for i in range(size):
        for j in range(size):
            inverse_hessian[i, j] = metric[i // d, j // d] if i % d == j % d else 0.0
    flat = np.empty((5, size))
    point, gradient, step, change, scratch = flat[0], flat[1], flat[2], flat[3], flat[4]
    new_gradient = np.empty((d, d))

    value = deviance(problem, factor, work, new_gradient)
    for _ in range(_MAX_STEPS):
        for i in range(size):
            point[i], gradient[i] = factor[i // d, i % d], new_gradient[i // d, i % d]
        fall = _newton_step(inverse_hessian, gradient, step)
        if fall < _TOLERANCE:
            return value
        ceiling, length = value + _ROUNDING * (1.0 + abs(value) + problem.residual_df), 1.0
        for _ in range(_MAX_HALVINGS):
            for i in range(size):
                factor[i // d, i % d] = point[i] + length * step[i]
            value = deviance(problem, factor, work, new_gradient)
            if value <= ceiling - 1e-4 * length * fall:
                break
            length /= 2.0
        else:
            break
        for i in range(size):
            step[i] *= length
            change[i] = new_gradient[i // d, i % d] - gradient[i]
        _learn(inverse_hessian, step, change, scratch)
    return np.nan


@kernel
def minimise_each(
    roots: Floats,
    determinant_roots: Floats,
    rest: Floats,
    tilt: Floats,
    residual_df: Floats,
    restricted: bool,
    metrics: Floats,
    factors: Floats,
    solutions: Floats,
    deviances: Floats,
) -> None:
    """Solve the problems whose fields are stacked along the first axis of each array.

    `factors` hold the starting points and receive the minima. `metrics` (problems, d, d) guess the
    inverse curvature in each column of a factor. `solutions` receive `Workspace.solution`.
    """
    _, d, width, studies = roots.shape
    shared = workspace_for(d, width, studies)
    for i in range(len(roots)):
        problem = Problem(
            roots[i], determinant_roots[i], rest[i], tilt[i], residual_df[i], restricted
        )
        work = Workspace(shared.spread, shared.rows, solutions[i], shared.slope)
        deviances[i] = _minimise(problem, factors[i], metrics[i], work)
