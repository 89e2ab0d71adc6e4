"""The same data read the same in every format, and as PLINK 2 and the bgen package read them."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pgenlib
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

import metalloy
from metalloy.formats.genotypes import base, open_genotypes, records, streams
from metalloy.formats.tables import scan_table
from tests.support.genotypes import (
    Site,
    expected_counts,
    random_sites,
    read_all,
    sample_ids,
    write_bed,
    write_bgen,
    write_sites,
)

REFERENCE = Path(__file__).parents[3] / "scripts" / "reference" / "genotypes"
NAMES = ["a.bed", "a.vcf", "a.vcf.gz", "a.bcf", "a.bgen"]


@pytest.mark.parametrize("name", NAMES)
def test_multiallelic_phased_missing_and_half_calls(tmp_path, name):
    sites = random_sites(30, 13, most_alleles=4)
    sites[0].calls[:2] = [(None, 1), (0, None)]
    data = open_genotypes(write_sites(tmp_path / name, sites))
    catalogue = data.catalogue()
    assert data.samples["IID"].to_list() == sample_ids(13)
    assert catalogue[:, :5].rows() == [
        ("1", site.position, alt, "A", f"v{site.position}")
        for site in sites
        for alt in site.alleles[1:]
    ]
    genotypes, haploid = data.reader().read(catalogue)
    assert (genotypes.dtype, haploid) == (np.int8, None)
    assert_array_equal(genotypes, expected_counts(sites))


@pytest.mark.parametrize("name", NAMES)
def test_any_rows_and_samples_in_any_order_on_threads(tmp_path, name, monkeypatch):
    # Small limits put records across the edges of pieces, spans and bgzip blocks.
    monkeypatch.setattr(streams, "_PIECE_SIZE", 700)
    monkeypatch.setattr(records, "_LARGEST_SPAN", 5_000)
    monkeypatch.setattr(records, "_LARGEST_GAP", 3_000)
    monkeypatch.setattr(base, "_GENOTYPES_PER_STEP", 4_000)
    sites = random_sites(80, 500, most_alleles=3)
    expected = expected_counts(sites)
    data = open_genotypes(write_sites(tmp_path / name, sites))
    catalogue = data.catalogue(threads=2)
    random = np.random.default_rng(0)
    picks = [random.choice(len(catalogue), size) for size in (0, 1, 9, 60)]
    picks += [np.sort(pick) for pick in picks]
    for samples in (np.arange(3, 500, 7), random.permutation(500), [499], []):
        with data.reader(samples) as reader, ThreadPoolExecutor(3) as pool:
            blocks = list(pool.map(reader.read, [catalogue[pick] for pick in picks]))
        for pick, (genotypes, _) in zip(picks, blocks, strict=True):
            assert genotypes.flags.c_contiguous
            assert_array_equal(genotypes, expected[pick][:, samples])


@pytest.mark.parametrize("phased", [False, True])
@pytest.mark.parametrize(("bits", "compression"), [(1, 0), (8, 1), (13, 2), (16, 2), (32, 1)])
def test_bgen_encodings(tmp_path, bits, compression, phased):
    sites = random_sites(10, 9, most_alleles=4)
    sites[3].calls[:3] = [(1,), (0,), (None,)]
    block = read_all(write_bgen(tmp_path / "a.bgen", sites, bits, compression, phased))
    assert_array_equal(block.genotypes, expected_counts(sites))
    assert block.haploid.sum() == 3 * (len(sites[3].alleles) - 1)


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        ("dosages.pgen", 1e-3),  # its hard calls are mostly missing
        ("ref_first.bgen", 1e-3),
        ("ref_last.bgen", 5e-3),
        ("DS.vcf", 1e-3),
        ("GP.vcf", 1e-3),
        ("DS.bcf", 1e-3),
    ],
)
def test_dosages_and_haploid_males_as_plink2_reads_them(name, tolerance):
    table = pl.read_csv(REFERENCE / "dosages.traw", separator="\t", null_values="NA")
    expected = np.nan_to_num(2 - table[:, 6:].to_numpy(), nan=-9)  # it counts REF
    data = open_genotypes(REFERENCE / name, ref_last=name == "ref_last.bgen")
    catalogue = data.catalogue()
    genotypes, haploid = data.reader().read(catalogue)
    assert set(catalogue["effect_allele"]) == {"G"}
    assert_allclose(genotypes, expected, atol=tolerance)
    males_on_x = (np.arange(12) >= 8)[:, None] & (np.arange(22) % 2 == 0)
    assert_array_equal(haploid, males_on_x)


def test_bgen_with_ref_last_names_the_allele_that_it_counts():
    data = open_genotypes(REFERENCE / "ref_last.bgen")
    assert set(data.catalogue()["effect_allele"]) == {"A"}
    ref, alt = read_all(data.files[0].path).genotypes, read_all(REFERENCE / "DS.vcf").genotypes
    assert_allclose(ref[alt >= 0], 2 - alt[alt >= 0], atol=5e-3)


def test_multiallelic_pgen_gives_each_alt_its_own_count():
    expected = expected_counts(random_sites(12, 22, most_alleles=4))
    assert_array_equal(read_all(REFERENCE / "multiallelic.pgen").genotypes, expected)
    assert_array_equal(read_all(REFERENCE / "multiallelic.pgen", [9, 2])[0], expected[:, [9, 2]])


def test_pgen_with_dosages_beside_multiallelic_calls(tmp_path):
    options = {"allele_ct_limit": 3, "dosage_present": True}
    with pgenlib.PgenWriter(bytes(tmp_path / "a.pgen"), 2, 3, **options) as file:
        file.append_dosages(np.array([0.5, 1.25], np.float32))
        file.append_alleles(np.array([1, 2, 2, 2], np.int32), allele_ct=3)
        file.append_alleles(np.array([0, 1, 1, 1], np.int32), allele_ct=3)
    (tmp_path / "a.psam").write_text("#IID\na\nb\n")
    (tmp_path / "a.pvar").write_text("#CHROM POS ID REF ALT\n1 1 a A G\n1 2 b A G,T\n1 3 c A G,T")
    expected = [[0.5, 1.25], [1, 0], [1, 2], [1, 2], [0, 0]]
    assert_array_equal(read_all(tmp_path / "a.pgen").genotypes, expected)


def test_bgen_probabilities_as_the_bgen_package_reads_them():
    probabilities = np.loadtxt(REFERENCE / "probabilities.txt").reshape(6, 22, 6)
    copies = np.array([[0, 1, 2, 0, 1, 0], [0, 0, 0, 1, 1, 2]])
    expected = np.einsum("vsg,ag->vas", probabilities, copies).reshape(12, 22)
    assert_allclose(read_all(REFERENCE / "probabilities.bgen").genotypes, expected, atol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_sex_chromosomes(tmp_path, name):
    sex = [1, 1, 1, 1, 2, 2]
    females = [(0, 1), (1, 1)]
    diploid, haploid = [(0, 1), (0, 0), (0, 1), (1, 1)], [(0,), (1,), (1,), (0,)]
    sites = [
        Site("X", 100_000, ["A", "G"], diploid + females),
        Site("X", 100_001, ["A", "G"], [(0, 0)] * 4 + females),
        Site("X", 2_750_000, ["A", "G"], diploid + females),  # pseudoautosomal in GRCh38 alone
        Site("X", 50_000_000, ["A", "G"], haploid + females),
        Site("X", 155_000_000, ["A", "G"], haploid + females),  # and this in GRCh37 alone
        Site("Y", 5_000_000, ["A", "G"], [*haploid, (0,), (None,)]),
        Site("MT", 100, ["A", "G"], [*haploid, (1,), (0,)]),
    ]
    expected = expected_counts(sites)
    expected[5, 4] = -9
    block = read_all(write_sites(tmp_path / name, sites), sex=sex)
    assert_array_equal(block.genotypes, expected)
    assert_array_equal(block.haploid[:, 0], [0, 0, 0, 1, 1, 1, 1])
    assert_array_equal(block.haploid[:, 5], [0, 0, 0, 0, 0, 1, 1])


@pytest.mark.parametrize(("name", "warned"), [("a.bed", True), ("a.vcf", False)])
def test_x_without_sex_or_haploid_calls_warns(tmp_path, caplog, name, warned):
    read_all(write_sites(tmp_path / name, [Site("X", 9_000_000, ["A", "G"], [(1,), (0, 1)])]))
    assert ("sex_column" in caplog.text) == warned


@pytest.mark.parametrize("name", ["ref_first.bgen", "DS.vcf", "GP.vcf", "DS.bcf"])
def test_assoc_gives_the_same_table_from_every_format(tmp_path, name):
    phenotypes = tmp_path / "phenotypes.tsv"
    trait = np.random.default_rng(0).normal(size=22)
    pl.DataFrame({"IID": sample_ids(22), "y": trait}).write_csv(phenotypes, separator="\t")

    def table(source):
        out = tmp_path / f"{source}.tsv.gz"
        metalloy.assoc(REFERENCE / source, phenotypes, "y", out, model="linear", min_mac=1)
        return scan_table(out).collect()

    expected = table("dosages.pgen")
    assert expected["beta"].count() == 12
    assert expected["info"].min() < 0.9
    assert_frame_equal(table(name), expected, rel_tol=1e-3, abs_tol=1e-3)


def test_pseudoautosomal_names_join_x_and_stay_diploid(tmp_path):
    calls = [(0, 0), (1, 1)]
    sites = [Site("23", 9_000_000, ["A", "G"], calls), Site("25", 5, ["A", "G"], calls)]
    path = write_bed(tmp_path / "a.bed", sites, sex=[1, 2])
    assert open_genotypes(path).catalogue()[:, :2].rows() == [("X", 5), ("X", 9_000_000)]
    assert_array_equal(read_all(path).haploid, [[0, 0], [1, 0]])
    assert_array_equal(read_all(path, sex=[0, 1]).haploid, [[0, 0], [1, 1]])


@pytest.mark.parametrize("ref_last", [False, True])
def test_the_doubt_about_plink2s_allele_order_is_logged_once(ref_last, caplog):
    with caplog.at_level("INFO"):
        open_genotypes(REFERENCE / "ref_last.bgen", ref_last=ref_last).catalogue()
    assert caplog.text.count("--bgen-ref-last") == (not ref_last)
