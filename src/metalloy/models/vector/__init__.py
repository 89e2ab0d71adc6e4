"""Several genetic effects at once, and nuisance terms that cohorts share (Lin & Zeng 2010)."""

from metalloy.models.batches.design import Coding
from metalloy.models.vector.fit import VectorFits, fit_vectors
from metalloy.models.vector.model import VectorModel, cox_vectors, linear_vectors, logistic_vectors

__all__ = [
    "Coding",
    "VectorFits",
    "VectorModel",
    "cox_vectors",
    "fit_vectors",
    "linear_vectors",
    "logistic_vectors",
]
