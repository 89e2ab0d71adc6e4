"""Planted faults are found and pinned on the right cohort; clean consortia stay quiet."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from metalloy.report.checks import CHECKS, diagnose
from metalloy.report.evidence import gather_evidence
from metalloy.report.findings import accept
from metalloy.report.pooled import open_pooled
from tests.support.consortia import consortium, evidence_from, pooled

BETA, SE, FREQUENCY = pl.col("beta"), pl.col("standard_error"), pl.col("effect_allele_frequency")


def faults(tables, **options):
    findings = diagnose(evidence_from(tables, **options))
    assert len(findings) == len(tables) * len(CHECKS)
    return {(f.cohort, f.check): f.severity for f in findings if f.severity != "ok"}


def message(tables, cohort, check):
    findings = diagnose(evidence_from(tables))
    return next(f.message for f in findings if (f.cohort, f.check) == (cohort, check))


def altered(tables, name, *changes):
    return tables | {name: tables[name].with_columns(*changes)}


def with_z(table, z):
    return table.with_columns(beta=SE * z, p_value=2 * stats.norm.sf(abs(z)))


def z_of(table):
    return (table["beta"] / table["standard_error"]).to_numpy()


def test_clean_consortia_raise_no_error_and_at_most_five_warnings():
    found = []
    for seed in range(100):
        tables = consortium(
            seed,
            cohorts=(2, 3, 4, 6, 12)[seed % 5],
            variants=2000,
            signals=(0, 1, 8, 25)[seed % 4],
            binary=seed % 3 == 0,
            fst=(0.0, 0.15)[seed % 7 < 3],
        )
        found += [(seed, *fault) for fault in faults(tables).items()]
    assert [fault for fault in found if fault[-1] == "error"] == []
    assert len(found) <= 5, found


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("culprit", range(4))
def test_reversed_cohort_is_named_even_if_it_outweighs_the_rest(culprit, binary):
    tables = consortium(1, 4, binary=binary, sizes=[40_000, 6000, 5000, 8000], strength=14)
    name = f"cohort{culprit}"
    assert faults(altered(tables, name, -BETA)) == {(name, "sign"): "error"}


def test_two_reversed_cohorts_of_six_are_both_named():
    tables = consortium(2, 6, sizes=[5000] * 6, fst=0.1)
    tables = altered(altered(tables, "cohort1", -BETA), "cohort4", -BETA)
    assert faults(tables) == {("cohort1", "sign"): "error", ("cohort4", "sign"): "error"}
    assert "--flip cohort4" in message(tables, "cohort4", "sign")


def test_of_two_opposed_cohorts_neither_is_cleared():
    tables = altered(consortium(3, 2, sizes=[5000, 4000]), "cohort1", -BETA)
    assert faults(tables) == {("cohort0", "sign"): "error", ("cohort1", "sign"): "error"}
    assert "cannot tell which" in message(tables, "cohort0", "sign")


def test_one_opposed_region_is_not_conclusive():
    tables = consortium(4, 4, signals=1, strength=20, sizes=[5000] * 4)
    assert faults(altered(tables, "cohort2", -BETA)) == {("cohort2", "sign"): "warning"}


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("factor", [0.05, 0.35, 3, 18])
def test_another_unit_is_an_error_that_the_suggested_factor_mends(factor, binary):
    tables = consortium(5, 4, binary=binary, sizes=[9000, 5000, 20_000, 7000], strength=15)
    tables = altered(tables, "cohort2", BETA * factor, SE * factor)
    assert faults(tables) == {("cohort2", "scale"): "error"}
    mend = float(re.search(r"rescale: ([\d.]+)", message(tables, "cohort2", "scale"))[1])
    assert faults(altered(tables, "cohort2", BETA * mend, SE * mend)) == {}


@pytest.mark.parametrize(("factor", "severity"), [(2.5, "warning"), (10, "error")])
def test_without_signals_only_a_large_factor_is_conclusive(factor, severity):
    tables = altered(consortium(6, signals=0), "cohort3", BETA * factor, SE * factor)
    assert faults(tables) == {("cohort3", "scale"): severity}


def test_a_wrong_n_is_not_taken_for_another_unit():
    tables = altered(consortium(7, sizes=[5000] * 5), "cohort0", pl.col("n") * 30)
    assert faults(tables) == {("cohort0", "scale"): "warning"}


def test_reversed_and_rescaled_at_once():
    tables = altered(consortium(8, sizes=[5000] * 5), "cohort1", BETA * -0.1, SE * 0.1)
    assert faults(tables) == {("cohort1", "sign"): "error", ("cohort1", "scale"): "error"}


@pytest.mark.parametrize("without_cases", [1, 5])
def test_unknown_shares_of_cases_are_not_taken_for_units(without_cases):
    tables = consortium(9, binary=True)
    for name in list(tables)[:without_cases]:
        tables[name] = tables[name].drop("n_cases")
    assert {check for _, check in faults(tables)} <= {"p_value"}


def test_linear_model_betas_of_a_binary_trait_are_caught():
    tables = consortium(10, binary=True, sizes=[20_000] * 5)
    share = pl.col("n_cases") / pl.col("n")
    tables = altered(tables, "cohort0", BETA * share * (1 - share), SE * share * (1 - share))
    tables["cohort0"] = tables["cohort0"].drop("n_cases")
    assert faults(tables) == {("cohort0", "scale"): "error"}


@pytest.mark.parametrize(
    ("fits", "changes", "expected"),
    [
        ("logistic:t2d logistic:T2D logistic:t2d", {}, "ok ok ok"),
        ("logistic:t2d logistic:dm2 logistic:diabetes", {}, "ok ok ok"),
        ("logistic:t2d logistic:asthma logistic:t2d", {}, "ok warning ok"),
        ("logistic:t2d linear:t2d logistic:t2d", {}, "ok error ok"),
        ("logistic:t2d linear:t2d logistic:t2d", {"settings": {"rescale": 4}}, "ok ok ok"),
        ("logistic:t2d linear:t2d logistic:t2d", {"linear_scale": True}, "ok ok ok"),
        ("logistic:t2d linear:t2d logistic:t2d", {"by_sample_size": True}, "ok ok ok"),
        ("logistic:t2d linear:t2d logistic:t2d", {"source": {}}, "ok ok ok"),
        ("linear:bmi logistic:t2d", {}, "error error"),
        ("cox:t2d logistic:t2d cox:t2d", {}, "ok warning ok"),
    ],
)
def test_the_file_of_another_analysis_is_named(fits, changes, expected):
    """`changes` are those of the second cohort."""
    fitted = [dict(zip(("model", "trait"), fit.split(":"), strict=True)) for fit in fits.split()]
    evidence = evidence_from(consortium(0, len(fitted), variants=100))
    cohorts = [
        replace(cohort, source={"settings": settings})
        for cohort, settings in zip(evidence.cohorts, fitted, strict=True)
    ]
    cohorts[1] = replace(cohorts[1], **changes)
    outcomes = CHECKS["analysis"](replace(evidence, cohorts=cohorts))
    assert [severity for severity, _ in outcomes] == expected.split()


def severities(tables, folder, check):
    result = open_pooled(pooled(tables, folder))
    findings = diagnose(gather_evidence(result.rows, result.cohorts))
    return [finding.severity for finding in findings if finding.check == check]


@pytest.mark.parametrize(
    ("signals", "converted", "severity"),
    [(12, False, "error"), (12, True, "ok"), (0, False, "warning")],
)
def test_a_bolt_file_is_caught_although_it_has_no_n(tmp_path, signals, converted, severity):
    tables = consortium(10, 3, signals=signals, binary=True, sizes=[20_000] * 3)
    share = pl.col("n_cases") / pl.col("n")
    factor = 1 if converted else share * (1 - share)
    names = {"effect_allele": "ALLELE1", "other_allele": "ALLELE0", "p_value": "P_BOLT_LMM_INF"}
    bolt = tables["cohort0"].with_columns(BETA * factor, SE * factor).drop("n", "n_cases")
    found = severities(tables | {"cohort0": bolt.rename(names)}, tmp_path, "scale")
    assert found == [severity, "ok", "ok"]


def test_plink_1_on_x_beside_another_tool(tmp_path):
    on_x = pl.col("chromosome").replace("22", "X")
    tables = {name: table.with_columns(on_x) for name, table in consortium(4, 2, 500).items()}
    names = {"chromosome": "CHR", "marker": "SNP", "effect_allele": "A1", "n": "NMISS"}
    plink = tables["cohort0"].with_columns(TEST=pl.lit("ADD"), STAT=BETA / SE).rename(names)
    assert severities(tables | {"cohort0": plink}, tmp_path, "chromosomes") == ["warning", "ok"]


@pytest.mark.parametrize("factor", [1, 18, 1 / 18])
def test_another_unit_is_found_where_no_file_has_n_or_frequencies(factor):
    tables = consortium(11, 4, sizes=[500, 3000, 5000, 30_000], strength=14)
    tables = altered(tables, "cohort2", BETA * factor, SE * factor)
    bare = {name: table.drop("n", FREQUENCY) for name, table in tables.items()}
    assert faults(bare) == ({} if factor == 1 else {("cohort2", "scale"): "warning"})


def test_without_n_the_effects_alone_raise_a_warning():
    tables = altered(consortium(11, sizes=[5000] * 5), "cohort4", BETA * 18, SE * 18)
    tables["cohort4"] = tables["cohort4"].drop("n")
    assert faults(tables) == {("cohort4", "scale"): "warning"}


@pytest.mark.parametrize(
    "wrong",
    [
        1 - FREQUENCY,
        pl.min_horizontal(FREQUENCY, 1 - FREQUENCY),
        pl.when(pl.int_range(pl.len()) % 7 == 0).then(1 - FREQUENCY).otherwise(FREQUENCY),
    ],
    ids=["other allele", "minor allele", "one in seven"],
)
def test_frequencies_of_the_wrong_allele(wrong):
    tables = altered(consortium(12, 3), "cohort1", wrong.alias("effect_allele_frequency"))
    assert faults(tables) == {("cohort1", "frequency"): "warning"}


def test_a_reference_tells_which_of_two_cohorts_has_wrong_frequencies():
    tables = consortium(13, 2)
    for name in tables:
        tables = altered(tables, name, FREQUENCY.alias("reference_frequency"))
    tables = altered(tables, "cohort0", FREQUENCY.shuffle(seed=1))
    assert faults(tables) == {("cohort0", "frequency"): "warning"}


def test_p_values_of_another_variant():
    tables = altered(consortium(14), "cohort2", pl.col("p_value").shuffle(seed=1))
    assert faults(tables) == {("cohort2", "p_value"): "warning"}


def test_odds_ratios_read_as_betas():
    found = faults(altered(consortium(15, binary=True, signals=0), "cohort2", BETA.exp()))
    assert found[("cohort2", "p_value")] == "error"
    assert {cohort for cohort, _ in found} == {"cohort2"}


@pytest.mark.parametrize("inflation", [0.6, 1.4])
def test_inflation_and_deflation(inflation):
    tables = consortium(16, variants=6000, sizes=[5000] * 5)
    tables["cohort3"] = with_z(tables["cohort3"], z_of(tables["cohort3"]) * np.sqrt(inflation))
    assert faults(tables) == {("cohort3", "inflation"): "warning"}
    seen = re.match(r"Lambda is (\S+) \((\S+) per", message(tables, "cohort3", "inflation"))
    assert float(seen[1]) == pytest.approx(inflation, rel=0.1)
    assert float(seen[2]) == pytest.approx(1 + (float(seen[1]) - 1) / 5, abs=1e-3)


def test_a_polygenic_trait_is_neither_inflation_nor_overlap():
    tables = consortium(17, 3, variants=6000, signals=0, sizes=[200_000] * 3)
    shared = np.random.default_rng(0).normal(0, 0.7, 6000)
    for name, table in tables.items():
        index = table["marker"].str.slice(2).cast(int).to_numpy()
        tables[name] = with_z(table, z_of(table) + shared[index])
    assert faults(tables) == {}


def test_missing_and_short_chromosomes():
    tables = consortium(18)
    tables["cohort0"] = tables["cohort0"].filter(~pl.col("chromosome").is_in(["7", "21"]))
    tables["cohort4"] = tables["cohort4"][:-100]
    assert faults(tables) == {(f"cohort{k}", "chromosomes"): "warning" for k in (0, 4)}
    assert "no variant on chromosome 7 and 21" in message(tables, "cohort0", "chromosomes")


def test_a_sparser_cohort_lacks_nothing():
    tables = consortium(18, variants=6000)
    assert faults(tables | {"cohort0": tables["cohort0"].gather_every(5)}) == {}


def test_a_high_share_of_dropped_rows():
    dropped = {"cohort1": {"failed_fit": 900}, "cohort2": {"failed_fit": 30, "low_maf": 900}}
    assert faults(consortium(19), dropped=dropped) == {("cohort1", "dropped_rows"): "warning"}


@pytest.mark.parametrize(("correlation", "severity"), [(0.25, "warning"), (1.0, "error")])
def test_overlapping_samples(correlation, severity):
    tables = consortium(20, sizes=[5000] * 5)
    first = tables["cohort1"]
    own = np.random.default_rng(0).normal(size=first.height)
    tables["cohort3"] = with_z(first, correlation * z_of(first) + np.sqrt(1 - correlation**2) * own)
    assert faults(tables) == {(f"cohort{k}", "overlap"): severity for k in (1, 3)}
    assert faults(tables, overlap_corrected=True) == {}


def test_one_cohort_with_bare_estimates_raises_nothing():
    table = consortium(21, 1)["cohort0"].drop("n", "effect_allele_frequency")
    assert faults({"alone": table}) == {}


@pytest.mark.parametrize(
    ("accepted", "errors"), [(["cohort1"], 0), (["cohort1:sign"], 1), (["cohort0"], 2)]
)
def test_accepting_turns_only_the_named_errors_into_warnings(accepted, errors):
    tables = altered(consortium(8, sizes=[5000] * 5), "cohort1", BETA * -0.1, SE * 0.1)
    severities = [f.severity for f in accept(diagnose(evidence_from(tables)), accepted)]
    assert (severities.count("error"), severities.count("warning")) == (errors, 2 - errors)
