"""Linear regression, in closed form from sums of products."""

from metalloy.models.linear.model import LinearModel

__all__ = ["LinearModel"]
