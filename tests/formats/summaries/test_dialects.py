"""Other tools' files, and tables as users save them."""

import gzip
import logging
import re
from pathlib import Path

import polars as pl
import pyarrow
import pytest

from metalloy import InputError
from metalloy.formats import bgzf
from tests.support.summaries import assert_same, cohorts, run, table

SSF = "chromosome base_pair_location effect_allele other_allele"
# A dialect's name, then a file. Its first row is rs1 with the effect allele A at frequency 0.2,
# beta 0.5 and SE 0.25, as far as the tool says. Any second row is marked as failed.
FILES = Path(__file__).with_name("dialects.txt").read_text().strip().split("\n\n")


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.split()[0])
def test_each_dialect_is_recognised_and_read(tmp_path, file):
    dialect, *lines = file.splitlines()
    header, *rows = (line for line in lines if not line.startswith("##"))
    result = run(tmp_path, table(*lines[1:], header=lines[0]))
    (row,), (cohort,) = result.meta.to_dicts(), result.facts["cohorts"]
    assert cohort["dialect"] == dialect
    assert cohort["dropped"] == ({"failed_fit": 1} if len(rows) > 1 else {})
    assert not cohort["p_disagreement"]
    assert (row["chromosome"], row["base_pair_location"], row["marker"]) == ("1", 9, "rs1")
    assert (row["effect_allele"], row["other_allele"]) == (
        "A",
        None if dialect == "plink1" else "G",
    )
    assert (row["beta"], row["standard_error"]) == pytest.approx((0.5, 0.25))
    has_frequency = re.search("AF|FRQ|FREQ", header.upper() + rows[0])
    assert row["effect_allele_frequency"] == (0.2 if has_frequency else None)
    assert row["n"] in (100, None)


def test_chromosome_25_is_mitochondrial_only_in_gwas_ssf(tmp_path):
    files = (
        table(f"25 9 A G {b} .1", header=f"{h} beta se") for b, h in ((1, SSF), (2, "chr bp ea oa"))
    )
    assert run(tmp_path, *files).meta.select("chromosome", "beta").rows() == [("X", 2), ("MT", 1)]


def test_public_files_read_as_their_sources_say(tmp_path, shared_data):
    folder = shared_data / "sumstats"
    listed = pl.read_csv(
        folder / "expected.tsv", separator="\t", null_values="NA", infer_schema=False
    )
    refused = {
        "nfgwas_interaction_Y1.regenie": "Choose ADD-CONDTL",
        "test.snptest": "nothing to pool",
        "mouse_hs1940_lrt.assoc.txt": "nothing to pool",
        "metal_test09_samplesize_positions.tbl": "--scheme sample_size",
    }
    # These have rows without a standard error, but with what it can be derived from.
    derived = {
        "plink_1_0_7.assoc.linear": 1,
        "ldsc_munge_test.daner": 9,
        "empty_stderr_GCST01.h.tsv": 2,
    }
    texts = {
        "chromosome": "chromosome",
        "effect_allele": "effect_allele",
        "other_allele": "other_allele",
    }
    numbers = {
        "position": "base_pair_location",
        "beta": "beta",
        "eaf": "effect_allele_frequency",
        "n": "n",
    }
    for expected in listed.iter_rows(named=True):
        path = folder / expected["file"]
        if path.name in refused:
            with pytest.raises(InputError, match=refused[path.name]):
                run(tmp_path, path)
            continue
        result = run(tmp_path, path)
        cohort = result.facts["cohorts"][0]
        assert cohort["rows"] == int(expected["data_rows"]), path
        assert cohort["pooled"] == derived.get(path.name, int(expected["usable_rows"])), path
        if expected["beta"] is None:
            assert expected["variant_id"] in result.reasons()
            continue
        row = result.meta.filter(marker=expected["variant_id"]).row(0, named=True)
        assert {name: row[ours] for name, ours in texts.items()} == {n: expected[n] for n in texts}
        for name, ours in (numbers | ({"se": "standard_error"} if expected["se"] else {})).items():
            assert row[ours] == (
                expected[name] and pytest.approx(float(expected[name]), rel=1e-5)
            ), path
        given = pl.read_parquet(tmp_path / "meta.estimates.parquet").filter(marker=row["marker"])
        assert 10 ** -given["neg_log_10_p_value"][0] == pytest.approx(
            float(expected["p"]), rel=1e-5
        )


def test_both_plink2_headers_give_the_same_result(tmp_path, shared_data):
    old, new = (run(tmp_path, path).meta for path in sorted(shared_data.glob("sumstats/plink2/*")))
    assert old.select("effect_allele", "other_allele").equals(
        new.select("effect_allele", "other_allele")
    )
    assert (old["beta"] - new["beta"]).abs().max() < 1e-4


