"""Diagnostics, plots and the HTML report."""
