"""How cohorts code the covariates of their terms. One name on two scales pools to nonsense."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from metalloy.errors import InputError
from metalloy.formats.phenotypes.values import Categories
from metalloy.models.base import Floats, Indices

log = logging.getLogger(__name__)

# By covariate: "baseline", the category or code that its terms are set against, or "mean" and "sd".
Units = dict[str, dict[str, Any]]

_BINARY_CODES = ((0, 1), (1, 2))
# Populations seldom differ by this factor in spread, or by this many SDs in mean.
_SUSPECT = 5


def units_of(covariates: Mapping[str, Floats | Categories], rows: Indices) -> Units:
    """Of those `covariates` that vary among `rows`. No individual's value is in it."""
    units: Units = {}
    for name, values in covariates.items():
        column = (values.codes if isinstance(values, Categories) else values)[rows]
        if len(distinct := np.unique(column)) == 1:
            continue
        if isinstance(values, Categories):
            units[name] = {"baseline": values.levels[int(distinct[0])]}
        elif len(distinct) == 2 and tuple(distinct) in _BINARY_CODES:
            units[name] = {"baseline": f"{distinct[0]:g}"}
        else:
            units[name] = {
                "mean": float(f"{column.mean():.4g}"),
                "sd": float(f"{column.std():.4g}"),
            }
    return units


def check_units(cohorts: Mapping[str, Units]) -> None:
    """Refuse a covariate whose baseline differs between cohorts; warn of one whose scale does."""
    baselines: dict[str, tuple[str, str]] = {}
    scales = defaultdict(list)
    for cohort, units in cohorts.items():
        for name, unit in units.items():
            if "baseline" not in unit:
                scales[name].append((unit["mean"], unit["sd"], cohort))
                continue
            first, expected = baselines.setdefault(name, (cohort, unit["baseline"]))
            if unit["baseline"] != expected:
                raise InputError(
                    f"The codes of {name} start at {expected!r} for {first}, but at "
                    f"{unit['baseline']!r} for {cohort}, so its terms would not mean the same. "
                    "Code each covariate in `interaction` and `shared` alike in all cohorts."
                )
    for name, found in scales.items():
        _warn_of_unlike_scales(name, found)


def _warn_of_unlike_scales(name: str, scales: list[tuple[float, float, str]]) -> None:
    low, high = min(scales), max(scales)
    if high[0] - low[0] <= _SUSPECT * max(low[1], high[1]):
        low, high = (extreme(scales, key=lambda scale: scale[1]) for extreme in (min, max))
        if high[1] <= _SUSPECT * low[1]:
            return
    log.warning(
        "%s has mean %g and SD %g for %s, but mean %g and SD %g for %s. Unless its unit and origin "
        "are the same in all cohorts, its `interaction` and `shared` terms are wrong.",
        *(name, *low, *high),
    )
