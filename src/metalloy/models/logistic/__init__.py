"""Logistic regression of each variant, adjusted for covariates."""

from metalloy.models.logistic.model import LogisticModel

__all__ = ["LogisticModel"]
