"""The genotypes of a few named variants, as each cohort's model saw them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from metalloy.formats.chromosomes import normal_chromosome
from metalloy.formats.variant_columns import IDENTITY, PLACE
from metalloy.models.base import Floats
from metalloy.pooling.align import align
from metalloy.steps.analysis import Analysis
from metalloy.steps.consortium import open_consortium
from metalloy.steps.selection import Selection


def read_variants(
    analyses: Sequence[Analysis], variants: pl.DataFrame, catalogues: Sequence[Path] = ()
) -> list[Floats]:
    """For each cohort of one trait, (variants, samples) coded for the given effect alleles.

    A missing call is NaN, and so is the whole row of a variant that the cohort does not use.
    """
    found = [np.full((len(variants), analysis.n), np.nan) for analysis in analyses]
    wanted = variants.select(IDENTITY).with_columns(normal_chromosome(pl.col("chromosome")))
    at_sites = pl.all_horizontal(
        pl.col(name).is_in(wanted[name].unique().implode()) for name in PLACE
    )
    with open_consortium(analyses, catalogues) as consortium:
        matched = consortium.matcher.match(at_sites, Selection(analyses[0].filters), Counter())
        block = consortium.align(matched, consortium.read(matched), analyses)
    if block.variants.is_empty():
        return found

    rows, swapped, _ = align([wanted, block.variants.select(IDENTITY)])
    flipped = swapped[:, 0] != swapped[:, 1]
    usable = (rows >= 0).all(axis=1) & (~flipped | (analyses[0].trait.coding == "additive"))
    (targets, sources), flipped = rows[usable].T, flipped[usable]
    for dosages, genotypes, used in zip(found, block.genotypes, block.used, strict=True):
        values = genotypes[sources].astype(np.float64)
        values[(values < 0) | ~used[sources, np.newaxis]] = np.nan
        values[flipped] = 2 - values[flipped]
        dosages[targets] = values
    return found
