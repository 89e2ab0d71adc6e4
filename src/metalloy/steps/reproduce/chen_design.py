"""What Chen et al.'s continuous and binary simulations have in common.

The paper's supplement gives only the sizes, the residual SDs and the range of rho. The rest was
inferred from its tables. The terms are 1, x1, x2 and x1 x2, and the last one is the effect.
"""

import numpy as np

from metalloy.models.base import Floats
from metalloy.models.tails import Z_OF_95_PER_CENT

REPLICATES = 1000
TRUE_EFFECT = 1.0
BETWEEN = 0.25 * (0.5 + 0.5 * np.eye(4))
# The range from which each study draws the correlation behind its covariates.
RHO_RANGES = {"U(-0.3,0.3)": (-0.3, 0.3), "0": (0.0, 0.0), "U(0,0.7)": (0.0, 0.7)}
USUAL_RHO = "U(-0.3,0.3)"


def covariates(
    random: np.random.Generator, rho: str, studies: int, size: int
) -> tuple[np.ndarray, Floats]:
    """(studies, size) x1 and x2, where x1 is the sign of a normal that is correlated with x2."""
    correlation = random.uniform(*RHO_RANGES[rho], (studies, 1))
    hidden, x2 = random.standard_normal((2, studies, size))
    x2 *= np.sqrt(1.0 - correlation**2)
    x2 += correlation * hidden
    return hidden > 0.0, x2


def performance(joint: tuple[Floats, Floats], summary: tuple[Floats, Floats]) -> dict[str, float]:
    """The columns of the paper's tables, from each replicate's estimate and standard error."""
    results = {"relative_efficiency": summary[0].var() / joint[0].var()}
    for name, (estimates, errors) in (("ipd", joint), ("summary", summary)):
        results |= {
            f"{name}_mean": estimates.mean(),
            f"{name}_se": estimates.std(ddof=1),
            f"{name}_ese": errors.mean(),
            f"{name}_rmse": np.sqrt(np.mean((estimates - TRUE_EFFECT) ** 2)),
            f"{name}_cp": np.mean(np.abs(estimates - TRUE_EFFECT) < Z_OF_95_PER_CENT * errors),
        }
    return results
