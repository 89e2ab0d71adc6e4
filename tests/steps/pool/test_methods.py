"""The statistics, against metafor, PLINK 1.9 and METAL."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from metalloy import InputError
from tests.support.summaries import assert_same, cohorts, run, table

STORED = Path(__file__).parents[3] / "scripts" / "reference" / "pooling"
ESTIMATES, METAFOR, PLINK = (
    pl.read_csv(STORED / f"{name}.tsv", separator="\t", null_values="nan")
    for name in ("estimates", "metafor", "plink")
)
FILES = [ESTIMATES.filter(cohort=k) for k in range(6)]
GROUPS = {name: {"group": group} for name, group in zip("abcdef", "aaabbb", strict=True)}
RESULT = ("beta", "standard_error", "p_value")


def assert_matches(meta, names, rtol=1e-6):
    for ours, theirs in names.items():
        assert_allclose(
            meta[ours], METAFOR[theirs], rtol=rtol, atol=1e-300 if "p_" in ours else 1e-8
        )


def test_fixed_effects_subgroups_and_leave_one_out_match_metafor(tmp_path):
    meta = run(tmp_path, *FILES, each=GROUPS, leave_one_out=True).meta
    same = ("q", "q_p_value", "i2", "between_groups_q", "between_groups_p_value")
    assert_matches(meta, {name: name for name in same} | {"score_p_value": "ivw_p_value"})
    assert_matches(
        meta, {f"{start}{name}": f"ivw_{name}" for start in ("", "ivw_") for name in RESULT}
    )
    assert_matches(meta, {f"group_a_{name}": f"group_a_{name}" for name in RESULT})
    assert_matches(meta, {f"without_a_{name}": f"without_0_{name}" for name in RESULT[:2]})


@pytest.mark.parametrize("hartung_knapp", [False, True])
@pytest.mark.parametrize("method", ["dl", "reml", "ml", "pm"])
def test_random_effects_match_metafor(tmp_path, method, hartung_knapp):
    meta = run(tmp_path, *FILES, tau2=method, hartung_knapp=hartung_knapp).meta
    prefix = method + "_hk" * hartung_knapp
    names = {f"random_{name}": f"{prefix}_{name}" for name in RESULT}
    assert_matches(meta, names | {"tau2": f"{prefix}_tau2"}, rtol=1e-5)


def test_re2_is_the_likelihood_ratio_of_metafor(tmp_path):
    meta = run(tmp_path, *FILES, re2=True).meta
    statistic = METAFOR["re2_statistic"].to_numpy()
    assert_allclose(meta["re2_statistic"], statistic, rtol=1e-6)
    mixture = (stats.chi2.sf(statistic, 1) + stats.chi2.sf(statistic, 2)) / 2
    assert_allclose(meta["re2_asymptotic_p_value"], mixture, rtol=1e-5, atol=1e-300)


def test_given_correlations_match_generalised_least_squares_in_metafor(tmp_path):
    order = [3, 0, 5, 1, 2, 4]
    rows = [" ".join(["abcdef"[j], *(str(0.4 ** abs(j - k)) for k in order)]) for j in range(6)]
    path = tmp_path / "correlations.tsv"
    path.write_text(table(*rows, header=" ".join(["cohort", *("abcdef"[k] for k in order)])))
    meta = run(tmp_path, *FILES, each=GROUPS, correlations=path).meta
    assert_matches(meta, {name: f"overlap_{name}" for name in (*RESULT, "q", "between_groups_q")})


def test_correlations_of_zero_change_nothing(tmp_path):
    np.savetxt(tmp_path / "none.csv", np.eye(6), delimiter=",", header="a,b,c,d,e,f", comments="")
    options = {"each": GROUPS, "leave_one_out": True}
    result = run(tmp_path, *FILES, correlations=tmp_path / "none.csv", **options)
    assert_same(result.meta, run(tmp_path, *FILES, **options).meta)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["a x", "1 0", "0 1"], "no row and column for b"),
        (["a b", "1 .2", ".3 1"], "not a symmetric matrix"),
        (["a b", "1 high", "high 1"], "not all numbers"),
        (["a b", "1 1", "1 1"], "nothing of its own"),
    ],
)
def test_unusable_correlations_are_refused(tmp_path, rows, message):
    (tmp_path / "given").write_text("\n".join(rows))
    with pytest.raises(InputError, match=message):
        run(tmp_path, *FILES[:2], correlations=tmp_path / "given")


@pytest.mark.parametrize("scheme", ["standard_error", "sample_size"])
def test_overlap_is_estimated_from_null_variants(tmp_path, scheme):
    frames = cohorts(variants=20_000, absent=0)
    truth = np.array([[1, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 1]])
    z = np.random.default_rng(1).multivariate_normal(np.zeros(3), truth, 20_000)
    z[:200] += 8
    frames = [
        f.with_columns(BETA=f["SE"] * own).drop("P") for f, own in zip(frames, z.T, strict=True)
    ]
    assert run(tmp_path, *frames, scheme=scheme).facts["lambda"] > 1.25
    facts = run(tmp_path, *frames, scheme=scheme, overlap=True).facts
    assert_allclose(facts["correlation"], truth, atol=0.03)
    assert facts["lambda"] == pytest.approx(1.02, abs=0.05)
    with pytest.raises(InputError, match="estimating overlap needs 500"):
        run(tmp_path, *FILES, overlap=True)


def test_plink_agrees_to_its_printed_precision(tmp_path):
    meta = run(tmp_path, *FILES).meta
    assert meta["n_cohorts"].to_list() == PLINK["N"].to_list()
    for ours, theirs in {"beta": "BETA", "random_beta": "BETA(R)", "q_p_value": "Q"}.items():
        assert_allclose(meta[ours], PLINK[theirs], atol=5.1e-5)
    assert_allclose(meta["i2"], PLINK["I"], atol=5.1e-3)
    assert_allclose(meta["p_value"], PLINK["P"], rtol=5.1e-4)
    assert_allclose(meta["random_p_value"], PLINK["P(R)"], rtol=5.1e-4)
    by_size = run(tmp_path, *FILES, scheme="sample_size").meta
    signed = pl.when(A1="A").then("BETA").otherwise(-pl.col("BETA")) / pl.col("SE")
    exact = (signed * pl.col("N").sqrt()).sum() / pl.col("N").sum().sqrt()
    assert_allclose(by_size["z"], ESTIMATES.group_by("BP").agg(z=exact).sort("BP")["z"], rtol=1e-7)
    # PLINK's weighted Z loses digits in the far tail, and is missing beyond it.
    known = PLINK["WEIGHTED_Z"].is_not_null()
    assert known.sum() == 25
    assert_allclose(by_size["z"].filter(known), PLINK["WEIGHTED_Z"].drop_nulls(), rtol=1e-3)


@pytest.mark.parametrize("scheme", ["stderr", "samplesize"])
def test_metal_agrees_to_its_printed_precision(tmp_path, shared_data, scheme):
    folder = shared_data / "glucose"
    names = ("DGI_three_regions.txt", "MAGIC_FUSION_Results.txt.gz", "magic_SARDINIA.tbl")
    options = (
        {"scheme": "sample_size", "genomic_control": "cohorts"} if scheme == "samplesize" else {}
    )
    meta = run(tmp_path, *(folder / n for n in names), each={"c": {"n": 4106}}, **options).meta
    metal = pl.read_csv(folder / f"expected_{scheme}.tbl", separator="\t")
    both = metal.join(meta, left_on="MarkerName", right_on="marker")
    assert len(both) == len(metal) == len(meta)
    sign = np.where(both["Allele1"].str.to_uppercase() == both["effect_allele"], 1, -1)
    if scheme == "stderr":
        assert_allclose(both["beta"] * sign, both["Effect"], atol=5.1e-5)
        assert_allclose(both["standard_error"], both["StdErr"], atol=5.1e-5)
    else:
        assert_allclose(both["z"] * sign, both["Zscore"], atol=5.1e-4)
        assert_allclose(both["n"], both["Weight"])
        assert_allclose(
            np.abs((sign < 0) - both["effect_allele_frequency"]), both["Freq1"], atol=5.1e-5
        )
    assert_allclose(both["p_value"], both["P-value"], rtol=5.1e-4)
    assert_allclose(both["q"], both["HetChiSq"], atol=5.1e-4)


def test_binary_traits_are_weighted_by_their_effective_size(tmp_path):
    header = "SNP CHR BP EA NEA Z N_CASES N_CONTROLS"
    files = (
        table("v 1 1 A G 2 500 500", header=header),
        table("v 1 1 A G 1 100 9900", header=header),
    )
    row = run(tmp_path, *files, scheme="sample_size").row("v")
    assert (row["n"], row["n_cases"], row["n_effective"], row["beta"]) == (11_000, 600, 1396, None)
    assert row["z"] == pytest.approx((2 * 1000**0.5 + 396**0.5) / 1396**0.5)


@pytest.mark.parametrize("z", [2, -2])
def test_a_cohort_in_which_everyone_has_the_event_is_weighted_by_its_size(tmp_path, z):
    header = "SNP CHR BP EA NEA Z N N_CASES"
    files = [table(f"v 1 1 A G {rest}", header=header) for rest in (f"{z} 400 400", "1 900 450")]
    row = run(tmp_path, *files, scheme="sample_size").row("v")
    assert row["n_effective"] == 1300
    assert row["z"] == pytest.approx((20 * z + 30) / 1300**0.5)


def test_genomic_control_is_reported_and_applied_on_request(tmp_path):
    first, second = cohorts(2, variants=400, absent=0)
    frames = [first.with_columns(pl.col("BETA") * 1.5), second.with_columns(pl.col("BETA") * 0.7)]
    lambdas = [np.median((f["BETA"] / f["SE"]) ** 2) / stats.chi2.median(1) for f in frames]
    plain = run(tmp_path, *frames)
    reported = [cohort["lambda"] for cohort in plain.facts["cohorts"]]
    assert_allclose(reported, lambdas, rtol=1e-6)
    assert [cohort["inflation"] for cohort in plain.facts["cohorts"]] == [1, 1]
    by_hand = run(
        tmp_path, frames[0].with_columns(pl.col("SE") * lambdas[0] ** 0.5), frames[1]
    ).meta
    assert_same(run(tmp_path, *frames, genomic_control="cohorts").meta, by_hand)
    assert_same(run(tmp_path, *frames, each={"a": {"inflation": lambdas[0]}}).meta, by_hand)
    after = run(tmp_path, *frames, genomic_control="pooled")
    assert after.facts["inflation"] == pytest.approx(plain.facts["lambda"]) != 1
    assert after.facts["lambda"] == pytest.approx(1)
    assert_allclose(
        after.meta["standard_error"],
        plain.meta["standard_error"] * after.facts["inflation"] ** 0.5,
        rtol=1e-6,
    )


def test_filters_drop_rows_with_their_own_reason(tmp_path):
    header = "SNP CHR BP EA NEA EAF N INFO TYPE BETA SE"
    rows = {
        "kept": ".99 1000 .8 typed",
        "unknown": "NA NA NA imputed",
        "low_maf": ".995 9000 1 typed",
        "low_mac": ".02 200 1 typed",
        "low_info": ".3 1000 .79 typed",
        "low_n": ".3 99 1 typed",
        "filtered": ".3 1000 1 guessed",
        "too_few_cohorts": ".3 1000 1 typed",
    }
    first = table(
        *(f"{n} 1 {i + 1} A G {r} .1 .1" for i, (n, r) in enumerate(rows.items())), header=header
    )
    second = table("kept 1 1 A G .9 999 .3 .1 NA", "unknown 1 2 A G .9 999 .3 .1 NA")
    limits = {"min_maf": 0.01, "min_mac": 20, "min_info": 0.8, "min_n": 100, "min_cohorts": 2}
    each = {"a": {"filters": ("type in Typed, imputed", "SE < 1")}}
    result = run(tmp_path, first, second, each=each, **limits)
    assert result.meta["marker"].to_list() == ["kept", "unknown"]
    assert result.reasons() == {name: name for name in list(rows)[2:]}


def test_a_filter_on_p_keeps_the_strongest_signals_exactly(tmp_path):
    file = table("tiny 1 1 A G .2 99 .9 .014 1e-900", "none 1 2 A G .2 99 .9 .1 NA")
    result = run(tmp_path, file, each={"a": {"filters": ("P > 0", "P < 1e-300")}})
    assert result.reasons() == {"none": "filtered"}
    given = pl.read_parquet(tmp_path / "meta.estimates.parquet")
    assert given["neg_log_10_p_value"].to_list() == [900]
    with pytest.raises(InputError, match="needs a number"):
        run(tmp_path, file, each={"a": {"filters": ("EAF > 0,1",)}})


def test_a_lambda_below_one_shrinks_no_error(tmp_path):
    meta = run(tmp_path, FILES[0], each={"a": {"inflation": 0.9}}).meta
    assert_allclose(meta["standard_error"], FILES[0]["SE"])


def test_the_directions_of_several_studies_are_no_sign(tmp_path):
    file = table("v A G 99 .04 +--", header="SNP EA NEA N P Direction")
    with pytest.raises(InputError, match="directions of several studies"):
        run(tmp_path, file, scheme="sample_size")


def test_one_cohort_alone_keeps_its_own_result(tmp_path):
    meta = run(
        tmp_path, FILES[0], tau2="reml", hartung_knapp=True, re2=True, leave_one_out=True
    ).meta
    assert meta.select("q", "i2", "tau2", "q_p_value", "without_a_beta").unique().rows() == [
        (0, 0, 0, 1, None)
    ]
    assert_allclose(meta["beta"], FILES[0]["BETA"])
    for name in ("random_p_value", "re2_p_value"):
        assert_allclose(meta[name], meta["p_value"], rtol=1e-6)


OWN = (
    "chromosome base_pair_location effect_allele other_allele marker beta standard_error "
    "effect_allele_frequency n n_cases score score_variance score_k3 score_k4 status"
)


def test_our_own_scores_pool_through_swaps_and_failed_fits(tmp_path):
    first = table("1 1 A G v .5 .5 .01 900 90 2.2 4 1.5 .4 ok", header=OWN)
    second = "1 1 A G v NA NA .02 800 80 3 5 2 .6 not_converged"
    mirrored = "1 1 G A v NA NA .98 800 80 -3 5 -2 .6 not_converged"
    result = run(tmp_path, first, table(second, header=OWN))
    row = result.row("v")
    assert row["score_p_value"] == pytest.approx(2 * stats.norm.sf(5.2 / 3))
    assert (row["ivw_beta"], row["direction"], row["n"]) == (0.5, "++", 1700)
    assert row["standard_error"] < 0.4
    assert_same(run(tmp_path, first, table(mirrored, header=OWN)).meta, result.meta)
    doubled = table("1 1 A G v NA NA .02 800 80 -6 20 -16 9.6 not_converged", header=OWN)
    mended = run(tmp_path, first, doubled, each={"b": {"flip": True, "rescale": 2}})
    assert_same(mended.meta, result.meta)


def test_a_swap_is_no_change_of_sign_under_dominant_coding(tmp_path):
    def file(alleles, coding):
        row = f"1 1 {alleles} v .5 .5 .3 900 90 2 4 1 .4 ok {coding}"
        return table(row, header=f"{OWN} coding")

    result = run(tmp_path, file("A G", "dominant"), file("G A", "dominant"))
    assert result.reasons() == {"v": "swapped_non_additive"}
    with pytest.raises(InputError, match="dominant in a and recessive in b"):
        run(tmp_path, file("A G", "dominant"), file("G A", "recessive"))
