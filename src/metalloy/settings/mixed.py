"""Settings of the random-effects joint fit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from metalloy.errors import InputError
from metalloy.settings import normalise, setting
from metalloy.settings.report import HitSettings


@dataclass(frozen=True)
class MixedSettings(HitSettings):
    """Which variants to fit, and what varies between cohorts."""

    variants: Path | None = setting(None, "A file of variants to fit in place of the hits.")
    max_hits: int = setting(1000, "Fit no more than this many hits, the strongest.")
    random_covariates: tuple[str, ...] = setting(
        (), "Covariates whose effects vary at random, like the intercept and the variant's."
    )
    method: Literal["ml", "reml"] = setting(
        "ml", "How pooling and the linear model estimate variances. The logistic model uses ml."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        normalise(self)
        if self.max_hits < 1:
            raise InputError(f"`max_hits` is {self.max_hits}. Give 1 or more.")
