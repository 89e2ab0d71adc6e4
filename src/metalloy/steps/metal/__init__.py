"""Run a METAL script on our engine."""

from metalloy.steps.metal.run import metal

__all__ = ["metal"]
