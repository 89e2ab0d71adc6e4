"""Truncated and damaged files end in an InputError: never in a crash, nor in fewer variants."""

import gzip
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from metalloy import InputError
from metalloy.formats import bgzf
from metalloy.formats.genotypes import open_genotypes
from tests.support.genotypes import (
    random_sites,
    read_all,
    record,
    vcf_lines,
    write_bgen,
    write_sites,
    write_vcf,
)

REFERENCE = Path(__file__).parents[3] / "scripts" / "reference" / "genotypes"
ROUNDS = 150
MIXED = [
    record("0/1:0.9:0.1,0.9,0 1:1:0,1 ./.:1e-2:. 0|0", "GT:DS:GP", chromosome="X"),
    record("0/2:5:0,1,0,0,0,0 1:7:0,1,0 .:. 2|2:12345678901", "GT:DP:GP", "G,T"),
]


@pytest.fixture
def files(tmp_path):
    sites = random_sites(5, 4, most_alleles=4)
    for name in ("a.bed", "a.vcf.gz", "a.bcf", "a.bgen"):
        write_sites(tmp_path / name, sites)
    write_bgen(tmp_path / "raw.bgen", sites, compression=0)
    write_bgen(tmp_path / "zstd.bgen", sites, 11, compression=2, phased=True)
    lines = MIXED + vcf_lines(sites)
    text = write_vcf(tmp_path / "a.vcf", lines).read_bytes()
    (tmp_path / "gzip.vcf.gz").write_bytes(gzip.compress(text, mtime=0))
    raw = write_vcf(tmp_path / "raw.bcf", lines)
    raw.write_bytes(gzip.decompress(raw.read_bytes()))
    for path in [*REFERENCE.glob("dosages.p*"), *REFERENCE.glob("ref_first.*")]:
        shutil.copy(path, tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "name", ["a.bed", "dosages.pgen", "a.bgen", "a.vcf.gz", "gzip.vcf.gz", "a.bcf"]
)
def test_a_cut_anywhere_is_found_before_any_genotype_is_read(files, name):
    content = (files / name).read_bytes()
    for size in {*range(0, len(content), 1 + len(content) // 60), len(content) - 1}:
        (files / name).write_bytes(content[:size])
        with pytest.raises(InputError, match=name):
            open_genotypes(files / name).catalogue()


def test_bgzip_cut_between_records_at_the_end_of_a_block(files):
    lines = (files / "a.vcf").read_bytes().splitlines(keepends=True)
    (files / "a.vcf.gz").write_bytes(b"".join(bgzf.compress(b"".join(lines[:-1]))))
    (files / "a.bcf").write_bytes((files / "a.bcf").read_bytes().removesuffix(bgzf.END_MARKER))
    for name in ("a.vcf.gz", "a.bcf"):
        with pytest.raises(InputError, match="truncated"):
            open_genotypes(files / name)


@pytest.mark.parametrize("name", ["a.vcf", "raw.bcf"])
def test_an_uncompressed_file_cut_within_a_record(files, name):
    (files / name).write_bytes((files / name).read_bytes()[:-7])
    with pytest.raises(InputError, match="stops short"):
        open_genotypes(files / name).catalogue()


@pytest.mark.parametrize("name", ["a.bed", "a.vcf", "a.vcf.gz", "a.bcf", "a.bgen"])
def test_a_file_that_shrinks_after_it_was_catalogued(files, name):
    data = open_genotypes(files / name)
    catalogue = data.catalogue()
    (files / name).write_bytes((files / name).read_bytes()[:5])
    with pytest.raises(InputError, match=name):
        data.reader().read(catalogue)


def mutated(content, random):
    changed = bytearray(content)
    for _ in range(random.integers(1, 4)):
        # Mostly towards the end, where the records are.
        at = int(len(changed) * random.random() ** 0.4)
        byte = random.choice([*b"\0\1\2\t\n\r,./:|019e-\x7f\x80\xff", random.integers(256)])
        removed, added = [(1, 1), (1, 1), (1, 1), (1, 0), (0, 1), (4, 4), (0, 30)][
            random.integers(7)
        ]
        changed[at : at + removed] = bytes([byte]) * added
    return changed


@pytest.mark.parametrize(
    ("name", "opened"),
    [
        *((name, name) for name in ("a.vcf", "a.vcf.gz", "gzip.vcf.gz", "raw.bcf")),
        *((name, name) for name in ("raw.bgen", "a.bgen", "zstd.bgen", "dosages.pgen")),
        ("a.bim", "a.bed"),
        ("a.fam", "a.bed"),
        ("dosages.pvar", "dosages.pgen"),
        ("dosages.psam", "dosages.pgen"),
        ("ref_first.sample", "ref_first.bgen"),
    ],
)
def test_fuzz(files, name, opened):
    content = (files / name).read_bytes()
    random = np.random.default_rng(0)
    accepted = 0
    for _ in range(ROUNDS):
        (files / name).write_bytes(mutated(content, random))
        with suppress(InputError):
            genotypes = read_all(files / opened).genotypes
            assert ((genotypes == -9) | (genotypes >= 0) & (genotypes <= 2)).all()
            accepted += 1
    assert accepted < ROUNDS
