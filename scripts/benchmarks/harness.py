"""What the benchmarks share: timing whole commands, and simulated studies."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pgenlib
import polars as pl

from metalloy.formats.genotypes import open_genotypes

METALLOY = [sys.executable, "-m", "metalloy"]
Command = Sequence[object]


class Usage(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s ({self.cpu:.2f} s CPU, {self.peak_mb:.0f} MB)"


def measure(argv: Command, repeats: int = 1) -> Usage:
    """Run a command to its end, `repeats` times, and give the medians."""
    runs = [_run(argv) for _ in range(repeats)]
    return Usage(*(statistics.median(values) for values in zip(*runs, strict=True)))


def _run(argv: Command) -> Usage:
    with tempfile.TemporaryFile("w+") as log, tempfile.NamedTemporaryFile("r") as peak:
        # GNU time starts small; a child of this process would inherit its peak memory.
        timed = ["time", "--format=%M", f"--output={peak.name}", *map(str, argv)]
        # OpenBLAS's threads would compete with PLINK's own, and make it several times slower.
        for_peer = {} if argv[0] == sys.executable else {"OPENBLAS_NUM_THREADS": "1"}
        started = time.perf_counter()
        process = subprocess.Popen(timed, stdout=log, stderr=log, env=os.environ | for_peer)
        _, status, used = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{' '.join(timed[3:])} failed:\n{log.read()[-3000:]}")
        return Usage(wall, used.ru_utime + used.ru_stime, int(peak.read()) / 1024)


def compare(
    label: str, ours: Command | Usage, peer: Command | Usage, target: float, repeats: int = 3
) -> float:
    """Print and return the peer's wall time over ours. Our first run only warms the caches."""
    if not isinstance(ours, Usage):
        measure(ours)
        ours = measure(ours, repeats)
    if not isinstance(peer, Usage):
        peer = measure(peer)
    ratio = peer.wall / ours.wall
    print(
        f"{label}: metalloy {ours}, peer {peer}: {ratio:.1f}x ({peer.cpu / ours.cpu:.1f}x by CPU), "
        f"target {target:g}x{'' if ratio >= target else ' MISSED'}",
        flush=True,
    )
    return ratio


class Study(NamedTuple):
    bed: Path
    phenotypes: Path  # FID, IID, site, quantitative, time, event, disease, disease2..., C1...
    covariates: list[str]

    def assoc(self, out: Path, *options: object, threads: int = 2) -> list[object]:
        """`metalloy assoc` on this study; `options` name the trait and model."""
        covariates = ["--covariates", ",".join(self.covariates)] if self.covariates else []
        inputs = ["--genotypes", self.bed, "--phenotypes", self.phenotypes, *covariates]
        return [*METALLOY, "assoc", *inputs, *options, "--threads", threads, "--out", out]

    def plink2(self, out: Path, trait: str, *glm: str, threads: int = 2) -> list[object]:
        """`plink2 --glm hide-covar` on this study."""
        kind = "--bpfile" if self.bed.suffix == ".pgen" else "--bfile"
        inputs = [kind, self.bed.with_suffix(""), "--pheno", self.phenotypes]
        covariates = ["--covar", self.phenotypes, "--covar-name", ",".join(self.covariates)]
        model = ["--glm", "hide-covar", *glm]
        model += covariates if self.covariates else ["allow-no-covars"]
        return [
            "plink2",
            *inputs,
            "--pheno-name",
            trait,
            *model,
            "--threads",
            threads,
            "--out",
            out,
        ]

    def newest_plink2(self, program: Path, out: Path, trait: str) -> list[object]:
        """The same by a later release, in the single precision that is no longer its default."""
        return [program, *self.plink2(out, trait, "single-prec-cc")[1:]]


