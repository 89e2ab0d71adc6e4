"""Whether a cohort's summary file is safe to share."""

import numpy as np

from metalloy.settings.analysis import Filters
from metalloy.steps.analysis import Analysis


def exposure(analysis: Analysis) -> str | None:
    """Why the analysis's summary file would give away a few people's genotypes, if it would."""
    # A higher `min_mac` is a filter for quality, and asks for no more privacy.
    if (fewest := _smallest_group(analysis)) >= min(analysis.filters.min_mac, Filters().min_mac):
        return None
    return (
        f"{analysis}: a group of cases, controls, events or an interaction's level has only "
        f"{fewest} samples, whose genotypes the scores reveal."
    )


def _smallest_group(analysis: Analysis) -> int:
    """The fewest samples over whom a column of the summary file sums the genotypes."""
    sizes = [analysis.n_cases or analysis.n]
    if analysis.trait.model == "logistic":
        sizes.append(analysis.n - sizes[0])
    if analysis.modifiers is not None:
        for column in analysis.modifiers.T:
            if len(counts := np.unique(column, return_counts=True)[1]) == 2:
                sizes.append(counts.min())
    return min(sizes)
