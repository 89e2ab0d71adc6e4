"""Settings of `export`."""

import re
from dataclasses import dataclass
from typing import Literal

from metalloy.errors import InputError
from metalloy.settings import normalise, setting

Format = Literal["gwas-ssf", "ldsc", "cojo"]
Estimate = Literal["headline", "ivw", "random"]
Sex = Literal["combined", "F", "M"]

_ASSEMBLIES = {
    f"{prefix}{number}": name
    for name, ucsc in (("NCBI36", 18), ("GRCh37", 19), ("GRCh38", 38))
    for prefix, number in (("hg", ucsc), ("b", name[-2:]), ("", name[-2:]), (name.lower(), ""))
}


@dataclass(frozen=True)
class ExportSettings:
    """What to write, and the facts for GWAS-SSF's metadata that no result file holds."""

    format: Format = setting("gwas-ssf", "For the GWAS Catalog, LDSC or GCTA-COJO.")
    estimate: Estimate = setting(
        "headline", "Take a meta-analysis's main, inverse-variance or random-effects columns."
    )
    effective_n: bool = setting(False, "Write the effective sample size in place of the total.")
    n: int | None = setting(None, "Sample size for rows that have none.")
    genome_assembly: str | None = setting(None, "GRCh37 or GRCh38. GWAS-SSF needs it.")
    trait: str | None = setting(None, "GWAS-SSF: the trait, in words.")
    ontology: tuple[str, ...] = setting((), "GWAS-SSF: the trait's terms, such as EFO_0004468.")
    ancestry: tuple[str, ...] = setting((), "GWAS-SSF: ancestry categories, such as European.")
    genotyping_technology: tuple[str, ...] = setting(
        (), "GWAS-SSF: such as 'Genome-wide genotyping array'."
    )
    sex: Sex | None = setting(None, "GWAS-SSF: the sex of the samples.")

    def __post_init__(self) -> None:
        normalise(self)
        if self.n is not None and not self.n > 0:
            raise InputError(f"n is {self.n}. Give a sample size above 0.")
        if self.format == "gwas-ssf":
            object.__setattr__(self, "genome_assembly", _assembly(self.genome_assembly))


def _assembly(given: str | None) -> str:
    """The GWAS Catalog's name for a genome build."""
    name = _ASSEMBLIES.get(re.sub(r"\.p\d+$", "", str(given).strip().lower()))
    if name is None:
        cause = f"does not know the assembly {given!r}" if given else "needs the genome assembly"
        raise InputError(
            f"GWAS-SSF {cause}. Give --genome-assembly GRCh38, GRCh37 or NCBI36, "
            "whichever the positions are on."
        )
    return name
