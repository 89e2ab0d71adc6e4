"""What to fit (`Trait`), in whom (`Cohort`), and for which variants (`Filters`)."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from metalloy.errors import InputError
from metalloy.settings import normalise, setting
from metalloy.settings.terms import settle_terms

_REGION = re.compile(r"([^:\s]+)(?::(\d+)(?:-(\d+))?)?")
_CHROMOSOME_RANGE = re.compile(r"(?:chr)?(\d\d?)-(?:chr)?(\d\d?)", re.IGNORECASE)
_LAST_POSITION = 2**32 - 1
_MODEL_OF = {
    "time": "cox",
    "entry": "cox",
    "strata": "cox",
    "ties": "cox",
    "inverse_normal": "linear",
}


@dataclass(frozen=True)
class Trait:
    """The model of one trait."""

    model: Literal["logistic", "linear", "cox"] = setting("logistic", "The regression model.")
    covariates: tuple[str, ...] = setting((), "Columns to adjust for. Text becomes indicators.")
    categorical: tuple[str, ...] = setting((), "Covariates whose numbers stand for categories.")
    time: str | None = setting(None, "Cox: the column with the time of the event or censoring.")
    entry: str | None = setting(None, "Cox: the column with the time of delayed entry.")
    strata: tuple[str, ...] = setting((), "Cox: columns whose groups get their own baseline.")
    ties: Literal["efron", "breslow"] = setting("efron", "Cox: the treatment of tied times.")
    inverse_normal: bool = setting(False, "Linear: replace the trait by its ranks' normal scores.")
    coding: Literal["additive", "dominant", "recessive"] = setting(
        "additive", "How copies of the effect allele enter the model."
    )
    genotypic: bool = setting(
        False, "Also fit a dominance term, for a test on 2 degrees of freedom."
    )
    interaction: tuple[str, ...] = setting((), "Also fit the variant times these covariates.")
    shared: tuple[str, ...] = setting(
        (), "What the cohorts have in common: covariates' effects, intercept, residual_variance."
    )
    condition: tuple[str, ...] = setting((), "Variants to adjust for, by ID or as CHR:POS:REF:ALT.")
    case_values: tuple[str, ...] = setting((), "The values that mean a case or an event.")
    control_values: tuple[str, ...] = setting(
        (), "The values that mean a control. If not given, all but the case values."
    )
    column: str | None = setting(None, "The trait's column, if that differs from its name.")

    def __post_init__(self) -> None:
        normalise(self)
        settle_terms(self)
        if self.model == "cox" and self.time is None:
            raise InputError("A Cox model needs `time` (--time): the column of follow-up times.")
        for name, model in _MODEL_OF.items():
            if self.model != model and getattr(self, name) != getattr(Trait, name):
                raise InputError(
                    f"`{name}` belongs to the {model} model, but the model is {self.model}. "
                    f"Set `model` (--model) to {model}, or drop `{name}`."
                )
        if self.model == "linear" and self.case_values:
            raise InputError("A linear trait has no cases. Drop `case_values`.")
        if self.control_values and not self.case_values:
            raise InputError("`control_values` needs `case_values` (--case-values) too.")
        if both := set(self.case_values) & set(self.control_values):
            raise InputError(f"{both.pop()} is in `case_values` and `control_values`. Drop one.")

    @property
    def has_terms(self) -> bool:
        """Whether a vector model is fitted beside the ordinary one."""
        return bool(self.genotypic or self.interaction or self.shared)


@dataclass(frozen=True)
class Cohort:
    """One cohort's data or, with `cohort_column`, a data set that holds several cohorts."""

    genotypes: tuple[Path, ...]
    phenotypes: Path
    cohort_column: str | None = setting(None, "The column that splits the data into cohorts.")
    sample_column: str | None = setting(None, "The column of sample IDs, if it is not IID.")
    sex_column: str | None = setting(
        None, "The column of sex (1/2 or M/F) for X and Y, in place of the genotype file's."
    )
    genotype_field: Literal["auto", "GT", "DS", "GP"] = setting(
        "auto", "VCF and BCF: the field to read. auto takes DS, else GP, else GT."
    )
    bgen_ref_last: bool = setting(False, "BGEN: the reference allele comes last, as from PLINK 2.")
    bgen_samples: Path | None = setting(None, "BGEN: one .sample file for all the files.")
    keep: Path | None = setting(None, "A file of the only samples to use: IID or FID IID a line.")
    remove: Path | None = setting(None, "A file of samples to leave out: IID or FID IID a line.")
    # These replace the traits' covariates: one list for all traits, or a list by trait.
    covariates: tuple[str, ...] | Mapping[str, tuple[str, ...]] | None = None
    # The same again, for single cohorts of `cohort_column`.
    member_covariates: Mapping[str, tuple[str, ...] | Mapping[str, tuple[str, ...]]] = (
        dataclasses.field(default_factory=dict)
    )
    # The only traits that this cohort has measured; empty for all.
    traits: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        normalise(self)
        if not self.genotypes:
            raise InputError("A cohort needs at least one file under `genotypes`.")

    def adapt(self, name: str, trait: Trait, member: str = "") -> Trait:
        """The trait called `name`, with the covariates of this cohort, or of its `member`."""
        for given in (self.member_covariates.get(member), self.covariates):
            own = given.get(name) if isinstance(given, Mapping) else given
            if own is not None:
                return dataclasses.replace(trait, covariates=own)
        return trait


