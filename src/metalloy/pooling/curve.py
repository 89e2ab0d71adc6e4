"""Curve pooling: add the cohorts' log-likelihood curves, and find and test the peak of the sum."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloy.models.base import Fits, Floats, Scores, Status
from metalloy.pooling.curve_kernel import pool_block


class Pooled(NamedTuple):
    """Each variant's pooled result; NaN where no cohort has it."""

    beta: Floats
    standard_error: Floats
    neg_log10_p: Floats
    # The sum rises for ever, so the estimate maximises it plus half the log of the information.
    penalised: NDArray[np.bool_]


def pool_curves(
    beta: Floats,
    standard_error: Floats,
    score: Floats,
    variance: Floats,
    k3: Floats,
    k4: Floats,
    separated: NDArray[np.bool_],
    samples: Sequence[Floats] | None = None,
) -> Pooled:
    """Pool (variants, cohorts) summaries of one effect allele, with NaN for what is absent.

    `separated` marks the cohorts whose maximum-likelihood estimate does not exist. A cohort without
    a score, or with k3 and k4 both 0, is a parabola, and parabolas alone give inverse variance.
    `samples` are the effect allele's frequency, n and n_cases, which Cox p-values need.
    """
    summaries = (beta, standard_error, score, variance, k3, k4)
    return _pool(summaries, separated, samples, np.empty((0, 3)))


def calibrated_neg_log10_p(
    scores: Sequence[Scores],
    fits: Fits,
    used: NDArray[np.bool_] | None = None,
    samples: Sequence[NDArray] | None = None,
) -> Floats:
    """Test a fit of individual data: one cohort's own, or the joint fit of several.

    `used` is (cohorts, variants), and so is each of `samples`, as in `pool_curves`.
    The result is NaN where no cohort is informative.
    """

    def table(field: str) -> NDArray:
        return np.column_stack([getattr(cohort, field) for cohort in scores])

    informative = table("status") == Status.OK
    if used is not None:
        informative &= used.T
    score = np.where(informative, table("score"), np.nan)
    absent = np.full(score.shape, np.nan)
    gain = np.where(fits.status == Status.OK, fits.gain, np.nan)
    peaks = np.column_stack([fits.beta, fits.standard_error, gain])
    summaries = (absent, absent, score, table("variance"), table("k3"), table("k4"))
    if samples is not None:
        samples = [np.where(informative, np.atleast_2d(counts).T, np.nan) for counts in samples]
    return _pool(summaries, table("edge") != 0, samples, peaks).neg_log10_p


def _pool(
    summaries: Sequence[Floats],
    separated: NDArray[np.bool_],
    samples: Sequence[Floats] | None,
    peaks: Floats,
) -> Pooled:
    # One array type, so one compiled kernel.
    columns = tuple(
        np.require(column, np.float64, ["C", "W"]) for column in (*summaries, *(samples or ()))
    )
    if any(column.ndim != 2 or column.shape != separated.shape for column in columns):
        raise ValueError("The summaries must share one (variants, cohorts) shape.")
    results = np.empty((3, len(separated)))
    penalised = np.empty(len(separated), np.bool_)
    flags = np.require(separated, np.bool_, ["C", "W"])
    counts = columns[len(summaries) :] or (np.empty((0, 0)),) * 3
    pool_block(
        columns[: len(summaries)],
        flags,
        counts,
        np.require(peaks, np.float64, "C"),
        results,
        penalised,
    )
    return Pooled(results[0], results[1], results[2], penalised)
