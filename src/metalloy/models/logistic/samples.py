"""Per-sample terms of the logistic likelihood, a vector of samples at a time."""

from metalloy.jit import kernel
from metalloy.models.logistic.null import MISS, ODDS, OFFSET, SIGN
from metalloy.models.simd import Vector, exp_and_expm1, load, log1p, where
from metalloy.models.tiles import Singles


@kernel(inline=True)
def shifted_terms(
    outcomes: Singles, i: int, genotype: Vector, shift: Vector
) -> tuple[Vector, Vector, Vector, Vector]:
    """y - mu, w, 1 - 2 mu and the log-likelihood lost, with the null's predictor moved by `shift`.

    Each is worked out from the odds of a miss, so it keeps its relative precision however close
    mu is to 0 or 1. A missing genotype gives no residual, weight or loss.
    """
    sign, missing = load(outcomes, (SIGN, i)), genotype < 0.0
    factor, growth = exp_and_expm1(where(missing, 0.0, load(outcomes, (OFFSET, i)) - sign * shift))
    odds = where(missing, 0.0, load(outcomes, (ODDS, i)) * factor)
    hit = 1.0 / (1.0 + odds)
    miss = odds * hit
    return sign * miss, miss * hit, sign * (miss - hit), log1p(load(outcomes, (MISS, i)) * growth)
