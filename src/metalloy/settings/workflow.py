"""The settings that only a config has."""

from dataclasses import dataclass
from pathlib import Path

from metalloy.errors import InputError
from metalloy.settings import setting


@dataclass(frozen=True)
class RunSettings:
    """Where results go, and how the work is divided."""

    outdir: Path = setting(Path("results"), "The folder for the results.")
    joint: bool = setting(False, "Also fit the individual-level model, and compare.")
    chunk_variants: int | None = setting(
        None, "Variants per fitting job. If not given, chosen from the estimated run time."
    )

    def __post_init__(self) -> None:
        if self.chunk_variants is not None and self.chunk_variants < 1:
            raise InputError(f"`chunk_variants` is {self.chunk_variants}. Give 1 or more.")
