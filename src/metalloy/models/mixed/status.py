"""How a random-effects fit ended."""

from enum import IntEnum


class MixedStatus(IntEnum):
    """Tables hold the name in lower case; all but the first two come with NA."""

    OK = 0
    # A valid maximum at which a between-study variance is 0, or a correlation is -1 or 1.
    SINGULAR = 1
    TOO_FEW_STUDIES = 2
    COLLINEAR = 3
    SEPARATED = 4
    NO_RESIDUAL_VARIANCE = 5
    NOT_CONVERGED = 6
