"""Settings of the comparison and the report."""

import math
from dataclasses import dataclass

from metalloy.errors import InputError
from metalloy.settings import setting


@dataclass(frozen=True)
class HitSettings:
    """What counts as a hit."""

    significance: float = setting(5e-8, "The p-value at or below which a variant is a hit.")

    def __post_init__(self) -> None:
        if not 0 < self.significance < 1:
            raise InputError(
                f"`significance` is {self.significance:g}. Give a p-value between 0 and 1, "
                "such as 5e-8."
            )

    @property
    def threshold(self) -> float:
        """The significance level as -log10 p."""
        return -math.log10(self.significance)


@dataclass(frozen=True)
class ReportSettings(HitSettings):
    """How loci are formed and drawn, and which findings have been accepted."""

    title: str | None = setting(None, "The report's heading, usually the trait.")
    locus_kb: int = setting(500, "Hits no farther apart than this many kilobases form one locus.")
    locus_plots: int = setting(10, "Save the plots of this many top loci as PNG and PDF.")
    accept: tuple[str, ...] = setting(
        (), "Errors to keep as warnings: COHORT for all of a cohort's, or COHORT:CHECK."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        accepted = [self.accept] if isinstance(self.accept, str) else self.accept
        object.__setattr__(self, "accept", tuple(accepted))
        for name in ("locus_kb", "locus_plots"):
            if getattr(self, name) < 0:
                raise InputError(f"`{name}` is {getattr(self, name)}. Give 0 or more.")
