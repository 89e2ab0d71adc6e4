"""Models whose coefficients vary between studies as a multivariate normal (Chen et al. 2020)."""
