"""Summary files read, checked against each other, and handed out as blocks of aligned variants."""

from metalloy.steps.alignment.reading import Cohort
from metalloy.steps.alignment.study import Study, aligned

__all__ = ["Cohort", "Study", "aligned"]
