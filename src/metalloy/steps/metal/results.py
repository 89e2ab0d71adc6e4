"""METAL's statistics for a block of aligned variants."""

import numpy as np
import polars as pl

from metalloy.formats.metal.plan import Analysis
from metalloy.formats.metal.table import custom_column
from metalloy.models.base import Floats
from metalloy.pooling.block import Block
from metalloy.pooling.estimates import Estimates
from metalloy.pooling.fixed import standardised
from metalloy.steps.metal.inputs import POSITION


def pool_block(block: Block, analysis: Analysis, correlation: Floats | None) -> pl.DataFrame:
    """One row for each variant, with the columns that the table of `analysis` is made from."""
    if analysis.by_sample_size:
        beta, error = standardised(block.values["z"], block.values["n"])
    else:
        beta, error = block.values["beta"], block.values["standard_error"]
    fixed, weights = Estimates(beta, error, correlation=correlation).fixed, error**-2.0
    results = fixed._asdict() | {"z": fixed.z, "neg_log10_p": fixed.neg_log10_p}
    if analysis.by_sample_size:
        results["weight"] = np.nansum(block.values["n"], axis=1)
    if analysis.heterogeneity:
        results |= {"i2": fixed.i2, "q_neg_log10_p": fixed.q_neg_log10_p}
    if analysis.average_frequency or analysis.frequency_range:
        results |= _frequencies(block.values["effect_allele_frequency"], weights)
    for name in map(custom_column, range(len(analysis.custom_variables))):
        values = block.values[name]
        results[name] = np.where(np.isnan(values).all(axis=1), np.nan, np.nansum(values, axis=1))
    positions = block.values[POSITION] if analysis.track_positions else np.zeros((len(block), 1))
    results["moved"] = np.fmin.reduce(positions, axis=1) < np.fmax.reduce(positions, axis=1)
    table = block.variants().hstack(pl.DataFrame(results, nan_to_null=True))
    return table.filter(pl.col("weight") >= analysis.min_weight) if "weight" in table else table


def _frequencies(frequency: Floats, weights: Floats) -> dict[str, Floats]:
    """Weighted as the effects are. A missing frequency is left out."""
    known = ~np.isnan(frequency + weights)
    weights, values = np.where(known, weights, 0.0), np.where(known, frequency, 0.0)
    with np.errstate(invalid="ignore"):
        weights /= weights.sum(axis=1, keepdims=True)
    mean = (weights * values).sum(axis=1)
    return {
        "frequency": mean,
        "frequency_sd": np.sqrt((weights * (values - mean[:, None]) ** 2).sum(axis=1)),
        "lowest": np.fmin.reduce(frequency, axis=1),
        "highest": np.fmax.reduce(frequency, axis=1),
    }
