"""Each cohort's genotypes as a PLINK 2 file set of its own."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pgenlib
import polars as pl
from numpy.typing import ArrayLike

from metalloy.errors import InputError
from metalloy.formats.atomic import atomic_path
from metalloy.formats.genotypes.base import MALE, UNKNOWN_SEX, Inheritance
from metalloy.formats.genotypes.catalogue import scan_catalogue, write_catalogue
from metalloy.formats.genotypes.dataset import GenotypeSet
from metalloy.formats.threads import map_in_order

_GENOTYPES_PER_BLOCK = 4 << 20
_ROWS_PER_SLICE = 200_000
_MIDDLE_OF_X = 78_000_000


def write_genotypes(
    data: GenotypeSet, cohorts: Mapping[str | Path, ArrayLike], threads: int = 1
) -> list[Path]:
    """Write PREFIX.pgen, .pvar and .psam for each prefix and its rows of `data.samples`.

    The genotypes are decoded once for all cohorts. Returns the .pgen paths.
    """
    members = {str(prefix): np.asarray(rows, np.intp) for prefix, rows in cohorts.items()}
    for prefix, rows in members.items():
        _check_samples(prefix, data.samples[rows])
    with ExitStack() as stack:
        outputs = {
            (prefix, suffix): stack.enter_context(atomic_path(prefix + suffix))
            for prefix in members
            for suffix in (".pgen", ".pvar", ".psam")
        }
        folder = stack.enter_context(TemporaryDirectory(dir=next(iter(outputs.values())).parent))
        stored = Path(folder) / "catalogue"
        variants = write_catalogue(data, stored, threads)
        pgens = {outputs[prefix, ".pgen"]: rows for prefix, rows in members.items()}
        samples = _write_calls(data, stored, variants, pgens, threads)
        for number, sites in enumerate(_slices(stored, variants)):
            lines = _variant_lines(sites, header=number == 0)
            for prefix in members:
                with outputs[prefix, ".pvar"].open("ab") as file:
                    file.write(lines)
        for prefix, rows in members.items():
            outputs[prefix, ".psam"].write_bytes(_sample_lines(samples[rows]))
    return [Path(f"{prefix}.pgen") for prefix in members]


def _check_samples(prefix: str, samples: pl.DataFrame) -> None:
    if samples.is_empty():
        raise InputError(f"{prefix}: the cohort has no genotyped samples. Leave it out.")
    if len(spaced := samples["IID"].filter(samples["IID"].str.contains(r"\s"))):
        raise InputError(
            f"{prefix}.psam: PLINK files cannot hold the space in the ID {spaced[0]!r}. "
            "Rename the sample, or analyse the shared genotype file."
        )


def _slices(stored: Path, variants: int) -> Iterator[pl.DataFrame]:
    for start in range(0, variants, _ROWS_PER_SLICE):
        yield scan_catalogue(stored).slice(start, _ROWS_PER_SLICE).collect()


def _write_calls(
    data: GenotypeSet, stored: Path, variants: int, pgens: dict[Path, np.ndarray], threads: int
) -> pl.DataFrame:
    """Returns all samples, now male if they are haploid on X: a .pgen cannot state ploidy."""
    union = np.unique(np.concatenate(list(pgens.values())))
    columns = [np.searchsorted(union, rows) for rows in pgens.values()]
    step = max(1, _GENOTYPES_PER_BLOCK // len(union))
    blocks = (rows for part in _slices(stored, variants) for rows in part.iter_slices(step))
    reader = data.reader(union)

    def read(rows: pl.DataFrame) -> tuple[list[np.ndarray], np.ndarray]:
        genotypes, haploid = reader.read(rows)
        males = np.zeros(len(union), bool)
        if haploid is not None:
            on_x = rows["inheritance"].to_numpy() == Inheritance.X
            males = (haploid[on_x] & (genotypes[on_x] >= 0)).any(axis=0)
        return [genotypes.take(chosen, axis=1) for chosen in columns], union[males]

    sex = data.samples["sex"].to_numpy().copy()
    with reader, ExitStack() as stack:
        writers = [
            stack.enter_context(_PgenWriter(p, len(rows), variants)) for p, rows in pgens.items()
        ]
        for shares, males in map_in_order(read, blocks, threads):
            sex[males[sex[males] == UNKNOWN_SEX]] = MALE
            for writer, share in zip(writers, shares, strict=True):
                writer.append(share)
    return data.samples.with_columns(sex=sex)


class _PgenWriter:
    """pgenlib's writer, with its failures as one message."""

    def __init__(self, path: Path, samples: int, variants: int) -> None:
        self._folder = path.parent
        with self._reporting():
            self._file = pgenlib.PgenWriter(
                os.fsencode(path), samples, variants, dosage_present=True
            )

    def __enter__(self) -> "_PgenWriter":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                with self._reporting():
                    self._file.close()
        finally:
            with redirect_stderr(io.StringIO()):  # after a failure its destructor prints a trace
                del self._file

    def append(self, genotypes: np.ndarray) -> None:
        with self._reporting():
            if genotypes.dtype == np.int8:
                self._file.append_biallelic_batch(genotypes)
            else:
                self._file.append_dosages_batch(genotypes)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise InputError(
                f"{self._folder}: genotypes cannot be written here ({error}). Free some space."
            ) from error


def _variant_lines(rows: pl.DataFrame, header: bool) -> bytes:
    position = pl.col("base_pair_location")
    region = pl.when(position < _MIDDLE_OF_X).then(pl.lit("PAR1")).otherwise(pl.lit("PAR2"))
    named_so = pl.col("inheritance") == Inheritance.PSEUDOAUTOSOMAL.value
    table = rows.select(
        pl.when(named_so).then(region).otherwise("chromosome").alias("#CHROM"),
        POS=position,
        ID=pl.col("marker").str.replace_all(r"\s", "_"),
        REF="other_allele",
        ALT="effect_allele",
    )
    return table.write_csv(separator="\t", quote_style="never", include_header=header).encode()


def _sample_lines(samples: pl.DataFrame) -> bytes:
    family = [] if samples["FID"].is_null().all() else [pl.col("FID").fill_null("0")]
    table = samples.select(*family, "IID", SEX=pl.col("sex").replace(UNKNOWN_SEX, None))
    return b"#" + table.write_csv(separator="\t", quote_style="never", null_value="NA").encode()
