"""Ordinary summary files that other tools get wrong."""

import gzip
from itertools import chain

import numpy as np
import polars as pl
import pyarrow
import pytest
from scipy.stats import norm

from metalloy import InputError
from metalloy.formats import bgzf
from tests.support.summaries import (
    IS_PALINDROME,
    assert_same,
    cohorts,
    complemented,
    run,
    swapped,
    table,
)

ALLELES = pl.col("EA", "NEA")
EVERY_THIRD = pl.int_range(pl.len()) % 3 == 0
A, B, C = cohorts()


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return run(tmp_path_factory.mktemp("clean"), A, B, C).meta


RESPELLINGS = {
    "swapped": lambda f: swapped(f, EVERY_THIRD),
    "other strand": complemented,
    "both": lambda f: complemented(swapped(f, EVERY_THIRD)),
    "mixed strands": lambda f: complemented(f, EVERY_THIRD),
    "lower case": lambda f: f.with_columns(ALLELES.str.to_lowercase()),
    "numbered": lambda f: f.with_columns(ALLELES.replace(list("ACGT"), list("1234"))),
    "chr1": lambda f: f.with_columns(CHR="chr" + pl.col("CHR")),
    "01 and 23": lambda f: f.with_columns(pl.col("CHR").replace({"1": "01", "X": "23"})),
    "1e+05": lambda f: f.with_columns(BP=pl.Series([f"{bp:.2e}" for bp in f["BP"]])),
    "unsorted": lambda f: f.sample(fraction=1, shuffle=True, seed=1),
    "no positions": lambda f: f.drop("CHR", "BP"),
    "some positions": lambda f: f.with_columns(BP=pl.when(EVERY_THIRD).then("BP")),
    "no IDs": lambda f: f.with_columns(SNP=pl.lit(".")),
    "IDs for positions": lambda f: f.with_columns(SNP=pl.format("chr{}:{}", "CHR", "BP")).drop(
        "CHR", "BP"
    ),
    "no other allele": lambda f: swapped(f, EVERY_THIRD).drop("NEA"),
    "no other allele or strand": lambda f: complemented(f, EVERY_THIRD).drop("NEA"),
    "strand column": lambda f: complemented(f, EVERY_THIRD).with_columns(
        STRAND=pl.when(EVERY_THIRD).then(pl.lit("-")).otherwise(pl.lit("+"))
    ),
    "odds ratio with limits": lambda f: f.with_columns(
        OR=pl.col("BETA").exp(),
        L95=(pl.col("BETA") - norm.isf(0.025) * pl.col("SE")).exp(),
        U95=(pl.col("BETA") + norm.isf(0.025) * pl.col("SE")).exp(),
    ).drop("BETA", "SE", "P"),
    "P for SE": lambda f: f.drop("SE"),
    "empty SE": lambda f: f.with_columns(SE=None),
    "Z for SE": lambda f: f.with_columns(Z=pl.col("BETA") / pl.col("SE")).drop("SE", "P"),
    "repeated rows": lambda f: pl.concat([f, f.head(9), swapped(f.tail(9))]),
}


@pytest.mark.parametrize("change", RESPELLINGS)
def test_another_spelling_of_a_file_gives_the_same_result(tmp_path, clean, change):
    # Only what the first file has too, since that one gives each variant its name and alleles.
    shared = pl.col("SNP").is_in(A["SNP"].implode())
    result = run(tmp_path, A, RESPELLINGS[change](B.filter(shared)), C)
    in_first = pl.col("marker").is_in(A["SNP"].implode())
    assert_same(result.meta.filter(in_first), clean.filter(in_first))


