"""What a file's statistics look like as a whole, gathered while it is read."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from metalloy.models.base import Floats
from metalloy.models.tails import z_from_neg_log10_p

_ROWS_CHECKED_PER_BATCH = 200
# Z from P may differ from beta / SE by this much plus this share, for rounding and t tests.
_ALLOWANCE = 0.1


class Tally:
    def __init__(self, exact: bool) -> None:
        # Half the memory is enough for a lambda that is only reported.
        self._precision = np.float64 if exact else np.float32
        self._z: list[NDArray] = []
        self.tests: set[str] = set()
        self.checked = self.disagreeing = self.zero_p_values = 0

    def add(self, numbers: Mapping[str, Floats], neg_log10_p: Floats, usable: NDArray) -> None:
        z = numbers["z"] if "z" in numbers else numbers["beta"] / numbers["standard_error"]
        if "score" in numbers:
            # Wald's Z is too small for rare variants. Our own p-values are not meant to match it.
            scored = numbers["score"] / np.sqrt(numbers["score_variance"])
            z = np.where(np.isnan(scored), z, scored)
        elif "beta" in numbers:
            self._compare(z, neg_log10_p, usable)
        self._z.append((z if usable.all() else z[usable]).astype(self._precision))

    def release_z(self) -> list[NDArray]:
        """The usable rows' Z scores, which are then forgotten."""
        scores, self._z = self._z, []
        return scores

    def _compare(self, z: Floats, neg_log10_p: Floats, usable: NDArray) -> None:
        every = slice(None, None, 1 + len(z) // _ROWS_CHECKED_PER_BATCH)
        implied, size = z_from_neg_log10_p(neg_log10_p[every]), np.abs(z[every])
        known = usable[every] & ~np.isnan(implied)
        apart = np.abs(implied - size) > _ALLOWANCE * (1 + size)
        self.checked += int(known.sum())
        self.disagreeing += int((known & apart).sum())
