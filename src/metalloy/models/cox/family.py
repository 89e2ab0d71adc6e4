"""A survival trait's partial likelihood, for any design."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from metalloy.errors import InputError
from metalloy.models.base import Floats, Genotypes, Indices
from metalloy.models.batches.design import CHUNK, Coding, Design, batched, lane_zeros, unbatched
from metalloy.models.batches.null import NullModel, fit_null, orthonormal
from metalloy.models.batches.profiler import Evaluation
from metalloy.models.cox import kernels
from metalloy.models.cox.risk_sets import risk_sets

Ties = Literal["efron", "breslow"]


class CoxFamily:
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

    def null_model(
        self, covariates: Floats, coding: Coding, shared: Sequence[int] = ()
    ) -> NullModel:
        # The baseline hazard absorbs a constant: it goes in first, to centre the rest, and is cut.
        columns = np.column_stack([np.ones(len(covariates)), covariates])
        basis, scale = orthonormal(columns, [1 + j for j in shared])
        return fit_null(self, coding, basis[self.order, 1:], scale)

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
        batches, samples, columns = len(lanes), len(design.offset), point.shape[1]
        work = kernels.Workspace(
            calls=lane_zeros(samples),
            weights=lane_zeros(samples),
            moves=lane_zeros(samples),
            hazards=lane_zeros(self.sets.slots[-1] + 1, 3),
            shares=lane_zeros(3, CHUNK),
        )
        sums = kernels.Sums(
            log_likelihood=lane_zeros(batches),
            gradient=lane_zeros(batches, columns),
            products=lane_zeros(batches, directions.shape[1], columns),
            skew=lane_zeros(batches, columns if skew else 0),
            k4=lane_zeros(batches),
        )
        kernels.evaluate(
            design, self.sets, genotypes, lanes, batched(point), batched(directions), work, sums
        )
        *evaluation, third, fourth = (unbatched(values, len(rows)) for values in sums)
        return Evaluation(*evaluation), third, fourth
