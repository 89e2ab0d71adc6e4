"""Where each variant's fit stands, and the sums that a sweep over the samples leaves there.

With g the genotype less its centre, Q the null basis and W the weights, a fit has moved the linear
predictor by beta g + Q nuisance. h = g - Q projection is the genotype residualised under W.
"""

from typing import NamedTuple

import numpy as np

from metalloy.models.base import Floats

# Columns of `State.moments`: h'(y - mu), sum w h^2, sum w (1 - 2 mu) h^3, sum w (1 - 6 w) h^4,
# sum w (1 - 2 mu) (1 - 12 w) h^5, sum w h^6, and the log-likelihood over that of the cohort's null.
SLOPE, INFORMATION, THIRD, FOURTH, FIFTH, SIXTH, GAIN = range(7)
MOMENTS = 7


class State(NamedTuple):
    centre: Floats  # (variants)
    called_share: Floats  # (variants): of the null weights; exactly 1 without missing calls
    beta: Floats  # (variants)
    nuisance: Floats  # (variants, columns)
    projection: Floats  # (variants, columns)
    gradient: Floats  # (variants, columns): Q'(y - mu), zero once the nuisance is right
    cross: Floats  # (variants, columns): Q'Wh, zero once the projection is right
    skew: Floats  # (variants, columns): Q'(w (1 - 2 mu) h^2), the projection's rate in beta
    moments: Floats  # (variants, MOMENTS)
    last_step: Floats  # (variants, columns), and the gain before it, to take back an overshoot
    last_gain: Floats  # (variants)


def new_state(variants: int, columns: int) -> State:
    def vectors() -> Floats:
        return np.zeros((variants, columns))

    return State(
        centre=np.zeros(variants),
        called_share=np.ones(variants),
        beta=np.zeros(variants),
        nuisance=vectors(),
        projection=vectors(),
        gradient=vectors(),
        cross=vectors(),
        skew=vectors(),
        moments=np.zeros((variants, MOMENTS)),
        last_step=vectors(),
        last_gain=np.zeros(variants),
    )
