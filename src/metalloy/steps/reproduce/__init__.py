"""Recompute the published tables with the product's own estimators."""

from metalloy.steps.reproduce.step import reproduce

__all__ = ["reproduce"]
