"""The logistic mixed model, by maximising Laplace's approximation to its likelihood.

Each round replaces the studies by parabolas at their conditional modes and solves that normal
problem, which needs no pass over the rows. The parabolas are adjusted to have the exact gradient
of the Laplace likelihood, so the rounds end at its maximum, not at the quasi-likelihood estimate.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloy.models.base import Floats
from metalloy.models.mixed.binomial import Sums, add_determinant_scores, add_sums
from metalloy.models.mixed.design import Design, Estimates, StudyRows
from metalloy.models.mixed.normal import MixedFits, fit_normal
from metalloy.models.mixed.status import MixedStatus
from metalloy.models.roots import diagonals_of, inverses_of, roots_of

_MAX_ROUNDS = 200
# The first rounds look for the highest of several peaks; the later ones stay on it.
_SURVEYING_ROUNDS = 3
_MAX_STEPS = 100
_MAX_HALVINGS = 30
# Shares of the way to the parabolas' maximum; needing less than the last means that they mislead.
_STRIDES = 0.5 ** np.arange(12)
# Squared distances in standard errors, below which a mode, and then the whole fit, has settled.
_MODE_TOLERANCE = 1e-14
_TOLERANCE = 1e-11
# What inexact modes can do to a log-likelihood.
_SLACK = 1e-7
# A standard error of this many log odds, over the range of a term, means an infinite estimate.
_INFINITE = 1e3
# Log odds at which an outcome is as good as certain.
_CERTAIN = 18.0


class _Point(NamedTuple):
    """Values of the parameters, and the studies' conditional modes there."""

    means: Floats  # (studies, terms): the common coefficients beside each study's own
    between: Floats
    modes: Floats  # (studies, terms)
    spread: Floats  # (studies, d, d): the conditional covariance of the random terms
    sums: Sums
    log_likelihood: float


def without_certain_rows(study: StudyRows) -> StudyRows:
    """Drop the rows whose outcome the study's own terms predict without fail.

    They tell nothing about the other terms. Left in, their infinite coefficient times its centred
    column would act as a free intercept, and hide how the studies' intercepts vary.
    """
    if not study.own.size:
        return study
    design = Design.of([study._replace(random=study.own[:, :0], shared=study.own[:, :0])])
    log_odds = _fit_each(design)[0][0] @ design.columns
    predicted = np.where(log_odds > 0.0, design.trials, 0.0)
    uncertain = (np.abs(log_odds) < _CERTAIN) | (design.outcome != predicted)
    return study.take(uncertain) if uncertain.any() else study


def fit_logistic_mixed(design: Design) -> MixedFits:
    """The maximum of the Laplace likelihood. Its log-likelihood is that of individual rows."""
    point = _starting_point(design)
    for round_ in range(_MAX_ROUNDS):
        survey = round_ < _SURVEYING_ROUNDS
        fits, means = _solve_parabolas(design, point, survey)
        if fits.status[0] > MixedStatus.SINGULAR:
            # A term that the first round could estimate is lost only as its weights vanish.
            if round_ and fits.status[0] != MixedStatus.NOT_CONVERGED:
                fits.status[0] = MixedStatus.SEPARATED
            return fits
        moved = _towards(design, point, means, fits.between[0])
        if moved is None and survey:
            continue
        if moved is None:
            break
        previous, (point, length) = point, moved
        change = (point.modes - previous.modes) / length
        if np.vecdot(change, np.matvec(point.sums.information, change)).sum() < _TOLERANCE:
            fits.beta[0] = point.means[0, design.n_own :]
            fits.log_likelihood[0] = point.log_likelihood
            finite = _is_finite(design.columns[design.n_own :], fits.covariance)
            fits.fail(not finite.all(), MixedStatus.SEPARATED)
            return design.uncentre(fits)
    fits.fail(True, MixedStatus.NOT_CONVERGED)
    return fits


def fit_each_logistic(design: Design) -> Estimates:
    """Maximum likelihood in each study alone; NaN where it does not exist."""
    beta, sums = _fit_each(design)
    covariance = inverses_of(sums.information)
    settled = np.vecdot(sums.score, np.matvec(covariance, sums.score)) < _TOLERANCE
    return design.estimates(
        beta, covariance, _is_finite(design.columns, covariance) & settled[:, None]
    )


def _fit_each(design: Design) -> tuple[Floats, Sums]:
    start = _starting_point(design).modes
    return _climb(design, np.zeros_like(start), np.eye(len(design.columns)), start, penalty=0.0)


def _is_finite(columns: Floats, covariances: Floats) -> NDArray[np.bool_]:
    errors = np.sqrt(diagonals_of(covariances)) * np.abs(columns).max(axis=1)
    return (errors > 0.0) & (errors < _INFINITE)


def _sums_at(design: Design, beta: Floats) -> Sums:
    studies, terms = beta.shape
    sums = Sums(
        np.zeros(studies),
        np.zeros((studies, terms)),
        np.zeros((studies, terms, terms)),
        np.empty(len(design.outcome)),
    )
    add_sums(design.columns, design.outcome, design.trials, design.bounds, beta, sums)
    return sums


