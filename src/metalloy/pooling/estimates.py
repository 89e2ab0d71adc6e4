"""The cohorts' aligned estimates, and the headline result that they give."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloy.models.base import Floats
from metalloy.models.tails import normal_neg_log10_p
from metalloy.pooling.curve import Pooled, pool_curves
from metalloy.pooling.fixed import Fixed, inverse_variance
from metalloy.pooling.overlap import correlated_mean


class Result(NamedTuple):
    beta: Floats
    standard_error: Floats
    neg_log10_p: Floats


@dataclass(frozen=True)
class Estimates:
    """(variants, cohorts) arrays for one effect allele, with NaN for what is absent.

    The scores come all together or not at all. With the (cohorts, cohorts) `correlation` of
    cohorts that share samples, their likelihoods do not add up, so the scores are not used.
    """

    beta: Floats
    standard_error: Floats
    score: Floats | None = None
    score_variance: Floats | None = None
    score_k3: Floats | None = None
    score_k4: Floats | None = None
    separated: NDArray[np.bool_] | None = None
    correlation: Floats | None = None
    # These refine the p-values of Cox models, and come all together or not at all.
    effect_allele_frequency: Floats | None = None
    n: Floats | None = None
    n_cases: Floats | None = None

    def subset(self, cohorts: Sequence[int] | NDArray[np.intp]) -> "Estimates":
        arrays = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        chosen = {name: a.take(cohorts, axis=1) for name, a in arrays.items() if a is not None}
        if self.correlation is not None:
            chosen["correlation"] = chosen["correlation"].take(cohorts, axis=0)
        return Estimates(**chosen)

    @cached_property
    def fixed(self) -> Fixed:
        if self.correlation is None:
            return inverse_variance(self.beta, self.standard_error)
        return correlated_mean(self.beta, self.standard_error, self.correlation)

    @property
    def has_curves(self) -> bool:
        return self.score is not None and self.correlation is None

    def pooled(self) -> Result:
        """Curve pooling, which is inverse variance where no cohort has scores."""
        return Result(*self._curves[:3]) if self.has_curves else self.inverse_variance

    @cached_property
    def inverse_variance(self) -> Result:
        return Result(self.fixed.beta, self.fixed.standard_error, self.fixed.neg_log10_p)

    def penalised(self) -> NDArray[np.bool_]:
        """Where the pooled likelihood has no peak without a penalty."""
        return self._curves.penalised if self.has_curves else np.zeros(len(self.beta), np.bool_)

    def score_neg_log10_p(self) -> Floats:
        """The normal test of summed scores. An estimate without one gives beta / SE^2."""
        if not self.has_curves:
            return self.inverse_variance.neg_log10_p
        assert self.score is not None and self.score_variance is not None
        scored = self.score_variance > 0
        information = np.where(scored, self.score_variance, self.standard_error**-2.0)
        score = np.where(scored, self.score, self.beta * information)
        # As estimates U / V with variances 1 / V, their weighted mean has Z = sum U / sqrt(sum V).
        return normal_neg_log10_p(inverse_variance(score / information, information**-0.5).z)

    @cached_property
    def _curves(self) -> Pooled:
        scores = (self.score, self.score_variance, self.score_k3, self.score_k4)
        separated = np.zeros(self.beta.shape, bool) if self.separated is None else self.separated
        samples = None if self.n is None else (self.effect_allele_frequency, self.n, self.n_cases)
        arguments: Any = (self.beta, self.standard_error, *scores, separated, samples)
        return pool_curves(*arguments)
