"""The random-effects joint fit of chosen variants, beside random-effects pooling."""

from metalloy.steps.mixed.step import check_mixed, fit_mixed_table, mixed

__all__ = ["check_mixed", "fit_mixed_table", "mixed"]
