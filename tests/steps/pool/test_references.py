"""Pooling with a reference genome or a table of reference frequencies."""

import polars as pl
import pytest

from metalloy import InputError
from tests.support.summaries import (
    IS_PALINDROME,
    assert_same,
    cohorts,
    complemented,
    run,
    swapped,
    table,
)

EVERY_THIRD = pl.int_range(pl.len()) % 3 == 0
FRAMES = [f.with_columns(pl.col("BP") // 100_000) for f in cohorts(absent=0)]


def write_genome(folder, **sequences):
    path = folder / "genome.fa"
    path.write_text("".join(f">{name}\n{bases}\n" for name, bases in sequences.items()))
    return path


@pytest.fixture
def genome(tmp_path):
    """Has every SNP's NEA as its base."""
    bases = "".join(FRAMES[0]["NEA"]).lower()
    return write_genome(tmp_path, **dict.fromkeys(("chr1", "chr2", "chr10", "chrX"), bases))


def test_a_genome_puts_results_on_its_strand_with_alt_as_the_effect_allele(tmp_path, genome):
    first, second, third = FRAMES
    expected = run(tmp_path, *FRAMES).meta
    files = (
        complemented(swapped(first)),
        complemented(second, EVERY_THIRD),
        swapped(third, EVERY_THIRD),
    )
    result = run(tmp_path, *files, reference=genome)
    assert [cohort["strand"] for cohort in result.facts["cohorts"]] == ["flipped", "mixed", "same"]
    assert_same(result.meta, expected)


def test_a_genome_of_another_build_or_species_is_refused(tmp_path, genome):
    with pytest.raises(InputError, match="different genome builds"):
        run(tmp_path, FRAMES[0].with_columns(pl.col("BP") + 1), reference=genome)
    with pytest.raises(InputError, match="none of the files' chromosomes"):
        run(tmp_path, FRAMES[0].with_columns(CHR=7), reference=genome)
    with pytest.raises(InputError, match="cannot be read as a reference genome"):
        run(tmp_path, FRAMES[0], reference=tmp_path / "absent.fa")


def test_a_genome_normalises_indels_and_tells_ref_from_alt(tmp_path):
    genome = write_genome(tmp_path, chr1="GGTCACACAGTTAGC")
    first = table(
        "del 1 7 A ACA .2 99 .1 .1 NA",
        "ins 1 12 T TCC .8 99 -.1 .1 NA",
        "no 1 14 AA A .2 99 1 .1 NA",
    )
    second = table(
        "del 1 2 GTC GTCAC .2 99 .3 .1 NA",
        "ins 1 12 TCCA TA .2 99 .3 .1 NA",
        "at 1 1 A T .2 99 1 .1 NA",
    )
    result = run(tmp_path, first, second, reference=genome)
    assert result.meta.select(
        "base_pair_location", "effect_allele", "other_allele", "beta"
    ).rows() == [
        (3, "T", "TCA", 0.2),
        (12, "TCC", "T", 0.2),
    ]
    assert result.reasons() == dict.fromkeys(("no", "at"), "reference_mismatch")


def test_reference_frequencies_place_palindromes_when_every_file_is_mixed(tmp_path):
    expected = run(tmp_path, *FRAMES).meta
    panel = FRAMES[0].select(CHROM="CHR", POS="BP", REF="NEA", ALT="EA", ALT_FREQS="EAF")
    extra = panel.head(5).with_columns(CHROM=pl.lit("3"))
    pl.concat([panel, extra]).write_csv(tmp_path / "panel.csv")
    mixed = [complemented(f, pl.int_range(pl.len()) % 3 == k) for k, f in enumerate(FRAMES)]
    result = run(tmp_path, *mixed, frequencies=tmp_path / "panel.csv")
    assert_same(result.meta, expected)
    placed = result.meta.filter(flags="strand_from_frequency")["marker"]
    assert placed.to_list() == FRAMES[0].filter(IS_PALINDROME)["SNP"].to_list()
    estimates = pl.read_parquet(tmp_path / "meta.estimates.parquet")
    assert (
        estimates["reference_frequency"] - estimates["effect_allele_frequency"]
    ).abs().max() < 1e-9


def test_reference_frequencies_supply_other_alleles_and_flag_contrary_files(tmp_path):
    (tmp_path / "panel").write_text(
        table("1 10 A G .1", "1 20 C T .1", header="CHROM POS REF ALT AF")
    )
    file = table("x 1 10 A .9 .1 .1", "y 1 20 T .9 .1 .1", header="SNP CHR BP EA EAF BETA SE")
    meta = run(tmp_path, file, frequencies=tmp_path / "panel").meta
    assert meta.select("effect_allele", "other_allele", "flags").rows() == [
        ("A", "G", "other_allele_inferred"),
        ("T", "C", "frequency_mismatch,other_allele_inferred"),
    ]
