"""Which calls on X, Y and MT are haploid, so that every format gives the same allele counts."""

import numpy as np
import polars as pl

from metalloy.formats.genotypes.base import (
    FEMALE,
    MALE,
    MISSING,
    Decoded,
    Flags,
    Inheritance,
)

# First and last base of the pseudoautosomal regions of X in GRCh37 or GRCh38, and in both.
_IN_EITHER_BUILD = ((10_001, 2_781_479), (154_931_044, 155_260_560), (155_701_383, 156_030_895))
# The last region lies past the end of X in GRCh37.
_CERTAIN = ((60_001, 2_699_520), (155_701_383, 156_030_895))


def settle_ploidy(rows: pl.DataFrame, decoded: Decoded, sex: np.ndarray) -> Flags | None:
    """Flag the haploid calls. In place, put them on the scale of 0 to 2 and drop females on Y."""
    inheritance = rows["inheritance"].to_numpy()
    genotypes, haploid, unscaled = decoded
    special = np.flatnonzero(inheritance >= Inheritance.X)
    if not len(special):
        return haploid
    if haploid is None:
        haploid = np.zeros(genotypes.shape, bool)
    positions = rows["base_pair_location"].to_numpy()
    males, females, everyone = sex == MALE, sex == FEMALE, np.ones(len(sex), bool)
    for row in special:
        calls, is_unscaled = genotypes[row], unscaled is not None and unscaled[row]
        if inheritance[row] == Inheritance.Y:
            calls[females] = MISSING
        single = males if inheritance[row] == Inheritance.X else everyone
        if (
            inheritance[row] == Inheritance.X
            and not haploid[row].any()
            and _is_pseudoautosomal(positions[row], calls, males, is_unscaled)
        ):
            continue
        if is_unscaled and calls.max(where=single, initial=0) <= 1:
            calls[single & (calls > 0)] *= 2
        haploid[row] |= single
    return haploid if haploid.any() else None


def may_be_pseudoautosomal(position: int) -> bool:
    return _within(position, _IN_EITHER_BUILD)


def _is_pseudoautosomal(position: int, calls: np.ndarray, males: Flags, unscaled: bool) -> bool:
    """Files do not state their build, so near the ends of X the males' own calls decide."""
    if not may_be_pseudoautosomal(position):
        return False
    called = calls[males & (calls >= 0)]
    total = called.sum(dtype=np.float64)
    expected_heterozygotes = total * (1 - total / max(2 * len(called), 1))
    if unscaled or expected_heterozygotes < 0.5:
        return _within(position, _CERTAIN)
    return np.count_nonzero(np.abs(called - 1) < 0.5) > expected_heterozygotes / 4


def _within(position: int, regions: tuple[tuple[int, int], ...]) -> bool:
    return any(first <= position <= last for first, last in regions)
