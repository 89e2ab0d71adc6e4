"""Cox regression by exact partial likelihood."""

from metalloy.models.cox.model import CoxModel

__all__ = ["CoxModel"]
