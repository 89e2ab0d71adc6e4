"""Meta-analysis of plain tables: estimates, 2x2 counts or individual rows. No genotypes needed."""

from metalloy.steps.studies.counts import studies_from_counts
from metalloy.steps.studies.estimates import studies_from_estimates
from metalloy.steps.studies.rows import studies_from_rows

__all__ = ["studies_from_counts", "studies_from_estimates", "studies_from_rows"]
