"""A paragraph for a paper's methods, from the settings that were really used."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from metalloy.report.checks.outcome import listed
from metalloy.report.evidence import CohortRecord
from metalloy.report.findings import counted
from metalloy.report.pooled import Pooled
from metalloy.settings.report import ReportSettings

_MODELS = {
    "logistic": "logistic regression",
    "linear": "linear regression",
    "cox": "Cox regression",
}
_TAU2 = {
    "dl": "the method of DerSimonian and Laird",
    "reml": "restricted maximum likelihood",
    "ml": "maximum likelihood",
    "pm": "the method of Paule and Mandel",
}
_THRESHOLDS = {
    "min_mac": "a minor allele count",
    "min_maf": "a minor allele frequency",
    "min_call_rate": "a call rate",
    "min_info": "an imputation quality",
    "min_hwe_p": "a Hardy-Weinberg p-value",
    "min_n": "a sample size",
}
_GENOMIC_CONTROL = {
    "none": "No genomic control was applied.",
    "cohorts": "Genomic control was applied to each cohort.",
    "pooled": "Genomic control was applied after pooling.",
    "both": "Genomic control was applied to each cohort and again after pooling.",
}
_ALL = 10_000


def methods_paragraph(
    pooled: Pooled, settings: ReportSettings, tested: int, has_curves: bool, compared: bool
) -> str:
    sentences = [
        f"We meta-analysed {counted(tested, 'variant')} in "
        f"{counted(len(pooled.cohorts), 'cohort')} with metalloy "
        f"{pooled.sidecar['metalloy_version']}.",
        *_cohort_fits(pooled.cohorts),
        *_adjustments(pooled),
        *_pooling(pooled, has_curves),
        f"Variants with p ≤ {settings.significance:g} were called significant, and those within "
        f"{settings.locus_kb:,} kb of one another were merged into one locus.",
    ]
    if compared:
        sentences.append(
            "The results were compared with those of one model fitted jointly to the cohorts' "
            "individual data (Lin and Zeng, Biometrika 2010)."
        )
    return " ".join(sentences)


def _cohort_fits(cohorts: Sequence[CohortRecord]) -> Iterator[str]:
    """A sentence for each group of cohorts that were analysed alike."""
    groups = defaultdict(list)
    for cohort in cohorts:
        groups[_fit(cohort.source) if cohort.model else None].append(cohort.name)
    for fit, names in groups.items():
        who = "each cohort" if len(groups) == 1 else listed(names, _ALL)
        if fit is None:
            yield f"Summary statistics for {who} were computed elsewhere."
        else:
            yield f"In {who}, each variant was tested by {fit}"


def _fit(source: Mapping[str, Any]) -> str:
    settings = source["settings"]
    text = _MODELS[settings["model"]]
    if settings.get("inverse_normal"):
        text += " of the rank inverse-normal transformed trait"
    text += f" with {settings['coding']} coding"
    if settings["model"] == "cox":
        text += f", {settings['ties'].title()}'s treatment of ties"
        text += ", delayed entry" if settings.get("entry") else ""
        text += f", stratified by {listed(settings['strata'])}" if settings.get("strata") else ""
    covariates = list(dict.fromkeys([*source["covariates"]["used"], *settings["condition"]]))
    text += f", adjusted for {listed(covariates, _ALL)}." if covariates else ", without covariates."
    return " ".join([text, *_vector_terms(settings), *_filters(settings, "Variants")])


def _vector_terms(settings: Mapping[str, Any]) -> Iterator[str]:
    added = ["a dominance term"] if settings.get("genotypic") else []
    added += [f"an interaction with {name}" for name in settings.get("interaction", ())]
    if added:
        yield f"A second model added {listed(added, _ALL)}, and its terms were pooled together."
    if shared := [name.replace("_", " ") for name in settings.get("shared", ())]:
        yield f"Multivariate pooling and any joint fit took {listed(shared, _ALL)} as common."


def _filters(settings: Mapping[str, Any], subject: str) -> Iterator[str]:
    limits = [
        f"{what} below {settings[key]:g}" for key, what in _THRESHOLDS.items() if settings.get(key)
    ]
    if limits:
        yield f"{subject} with {' or '.join(limits)} were left out."


def _adjustments(pooled: Pooled) -> Iterator[str]:
    for cohort in pooled.cohorts:
        if cohort.settings.get("flip"):
            yield f"The effects of {cohort.name} were reversed in sign."
        if (factor := cohort.settings.get("rescale", 1)) != 1:
            yield f"The effects and standard errors of {cohort.name} were multiplied by {factor:g}."
        if cohort.linear_scale:
            yield f"The linear-model effects of {cohort.name} were converted to log odds ratios."
        if inflation := cohort.settings.get("inflation"):
            yield f"The tests of {cohort.name} were corrected for a lambda of {inflation:g}."
    if pooled.excluded:
        yield f"We excluded {listed(pooled.excluded, _ALL)}."


def _pooling(pooled: Pooled, has_curves: bool) -> Iterator[str]:
    settings = pooled.settings
    yield from _filters(settings, "Before pooling, a cohort's results")
    if settings["scheme"] == "sample_size":
        yield "After alleles were aligned, Z scores were pooled with weights by sample size."
    elif has_curves and pooled.correlation is None:
        yield (
            "After alleles were aligned, a common effect was estimated from the sum of the "
            "cohorts' profile log-likelihoods, each rebuilt from its estimate, score and score "
            "cumulants, or taken as a parabola where only an estimate was available. P-values "
            "were calibrated by a saddlepoint approximation."
        )
    else:
        yield "After alleles were aligned, a common effect was estimated by inverse variance."
    if pooled.correlation is not None:
        yield "The weights allowed for samples shared between cohorts (Lin and Sullivan, 2009)."
    if settings["min_cohorts"] > 1:
        yield f"Variants in fewer than {settings['min_cohorts']} cohorts were left out."
    heterogeneity = "Heterogeneity was measured by Cochran's Q and I²"
    if settings["scheme"] != "sample_size":
        heterogeneity += f", and random effects were fitted by {_TAU2[settings['tau2']]}"
        heterogeneity += " with Hartung and Knapp's test" if settings["hartung_knapp"] else ""
    yield heterogeneity + "."
    if settings["re2"]:
        yield "Han and Eskin's test was used for effects that differ between cohorts."
    yield _GENOMIC_CONTROL[settings["genomic_control"]]
