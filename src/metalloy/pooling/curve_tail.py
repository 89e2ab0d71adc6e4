"""The calibrated p-value of a log-likelihood curve: r*, adapted to skewed, discrete scores."""

import math

from metalloy.jit import kernel
from metalloy.models.tails import log_normal_tail

# The score of hard calls moves in whole carriers. The smooth tail is right on average but can be
# several times too small for one table, and the exact tail wastes as much power. So the smooth
# tail stands unless the exact one exceeds it by more than this factor.
_LATTICE_ALLOWANCE = 1.25
# Only a score with hardly any variance asks for more, and there the expansion has failed.
_LARGEST_SHIFT = 0.5
# Below this root, q / r is mostly rounding.
_SMALLEST_ROOT = 1e-3
# The other tail vanishes at once in theory. A fade keeps p continuous, and forgives a rough edge.
_FADE = 3.0


@kernel
def log_tail(effect: float, information: float, gain: float, skewness: float, step: float) -> float:
    """ln of the null probability of a score at least as far out on the same side.

    `effect` is the size of the estimate and `gain` the log-likelihood there, over the null.
    `skewness` is the null score's towards that side, and `step` the spacing of its values.
    """
    root = math.sqrt(2.0 * max(gain, 0.0))
    if root < _SMALLEST_ROOT:
        shift = skewness / 6.0
    else:
        if step * effect > 1.0 - 1.0 / _LATTICE_ALLOWANCE:
            effect = min(effect, -_LATTICE_ALLOWANCE * math.expm1(-step * effect) / step)
        shift = math.log(effect * math.sqrt(information) / root) / root
    # Chernoff's bound always holds, and takes over where the curve is flat at its peak.
    return min(log_normal_tail(root + min(shift, _LARGEST_SHIFT)), -gain)


@kernel
def log_two_sided(log_tail: float, log_far_edge: float) -> float:
    """Add the other tail: as much again, fading out once even the far edge is more probable."""
    other = math.exp(_FADE * min(log_tail - log_far_edge, 0.0))
    return min(log_tail + math.log1p(other), 0.0)