@pytest.mark.parametrize("seed", range(6))
def test_results_survive_any_swaps_strands_and_orders(tmp_path, seed):
    rng = np.random.default_rng(seed)
    frames = cohorts(5, seed=seed, absent=0)
    expected = run(tmp_path, *frames).meta
    shares = rng.permutation([0, 0, 1, 1, 0.4])
    changed = [
        complemented(swapped(f, rng.random(len(f)) < 0.5), rng.random(len(f)) < share)
        .with_columns(pl.col("EAF").round(3))
        .sample(fraction=1, shuffle=True, seed=seed)
        for f, share in zip(frames, shares, strict=True)
    ]
    result = run(tmp_path, *[changed[k] for k in rng.permutation(5)]).meta
    same = (result["effect_allele_frequency"] > 0.5) == (expected["effect_allele_frequency"] > 0.5)
    assert np.allclose(result["beta"] * (2 * same.to_numpy() - 1), expected["beta"])
    for name in ("standard_error", "q", "p_value", "n_cohorts"):
        assert np.allclose(result[name], expected[name])


def test_a_file_on_the_other_strand_is_flipped_also_where_it_comes_first(tmp_path, clean):
    result = run(tmp_path, A, complemented(B), C)
    assert_same(result.meta, clean)
    assert [c["strand"] for c in result.facts["cohorts"]] == ["same", "flipped", "same"]
    assert result.audit["action"].to_list() == ["strand_flipped"] * len(B)
    assert result.audit["effect_allele"].to_list() == complemented(B)["EA"].to_list()


@pytest.mark.parametrize("place", [0, 1])
def test_only_the_mixed_file_loses_its_balanced_palindromes(tmp_path, place):
    frames = cohorts(absent=0, maf=0.5)
    expected = run(tmp_path, *frames).meta
    balanced = frames[0].filter(IS_PALINDROME, pl.col("EAF").is_between(0.4, 0.6))["SNP"]
    frames[place] = complemented(frames[place], EVERY_THIRD)
    result = run(tmp_path, *frames)
    dropped = result.audit.filter(action="dropped")
    assert dropped["marker"].to_list() == balanced.to_list() != []
    assert set(dropped.select("cohort", "reason").rows()) == {("abc"[place], "ambiguous_strand")}
    others = ~pl.col("marker").is_in(balanced.implode())
    assert_same(result.meta.filter(others), expected.filter(others))


def test_a_palindrome_follows_its_file_and_a_contrary_frequency_is_flagged(tmp_path):
    first = table(
        "rs1 1 10 A G .2 99 .1 .1 NA", "rs2 1 20 A T .1 99 .3 .1 NA", "rs3 1 30 C G .5 99 .3 .1 NA"
    )
    second = table(
        "rs1 1 10 A G .2 99 .2 .1 NA", "rs2 1 20 A T .9 99 .1 .1 NA", "rs3 1 30 G C .5 99 -.1 .1 NA"
    )
    meta = run(tmp_path, first, second).meta
    assert meta["beta"].to_list() == pytest.approx([0.15, 0.2, 0.2])
    assert meta["flags"].to_list() == [None, "frequency_mismatch", None]