def _starting_point(design: Design) -> _Point:
    """Each study at its own overall risk, with no effects."""
    events = np.add.reduceat(design.outcome, design.bounds[:-1])
    trials = np.add.reduceat(design.trials, design.bounds[:-1])
    modes = np.zeros((len(events), len(design.columns)))
    modes[:, design.n_own] = np.log((events + 0.5) / (trials - events + 0.5))
    spread = np.zeros((len(events), design.n_random, design.n_random))
    return _Point(np.zeros_like(modes), spread[0], modes, spread, _sums_at(design, modes), -np.inf)


def _solve_parabolas(design: Design, point: _Point, survey: bool) -> tuple[MixedFits, Floats]:
    """The normal fit that stands in for the likelihood near `point`, and its new `means`."""
    own, random, information = slice(design.n_own), design.random, point.sums.information
    studies, terms = point.modes.shape
    extra = np.zeros((studies, terms))
    add_determinant_scores(
        design.columns, design.n_own, design.bounds, point.sums.skew, point.spread, extra
    )
    score = _score_at(point.means, point) + extra
    products = np.zeros((1, studies, terms + 1, terms + 1))
    products[0, :, :-1, :-1], products[0, :, :-1, -1] = information, score
    # Adding `extra` to the scores also adds a term that is quadratic in it; the tilt cancels that.
    pull = extra[:, random]
    pull = pull - np.matvec(information[:, random, random] @ point.spread, pull)
    fits = fit_normal(
        products,
        design.n_random,
        n_own=design.n_own,
        tilt=(pull.T @ pull)[None],
        start=None if survey else point.between[None],
    )

    step = np.zeros((studies, terms))
    step[:, design.n_own :] = fits.beta
    if design.n_own:
        basis = np.hstack([np.eye(terms)[:, own], _basis(design, fits.between[0])])
        penalty = np.diag([0.0] * design.n_own + [1.0] * design.n_random)
        inverses = inverses_of(basis.T @ information @ basis + penalty)
        step[:, own] = np.matvec(inverses, (score - np.matvec(information, step)) @ basis)[:, own]
    return fits, point.means + step


def _score_at(beta: Floats, point: _Point) -> Floats:
    """The slope at `beta` of each study's parabola around its mode."""
    return point.sums.score + np.matvec(point.sums.information, point.modes - beta)


def _basis(design: Design, between: Floats) -> Floats:
    """(terms, d): turns d standard normal values into a study's departure from the means."""
    basis = np.zeros((len(design.columns), design.n_random))
    basis[design.random] = roots_of(between).T
    return basis


def _towards(
    design: Design, point: _Point, means: Floats, between: Floats
) -> tuple[_Point, float] | None:
    """The first point on the way that is no worse, and how far along it lies."""
    for length in _STRIDES:
        trial = _evaluate(
            design,
            point.means + length * (means - point.means),
            point.between + length * (between - point.between),
            near=point,
        )
        if trial.log_likelihood >= point.log_likelihood - _SLACK:
            return trial, length
    return None


def _evaluate(design: Design, means: Floats, between: Floats, near: _Point) -> _Point:
    basis, identity = _basis(design, between), np.eye(design.n_random)
    inverses = inverses_of(basis.T @ near.sums.information @ basis + identity)
    guess = np.matvec(inverses, _score_at(means, near) @ basis)
    normals, sums = _climb(design, means, basis, guess, penalty=1.0)
    curvature = basis.T @ sums.information @ basis + identity
    log_determinant = np.linalg.slogdet(curvature).logabsdet.sum()
    log_likelihood = sums.log_likelihood.sum() - (np.sum(normals**2) + log_determinant) / 2.0
    spread = basis[design.random] @ inverses_of(curvature) @ basis[design.random].T
    return _Point(means, between, means + normals @ basis.T, spread, sums, log_likelihood)


def _climb(
    design: Design, origin: Floats, basis: Floats, start: Floats, penalty: float
) -> tuple[Floats, Sums]:
    """Maximise each study's l(origin + basis u) - penalty u'u / 2 by Newton steps from `start`."""

    def height(u: Floats) -> tuple[Floats, Sums]:
        sums = _sums_at(design, origin + u @ basis.T)
        return sums.log_likelihood - penalty * np.vecdot(u, u) / 2.0, sums

    u, ridge = start, penalty * np.eye(basis.shape[1])
    value, sums = height(u)
    for _ in range(_MAX_STEPS):
        gradient = sums.score @ basis - penalty * u
        step = np.matvec(inverses_of(basis.T @ sums.information @ basis + ridge), gradient)
        moving = np.vecdot(step, gradient) >= _MODE_TOLERANCE
        if not moving.any():
            break
        step[~moving], floor = 0.0, value - _SLACK
        for _ in range(_MAX_HALVINGS):
            value, sums = height(u + step)
            if (value >= floor).all():
                break
            step[value < floor] /= 2.0
        u = u + step
    return u, sums