def simulate(
    folder: Path,
    samples: int,
    variants: int,
    covariates: int,
    *,
    case_fraction: float = 0.5,
    missing: float = 0.0,
    frequencies: tuple[float, float] = (0.01, 0.5),
    binary_traits: int = 1,
    sites: int = 4,
    seed: int = 1,
) -> Study:
    """Write unrelated variants without effects, and traits that depend on the covariates.

    Binary traits are coded 1/2, and allele frequencies are uniform over `frequencies`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    names = [f"C{j + 1}" for j in range(covariates)]
    study = Study(folder / "study.bed", folder / "phenotypes.tsv", names)
    ids = [f"s{i}" for i in range(samples)]
    values = rng.normal(size=(samples, covariates))
    risk = 0.3 * values[:, :3].sum(axis=1)
    onset, censoring = rng.exponential(np.exp(-risk)), rng.exponential(0.5, samples)
    table = {
        "FID": ids,
        "IID": ids,
        "site": [f"site{k}" for k in rng.integers(sites, size=samples)],
        "quantitative": risk + rng.normal(size=samples),
        "time": np.minimum(onset, censoring) + 0.001,
        "event": (onset < censoring).astype(int),
    }
    for trait in ["disease", *(f"disease{k + 1}" for k in range(1, binary_traits))]:
        liability = risk + rng.logistic(size=samples)
        table[trait] = 1 + (liability > np.quantile(liability, 1 - case_fraction))
    table |= dict(zip(names, values.T, strict=True))
    pl.DataFrame(table).write_csv(study.phenotypes, separator="\t", float_precision=5)
    study.bed.with_suffix(".fam").write_text("".join(f"{i} {i} 0 0 0 -9\n" for i in ids))
    bim = (f"{1 + 22 * j // variants}\trs{j}\t0\t{1000 + 50 * j}\tA\tG\n" for j in range(variants))
    study.bed.with_suffix(".bim").write_text("".join(bim))
    _write_bed(study.bed, rng, samples, rng.uniform(*frequencies, variants), missing)
    return study


def as_pgen(study: Study, change: Callable[[np.ndarray], np.ndarray] = lambda g: g) -> Study:
    """A copy of the study as .pgen, with `change` applied to each block of calls."""
    pgen = study.bed.with_name("copy.pgen")
    for suffix in (".bim", ".fam"):
        shutil.copy(study.bed.with_suffix(suffix), pgen.with_suffix(suffix))
    data = open_genotypes(study.bed)
    catalogue, reader = data.catalogue(), data.reader()
    shape = len(data.samples), len(catalogue)
    with pgenlib.PgenWriter(os.fsencode(pgen), *shape, dosage_present=True) as writer:
        for rows in catalogue.iter_slices(200):
            block = change(reader.read(rows).genotypes)
            whole = block.dtype == np.int8
            (writer.append_biallelic_batch if whole else writer.append_dosages_batch)(block)
    return study._replace(bed=pgen)


def imputed(study: Study) -> Study:
    """The study with half of its calls blurred into dosages of three decimals."""
    rng = np.random.default_rng(2)

    def blur(calls: np.ndarray) -> np.ndarray:
        doubt = np.maximum(2 * rng.random(calls.shape, np.float32) - 1, 0) ** 4 / 2
        mean = calls.mean(axis=1, keepdims=True, dtype=np.float32)
        return (calls + doubt * (mean - calls)).round(3)

    return as_pgen(study, blur)


def _write_bed(
    path: Path, rng: np.random.Generator, samples: int, frequencies: np.ndarray, missing: float
) -> None:
    width = -(-samples // 4)
    step = max(1, 2**18 // width)
    with path.open("wb") as bed:
        bed.write(b"\x6c\x1b\x01")
        for start in range(0, len(frequencies), step):
            alt = frequencies[start : start + step, None]
            draw = rng.integers(2**32, size=(4, len(alt), width), dtype=np.uint32)
            # The codes are 0 for two ALT alleles, 1 for missing, 2 for one and 3 for none.
            called = 1 - missing
            shares = called * alt**2, missing + called * alt**2, 1 - called * (1 - alt) ** 2
            codes = sum((draw >= (s * 2**32).astype(np.uint32)).view(np.uint8) for s in shares)
            bed.write((codes[0] | codes[1] << 2 | codes[2] << 4 | codes[3] << 6).tobytes())
