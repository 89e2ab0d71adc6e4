"""The pieces into which the workflow divides the cohort fits and the joint fit."""

from collections.abc import Sequence
from pathlib import Path

from metalloy.errors import InputError
from metalloy.formats import genotypes
from metalloy.formats.chunks import write_chunk
from metalloy.steps.analysis import Analysis, by_source
from metalloy.steps.associate import scan
from metalloy.steps.joint import scan_jointly
from metalloy.steps.source import Source


def write_catalogue(source: Source, out: Path, threads: int = 1) -> int:
    """List a data set's variants once, for all later jobs. Returns their number."""
    return genotypes.write_catalogue(source.data, out, threads)


def assoc_chunk(
    analyses: Sequence[Analysis],
    catalogue: Path,
    chunk: int,
    chunks: int,
    out: Path,
    threads: int = 1,
) -> None:
    """Fit analyses that share a data set, on one of `chunks` slices of its variants."""
    _check_chunk(chunk, chunks)
    if len(by_source(analyses)) > 1 or len({analysis.filters for analysis in analyses}) > 1:
        raise InputError("The analyses of one job must share their genotypes and filters.")
    with write_chunk(out, [(each.name, each.cohort) for each in analyses]) as tables:
        variants = genotypes.scan_catalogue(catalogue)
        scan(dict(zip(analyses, tables, strict=True)), variants, threads, chunk, chunks)


def joint_chunk(
    analyses: Sequence[Analysis],
    catalogues: Sequence[Path],
    chunk: int,
    chunks: int,
    out: Path,
    threads: int = 1,
) -> None:
    """Fit each trait of `analyses` jointly, on one of `chunks` parts of the genome."""
    _check_chunk(chunk, chunks)
    traits = list(dict.fromkeys(analysis.name for analysis in analyses))
    with write_chunk(out, [(trait, None) for trait in traits]) as tables:
        by_trait = dict(zip(traits, tables, strict=True))
        scan_jointly(analyses, by_trait, catalogues, threads, chunk, chunks)


def _check_chunk(chunk: int, chunks: int) -> None:
    if not 0 <= chunk < chunks:
        raise InputError(f"There is no chunk {chunk} of {chunks}. Count from 0 to {chunks - 1}.")
