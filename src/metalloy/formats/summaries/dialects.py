"""What the columns of each tool's summary files mean.

Headers are matched in lower case, with every run of other signs than letters and digits as one
underscore. A pattern is a list of regular expressions, separated by spaces and the best first.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

# Each role, with the names that mean the same in any file.
COMMON: Mapping[str, str] = {
    "marker": "marker markername marker_?id snp rsid rs_id snp_?id variant_id variant id rs "
    "rs_number rsids name",
    "chromosome": "chromosome chrom chr x_chrom x_chr chr_name",
    "base_pair_location": "base_pair_location position pos bp base_pair bp_pos chr_position",
    "effect_allele": "effect_?allele ea eff_allele tested_allele coded_allele a1 al1",
    "other_allele": "other_?allele non_?effect_?allele nea oa non_?coded_allele a2 a0 al2",
    "ref": "ref ref_allele reference_allele",
    "alt": "alt alt_allele alternate_allele alternative_allele",
    "beta": "beta effect_size effect b log_?or log_odds estimate",
    "odds_ratio": "odds_?ratio or hazard_ratio hr",
    "standard_error": "standard_error se std_?err std_error se_?beta beta_se log_?or_se",
    "ci_lower": "ci_lower l95 or_95l or_l95 lower_ci ci_low or_lower lower_?95 lci(_effect)?",
    "ci_upper": "ci_upper u95 or_95u or_u95 upper_ci ci_high or_upper upper_?95 uci(_effect)?",
    "z": "z z_?score z_?stat z_?value t_stat",
    "sign": "sign direction",
    "p_value": "p_?value p p_?val",
    "neg_log_10_p_value": "neg_log_?10_p(_value)? m?log_?10_?p(val|_value)? mlogp lp",
    "effect_allele_frequency": "effect_allele_freq(uency)? eaf freq_effect ea_freq freq1 "
    "a1_?fre?q fre?q_a1 af1 (freq|af)_allele1 coded_af freq_tested_allele.* freq frq af",
    "alt_frequency": "af_alt alt_af alt_freqs? aaf",
    "maf": "maf minor_allele_freq(uency)?",
    "mac": "mac",
    "n": "n n_?total total_?n sample_?size totalsamplesize n_?samples obs_ct nmiss",
    "n_cases": "n_?cases? n_?cas? cases",
    "n_controls": "n_?controls? n_?ctrls? n_?con? controls",
    "n_effective": "n_effective n_?eff",
    "info": "info imputation_?info info_score impinfo rsq r2hat mach_r2",
    "test": "test",
    "strand": "strand",
    "frequency_in_cases": "fcas",
    "frequency_in_controls": "fcon",
    "half_n_effective": "neffdiv2",
    # Roles that only a dialect, or the user, can give.
    "spare_marker": "",
    "other_homozygotes": "",
    "heterozygotes": "",
    "effect_homozygotes": "",
    "status": "",
    "coding": "",
    "score": "",
    "score_variance": "",
    "score_k3": "",
    "score_k4": "",
}


@dataclass(frozen=True)
class Dialect:
    """A tool's layout. A role that it does not list is looked for by its COMMON names."""

    name: str
    # Every one of these must match some header.
    signature: str
    roles: Mapping[str, str] = field(default_factory=dict)
    # Matches the `status` of a row whose numbers must not be used.
    failed: str | None = None
    # Headers that show a linear model, whose effects on a 0/1 trait are not log odds ratios.
    linear: str = ""
    # Whether a negative p-value is a natural log.
    may_log_p: bool = False
    chromosomes: Mapping[str, str] = field(default_factory=dict)


_SSF = "chromosome base_pair_location effect_allele other_allele"
_OWN_COLUMNS = ("status", "coding", "score", "score_variance", "score_k3", "score_k4")
_SSF_CHROMOSOMES = {"25": "MT"}

