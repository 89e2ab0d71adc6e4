"""The data that lme4 and metafor were run on, and their results."""

from pathlib import Path

import pandas as pd

_FOLDER = Path(__file__).parents[2] / "scripts" / "reference" / "mixed"


def reference_rows():
    return pd.read_csv(_FOLDER / "rows.tsv", sep="\t")


def reference_fit(name):
    """Each quantity of the fit `name` as a flat array."""
    table = pd.read_csv(_FOLDER / "fits.tsv", sep="\t", comment="#").query("fit == @name")
    groups = table.groupby(table.quantity.str.rstrip("0123456789")).value
    return {quantity: values.to_numpy() for quantity, values in groups}
