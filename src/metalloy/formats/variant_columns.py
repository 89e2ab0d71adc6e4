"""The columns that name a variant, in every table."""

PLACE = ("chromosome", "base_pair_location")
IDENTITY = (*PLACE, "effect_allele", "other_allele")
VARIANT_COLUMNS = (*IDENTITY, "marker")
