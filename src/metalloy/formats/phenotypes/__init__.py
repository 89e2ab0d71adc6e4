"""Phenotype tables and sample lists: their cells, what those mean, and whose they are."""
