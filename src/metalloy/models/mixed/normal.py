"""Random-effects fits to studies whose log-likelihoods are quadratic.

Multivariate pooling, the linear mixed model and each step of the logistic one are this problem.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from metalloy.models.base import Floats
from metalloy.models.mixed.search import minimise_each
from metalloy.models.mixed.status import MixedStatus
from metalloy.models.roots import diagonals_of, inverses_of, roots_of

# Between-study variance below this share of an average study's sampling variance counts as none.
_NEGLIGIBLE = 1e-8
_ROUNDING = 1e-14
# A few studies of unequal precision can give the likelihood several peaks, so the search starts
# from these multiples of a rough guess.
_START_SCALES = (0.25, 1e-3, 100.0)


@dataclass
class MixedFits:
    """Fits stacked along the first axis; NaN unless the status is OK or SINGULAR."""

    beta: Floats  # (fits, m): the means of the random terms, then the shared terms
    covariance: Floats  # (fits, m, m), with the variance components taken as known
    between: Floats  # (fits, d, d)
    residual_variance: Floats
    log_likelihood: Floats
    status: NDArray[np.int8]

    def correlations(self) -> Floats:
        """Between the random terms; NaN for a term that does not vary."""
        spreads = np.sqrt(diagonals_of(self.between))
        spreads = np.where(spreads > 0.0, spreads, np.nan)
        return np.clip(self.between / spreads[:, :, None] / spreads[:, None, :], -1.0, 1.0)

    def fail(self, where: NDArray[np.bool_] | bool, status: MixedStatus) -> None:
        """Blank the fits `where`; a fit keeps the first reason for which it failed."""
        where = where & (self.status <= MixedStatus.SINGULAR)
        self.status[where] = status
        for values in vars(self).values():
            if values is not self.status:
                values[where] = np.nan


def fit_normal(
    products: Floats,
    n_random: int,
    *,
    n_own: int = 0,
    n_rows: Floats | None = None,
    restricted: bool = False,
    tilt: Floats | None = None,
    start: Floats | None = None,
) -> MixedFits:
    """Maximise the likelihood, or the restricted one, over the between-study covariance.

    `products` (fits, studies, c, c) are cross-products of these columns, in order: `n_own` terms
    with a free coefficient in each study, `n_random` random terms, shared terms, and the outcome.
    With `n_rows` (fits,) the studies share an unknown residual variance; without, it is 1 and the
    log-likelihood lacks its constant. See `Problem` for `tilt`. With `start`, a
    between-study covariance, only the peak nearest to it is sought.
    """
    d, random = n_random, slice(n_own, n_own + n_random)
    full_roots = roots_of(products)
    roots, untouched = full_roots[:, :, random, n_own:], full_roots[:, :, random.stop :, n_own:]
    own_pivots = diagonals_of(full_roots)[:, :, :n_own]
    n_fits, _, _, width = roots.shape
    n_studies = diagonals_of(roots).any(axis=2).sum(axis=1)

    df = np.zeros(n_fits) if n_rows is None else np.array(n_rows, dtype=np.float64)
    if restricted and n_rows is not None:
        df -= width - 1 + np.count_nonzero(own_pivots, axis=(1, 2))
    # Plain maximum likelihood maximises over the studies' own terms; it does not integrate them.
    apart = random if n_own and not restricted else slice(0)
    fixed_beta, estimable = _subtract_fixed_fit(full_roots[:, :, n_own:, n_own:])
    rest = _summed_products(untouched)
    information = _summed_products(roots)
    counts = np.maximum(n_studies, 1)[:, None, None]
    average = information[:, :d, :d] / counts
    sampling = inverses_of(average)
    scatter = _scatter(roots, (information + rest)[:, -1, -1], df) / counts
    # An average study's sampling covariance plus the studies' spread sets the scale of the search.
    total = sampling + sampling @ scatter @ sampling
    starts = np.multiply.outer(_START_SCALES, total) if start is None else start + total[None] / 1e3

    problems = (
        _studies_last(roots),
        _studies_last(roots_of(products[:, :, apart, apart])),
        rest,
        np.zeros_like(total) if tilt is None else tilt,
        df,
        restricted,
    )
    factors, solutions, deviances = _best_minima(problems, starts, (starts + total) / (2 * counts))

    scale = np.ones(n_fits)
    if n_rows is not None:
        positive_df = np.maximum(df, 1.0)
        scale = solutions[:, -1, -1] / positive_df
        deviances += df * (1.0 + np.log(2.0 * np.pi / positive_df))
    if restricted:
        deviances += 2.0 * np.log(np.where(own_pivots > 0.0, own_pivots, 1.0)).sum(axis=(1, 2))
    between, singular = _without_negligible(np.nan_to_num(factors), average)
    spread = solutions[:, :-1, :-1]
    fits = MixedFits(
        beta=fixed_beta - solutions[:, :-1, -1],
        covariance=spread @ spread.mT * scale[:, None, None],
        between=between * scale[:, None, None],
        residual_variance=scale,
        log_likelihood=-deviances / 2.0,
        status=np.where(singular, MixedStatus.SINGULAR, MixedStatus.OK).astype(np.int8),
    )
    fits.fail(n_studies < 2, MixedStatus.TOO_FEW_STUDIES)
    fits.fail(~estimable, MixedStatus.COLLINEAR)
    if n_rows is not None:
        within = roots_of(rest)[:, -1, -1] ** 2
        exact = within <= _ROUNDING * products[:, :, -1, -1].sum(axis=1)
        fits.fail(exact, MixedStatus.NO_RESIDUAL_VARIANCE)
    fits.fail(~np.isfinite(deviances), MixedStatus.NOT_CONVERGED)
    return fits


def _best_minima(problems: tuple, starts: Floats, metrics: Floats) -> tuple[Floats, Floats, Floats]:
    """The factors, solutions and deviances at the lowest minima that the `starts` lead to."""
    factors = roots_of(starts).mT.copy()
    solutions = np.empty((len(starts), *problems[2].shape))
    deviances = np.empty(starts.shape[:2])
    for i in range(len(starts)):
        minimise_each(*problems, metrics[i], factors[i], solutions[i], deviances[i])
    best = np.argmin(np.nan_to_num(deviances, nan=np.inf), axis=0), np.arange(starts.shape[1])
    return factors[best], solutions[best], deviances[best]


def _studies_last(roots: Floats) -> Floats:
    return np.ascontiguousarray(np.moveaxis(roots, 1, -1))


def _summed_products(roots: Floats) -> Floats:
    fits, studies, rows, columns = roots.shape
    stacked = roots.reshape(fits, studies * rows, columns)
    return stacked.mT @ stacked


def _subtract_fixed_fit(roots: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Leave only residuals in the outcome's column, so that the search loses no digits.

    Returns the coefficients of that fit without random effects, and whether all are estimable.
    """
    pooled = _summed_products(roots)
    inverse = inverses_of(pooled[:, :-1, :-1])
    beta = np.matvec(inverse, pooled[:, :-1, -1])
    roots[..., -1] -= np.matvec(roots[..., :-1], beta[:, None])
    return beta, np.all(diagonals_of(inverse), axis=1)


def _scatter(roots: Floats, squares: Floats, df: Floats) -> Floats:
    """The summed outer products of the studies' scores, in units of the residual variance."""
    scores = np.vecmat(roots[..., -1], roots[..., : roots.shape[2]])
    precision = np.divide(df, squares, out=np.ones_like(df), where=(df > 0) & (squares > 0))
    return scores.mT @ scores * precision[:, None, None]


def _without_negligible(factors: Floats, information: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """F F' without the directions that have all but vanished, and whether there were any."""
    shares, directions = np.linalg.eigh(factors.mT @ information @ factors)
    kept = shares > _NEGLIGIBLE
    factors = factors @ (directions * kept[:, None, :])
    return factors @ factors.mT, ~np.all(kept, axis=1)