(FRAME,) = cohorts(1, variants=40)
TEXT = FRAME.write_csv(separator="\t")
HEADER, BODY = TEXT.split("\n", 1)
SAVED = {
    "commas": TEXT.replace("\t", ","),
    "decimal commas": TEXT.replace("\t", ";").replace(".", ","),
    "quoted decimal commas": FRAME.write_csv(quote_style="always").replace(".", ","),
    "spaces": TEXT.replace("\t", " "),
    "padded": "  " + TEXT.replace("\t", "   ").replace("\n", " \n  "),
    "tabs and spaces": HEADER.replace("\t", " ") + "\n" + BODY,
    "stray spaces": TEXT.replace("\t", " \t "),
    "quotes": FRAME.with_columns(note=pl.lit('a, "b", c')).write_csv(quote_style="non_numeric"),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + TEXT,
    "title": "Results of 2024\n\n" + TEXT,
    "comments": "# made by\tsome tool\n" * 200 + TEXT + "# done\n",
    "empty rows": TEXT.replace("\n", "\n\n" + "\t" * 9 + "\n"),
    "empty columns": TEXT.replace("\n", "\t\t\n"),
    "names in words": FRAME.rename(
        {"EA": "Effect allele", "NEA": "Other allele", "SE": "Standard error", "P": "P value"}
    ).write_csv(separator="\t"),
    "lower case": HEADER.lower() + "\n" + BODY,
    "no last line end": TEXT.rstrip(),
    "R's row names": "".join(
        [f"{HEADER}\n", *(f'"{i + 1}"\t{row}\n' for i, row in enumerate(BODY.splitlines()))]
    ).replace("\t", " "),
    "header repeated": TEXT + HEADER + "\n",
    "gzip": gzip.compress(TEXT[:500].encode()) + gzip.compress(TEXT[500:].encode()),
    "bgzip": b"".join([*bgzf.compress(TEXT.encode()), bgzf.END_MARKER]),
    "zstd": pyarrow.compress(TEXT.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("way", SAVED)
def test_any_way_of_saving_gives_the_clean_result(tmp_path, way):
    assert_same(run(tmp_path, SAVED[way]).meta, run(tmp_path, TEXT).meta, ignore=())


def test_a_row_that_starts_with_a_missing_value_is_no_comment(tmp_path):
    assert run(tmp_path, table("#NA 1 9 A G .2 99 .5 .1 NA")).meta["beta"].to_list() == [0.5]


def test_bare_allele_headers_are_announced_and_can_be_set(tmp_path, caplog):
    bare = table("v 1 9 A G .5 .1", header="SNP CHR BP A1 A2 BETA SE")
    with caplog.at_level(logging.INFO, "metalloy"):
        assert run(tmp_path, bare).meta["effect_allele"][0] == "A"
    assert "effect_allele=A1, other_allele=A2" in caplog.text
    assert "taking A1 as the effect allele" in caplog.text
    meta = run(tmp_path, bare, each={"a": {"columns": "ea=a2"}}).meta
    assert meta.select("effect_allele", "other_allele").row(0) == ("G", "A")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            table("v A G .5 .1", header="SNP Allele1 Allele2 BETA SE"),
            "--columns effect_allele=HEADER",
        ),
        (table("v A G .5 .1 .2", header="SNP A1 A2 BETA SE AF2"), "but AF2 describes A2"),
        (table("v A G .5 .1 .2", header="SNP EA OA BETA SE beta"), "could each be the beta"),
        (
            table("A G .5 .1", header="EA OA BETA SE"),
            "a chromosome and a position, or a variant ID",
        ),
        (
            table("v 1 9 A G .2 99 .5 .1 NA", "", "w 1 9 A G .2 1,200 .5 .1 NA"),
            "line 4: N is '1,200'",
        ),
        (table("v 1 9 A G .2 99 .5 .1 NA", "w 1 9 A G .2 99 .5 .1"), "line 3: there are 9 cells"),
        (table("v 1 0.25 A G .2 99 .5 .1 NA"), "line 2: the position 0.25"),
        (table("v 1 9 A G .2 99 NA .1 NA"), r"nothing to pool \(1 missing_effect\)"),
        (FRAME.with_columns(Effect=pl.col("BETA").exp()).drop("BETA"), "like an odds ratio"),
        (cohorts(1, 300)[0].with_columns(pl.col("BETA").exp()), "BETA is always positive"),
        (FRAME.rename({"BETA": "OR"}), "OR is often negative"),
        (FRAME.with_columns(P=-pl.col("P").log10() + 0.3).drop("SE"), "neg_log_10_p_value=P"),
        (FRAME.head(5).with_columns(pl.col("EAF") * 100), "not per cent"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, text)


def test_odds_ratios_are_no_signs_for_sample_size_weighting(tmp_path):
    ratios = FRAME.with_columns(Effect=pl.col("BETA").exp()).drop("BETA")
    with pytest.raises(InputError, match="like an odds ratio"):
        run(tmp_path, ratios, scheme="sample_size")
    result = run(tmp_path, ratios, scheme="sample_size", each={"a": {"columns": "or=Effect"}})
    assert (result.meta["z"] < 0).sum() == (FRAME["BETA"] < 0).sum()


def test_frequencies_of_cases_and_controls_are_averaged(tmp_path):
    header = "ID A1 A2 FCAS FCON BETA SE NCAS NCON NEFFDIV2"
    row = run(tmp_path, table("v A G .4 .2 .5 .1 100 300 140", header=header)).row("v")
    assert (row["effect_allele_frequency"], row["n"], row["n_effective"]) == (0.25, 400, 280)


def test_ragged_rows_can_be_skipped_or_padded(tmp_path):
    text = table("v 1 8 A G .2 99 .5 .1 NA", "w 1 9 A G .2 99 .5 .1")
    assert run(tmp_path, text, each={"a": {"ragged": "skip"}}).reasons() == {"w": "ragged_row"}
    assert run(tmp_path, text, each={"a": {"ragged": "pad"}}).meta.height == 2
