"""From a cohort's settings to its vector models, and from their fits to columns."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metalloy.formats.vector_terms import (
    ADDITIVE,
    FREEDOM,
    LIKELIHOOD_RATIO,
    RESIDUAL_VARIANCE,
    Terms,
    merged,
)
from metalloy.models import vector
from metalloy.models.base import Fits, Floats, Genotypes, Likelihood, Model, Scores, Status
from metalloy.models.batches.design import heterozygosity
from metalloy.models.tails import t_neg_log10_p
from metalloy.models.tally import tally
from metalloy.models.vector import Coding, VectorFits, VectorModel, fit_vectors
from metalloy.pooling.curve import calibrated_neg_log10_p
from metalloy.pooling.vector_p_values import columns_of_tests
from metalloy.settings.analysis import Trait
from metalloy.settings.terms import COMMON_VARIANCE
from metalloy.steps.analysis import Analysis
from metalloy.steps.qc import Counts
from metalloy.steps.vector.terms import shared_columns, terms_of

Flags = NDArray[np.bool_]


def coding_of(analysis: Analysis) -> Coding:
    """The genetic terms, in the order of `terms_of`."""
    heterozygous = [False, True] if analysis.trait.genotypic else [False]
    multipliers = np.ones((analysis.n, 1))
    if analysis.modifiers is not None:
        multipliers = np.hstack([multipliers, analysis.modifiers])
    repeated = multipliers.repeat(len(heterozygous), axis=1)
    return Coding(repeated, np.tile(heterozygous, multipliers.shape[1]))


class WithTerms:
    """The additive model, with the vector model beside it."""

    def __init__(self, additive: Model, analysis: Analysis) -> None:
        self._additive, self.analysis, self.terms = additive, analysis, terms_of(analysis)
        self.full = self._vectors(coding_of(analysis))

    def likelihood(self, genotypes: Genotypes) -> Likelihood:
        return self._additive.likelihood(genotypes)

    @cached_property
    def shared(self) -> VectorModel:
        """The additive effect alone, with the shared terms."""
        return self._vectors(Coding.additive(self.analysis.n))

    def has_every_genotype(self, genotypes: Genotypes) -> Flags:
        """A genotypic fit shows each genotype's mean, so `min_mac` holds for the rarest."""
        if not self.analysis.trait.genotypic:
            return np.ones(len(genotypes), bool)
        calls = tally(genotypes, self.analysis.cases)
        ones = tally(heterozygosity(genotypes), self.analysis.cases).total
        twos = (calls.total - ones) / 2
        rarest = np.min([calls.called - ones - twos, ones, twos], axis=0)
        return rarest.round(3) >= self.analysis.filters.min_mac

    def _vectors(self, coding: Coding) -> VectorModel:
        data, shared = self.analysis, list(shared_columns(self.analysis).values())
        if data.trait.model == "logistic":
            return vector.logistic_vectors(data.covariates, data.cases, coding, shared)
        if data.trait.model == "linear":
            return vector.linear_vectors(data.covariates, data.outcome, coding, shared)
        assert data.time is not None
        risk_sets = data.entry, data.strata, data.trait.ties
        return vector.cox_vectors(
            data.covariates, data.time, data.cases, coding, shared, *risk_sets
        )


def columns_of_fits(terms: Terms, fits: VectorFits, trait: Trait) -> dict[str, NDArray]:
    estimates, scores = (fits.beta, fits.covariance), (fits.score, fits.score_covariance)
    columns = terms.estimate_columns(*estimates) | terms.score_columns(*scores)
    ratio = 2 * np.maximum(fits.gain, 0)
    if trait.model == "linear":
        columns[FREEDOM] = np.where(np.isnan(fits.beta[:, 0]), np.nan, fits.freedom)
    else:
        columns[LIKELIHOOD_RATIO] = np.where(fits.status == Status.OK, ratio, np.nan)
    if COMMON_VARIANCE in trait.shared:
        columns[RESIDUAL_VARIANCE] = fits.residual_variance
    columns |= columns_of_tests(terms, estimates, scores, fits.freedom, ratio)
    return columns | {"vector_status": fits.status}


class VectorBlock:
    """The vector fit of a block, in one cohort or jointly. `used` is (cohorts, variants)."""

    def __init__(
        self, models: Sequence[Any], genotypes: Sequence[Genotypes], used: Flags | bool = True
    ) -> None:
        self._models: Sequence[WithTerms] = models
        self._genotypes, self._used = genotypes, used
        self._trait = self._models[0].analysis.trait
        self._terms = merged({str(model.analysis): model.terms for model in models})
        enough = [x.has_every_genotype(block) for x, block in zip(models, genotypes, strict=True)]
        self._fits = self._fit([x.full for x in models], used & np.array(enough), self._terms)

    def columns(self) -> dict[str, NDArray]:
        return columns_of_fits(self._terms, self._fits, self._trait)

    def additive(
        self, separate: Scores, separate_significance: Floats, totals: Counts
    ) -> tuple[Fits, Scores, Floats]:
        """The additive effect given the shared terms, its scores, and -log10 p.

        The model that shares nothing, `separate`, lends its likelihood's shape to the calibration,
        and its test where the estimate is infinite.
        """
        fits, terms = self._fits, self._terms
        if len(terms.genetic) > 1:
            additive = Terms((ADDITIVE, *terms.names[len(terms.genetic) :]))
            fits = self._fit([model.shared for model in self._models], self._used, additive)
        error = np.sqrt(fits.covariance[:, 0, 0])
        scalar = Fits(fits.beta[:, 0], error, fits.gain, fits.status)
        score, variance = np.nan_to_num([fits.score[:, 0], fits.score_covariance[:, 0, 0]])
        ratio = variance / np.where(separate.variance > 0, separate.variance, np.inf)
        status = np.where(variance > 0, Status.OK, fits.status).astype(np.int8)
        k3, k4 = ratio * [separate.k3, separate.k4]
        scores = Scores(score, variance, k3, k4, np.zeros_like(status), status)
        if self._trait.model == "linear":
            return scalar, scores, t_neg_log10_p(scalar.beta / error, fits.freedom)
        samples = (
            (totals.frequency, totals.n, totals.n_cases) if self._trait.model == "cox" else None
        )
        significance = calibrated_neg_log10_p([scores], scalar, None, samples)
        return (
            scalar,
            scores,
            np.where(fits.status == Status.OK, significance, separate_significance),
        )

    def _fit(self, models: Sequence[VectorModel], used: Any, terms: Terms) -> VectorFits:
        places = [
            [terms.names.index(name) for name in model.terms.names if name in terms.names]
            for model in self._models
        ]
        return fit_vectors(
            models, self._genotypes, used, places, COMMON_VARIANCE in self._trait.shared
        )
