"""Each file's strand, judged from the SNPs that show it: those other than A/T and C/G."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from metalloy.formats.summaries.codes import COMPLEMENT, LAST_BASE, Reason
from metalloy.jit import kernel
from metalloy.pooling.match_kernel import FIRST, ON_REFERENCE, SECOND, Array
from metalloy.pooling.matching import Matched, Strands
from metalloy.pooling.relations import COMPLEMENTED, Strand

# A file with at most this share of SNPs on the other strand has stray errors, not mixed strands.
STRAY_SHARE = 0.001


@dataclass
class Survey:
    """Counts by pair of cohorts, with the reference genome as a last one. Blocks' counts add up."""

    shared: NDArray[np.float64]
    telling: NDArray[np.float64]
    opposite: NDArray[np.float64]
    # By cohort: the rows whose alleles the reference genome denies, and those that it could deny.
    denied: NDArray[np.float64]
    deniable: NDArray[np.float64]
    variants: int = 0

    @classmethod
    def empty(cls, cohorts: int) -> "Survey":
        return cls(*np.zeros((3, cohorts + 1, cohorts + 1)), *np.zeros((2, cohorts)))

    def __iadd__(self, other: "Survey") -> "Survey":
        for name, counts in vars(other).items():
            setattr(self, name, getattr(self, name) + counts)
        return self


def unknown_strands(cohorts: int) -> Strands:
    """What to match with for a survey."""
    return np.full(cohorts, Strand.MIXED, np.int64)


def survey(matched: Matched, with_genome: bool = False) -> Survey:
    rows, cohorts = matched.rows, len(matched.strands)
    signs = np.empty((len(matched.slots), cohorts + 1), np.float32)
    telling, flips = _sort_by_strand(matched.variants, matched.slots, rows["relation"], signs)
    counts = Survey.empty(cohorts)
    counts.variants = len(signs)
    present = np.abs(signs) if flips else signs
    counts.telling += present[:telling].T @ present[:telling]
    counts.shared += counts.telling + present[telling:].T @ present[telling:]
    if flips:
        counts.opposite += (counts.telling - signs[:telling].T @ signs[:telling]) / 2
    if with_genome:
        denied = matched.order[rows["reason"][matched.order] == Reason.REFERENCE_MISMATCH]
        counts.denied += np.bincount(rows["cohort"][denied], minlength=cohorts)
        counts.deniable += counts.denied + (counts.shared - counts.telling)[-1, :-1]
    return counts


@kernel(allocates=False)
def _sort_by_strand(
    variants: Array, slots: Array, relation: Array, signs: Array
) -> tuple[int, int]:
    """Fill `signs` with 1, -1 for the other strand, or 0 for absent, the telling variants first.

    Returns how many those are, and how many rows are on the other strand.
    """
    telling, rest, flips = 0, len(variants), 0
    for v in range(len(variants)):
        a, b = variants[v, FIRST], variants[v, SECOND]
        tells = (b != 0) & (max(a, b) <= LAST_BASE) & (a + b != COMPLEMENT)
        telling, rest = telling + tells, rest - (not tells)
        out = signs[telling - 1 if tells else rest]
        for k in range(slots.shape[1]):
            row = slots[v, k]
            flipped = (relation[max(row, 0)] & COMPLEMENTED != 0) & (row >= 0)
            out[k] = (row >= 0) - 2 * flipped
            flips += flipped
        out[-1] = variants[v, ON_REFERENCE]
    return telling, flips


def judge(counts: Survey, table: int | None = None) -> Strands:
    """Each cohort's strand against the genome, else the frequency `table`, else the first file.

    Without a reference, the standard is the file that is consistent with most others, so that one
    mixed file does not make the rest look mixed. Files that share no SNP with it are judged
    through others.
    """
    linked = counts.telling > 0
    share = counts.opposite / np.maximum(counts.telling, 1)
    consistent = linked & (np.minimum(share, 1 - share) <= STRAY_SHARE)
    genome = len(share) - 1
    references = [genome] if table is None else [genome, table]
    # Agreeing with a file counts for a standard, and disagreeing against it.
    support = 2 * consistent.sum(axis=1) - linked.sum(axis=1)
    strands = np.full(len(share), -1)
    for standard in [*references, *np.argsort(-support, kind="stable")]:
        if strands[standard] >= 0:
            continue
        strands[standard], trusted = Strand.SAME, [standard]
        for known in trusted:
            for k in np.flatnonzero(linked[known] & (strands < 0)):
                strands[k] = strands[known] ^ (share[known, k] > 0.5)
                if consistent[known, k]:
                    trusted.append(k)
                else:
                    strands[k] = Strand.MIXED
        if standard not in references:
            strands[trusted] ^= strands[min(trusted)]
    return strands[:genome]
