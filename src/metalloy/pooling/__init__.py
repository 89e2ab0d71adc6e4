"""Harmonisation and pooling of summaries."""
