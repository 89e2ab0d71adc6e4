"""What a METAL script asks for."""

from dataclasses import dataclass, field
from pathlib import Path

DEFAULT_LABELS = {
    "marker": "MARKER",
    "effect_allele": "ALLELE1",
    "other_allele": "ALLELE2",
    "effect": "EFFECT",
    "standard_error": "STDERR",
    "p_value": "PVALUE",
    "n": "N",
    "effect_allele_frequency": "FREQ",
    "strand": "STRAND",
    "chromosome": "CHROMOSOME",
    "base_pair_location": "POSITION",
}


@dataclass
class Input:
    """A file, and the settings in force at its PROCESSFILE."""

    path: Path = Path()
    place: str = ""  # the script and line, for messages
    labels: dict[str, str] = field(default_factory=DEFAULT_LABELS.copy)
    custom_labels: dict[str, str] = field(default_factory=dict)
    separator: str = "WHITESPACE"
    lenient: bool = False
    default_weight: float = 1.0
    # Whether DEFAULTWEIGHT was given since the last file, and so is meant for this one.
    own_weight: bool = False
    use_strand: bool = False
    flip: bool = False
    # Off or on, a given lambda, or a file of the markers to estimate it from.
    genomic_control: bool | float | Path = False
    filters: list[str] = field(default_factory=list)


@dataclass
class Analysis:
    """The files and the settings in force at an ANALYZE."""

    out: Path = Path()
    place: str = ""
    inputs: list[Input] = field(default_factory=list)
    by_sample_size: bool = True
    heterogeneity: bool = False
    average_frequency: bool = False
    frequency_range: bool = False
    track_positions: bool = False
    log_p_value: bool = False
    overlap: bool = False
    min_weight: float = 1.0
    effect_decimals: int = 4
    error_decimals: int = 4
    custom_variables: list[str] = field(default_factory=list)
