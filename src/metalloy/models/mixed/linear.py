"""The linear mixed model, with one residual variance for all studies."""

from itertools import pairwise

import numpy as np

from metalloy.models.base import Floats
from metalloy.models.mixed.design import Design, Estimates
from metalloy.models.mixed.normal import MixedFits, fit_normal
from metalloy.models.roots import diagonals_of, inverses_of, roots_of


def fit_linear_mixed(design: Design, restricted: bool = False) -> MixedFits:
    """Fit by maximum likelihood, or by REML if `restricted`."""
    fits = fit_normal(
        _cross_products(design)[None],
        design.n_random,
        n_own=design.n_own,
        n_rows=np.array([len(design.outcome)]),
        restricted=restricted,
    )
    fits.beta[:, 0] += design.outcome.mean()
    return design.uncentre(fits)


def fit_each_linear(design: Design) -> Estimates:
    """Least squares in each study alone, with its own residual variance."""
    products = _cross_products(design)
    inverses = inverses_of(products[:, :-1, :-1])
    beta = np.matvec(inverses, products[:, :-1, -1])
    beta[:, design.n_own] += design.outcome.mean()
    estimable = diagonals_of(inverses) > 0.0
    df = np.diff(design.bounds) - estimable.sum(axis=1)
    variance = roots_of(products)[:, -1, -1] ** 2 / np.maximum(df, 1)
    usable = estimable & ((df > 0) & (variance > 0.0))[:, None]
    return design.estimates(beta, inverses * variance[:, None, None], usable)


def _cross_products(design: Design) -> Floats:
    table = np.vstack([design.columns, design.outcome - design.outcome.mean()])
    blocks = (table[:, start:stop] for start, stop in pairwise(design.bounds))
    return np.stack([block @ block.T for block in blocks])
