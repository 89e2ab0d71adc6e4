"""Turns a config into jobs, each one a subcommand, and has Snakemake run them."""
