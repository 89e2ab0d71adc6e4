"""Summary files read, checked against each other, and handed out as blocks of aligned variants."""

from metalloy.steps.alignment.reading import PooledCohort
from metalloy.steps.alignment.study import AlignedStudy, aligned

__all__ = ["AlignedStudy", "PooledCohort", "aligned"]
