"""Seeded checks of curve pooling against the joint fit and against its nominal error rates."""
