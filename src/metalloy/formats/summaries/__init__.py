"""Summary-statistics files, ours and other tools'."""
