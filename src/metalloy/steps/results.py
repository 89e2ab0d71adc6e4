"""From genotypes and null models to the columns of cohort and joint tables."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metalloy.formats.variant_columns import VARIANT_COLUMNS
from metalloy.models.base import Fits, Floats, Genotypes, Indices, Likelihood, Model, Status
from metalloy.models.maximise import maximise, summed_scores
from metalloy.models.tails import chi_square_neg_log10_p, normal_neg_log10_p, t_neg_log10_p
from metalloy.pooling.curve import calibrated_neg_log10_p
from metalloy.settings.analysis import Trait
from metalloy.steps.analysis import Analysis
from metalloy.steps.qc import Counts, Screened

if TYPE_CHECKING:
    from metalloy.steps.vector.fits import VectorBlock

Columns = dict[str, NDArray[Any]]

_STATUS_NAMES = pl.Series("status", [status.name.lower() for status in Status])


def cohort_columns(analysis: Analysis, model: Model, block: Screened) -> Columns:
    """One cohort's results for a block of variants."""
    likelihood = model.likelihood(block.genotypes)
    fits, scores = likelihood.fit(), likelihood.scores
    informative = scores.status == Status.OK
    significance = _significance(
        analysis.trait, [likelihood], fits, informative[np.newaxis], block.counts
    )
    cumulants = {
        "score": scores.score,
        "score_variance": scores.variance,
        "score_k3": scores.k3,
        "score_k4": scores.k4,
    }
    return (
        _estimates(fits, significance, block.counts)
        | {"mac": block.counts.mac, "info": block.counts.info}
        | {name: np.where(informative, values, np.nan) for name, values in cumulants.items()}
        | {"status": fits.status}
        | (_vector_block([model], [block.genotypes]).columns() if analysis.trait.has_terms else {})
    )


def joint_columns(
    trait: Trait,
    models: Sequence[Model],
    genotypes: Sequence[Genotypes],
    counts: Counts,
    used: NDArray[np.bool_],
) -> Columns:
    """The joint fit of aligned blocks. `counts` and `used` are (cohorts, variants)."""
    likelihoods = [model.likelihood(block) for model, block in zip(models, genotypes, strict=True)]
    fits, scores = maximise(likelihoods, used), summed_scores(likelihoods, used)
    informative = used & [likelihood.scores.status == Status.OK for likelihood in likelihoods]
    counted = np.where(informative.any(axis=0), informative, used)
    totals = Counts(*((values * counted).sum(axis=0) for values in counts))
    significance = _significance(trait, likelihoods, fits, informative, counts)
    vectors = _vector_block(models, genotypes, used) if trait.has_terms else None
    if vectors and trait.shared:
        fits, scores, significance = vectors.additive(scores, significance, totals)
    with np.errstate(divide="ignore", invalid="ignore"):
        tests = {
            "score_p_value": normal_neg_log10_p(scores.score / np.sqrt(scores.variance)),
            "lrt_p_value": chi_square_neg_log10_p(2 * np.maximum(fits.gain, 0), 1),
            "wald_p_value": normal_neg_log10_p(fits.beta / fits.standard_error),
        }
    return (
        _estimates(fits, significance, totals)
        | {"n_cohorts": counted.sum(axis=0)}
        | {name: 10.0**-values for name, values in tests.items()}
        | {"status": fits.status}
        | (vectors.columns() if vectors else {})
    )


def _vector_block(*arguments: Any) -> "VectorBlock":
    from metalloy.steps.vector.fits import VectorBlock  # Kept off the start-up of ordinary fits.

    return VectorBlock(*arguments)


def _significance(
    trait: Trait,
    likelihoods: Sequence[Likelihood],
    fits: Fits,
    used: NDArray[np.bool_],
    counts: Counts,
) -> Floats:
    """-log10 p."""
    if trait.model != "linear":
        samples = (counts.frequency, counts.n, counts.n_cases) if trait.model == "cox" else None
        return calibrated_neg_log10_p([each.scores for each in likelihoods], fits, used, samples)
    freedoms = np.array([each.degrees_of_freedom for each in likelihoods])  # type: ignore[attr-defined]
    # Each cohort's count allows for its own effect, and they share one.
    freedom = ((freedoms + 1) * used).sum(axis=0) - 1.0
    return t_neg_log10_p(fits.beta / fits.standard_error, freedom)


def _estimates(fits: Fits, significance: Floats, counts: Counts) -> Columns:
    return {
        "beta": fits.beta,
        "standard_error": fits.standard_error,
        "effect_allele_frequency": counts.frequency,
        "p_value": 10.0**-significance,
        "neg_log_10_p_value": significance,
        "n": counts.n.astype(np.int64),
        "n_cases": counts.n_cases.astype(np.int64),
    }


def result_frame(
    variants: pl.DataFrame, rows: Indices, parts: Sequence[Columns], trait: Trait
) -> pl.DataFrame:
    """The ascending `rows` of `variants` beside their results, which came in `parts`."""
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    series = {name: pl.Series(name, values) for name, values in columns.items()}
    for name in series.keys() & {"status", "vector_status"}:
        series[name] = _STATUS_NAMES.gather(series[name])
    if trait.model == "linear":
        series["n_cases"] = series["n_cases"].clear(len(rows))
    if trait.coding != "additive":
        # Pooling must know, since swapping the alleles is then no change of sign.
        series["coding"] = pl.repeat(trait.coding, len(rows), eager=True)
    names = variants[VARIANT_COLUMNS]
    return pl.DataFrame((names if len(rows) == len(names) else names[rows]).to_dict() | series)


def count_statuses(parts: Sequence[Columns]) -> Counter[str]:
    codes = np.bincount(np.concatenate([part["status"] for part in parts]), minlength=len(Status))
    return +Counter(dict(zip(_STATUS_NAMES, codes.tolist(), strict=True)))
