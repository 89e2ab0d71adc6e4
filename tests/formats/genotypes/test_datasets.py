"""Lists and patterns, companion files, the stored catalogue, and cohorts' own file sets."""

import resource
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

from metalloy import InputError
from metalloy.formats.genotypes import (
    catalogue,
    columns,
    genotype_paths,
    input_files,
    open_genotypes,
    records,
    scan_catalogue,
    write_catalogue,
    write_genotypes,
)
from tests.support.genotypes import (
    expected_counts,
    random_sites,
    read_all,
    record,
    sample_ids,
    vcf_lines,
    write_bed,
    write_bgen,
    write_sites,
    write_vcf,
)

REFERENCE = Path(__file__).parents[3] / "scripts" / "reference" / "genotypes"


def test_a_pattern_finds_chromosomes_only_and_reports_gaps(tmp_path, caplog):
    folder = tmp_path / "a [b]"
    for name in ("X", "10", "8", "all", "8_old"):
        (folder / name).mkdir(parents=True)
        (folder / name / f"chr{name}.vcf").touch()
    found = genotype_paths(folder / "{chrom}" / "chr{chrom}.vcf")
    assert [path.name for path in found] == ["chr8.vcf", "chr10.vcf", "chrX.vcf"]
    assert "no file for chromosome 9" in caplog.text


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.bed", "a.bed"], "listed twice"),
        (["b.bed"], "no such genotype file"),
        (["a.bim"], "does not tell the genotype format"),
        (["c{chrom}.bed"], "no file matches"),
        (["a.bed"], r"a\.fam: no such file"),
        ([], "empty"),
    ],
)
def test_wrong_paths(tmp_path, names, message):
    write_bed(tmp_path / "a.bed", random_sites(1, 2)).with_suffix(".fam").unlink()
    with pytest.raises(InputError, match=message):
        input_files([tmp_path / name for name in names])


def test_files_of_a_list_are_joined_by_id(tmp_path):
    second, first = random_sites(4, 3, 1, chromosome="chr2"), random_sites(3, 3, 2)
    paths = [
        write_bed(tmp_path / "a.bed", second, ["a", "b", "c"]),
        write_vcf(tmp_path / "b.vcf", vcf_lines(first), ["d", "c", "a"]),
    ]
    assert open_genotypes(paths).samples["IID"].to_list() == ["a", "b", "c", "d"]
    expected = np.full((7, 4), -9)
    expected[:3, [3, 2, 0]], expected[3:, :3] = expected_counts(first), expected_counts(second)
    assert_array_equal(read_all(paths).genotypes, expected)
    assert_array_equal(read_all(paths, [3]).genotypes, expected[:, [3]])
    write_vcf(paths[1], vcf_lines(first), ["x", "y", "z"])
    with pytest.raises(InputError, match="shares no sample"):
        open_genotypes(paths)