# The first whose signature fits is used.
DIALECTS = (
    Dialect(
        "metalloy",
        f"{_SSF} score score_variance score_k3 score_k4",
        {name: name for name in _OWN_COLUMNS},
    ),
    Dialect(
        "gwas-catalog-harmonised",
        "hm_chrom hm_pos hm_effect_allele hm_other_allele",
        {
            "marker": "hm_rsid hm_variant_id",
            "spare_marker": "hm_variant_id",
            "chromosome": "hm_chrom",
            "base_pair_location": "hm_pos",
            "effect_allele": "hm_effect_allele",
            "other_allele": "hm_other_allele",
            "beta": "hm_beta",
            "odds_ratio": "hm_odds_ratio",
            "ci_lower": "hm_ci_lower",
            "ci_upper": "hm_ci_upper",
            "effect_allele_frequency": "hm_effect_allele_frequency",
            "z": "",
            "strand": "",
        },
        chromosomes=_SSF_CHROMOSOMES,
    ),
    Dialect(
        "gwas-ssf",
        _SSF,
        {"marker": COMMON["marker"], "spare_marker": "variant_id"},
        chromosomes=_SSF_CHROMOSOMES,
    ),
    Dialect(
        "gwas-vcf",
        "chrom pos id ref alt es se lp ss nc",
        {"beta": "es", "n": "ss", "n_cases": "nc", "z": "ez", "info": "si", "status": "filter"},
        failed=r"(?!(PASS|\.)?$).*",
    ),
    Dialect(
        "plink2",
        "id a1 obs_ct|[zt]_stat|errcode|omitted|log_or_se",
        {
            "other_allele": "omitted ax",
            "z": "z_stat t_stat z_or_f_stat t_or_f_stat",
            "status": "errcode",
        },
        failed=r"(?!(\.|NA)?$).*",
        linear="t_stat t_or_f_stat",
    ),
    Dialect(
        "plink1",
        "chr snp a1 test nmiss stat",
        {"z": "stat"},
    ),
    Dialect(
        "regenie",
        "genpos allele0 allele1 log10p",
        {
            "base_pair_location": "genpos",
            "marker": "id",
            "effect_allele": "allele1",
            "other_allele": "allele0",
            "status": "extra",
        },
        failed=".*TEST_FAIL.*",
    ),
    Dialect(
        "saige",
        "allele1 allele2 a[cf]_allele2",
        {
            "effect_allele": "allele2",
            "other_allele": "allele1",
            "effect_allele_frequency": "af_allele2",
            "z": "",
            "status": "is_spa_converge",
        },
        failed="0|FALSE",
        may_log_p=True,
    ),
    Dialect(
        "bolt-lmm",
        "allele1 allele0 p_bolt_lmm(_inf)?|p_linreg",
        {
            "effect_allele": "allele1",
            "other_allele": "allele0",
            "p_value": "p_bolt_lmm_inf p_linreg p_bolt_lmm",
        },
        linear="beta",
    ),
    Dialect("fastgwa-glmm", "a1 a2 af1 se_t p_nospa", {"status": "converge"}, failed="0"),
    Dialect("fastgwa", "chr snp pos a1 a2 n af1 beta se p", linear="beta"),
    Dialect(
        "snptest",
        "allele_?a allele_?b all_aa|.*frequentist_add.*",
        {
            "marker": "rsid alternate_ids id",
            "effect_allele": "allele_?b",
            "other_allele": "allele_?a",
            "beta": ".*frequentist_add.*_beta_1(_.*)?",
            "standard_error": ".*frequentist_add.*_se_1(_.*)?",
            "p_value": ".*frequentist_add_wald_pvalue_1 .*frequentist_add.*_pvalue",
            "info": ".*frequentist_add.*_info all_info info",
            "other_homozygotes": "all_aa",
            "heterozygotes": "all_ab",
            "effect_homozygotes": "all_bb",
            "status": "comment",
        },
        failed=".*(fail|singular|not_fit|converge).*",
    ),
    Dialect(
        "gemma",
        "rs ps allele1 allele0",
        {
            "base_pair_location": "ps",
            "effect_allele": "allele1",
            "other_allele": "allele0",
            "p_value": "p_wald p_lrt p_score",
            "n": "n_obs n",
        },
        linear="beta",
    ),
    Dialect(
        "metal",
        "markername allele1 allele2 effect|zscore",
        {
            "effect_allele": "allele1",
            "other_allele": "allele2",
            "neg_log_10_p_value": "log_p",
            "n": f"weight {COMMON['n']}",
        },
    ),
    Dialect(
        "daner",
        r"snp a1 a2 frq_a_\d+ frq_u_\d+",
        {
            "frequency_in_cases": r"frq_a_\d+",
            "frequency_in_controls": r"frq_u_\d+",
            "half_n_effective": "neff_half neff",
            "n_effective": "",
        },
    ),
    Dialect(
        "finngen",
        "ref alt rsids nearest_genes sebeta",
        {"effect_allele_frequency": "af_alt maf", "maf": ""},
    ),
    Dialect(
        "finngen-meta",
        "ref alt all_inv_var_meta_beta",
        {
            "beta": "all_inv_var_meta_beta",
            "standard_error": "all_inv_var_meta_sebeta",
            "p_value": "all_inv_var_meta_p",
            "neg_log_10_p_value": "all_inv_var_meta_mlogp",
        },
    ),
)

GENERIC = Dialect("generic", "")
NONE = Dialect("none", "", dict.fromkeys(COMMON, ""))