def test_indels_are_never_complemented(tmp_path):
    first = table("v 1 10 T TA .2 99 .1 .1 NA", "w 1 20 ct c .2 99 .1 .1 NA")
    second = table("v 1 10 A TA .2 99 .3 .1 NA", "w 1 20 C CT .8 99 -.3 .1 NA")
    meta = run(tmp_path, first, second).meta
    assert meta.select("effect_allele", "other_allele", "beta", "direction").rows() == [
        ("T", "TA", 0.1, "+?"),
        ("A", "TA", 0.3, "?+"),
        ("CT", "C", 0.2, "++"),
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_an_insertion_and_a_deletion_at_one_position_match_by_order(tmp_path, order):
    both = table("ins 1 10 TG T .2 99 .1 .1 NA", "del 1 10 T TG .3 99 .5 .1 NA")
    one = table("del 1 10 T TG .3 99 .7 .1 NA")
    result = run(tmp_path, *[both, one][::order])
    assert (result.row("ins")["beta"], result.row("del")["beta"]) == (0.1, 0.6)


def test_the_order_of_plink2_indels_is_that_of_ref_and_alt(tmp_path):
    header = "#CHROM POS ID REF ALT A1 OBS_CT BETA SE"
    plink = table("1 10 ins T TG TG 99 .1 .1", "1 10 del TG T TG 99 -.5 .1", header=header)
    result = run(tmp_path, table("del 1 10 T TG .3 99 .7 .1 NA"), plink)
    assert (result.row("ins")["beta"], result.row("del")["beta"]) == (0.1, 0.6)


def test_identity_is_position_and_alleles_not_the_id(tmp_path):
    first = table(
        "rs1 1 10 C A .2 99 .1 .1 NA", "rs1 1 10 G A .1 99 .5 .1 NA", ". 1 20 C A .1 99 1 .1 NA"
    )
    second = table("1:10 1 10 A G .9 99 -.7 .1 NA", "rs2 1 20 C A .1 99 2 .1 NA")
    meta = run(tmp_path, first, second).meta
    assert meta.select("marker", "effect_allele", "beta").rows() == [
        ("rs1", "C", 0.1),
        ("rs1", "G", 0.6),
        ("rs2", "C", 1.5),
    ]


def test_rows_without_a_position_need_an_id_that_has_one_place(tmp_path):
    first = table("rs1 1 10 C A .2 99 .1 .1 NA", "rs1 2 10 C A .2 99 .1 .1 NA")
    rows = ("rs1 C A .3 .1", ". C A .3 .1", "rs9 C A .4 .1")
    result = run(tmp_path, first, table(*rows, header="SNP EA NEA BETA SE"))
    assert result.reasons() == {"rs1": "ambiguous_marker", ".": "no_position_or_marker"}
    assert result.meta.select("chromosome", "marker").row(-1) == (None, "rs9")


def test_a_missing_other_allele_is_only_taken_when_there_is_one_choice(tmp_path):
    sites = ("{} 1 {} C A .2 99 .1 .1 NA", "{} 1 {} G A .1 99 .5 .1 NA")
    second = table(*(site.format(v, bp) for v, bp in (("x", 10), ("y", 20)) for site in sites))
    first = table(
        "x 1 10 A .3 .1", "y 1 20 G .7 .1", "z 1 30 T .9 .1", header="SNP CHR BP EA BETA SE"
    )
    result = run(tmp_path, first, second)
    assert result.reasons() == {"x": "other_allele_unknown"}
    assert result.meta.select("effect_allele", "other_allele", "beta").rows()[-2:] == [
        ("G", "A", 0.6),
        ("T", None, 0.9),
    ]


def test_alleles_that_are_not_bases_match_only_their_like(tmp_path):
    rows = ("a 1 10 d D .2 99 {} .1 NA", "b 1 20 1 2 .2 99 {} .1 NA", "c 1 30 - AT .2 99 {} .1 NA")
    first = table(*(row.format(0.1) for row in rows))
    second = table("a 1 10 D d .8 99 -.3 .1 NA", "b 1 20 A C .2 99 .3 .1 NA", rows[2].format(0.3))
    meta = run(tmp_path, first, second).meta
    assert meta.select("effect_allele", "beta").rows() == [
        ("d", 0.2),
        ("1", 0.1),
        ("A", 0.3),
        ("-", 0.2),
    ]


@pytest.mark.parametrize("ids", ["kept", "none"])
def test_files_on_different_builds_are_refused(tmp_path, ids):
    lifted = B.with_columns(pl.col("BP") + 777 * (pl.int_range(pl.len()) > 1))
    lifted = lifted if ids == "kept" else lifted.drop("SNP")
    with pytest.raises(InputError, match="a and b seem to be on different genome builds"):
        run(tmp_path, A, lifted, C)
    assert not list(tmp_path.glob("*meta*"))
    assert run(tmp_path, A, lifted, check_builds=False).meta.height > 200


def test_a_file_on_another_build_can_be_matched_by_id(tmp_path, clean):
    lifted = B.filter(pl.col("SNP").is_in(A["SNP"].implode())).with_columns(pl.col("BP") + 777)
    result = run(tmp_path, A, lifted, each={"b": {"columns": "base_pair_location="}})
    assert result.meta["n_cohorts"].sum() == len(A) + len(lifted)
    assert result.meta["base_pair_location"].to_list() == A["BP"].to_list()


def test_files_for_different_regions_are_not_taken_for_different_builds(tmp_path):
    first, second = cohorts(2, variants=800, absent=0)
    assert run(tmp_path, first.head(300), second.tail(500)).meta.height == 800


def test_unusable_rows_are_dropped_with_their_reason(tmp_path):
    cells = {
        "missing_effect": [
            "A G .2 99 NA .1",
            "A G .2 99 nan .1",
            "A G .2 99 inf .1",
            "A G .2 99 -1e999 .1",
        ],
        "invalid_standard_error": [
            "A G .2 99 .1 NA",
            "A G .2 99 .1 0",
            "A G .2 99 .1 -.1",
            "A G .2 99 .1 Inf",
        ],
        "invalid_alleles": ["A A .2 99 .1 .1", ". G .2 99 .1 .1"],
        "multiallelic": ["A G,T .2 99 .1 .1"],
    }
    expected = {f"{reason}{i}": reason for reason, own in cells.items() for i in range(len(own))}
    bad = [
        f"{name} 1 {bp} {row} .3"
        for bp, (name, row) in enumerate(zip(expected, chain(*cells.values()), strict=True), 2)
    ]
    result = run(tmp_path, table("ok 1 1 A G .2 99 .1 .1 .3", *bad))
    assert result.reasons() == expected
    assert result.meta["marker"].to_list() == ["ok"]


def test_frequencies_that_are_missing_or_minor_stay_out_of_the_mean(tmp_path):
    minor = table("v 1 10 A G .3 5000 .4 .1", header="SNP CHR BP EA NEA MAF N BETA SE")
    known = [table(f"v 1 10 A G {rest} .1 NA") for rest in (".6 100 .1", "NA 900 .2", ".8 300 .3")]
    row = run(tmp_path, *known, minor).row("v")
    assert (row["effect_allele_frequency"], row["n_cohorts"]) == (0.75, 4)


def test_the_strongest_signals_are_kept_exactly(tmp_path):
    first = table("v 1 10 A G .2 99 .7 .01 0", "w 1 20 A G .2 99 2 .01 1e-8688")
    second = table(
        "w 1 20 A G 2 1E-8688",
        "x 1 30 A G 1 0",
        "y 1 40 A G 1 0.0000",
        header="SNP CHR BP EA NEA BETA P",
    )
    assert run(tmp_path, first).row("v")["neg_log_10_p_value"] == pytest.approx(
        -(norm.logsf(70) + np.log(2)) / np.log(10)
    )
    derived = run(tmp_path, second).meta["neg_log_10_p_value"]
    assert derived.to_list() == pytest.approx([8688, 323.306, -np.log10(5e-5)], rel=1e-5)


@pytest.mark.parametrize("form", ["Z", "direction", "signed P"])
def test_test_statistics_alone_are_weighted_by_sample_size(tmp_path, form):
    sign = pl.col("BETA").sign()
    columns = {
        "Z": {"Z": pl.col("BETA") / pl.col("SE"), "P": None},
        "direction": {"Direction": pl.when(sign > 0).then(pl.lit("+")).otherwise(pl.lit("-"))},
        "signed P": {"P": sign * pl.col("P")},
    }
    bare = B.with_columns(**columns[form]).drop("BETA", "SE")
    each = {"b": {"columns": "sign=P"}} if form == "signed P" else {}
    with pytest.raises(InputError, match="--scheme sample_size"):
        run(tmp_path, A, bare, each=each)
    expected = run(tmp_path, A, B, scheme="sample_size").meta
    assert_same(run(tmp_path, A, bare, each=each, scheme="sample_size").meta, expected)


def test_covariate_rows_are_skipped_and_counted(tmp_path):
    covariate = A.with_columns(BETA=5.0, TEST=pl.lit("PC1"))
    result = run(tmp_path, pl.concat([A.with_columns(TEST=pl.lit("ADD")), covariate]).sort("BP"))
    assert result.facts["cohorts"][0]["dropped"] == {"other_test": len(A)}
    assert result.meta["beta"].to_list() == A["BETA"].to_list()


def test_a_repeated_row_counts_once_and_conflicting_rows_not_at_all(tmp_path):
    rows = ["same 1 10 A G .2 99 .1 .1 NA"] * 2 + [
        f"torn 1 20 A G .2 99 {b} .1 NA" for b in (1, 2, 3)
    ]
    result = run(tmp_path, table(*rows))
    assert result.meta.select("marker", "standard_error").rows() == [("same", 0.1)]
    assert result.facts["cohorts"][0]["dropped"] == {"duplicate": 1, "conflicting_duplicate": 3}


def test_the_same_file_twice_is_refused_under_any_name(tmp_path):
    with pytest.raises(InputError, match="are the same file"):
        run(tmp_path, A, B, gzip.compress(A.write_csv().encode()))
    with pytest.raises(InputError, match="are the same file"):
        run(tmp_path, A, B, A.sort("P"))
    (tmp_path / "link").symlink_to(tmp_path / "a")
    with pytest.raises(InputError, match="are the same file"):
        run(tmp_path, tmp_path / "a", tmp_path / "link")


@pytest.mark.parametrize("rows", [1, 2, 4])
def test_small_files_that_are_merely_alike_are_pooled(tmp_path, rows):
    first = A.filter(~IS_PALINDROME).head(rows)
    alike = (swapped(first), first.with_columns(SE=0.5), first.with_columns(-pl.col("BETA")))
    assert run(tmp_path, first, *alike).meta["n_cohorts"].to_list() == [4] * rows


def test_files_that_match_no_other_are_named(tmp_path, caplog):
    by_id = C.drop("CHR", "BP").with_columns(SNP="AX-" + pl.col("SNP"))
    with pytest.raises(InputError, match="c has no positions, and hardly any of its IDs"):
        run(tmp_path, A, B, by_id)
    assert run(tmp_path, A, B, by_id, check_builds=False).meta["n_cohorts"].max() == 2
    assert "Hardly any variant of c is" in caplog.text
    run(tmp_path, A.filter(CHR="1"), B.filter(CHR="2"))
    assert "Hardly any variant of a, b is" in caplog.text


def test_a_table_of_alleles_saves_files_whose_minor_alleles_differ(tmp_path, caplog):
    files = (A.drop("NEA"), swapped(B, EVERY_THIRD).drop("NEA"))
    assert "other_allele_unknown" in run(tmp_path, *files).facts["dropped"]
    assert "Supply it with --frequencies" in caplog.text
    cohorts(absent=0)[0].write_csv(tmp_path / "alleles.csv")
    assert not run(tmp_path, *files, frequencies=tmp_path / "alleles.csv").facts["dropped"]


def test_missing_empty_and_truncated_files_are_refused(tmp_path):
    text = B.write_csv(separator="\t").encode()
    whole_lines = text[: text.index(b"\n", len(text) // 2) + 1]
    damaged = {
        "no such file": [tmp_path / "absent"],
        "is empty": [b"", gzip.compress(b"")],
        "no rows after the header": [table()],
        "truncated": [
            whole_lines + b"rs1\t1\t10",
            whole_lines[:-12],
            gzip.compress(text)[:-300],
            b"".join(bgzf.compress(whole_lines)),
            pyarrow.compress(text, "zstd", asbytes=True)[:-300],
        ],
        "not UTF-8 text": [text.decode().encode("utf-16")],
    }
    for message, files in damaged.items():
        for file in files:
            with pytest.raises(InputError, match=message):
                run(tmp_path, A, file)
    assert not list(tmp_path.glob("*meta*"))


def test_linear_scale_effects_are_converted_with_the_case_fraction(tmp_path, caplog):
    header = "SNP CHR BP GENPOS ALLELE1 ALLELE0 A1FREQ F_MISS BETA SE P_BOLT_LMM_INF"
    bolt = table("v 1 10 0 A G .2 0 .018 .009 4.6E-02", header=header)
    logistic = table("v 1 10 A G 1.5 .1", header="SNP CHR BP EA NEA OR SE")
    row = run(tmp_path, bolt, each={"a": {"case_fraction": 0.1, "n": 1000}}).row("v")
    assert [row[n] for n in ("beta", "standard_error", "n_cases", "n_effective")] == [
        0.2,
        0.1,
        100,
        360,
    ]
    assert (
        run(tmp_path, logistic, each={"a": {"case_fraction": 0.1}}).row("v")["standard_error"]
        == 0.1
    )
    run(tmp_path, bolt, table("v 1 10 A G .5 NA .1", header="SNP CHR BP EA NEA BETA OR SE"))
    assert "--case-fraction" not in caplog.text
    run(tmp_path, bolt, logistic)
    assert "--case-fraction a=SHARE" in caplog.text


def test_p_that_disagrees_with_the_standard_error_is_reported_and_can_be_followed(tmp_path, caplog):
    wide = A.with_columns(pl.col("SE") * 2)
    result = run(tmp_path, wide, B)
    shares = [cohort["p_disagreement"] for cohort in result.facts["cohorts"]]
    assert shares[0] > 0.5
    assert shares[1] == 0
    assert "a: P disagrees" in caplog.text
    followed = run(tmp_path, wide, each={"a": {"se_from_p": True}})
    assert np.allclose(followed.meta["standard_error"], A["SE"])


def test_a_reversed_or_rescaled_cohort_is_mended_by_its_settings(tmp_path, clean):
    wrong = B.with_columns(pl.col("BETA") * -18, pl.col("SE") * 18)
    each = {"b": {"flip": True, "rescale": 1 / 18}, "d": {"exclude": True}}
    result = run(tmp_path, A, wrong, C, tmp_path / "never read", each=each)
    assert_same(result.meta, clean)
    assert result.facts["excluded"] == ["d"]


def test_a_run_split_by_chromosome_gives_the_same_statistics(tmp_path, clean):
    parts = [
        run(tmp_path, *(frame.filter(CHR=name) for frame in (A, B, C))).meta
        for name in ("1", "2", "10", "X")
    ]
    assert_same(pl.concat(parts), clean, ignore=())
    for (name,), part in B.group_by("CHR"):
        part.write_csv(tmp_path / f"b.chr{name}.csv")
    assert_same(run(tmp_path, A, tmp_path / "b.chr{chrom}.csv", C).meta, clean, ignore=())


def test_further_outputs_change_no_statistic(tmp_path, clean):
    each = {name: {"group": group} for name, group in zip("abc", "xxy", strict=True)}
    result = run(tmp_path, A, B, C, each=each, re2=True, leave_one_out=True)
    assert result.meta.select(clean.columns).equals(clean)


def test_a_missing_chromosome_may_be_written_as_a_float(tmp_path):
    placed, unplaced = (table(f"rs1 {name} 100 A G 0.3 900 0.1 0.1 0.3") for name in ("1.0", "0.0"))
    meta = run(tmp_path, placed, unplaced.replace("0.1\t0.1", "0.2\t0.2")).meta
    assert meta.select("chromosome", "direction").rows() == [("1", "++")]