def test_a_repeated_id(tmp_path):
    with pytest.raises(InputError, match="sample a is listed more than once"):
        open_genotypes(write_bed(tmp_path / "a.bed", random_sites(1, 3), ["a", "b", "a"]))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: " " + text.replace("\t", "   ").replace("\n", " \n\n "),
        lambda text: text.rstrip().replace("\t100\t", "\t1e+02\t"),
    ],
)
def test_bim_and_fam_as_people_save_them(tmp_path, save):
    path = write_bed(tmp_path / "a.bed", random_sites(5, 3))
    clean = open_genotypes(path)
    expected = clean.catalogue()
    for companion in input_files(path)[1:]:
        companion.write_text(save(companion.read_text()))
    assert_frame_equal(open_genotypes(path).catalogue(), expected)
    assert_frame_equal(open_genotypes(path).samples, clean.samples)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("v120", "v 120", "line 3: expected 6 columns"),
        ("120\tG", "120\tG,T", "v120 has several ALT alleles"),
        ("v120\t", "", "line 3: expected 6 columns"),
        ("\t120", "\t12.5", "line 3: '12.5' is not a position"),
        ("1\tv120\t0\t120\tG\tA\n", "", "holds 5 variants of 3 samples, but a.bim lists 4"),
    ],
)
def test_a_wrong_bim(tmp_path, old, new, message):
    bim = write_bed(tmp_path / "a.bed", random_sites(5, 3)).with_suffix(".bim")
    bim.write_text(bim.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_all(tmp_path / "a.bed")


def test_bgen_sample_files(tmp_path):
    path = write_bgen(tmp_path / "a.bgen", random_sites(2, 2), with_ids=False)
    with pytest.raises(InputError, match="holds no sample IDs"):
        open_genotypes(path)
    (tmp_path / "all.sample").write_text("ID sex\n0 D\n1e5 F\n007 male\n")
    samples = open_genotypes(path, sample_file=tmp_path / "all.sample").samples
    assert samples.rows() == [(None, "1e5", 2), (None, "007", 1)]
    write_bgen(path, random_sites(2, 2))
    for rows, message in [("f 001 0\nf 000 0\n", "another order"), ("f 000 0\n", "lists 1 ")]:
        path.with_suffix(".sample").write_text("ID_1 ID_2 missing\n0 0 0\n" + rows)
        with pytest.raises(InputError, match=message):
            open_genotypes(path)


@pytest.mark.parametrize("rows_in_memory", [1_000, 10**6])
def test_the_stored_catalogue_is_sorted_however_it_was_spilled(
    tmp_path, monkeypatch, rows_in_memory
):
    monkeypatch.setattr(catalogue, "_ROWS_IN_MEMORY", rows_in_memory)
    monkeypatch.setattr(columns, "_BYTES_PER_BATCH", 10_000)
    sites = random_sites(2_000, 2, chromosome="10") + random_sites(2_000, 2, 1, 3, "2")[::-1]
    data = open_genotypes(write_bed(tmp_path / "a.bed", sites))
    count = write_catalogue(data, tmp_path / "out" / "catalogue")
    stored = scan_catalogue(tmp_path / "out" / "catalogue").collect()
    assert_frame_equal(stored, data.catalogue())
    assert count == data.estimated_variants()
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["catalogue"]
    in_order = sites[:1_999:-1] + sites[:2_000]
    assert_array_equal(data.reader().read(stored).genotypes, expected_counts(in_order))


@pytest.mark.parametrize("name", ["a.vcf", "a.vcf.gz", "a.bcf", "a.bgen"])
def test_a_chunk_reads_nothing_before_its_variants(tmp_path, name, monkeypatch):
    monkeypatch.setattr(records, "_SAMPLE_SIZE", 100_000)
    sites = random_sites(4, 1_000) * 50
    path = write_sites(tmp_path / name, sites)
    data = open_genotypes(path)
    assert 100 < data.estimated_variants() < 400
    last = data.catalogue().sort("offset").tail(2)
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size // 2))
    assert_array_equal(data.reader().read(last).genotypes, expected_counts(sites[-2:]))


@pytest.mark.parametrize("name", ["DS.vcf", "multiallelic.pgen"])
def test_a_cohorts_own_files_read_as_its_share_of_the_whole(tmp_path, name):
    data = open_genotypes(REFERENCE / name)
    cohorts = {tmp_path / "north.1": [0, 3, 4], tmp_path / "south": [21, 6, 7, 1]}
    for path, rows in zip(write_genotypes(data, cohorts, threads=2), cohorts.values(), strict=True):
        own = open_genotypes(path)
        assert own.samples["IID"].to_list() == [sample_ids(22)[row] for row in rows]
        assert_frame_equal(own.catalogue()[:, :5], data.catalogue()[:, :5])
        expected = read_all(REFERENCE / name, rows)
        assert_allclose(read_all(path).genotypes, expected.genotypes, atol=2**-14)
        assert_array_equal(read_all(path).haploid, expected.haploid)
    assert len(list(tmp_path.iterdir())) == 6


def test_bad_input_leaves_no_cohort_files(tmp_path):
    path = write_vcf(tmp_path / "a.vcf", [record("0/0 0/7")])
    with pytest.raises(InputError, match="GT is not a call"):
        write_genotypes(open_genotypes(path), {tmp_path / "out" / "a": [0, 1]})
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.filterwarnings("ignore:Exception ignored in.*PgenWriter")
@pytest.mark.parametrize("room", [100, 20_000])
def test_no_room_for_a_cohorts_files(tmp_path, room):
    data = open_genotypes(write_bed(tmp_path / "a.bed", random_sites(60, 2_000)))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot be written"):
            write_genotypes(data, {tmp_path / "out" / "a": range(2_000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list((tmp_path / "out").iterdir())