@dataclass(frozen=True)
class Filters:
    """Which variants to test. Thresholds apply within each cohort, to each trait's samples."""

    min_mac: float = setting(5.0, "Leave out variants with a lower minor allele count.")
    min_maf: float = setting(0.0, "Leave out variants with a lower minor allele frequency.")
    min_call_rate: float = setting(0.0, "Leave out variants called in a lower share of samples.")
    min_info: float = setting(0.0, "Leave out dosages of a lower imputation quality.")
    min_hwe_p: float = setting(
        0.0, "Leave out variants with a lower Hardy-Weinberg p-value (in controls, if any)."
    )
    regions: tuple[str, ...] = setting((), "Test only these regions: CHR, CHR:START-END or 1-22.")
    exclude_regions: tuple[str, ...] = setting((), "Leave out these regions.")
    extract: Path | None = setting(None, "A file of the only variants to test, one a line.")
    exclude: Path | None = setting(None, "A file of variants to leave out, one a line.")

    def __post_init__(self) -> None:
        normalise(self)
        highest = {
            "min_mac": float("inf"),
            "min_maf": 0.5,
            "min_call_rate": 1,
            "min_info": 1,
            "min_hwe_p": 1,
        }
        for name, limit in highest.items():
            if not 0 <= (value := getattr(self, name)) <= limit:
                raise InputError(f"`{name}` is {value:g}. Give a number from 0 to {limit}.")
        for name in ("regions", "exclude_regions"):
            regions = tuple(each for text in getattr(self, name) for each in _spelt_out(text))
            for region in regions:
                parse_region(region)
            object.__setattr__(self, name, regions)


def _spelt_out(region: str) -> list[str]:
    """1-22 means those chromosomes, as in PLINK, and not one of that name."""
    if not (match := _CHROMOSOME_RANGE.fullmatch(region)):
        return [region]
    first, last = sorted(map(int, match.groups()))
    return list(map(str, range(first, last + 1)))


def parse_region(text: str) -> tuple[str, int, int]:
    """The chromosome, as written, and the first and last position of a region."""
    if match := _REGION.fullmatch(text.replace(",", "")):
        chromosome, start, end = match.groups()
        first, last = int(start or 0), int(end or start or _LAST_POSITION)
        if first <= last:
            return chromosome, first, last
    raise InputError(f"{text!r} is not a region. Write it as 7, 7:1500 or 7:1000-2000.")
