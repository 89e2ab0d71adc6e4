"""The sum of cohorts' likelihoods, in well-conditioned coordinates that they share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloy.models.base import Floats, Genotypes, Indices, Profile
from metalloy.models.roots import inverses_of
from metalloy.models.vector.model import VectorLikelihood, VectorModel


class _Member(NamedTuple):
    likelihood: VectorLikelihood
    used: NDArray[np.bool_]
    # The cohort's own coordinates are scale @ terms - shift.
    scale: Floats
    shift: Floats


class JointLikelihood:
    """The arguments are those of `fit_vectors`. Methods take the terms as scale @ terms."""

    def __init__(
        self,
        models: Sequence[VectorModel],
        genotypes: Sequence[Genotypes],
        used: NDArray[np.bool_],
        places: Sequence[Sequence[int]],
        common_variance: bool,
    ) -> None:
        self.effects, self.terms = models[0].effects, 1 + max(map(max, places))
        self._common_variance = common_variance
        identity = np.eye(self.terms)
        scales = [x.scale @ identity[list(own)] for x, own in zip(models, places, strict=True)]
        self.scale = np.linalg.qr(np.vstack(scales)).R
        self.scale += np.diag(self.scale.diagonal() == 0)
        self.unscale = np.linalg.inv(self.scale)
        self._members = []
        for model, block, wanted, scale in zip(models, genotypes, used, scales, strict=True):
            likelihood, shift = model.likelihood(block), model.scale @ model.origin
            takes_part = wanted & (likelihood.freedom > len(shift))
            self._members.append(_Member(likelihood, takes_part, scale @ self.unscale, shift))
        self.used = np.array([member.used for member in self._members])
        freedoms = [member.likelihood.freedom for member in self._members]
        self.freedom = np.where(self.used, freedoms, 0).sum(axis=0) - self.terms
        self.start = self._pooled_origin(models)

    def profile(self, rows: Indices, terms: Floats, tolerance: Floats) -> Profile:
        total = self._sum(rows, terms, tolerance, own_variances=not self._common_variance)
        return _with_variance(total, self.freedom[rows]) if self._common_variance else total

    def _sum(self, rows: Indices, terms: Floats, tolerance: Floats, own_variances: bool) -> Profile:
        shapes = (len(rows),), terms.shape, (*terms.shape, self.terms)
        total = Profile(*map(np.zeros, shapes))
        for likelihood, used, scale, shift in self._members:
            if (part := used[rows]).any():
                point = np.vecdot(terms[part, None], scale) - shift
                own = likelihood.profile(rows[part], point, tolerance[part])
                if own_variances:
                    own = _with_variance(own, likelihood.freedom[rows[part]] - len(shift))
                total.gain[part] += own.gain
                total.slope[part] += np.vecdot(own.slope[:, None], scale.T)
                total.information[part] += scale.T @ own.information @ scale
        return total

    def length(self, rows: Indices, step: Floats) -> Floats:
        """The most that any cohort makes of `step` (rows, terms)."""
        longest = np.zeros(len(rows))
        for likelihood, used, scale, _ in self._members:
            part = used[rows]
            own = likelihood.length(rows[part], np.vecdot(step[part, None], scale))
            longest[part] = np.maximum(longest[part], own)
        return longest

    def residual_variance(self, terms: Floats) -> Floats:
        """Of the cohorts together, at each variant's `terms`; NaN unless the trait is linear."""
        rows = np.flatnonzero(np.isfinite(self.freedom) & np.isfinite(terms[:, 0]))
        total = self._sum(
            rows, np.nan_to_num(terms[rows]), np.zeros(len(rows)), own_variances=False
        )
        variance = np.full(len(terms), np.nan)
        variance[rows] = -2 * total.gain / self.freedom[rows]
        return variance

    def _pooled_origin(self, models: Sequence[VectorModel]) -> Floats:
        """No genetic effect, and the weighted mean of the cohorts' estimates of shared terms."""
        information, score = np.zeros((self.terms, self.terms)), np.zeros(self.terms)
        for model, (_, _, scale, shift) in zip(models, self._members, strict=True):
            # The ridge holds a term that has no information, being infinite, where it is.
            own = model.shared_information + 1e-12 * np.eye(len(model.shared_information))
            weighted = scale[self.effects :].T @ own
            information += weighted @ scale[self.effects :]
            score += weighted @ shift[self.effects :]
        return inverses_of(information) @ score


def _with_variance(profile: Profile, freedom: Floats) -> Profile:
    """Estimate the residual variance, where there is one, as `LinearLikelihood` does."""
    if not np.isfinite(freedom).any():
        return profile
    variance = -2 * profile.gain / freedom
    return Profile(
        -freedom / 2 * np.log(variance),
        profile.slope / variance[:, None],
        profile.information / variance[:, None, None],
    )
