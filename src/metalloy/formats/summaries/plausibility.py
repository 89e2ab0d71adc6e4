"""Refuses columns whose numbers cannot be what their header says."""

import re

import numpy as np

from metalloy.errors import InputError
from metalloy.formats.summaries.mapping import find_columns
from metalloy.formats.summaries.table import Batch
from metalloy.models.base import Floats

# Fewer impossible values than these are stray errors, which cost only their own rows.
_STRAY = 2
# A list of hits may give each effect for its raising allele, so it takes many rows to doubt BETA.
_ROWS_TO_DOUBT, _ROWS_TO_DOUBT_BETA = 20, 200
# A tenth of null variants have a -log10 P above 1.
_SHARE_ABOVE_ONE = 0.03
_MISSING_CODES = (-1, -9, -99, -999)


def refuse_mislabelled_effects(batch: Batch) -> None:
    """Odds ratios under a header such as Effect, or their logs under OR."""
    label, headers = batch.table.label, batch.table.mapping()
    ratios = batch.numbers("odds_ratio")
    negative = np.count_nonzero((ratios < 0) & ~np.isin(ratios, _MISSING_CODES))
    if negative > max(_STRAY, batch.rows / 10):
        header = headers["odds_ratio"]
        raise InputError(
            f"{label}: {header} is often negative, which no odds ratio is. If it holds their "
            f"logs, say so with --columns beta={header} (`columns`)."
        )
    effects = batch.numbers("beta")
    if _are_ratios(batch, effects[np.isfinite(effects)]):
        header = headers["beta"]
        raise InputError(
            f"{label}: {header} is always positive and near 1, like an odds ratio. Say which it "
            f"is with --columns odds_ratio={header} or beta={header} (`columns`); in a METAL "
            f"script, an odds ratio is EFFECT log({header})."
        )


def _are_ratios(batch: Batch, effects: Floats) -> bool:
    if len(effects) < _ROWS_TO_DOUBT or not 0 <= effects.min() < 1 < effects.max():
        return False
    header, middle = [batch.table.mapping()["beta"]], float(np.median(effects))
    if find_columns("or odds_?ratio hr hazard_ratio", header):
        return 0.5 < middle < 2
    if batch.table.settings.columns:
        return False
    if find_columns(".*beta.*", header):
        return len(effects) >= _ROWS_TO_DOUBT_BETA and 0.9 < middle < 1.1
    return 0.5 < middle < 2


def refuse_logs_as_p_values(batch: Batch) -> None:
    if batch.has("neg_log_10_p_value"):
        return
    above = batch.numbers("p_value") > 1
    if np.count_nonzero(above) > max(_STRAY, _SHARE_ABOVE_ONE * batch.rows):
        header = batch.table.mapping()["p_value"]
        raise batch.error(
            int(above.argmax()),
            f"{header} is above 1 here and in many other rows, so it is no p-value. If it is "
            f"-log10 P, say so with --columns neg_log_10_p_value={header} (`columns`).",
        )


def refuse_several_signs(batch: Batch) -> None:
    if re.fullmatch(r"(?![-+]?0+$)[-+?0]{2,}", text := batch.column("sign").text(0)):
        raise batch.error(
            0,
            f"{text} holds the directions of several studies, not that of their pooled effect. "
            "Give a file with its effect or Z.",
        )


def refuse_percentages(batch: Batch, frequency: Floats) -> None:
    above = frequency > 1
    if np.count_nonzero(above) > max(_STRAY, batch.rows / 2):
        raise batch.error(
            int(above.argmax()),
            "the allele frequency is above 1, as most are. Give shares, not per cent or "
            "counts, or do without with --columns effect_allele_frequency= (`columns`).",
        )
