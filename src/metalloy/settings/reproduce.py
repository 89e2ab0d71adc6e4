"""Which of the papers' results to recompute."""

from dataclasses import dataclass
from typing import Literal, get_args

from metalloy.errors import InputError
from metalloy.settings import setting

Part = Literal["beta-blocker", "lin-zeng", "chen-continuous", "chen-binary"]


@dataclass(frozen=True)
class ReproduceSettings:
    full: bool = setting(False, "Run every cell at the papers' replicate counts.")
    parts: tuple[Part, ...] = setting((), f"Run only these parts, of {', '.join(get_args(Part))}.")
    seed: int = setting(2010, "The seed of the simulations.")

    def __post_init__(self) -> None:
        if isinstance(self.parts, str):
            object.__setattr__(self, "parts", (self.parts,))
        if unknown := sorted(set(self.parts) - set(get_args(Part))):
            raise InputError(f"{unknown[0]!r} is no part. Choose from {', '.join(get_args(Part))}.")
        if self.seed < 0:
            raise InputError(f"`seed` is {self.seed}. Give 0 or more.")
