"""One genetic effect on a survival trait."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from metalloy.models.base import Fits, Floats, Genotypes, Indices, Profile, Scores, Status
from metalloy.models.batches.design import Coding, is_monomorphic
from metalloy.models.batches.null import NullModel
from metalloy.models.batches.profiler import TOLERANCE, Evaluation
from metalloy.models.cox.edge import confirm_edges
from metalloy.models.cox.family import CoxFamily, Ties
from metalloy.models.maximise import maximise

# At zero effect the last step is corrected for, which leaves an error of its square.
_NULL_TOLERANCE = 2e-3
# Firth's penalty takes differences of the information.
_EDGE_TOLERANCE = TOLERANCE / 10
# k5 = E h^2 (h^3 - 10 k2 h) for centred h. At a range of 1, the bracket is at most 1.225 in size.
_LARGEST_K5 = 1.225
_WIDEST_SPREAD = 8


class CoxModel:
    """`covariates` is (samples, p), on any scale. The rest is as for `CoxFamily`."""

    def __init__(
        self,
        covariates: Floats,
        time: Floats,
        event: NDArray,
        entry: Floats | None = None,
        strata: NDArray | None = None,
        ties: Ties = "efron",
    ) -> None:
        self._family = CoxFamily(time, event, entry, strata, ties)
        self._null = NullModel(self._family, covariates, Coding.additive(len(time)))

    def likelihood(self, genotypes: Genotypes) -> "CoxLikelihood":
        return CoxLikelihood(self._family, self._null, genotypes)


class CoxLikelihood:
    def __init__(self, family: CoxFamily, null: NullModel, genotypes: Genotypes) -> None:
        self._family, self._null, self._genotypes = family, null, genotypes
        self._profiler = null.profiler(genotypes, needs_path=True)
        self._null_log_likelihood, self.scores = self._refit_null()

    def profile(self, rows: Indices, beta: Floats) -> Profile:
        evaluate = partial(self._family.evaluate, self._null.design, self._genotypes)
        tolerance = np.where(self.scores.edge[rows], _EDGE_TOLERANCE, TOLERANCE)
        value, slope, information = self._profiler.profile(evaluate, rows, beta[:, None], tolerance)
        return Profile(value - self._null_log_likelihood[rows], slope[:, 0], information[:, 0, 0])

    def fit(self) -> Fits:
        return maximise([self])

    def _refit_null(self) -> tuple[Floats, Scores]:
        """Each variant's null log-likelihood on its called samples, and its scores there."""
        count, terms = self._profiler.nuisance.shape
        last_point, last_direction, skew = np.zeros((3, count, 1 + terms))
        k4 = np.zeros(count)

        def evaluate(rows: Indices, point: Floats, directions: Floats) -> Evaluation:
            # Only the profile's own direction moves the effect; the others build Hessians.
            along_profile = bool(directions[:, 0, 0].any())
            evaluation, third, fourth = self._family.derivatives(
                self._null.design, self._genotypes, rows, point, directions, along_profile
            )
            if along_profile:
                last_point[rows], last_direction[rows] = point, directions[:, 0]
                skew[rows], k4[rows] = third, fourth
            return evaluation

        value, slope, information = self._profiler.profile(
            evaluate, np.arange(count), np.zeros((count, 1)), _NULL_TOLERANCE
        )
        # Third derivatives carry the variance and k3 over the last step, which was not evaluated.
        bend = skew[:, 1:]
        step = self._profiler.nuisance - last_point[:, 1:]
        turn = self._profiler.path[:, 0] + last_direction[:, 1:]
        variance = information[:, 0, 0] + np.vecdot(bend, step)
        k3 = np.vecdot(skew, last_direction) - 3 * np.vecdot(bend, turn)
        k4 -= 3 * np.vecdot(bend, bend)
        status = self._status(variance)
        score, variance, k3, k4 = np.where(status == Status.OK, [slope[:, 0], variance, k3, k4], 0)
        self._profiler.bend[:, 0] = np.nan_to_num(bend)
        edge, k5_bound = self._edges(score, variance), self._k5_bound(variance, bend)
        return value, Scores(score, variance, k3, k4, edge, status, k5_bound)

    def _k5_bound(self, variance: Floats, bend: Floats) -> Floats:
        """Bounds the profile's fifth derivative, k5 - 10 t'u + 15 t'St, near zero.

        Each event adds the cumulants in its risk set of the adjusted calls h, whose range is at
        most R. With t the bend, |t'u| <= R^2 |t| sqrt(variance) and |t'St| <= R |t|^2. All three
        need the identity to be near the nuisance terms' Hessian.
        """
        spread = 2 + 2 * self._null.reach * np.linalg.norm(self._profiler.path[:, 0], axis=1)
        t = np.linalg.norm(bend, axis=1)
        fifth = _LARGEST_K5 * spread**3 * variance
        bound = fifth + 10 * spread**2 * t * np.sqrt(variance) + 15 * spread * t**2
        # Variances grow by at most exp(R beta), and a bound this large settles no beta past 0.04.
        growth = np.exp(np.minimum(spread, _WIDEST_SPREAD) * 0.04)
        return np.where(self._profiler.exact | (spread > _WIDEST_SPREAD), np.nan, bound * growth)

    def _status(self, variance: Floats) -> NDArray[np.int8]:
        status = np.full(len(variance), Status.OK, np.int8)
        failed = np.flatnonzero(~(variance > self._null.floor))
        calls = self._genotypes[failed]
        no_events = (calls[:, self._family.event] < 0).all(axis=1)
        status[failed] = np.select(
            [is_monomorphic(calls), no_events, np.isnan(variance[failed])],
            [Status.MONOMORPHIC, Status.CONSTANT_TRAIT, Status.NOT_CONVERGED],
            Status.COLLINEAR,
        )
        return status

    def _edges(self, score: Floats, variance: Floats) -> NDArray[np.int8]:
        # A risk set's variance is at most the range, 2, times its mean's distance from an extreme.
        possible = variance <= 2.01 * np.abs(score)
        edge = np.where(possible, np.sign(score), 0).astype(np.int8)
        confirm_edges(self._family.sets, self._null.design.order, self._genotypes, edge)
        return edge
