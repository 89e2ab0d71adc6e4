"""The steps of an analysis: paths in, files out."""
