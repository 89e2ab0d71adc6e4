"""A survival trait's partial likelihood, for any design."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from metalloy.errors import InputError
from metalloy.models.base import Floats, Genotypes, Indices
from metalloy.models.batches.design import (
    CHUNK,
    Design,
    batched,
    call_scratch,
    lane_scratch,
    lane_zeros,
    unbatched,
)
from metalloy.models.batches.profiler import Evaluation
from metalloy.models.cox import kernels
from metalloy.models.cox.risk_sets import risk_sets
from metalloy.models.simd import LANES

Ties = Literal["efron", "breslow"]

_SHARED_OUT_AT_ONCE = 256


class CoxFamily:
    """A sample is at risk after `entry` up to and including `time`, within its stratum."""

    has_intercept = False

    def __init__(
        self,
        time: Floats,
        event: NDArray,
        entry: Floats | None = None,
        strata: NDArray | None = None,
        ties: Ties = "efron",
    ) -> None:
        self.event = np.asarray(event, bool)
        if not self.event.any():
            raise InputError("No sample has an event, so a Cox model cannot be fitted.")
        if ties not in ("efron", "breslow"):
            raise InputError(f"ties is {ties!r}; use 'efron' or 'breslow'.")
        strata = np.zeros(len(time)) if strata is None else strata
        self.order, self.sets = risk_sets(time, self.event, entry, strata, ties == "efron")

    def evaluate(
        self, design: Design, genotypes: Genotypes, rows: Indices, point: Floats, directions: Floats
    ) -> Evaluation:
        return self.derivatives(design, genotypes, rows, point, directions, skew=False)[0]

    def derivatives(
        self,
        design: Design,
        genotypes: Genotypes,
        rows: Indices,
        point: Floats,
        directions: Floats,
        skew: bool,
    ) -> tuple[Evaluation, Floats, Floats]:
        """The evaluation, and the `skew` and `k4` of `kernels.Sums`."""
        lanes = batched(rows)
        batches, columns, work = len(lanes), point.shape[1], self._workspace(design, CHUNK)
        sums = kernels.Sums(
            log_likelihood=lane_zeros(batches),
            gradient=lane_zeros(batches, columns),
            products=lane_zeros(batches, directions.shape[1], columns),
            skew=lane_zeros(batches, columns if skew else 0),
            k4=lane_zeros(batches),
        )
        points, moves, calls = batched(point), batched(directions), call_scratch(genotypes)
        kernels.evaluate(design, self.sets, genotypes, lanes, points, moves, calls, work, sums)
        *evaluation, third, fourth = (unbatched(values, len(rows)) for values in sums)
        return Evaluation(*evaluation), third, fourth

    def influences(self, design: Design) -> tuple[Floats, Floats]:
        count = len(self.order)
        work = self._workspace(design, _SHARED_OUT_AT_ONCE)
        work.weights[:count] = np.exp(design.offset[:count, None])
        events = np.flatnonzero(self.sets.event)
        slots = self.sets.slots[self.sets.steps_at_risk[events, 0]]
        coupling, score = np.zeros((2, len(self.event), design.covariates.shape[1]))
        for first in range(0, design.covariates.shape[1], LANES):
            chosen = slice(first, first + LANES)
            columns = design.covariates[:, chosen]
            lanes = slice(columns.shape[1])
            work.moves[:, lanes] = columns
            kernels.sweep(self.sets, work, *lane_zeros(2))
            means = work.hazards[slots, 1, lanes] / work.hazards[slots, 0, lanes]
            kernels.accumulate(self.sets, work.hazards)
            for start in range(0, count, _SHARED_OUT_AT_ONCE):
                samples = self.order[start : start + _SHARED_OUT_AT_ONCE]
                kernels.share_out(self.sets, work, start, len(samples))
                coupling[samples, chosen] = work.shares[1, : len(samples), lanes]
            score[self.order[events], chosen] = columns[events] - means
        score -= coupling
        return coupling, score

    def _workspace(self, design: Design, shared_out_at_once: int) -> kernels.Workspace:
        samples, slots = len(design.offset), int(self.sets.slots[-1]) + 1
        shapes = design.multipliers.shape, (samples,), (samples,), (slots, 3)
        return kernels.Workspace(*lane_scratch(*shapes, (3, shared_out_at_once)))
