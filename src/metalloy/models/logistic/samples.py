"""Per-sample terms of the logistic likelihood, a vector of samples at a time.

They come from the odds of a miss, so they keep their precision however close mu is to 0 or 1.
"""

from metalloy.jit import kernel
from metalloy.models.logistic.null import ODDS, OFFSET, SIGN
from metalloy.models.simd import Vector, exp_and_expm1, load, where
from metalloy.models.tiles import Singles


@kernel(inline=True)
def shifted_odds(
    outcomes: Singles, i: int, genotype: Vector, shift: Vector
) -> tuple[Vector, Vector]:
    """The odds with the null's predictor moved by `shift`, and their relative growth.

    Both are zero for a missing genotype, which so adds to no sum.
    """
    change = load(outcomes, (OFFSET, i)) - load(outcomes, (SIGN, i)) * shift
    factor, growth = exp_and_expm1(change)
    missing = genotype < 0.0
    return where(missing, 0.0, load(outcomes, (ODDS, i)) * factor), where(missing, 0.0, growth)


@kernel(inline=True)
def terms_at(outcomes: Singles, i: int, odds: Vector) -> tuple[Vector, Vector, Vector]:
    """y - mu, w and 1 - 2 mu."""
    sign, hit = load(outcomes, (SIGN, i)), 1.0 / (1.0 + odds)
    miss = odds * hit
    return sign * miss, miss * hit, sign * (miss - hit)
