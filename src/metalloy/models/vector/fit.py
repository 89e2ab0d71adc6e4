"""The terms that maximise one cohort's likelihood, or the sum of several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from metalloy.models.base import Floats, Genotypes, Indices, Profile, Status
from metalloy.models.batches.profiler import TOLERANCE
from metalloy.models.roots import (
    diagonals_of,
    efficient_scores,
    estimable_only,
    inverses_of,
    roots_of,
)
from metalloy.models.vector.joint import JointLikelihood
from metalloy.models.vector.model import VectorModel

_MOST_STEPS = 100
_LONGEST_STEP = 6.0
# After a step this long another will follow, so the nuisance terms need only be roughly right.
_FAR = 0.05
_ROUGH_TOLERANCE = 0.1
# A rough evaluation can be off by this much, so only a greater fall shows an overshoot.
_FALL = 0.01
# A likelihood whose information has shrunk to this share is levelling off towards infinity.
_LEVEL = 1e-4
_ROUNDING = 1e-12
_DIFFERENCE_STEP = 0.01
_PENALISED_TOLERANCE = 0.01
# With the penalty the curvature is from one to two times the information.
_PENALISED_CURVATURE = 1.5

# Takes rows, their terms and tolerances; gives the profile, and what to climb.
Objective = Callable[[Indices, Floats, Floats], tuple[Profile, Profile]]


@dataclass
class VectorFits:
    """Estimates are NaN unless the status is OK or FIRTH. Scores may exist without them."""

    beta: Floats  # (variants, terms): the genetic effects, then the shared terms
    covariance: Floats
    gain: Floats  # of the log-likelihood, over no genetic effect
    score: Floats  # (variants, effects): efficient, at no genetic effect
    score_covariance: Floats
    freedom: Floats  # of the residual variance; infinite if there is none
    residual_variance: Floats  # of the cohorts together; NaN if there is none
    used: NDArray[np.bool_]  # (cohorts, variants)
    status: NDArray[np.int8]


def fit_vectors(
    models: Sequence[VectorModel],
    genotypes: Sequence[Genotypes],
    used: NDArray[np.bool_] | None = None,
    places: Sequence[Sequence[int]] | None = None,
    common_variance: bool = False,
) -> VectorFits:
    """Maximum likelihood or, where that is infinite, with Jeffreys' penalty on the terms.

    `used` (cohorts, variants) says who takes part. If cohorts lack some shared terms, `places`
    gives the place of each one's terms among all. `common_variance` is for linear traits.
    """
    count = len(genotypes[0])
    used = np.ones((len(models), count), bool) if used is None else used
    places = places or [range(len(model.origin)) for model in models]
    joint = JointLikelihood(models, genotypes, used, places, common_variance)
    effects = joint.effects
    tested = np.flatnonzero(joint.used.any(axis=0))
    null = _Climb(joint, count)
    null.run(partial(_plain, joint), tested, np.tile(joint.start, (len(tested), 1)), held=effects)
    score, score_covariance = efficient_scores(null.slope, null.information, effects)
    whole = diagonals_of(score_covariance).sum(axis=1, keepdims=True)
    score, score_covariance = _without_rounding(score, score_covariance, whole)

    rows = np.flatnonzero(diagonals_of(inverses_of(score_covariance)).all(axis=1))
    full = _Climb(joint, count)
    full.run(partial(_plain, joint), rows, null.terms[rows], first=null.at(rows))
    ordinary = np.isfinite(full.gain)
    infinite = rows[~ordinary[rows]]
    penalised = partial(_penalised, joint)
    full.run(penalised, infinite, null.terms[infinite], tolerance=_PENALISED_TOLERANCE)

    status = np.select(
        [~joint.used.any(axis=0), ordinary, np.isfinite(full.gain)],
        [Status.TOO_FEW_SAMPLES, Status.OK, Status.FIRTH],
        np.where(np.isnan(null.gain), Status.NOT_CONVERGED, Status.COLLINEAR),
    ).astype(np.int8)
    status[infinite[np.isnan(full.gain[infinite])]] = Status.NOT_CONVERGED
    beta = np.vecdot(full.terms[:, None], joint.unscale)
    covariance = joint.unscale @ inverses_of(full.information) @ joint.unscale.T
    scale = joint.scale[:effects, :effects]
    scores = np.vecdot(score[:, None], scale.T), scale.T @ score_covariance @ scale
    return VectorFits(
        *estimable_only(beta, covariance),
        full.gain - null.gain,
        *_without_rounding(*scores, whole * (scale**2).sum(axis=0)),
        joint.freedom,
        joint.residual_variance(full.terms),
        joint.used,
        status,
    )


def _without_rounding(score: Floats, covariance: Floats, most: Floats) -> tuple[Floats, Floats]:
    """Zero a term whose variance is mere rounding beside the `most` that it could be.

    A change of coordinates leaves such traces, and each would count as a degree of freedom.
    """
    kept = diagonals_of(covariance) > _ROUNDING * most
    return score * kept, covariance * kept[:, :, None] * kept[:, None, :]


class _Climb:
    """Newton steps, halved where they overshoot. Variants that find no peak keep NaN."""

    def __init__(self, joint: JointLikelihood, variants: int) -> None:
        self._joint = joint
        self.gain = np.full(variants, np.nan)
        self.terms, self.slope = np.full((2, variants, joint.terms), np.nan)
        self.information = np.full((variants, joint.terms, joint.terms), np.nan)

    def at(self, rows: Indices) -> Profile:
        return Profile(self.gain[rows], self.slope[rows], self.information[rows])

    def run(
        self,
        objective: Objective,
        rows: Indices,
        start: Floats,
        held: int = 0,
        first: Profile | None = None,
        tolerance: float = TOLERANCE,
    ) -> None:
        """Climb in all but the first `held` terms. `first` is the profile at `start`, if known."""
        terms, step = start, np.zeros_like(start)
        best, length = np.full(len(rows), -np.inf), np.zeros(len(rows))
        for count in range(_MOST_STEPS):
            if not len(rows):
                break
            rough = length > _FAR
            if count == 0 and first is not None:
                profile = climbed = first
            else:
                profile, climbed = objective(
                    rows, terms, np.where(rough, _ROUGH_TOLERANCE, TOLERANCE)
                )
            curvature = climbed.information[:, held:, held:]
            if count == 0:
                initial = curvature
            inverse, newton = inverses_of(curvature), np.zeros_like(terms)
            newton[:, held:] = np.einsum("mij,mj->mi", inverse, climbed.slope[:, held:])
            length = self._joint.length(rows, newton)
            rose = climbed.gain > best - _FALL
            level = rose & _has_levelled(initial, inverse)
            done = rose & ~level & ~rough & (length < tolerance)
            self._record(
                rows[done], terms[done], newton[done], Profile(*(x[done] for x in profile))
            )

            limit = np.maximum(_LONGEST_STEP, self._joint.length(rows, terms - start))
            forward = newton / np.maximum(1, length / limit)[:, None]
            step = np.where(rose[:, None], forward, step / 2)
            terms = terms + np.where(rose[:, None], step, -step)
            best = np.where(rose, climbed.gain, best)
            going = ~done & ~level & np.isfinite(best)
            rows, start, terms, step, best, length, initial = (
                values[going] for values in (rows, start, terms, step, best, length, initial)
            )

    def _record(self, rows: Indices, terms: Floats, step: Floats, profile: Profile) -> None:
        """Carry the profile over the last step."""
        slope = profile.slope - np.einsum("mij,mj->mi", profile.information, step)
        self.terms[rows], self.slope[rows] = terms + step, slope
        self.gain[rows] = profile.gain + np.vecdot(step, profile.slope + slope) / 2
        self.information[rows] = profile.information


def _has_levelled(initial: Floats, inverse: Floats) -> NDArray[np.bool_]:
    """Whether some direction has lost nearly all of its `initial` information."""
    ranks = (np.count_nonzero(diagonals_of(x), axis=1) for x in (inverse, inverses_of(initial)))
    return np.less(*ranks) | ((initial * inverse).sum(axis=(1, 2)) > 1 / _LEVEL)


def _plain(
    joint: JointLikelihood, rows: Indices, terms: Floats, tolerance: Floats
) -> tuple[Profile, Profile]:
    profile = joint.profile(rows, terms, tolerance)
    return profile, profile


def _penalised(
    joint: JointLikelihood, rows: Indices, terms: Floats, _: Floats
) -> tuple[Profile, Profile]:
    """Adds half the log determinant of the information, and its slope by differences."""
    tolerance = np.full(len(rows), TOLERANCE / 10)
    profile = joint.profile(rows, terms, tolerance)
    penalty, slope = _half_log_determinant(profile.information), profile.slope.copy()
    # Along these directions the information is the identity, so the differences are independent.
    for direction in roots_of(inverses_of(profile.information)).swapaxes(0, 1):
        size = _DIFFERENCE_STEP / np.maximum(joint.length(rows, direction), _DIFFERENCE_STEP)
        ahead = joint.profile(rows, terms + size[:, None] * direction, tolerance)
        rate = (_half_log_determinant(ahead.information) - penalty) / size
        slope += rate[:, None] * np.einsum("mij,mj->mi", profile.information, direction)
    curvature = _PENALISED_CURVATURE * profile.information
    return profile, Profile(profile.gain + penalty, slope, curvature)


def _half_log_determinant(information: Floats) -> Floats:
    pivots = diagonals_of(roots_of(information))
    return np.log(np.where(pivots > 0, pivots, 1)).sum(axis=1)
