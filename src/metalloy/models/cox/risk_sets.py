"""Who is at risk when: samples in an order that makes every risk set a running sum.

A step is one event time of one stratum. Steps run from the latest time to the earliest, so samples
join the risk set at their exit, and those with delayed entry leave it again.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalloy.errors import InputError
from metalloy.models.base import Floats, Indices
from metalloy.models.batches.design import padded

Places = NDArray[np.uint32]

# Times closer than this, relative to their mean, differ only by rounding. R's survival agrees.
_SAME_TIME = 1.5e-8


class RiskSets(NamedTuple):
    """Samples are numbered in the order of joining, and a step's events come last among its own."""

    efron: bool
    # For each step, and one entry more where it closes a range:
    opens_stratum: NDArray[np.bool_]
    joining: Places  # its first sample
    failing: Places  # its first event
    leaving: Places  # its first entry in `leavers`
    slots: Places  # its hazard's slot; with tied events, the next slot holds the hazard for them
    leavers: Places
    # For each sample:
    event: Floats
    steps_at_risk: Places  # (samples, 2): a half-open range
    exit_slot: Places
    entry_slot: Places  # the last slot, which stays zero, for those at risk from the start


def risk_sets(
    time: Floats, event: NDArray[np.bool_], entry: Floats | None, strata: NDArray, efron: bool
) -> tuple[Indices, RiskSets]:
    """The samples that are at risk at some event, in order, and their risk sets."""
    exit_key, entry_key, stratum_key = _keys(time, entry, strata)
    step_keys = np.unique(exit_key[event])
    first, stop, stratum_stop = (
        np.searchsorted(step_keys, key) for key in (exit_key, entry_key, stratum_key)
    )
    order = np.lexsort((event, first))
    order = order[first[order] < stop[order]]
    event, first, stop, stratum_stop = event[order], first[order], stop[order], stratum_stop[order]

    every_step = np.arange(len(step_keys) + 1)
    joining = np.searchsorted(first, every_step)
    events = np.bincount(first[event])
    late = stop < stratum_stop
    leavers = np.flatnonzero(late)[np.argsort(stop[late], kind="stable")]
    slots = np.concatenate([[0], np.cumsum(1 + (events > 1))])
    exit_slot = slots[first] + (event & (events[first] > 1))
    entry_slot = np.where(late, slots[stop], slots[-1])
    return order, RiskSets(
        efron=efron,
        opens_stratum=np.isin(every_step, [0, *np.unique(stratum_stop)]),
        joining=joining.astype(np.uint32),
        failing=(joining[1:] - events).astype(np.uint32),
        leaving=np.searchsorted(stop[leavers], every_step).astype(np.uint32),
        slots=slots.astype(np.uint32),
        leavers=leavers.astype(np.uint32),
        event=padded(event.astype(np.float64)),
        steps_at_risk=np.column_stack([first, stop]).astype(np.uint32),
        exit_slot=padded(exit_slot.astype(np.uint32)),
        entry_slot=padded(entry_slot.astype(np.uint32)),
    )


def _keys(time: Floats, entry: Floats | None, strata: NDArray) -> tuple[Indices, Indices, Indices]:
    """Where each sample's exit, its entry and its stratum's earliest time fall among the steps."""
    times = time if entry is None else np.concatenate([time, entry])
    values, places = np.unique(times, return_inverse=True)
    distinct = np.diff(values, prepend=-np.inf) > _SAME_TIME * np.abs(values).mean()
    ranks = np.cumsum(distinct)[places]
    stratum_key = (np.unique(strata, return_inverse=True)[1] + 1) * (len(values) + 1)
    exit_key = stratum_key - ranks[: len(time)]
    entry_key = stratum_key if entry is None else stratum_key - ranks[len(time) :]
    if never := np.count_nonzero(entry_key <= exit_key):
        raise InputError(
            f"{never} samples enter at or after their exit time. Correct their times, or leave"
            " them out."
        )
    return exit_key, entry_key, stratum_key
