"""Newton steps on the nuisance terms at a fixed effect, and the rule that ends them."""

import math

import numpy as np
from numpy.typing import NDArray

from metalloy.jit import kernel
from metalloy.models.base import Floats, Genotypes, Indices
from metalloy.models.linalg import dot, solve
from metalloy.models.logistic.hessian import nuisance_hessian
from metalloy.models.logistic.null import Design
from metalloy.models.logistic.state import GAIN, INFORMATION, SLOPE, THIRD, State

# The most that the last step may change the slope (in standard errors) or the information
# (relative). The step is applied, so the error left is a fraction of this.
_TOLERANCE = 4e-5
# Bounds on the squared step: for the last one, and for one that may go without the Hessian.
_LAST_DECREMENT = 4e-4
_CHEAP_DECREMENT = 0.05
# Attempts with the null's Hessian, before the true one is worth its cost.
_CHEAP_ATTEMPTS = 2
# A gain above this share of the null's total weight means that most weights have changed.
_CHEAP_GAIN = 0.25
_NO_INFORMATION = 1e-9


@kernel(allocates=False)
def predict(state: State, rows: Indices, beta: Floats) -> None:
    """Move `rows` to `beta`, with a guess of the nuisance and projection there."""
    for k, variant in enumerate(rows):
        change = beta[k] - state.beta[variant]
        # The second-order terms do harm when extrapolated far.
        near = change / max(1.0, change * change)
        for j in range(state.skew.shape[1]):
            turn = state.skew[variant, j] * near
            state.nuisance[variant, j] -= (state.projection[variant, j] + turn / 2) * change
            state.projection[variant, j] += turn
        state.beta[variant] = beta[k]


@kernel
def step(
    design: Design, genotypes: Genotypes, rows: Indices, state: State, attempt: int
) -> NDArray[np.bool_]:
    """Take one step from the last sweep, and say which of `rows` need another sweep.

    The moments of the others become those of the profile likelihood.
    """
    columns = design.basis.shape[1]
    unsettled = np.ones(len(rows), np.bool_)
    move, turn = np.empty(columns), np.empty(columns)
    for k, variant in enumerate(rows):
        if attempt > 0 and _take_back_overshoot(state, variant):
            continue
        gradient, cross = state.gradient[variant], state.cross[variant]
        share = max(state.called_share[variant], 0.01)
        for j in range(columns):
            move[j], turn[j] = gradient[j] / share, cross[j] / share
        weights_differ = share < 0.5 or (
            abs(state.moments[variant, GAIN]) > _CHEAP_GAIN * design.total_weight
        )
        if weights_differ or attempt >= _CHEAP_ATTEMPTS or dot(gradient, move) > _CHEAP_DECREMENT:
            factor = nuisance_hessian(design, genotypes, state, variant)
            for j in range(columns):
                move[j], turn[j] = gradient[j], cross[j]
            solve(factor, move)
            solve(factor, turn)
        unsettled[k] = not _apply(state, variant, move, turn)
    return unsettled


@kernel(allocates=False)
def _take_back_overshoot(state: State, variant: int) -> bool:
    """Halve the last step if it lost likelihood, beyond what rounding explains."""
    before = state.last_gain[variant]
    if state.moments[variant, GAIN] > before - 1e-3 - 1e-5 * abs(before):
        return False
    for j in range(state.last_step.shape[1]):
        state.last_step[variant, j] /= 2
        state.nuisance[variant, j] -= state.last_step[variant, j]
    return True


@kernel(allocates=False)
def _apply(state: State, variant: int, move: Floats, turn: Floats) -> bool:
    """Add `move` to the nuisance and `turn` to the projection; say whether both were small."""
    moments, skew, cross = state.moments[variant], state.skew[variant], state.cross[variant]
    decrement, explained = dot(state.gradient[variant], move), dot(cross, turn)
    for j in range(len(move)):
        state.nuisance[variant, j] += move[j]
        state.projection[variant, j] += turn[j]
        state.last_step[variant, j] = move[j]
    state.last_gain[variant] = moments[GAIN]

    information = moments[INFORMATION]
    information_change = explained + math.sqrt(dot(skew, skew) * abs(decrement))
    slope_change = math.sqrt(abs(explained * decrement) * information)
    settled = decrement < _LAST_DECREMENT and (
        max(information_change, slope_change) < _TOLERANCE * information
        or information < _NO_INFORMATION * _explained_size(state, variant)
    )
    moments[GAIN] += decrement / 2
    moments[SLOPE] -= dot(cross, move)
    moments[INFORMATION] += dot(skew, move) - explained
    moments[THIRD] -= 3 * dot(skew, turn)
    return settled


@kernel(allocates=False)
def _explained_size(state: State, variant: int) -> float:
    """The size of the genotype that the covariates explain, which sets the rounding in h."""
    return 1 + dot(state.projection[variant], state.projection[variant])
