"""The metadata file that goes with a GWAS-SSF table."""

import datetime
import hashlib
from pathlib import Path

import yaml

from metalloy import __version__
from metalloy.formats.atomic import atomic_path
from metalloy.settings.export import ExportSettings

NOT_REPORTED = "NR"


def metadata_path(table: Path) -> Path:
    return Path(f"{table}-meta.yaml")


def write_metadata(table: Path, settings: ExportSettings, n: int | None, cases: int | None) -> None:
    """Every field that the standard, its schema or its validator requires."""
    sample: dict[str, object] = {
        "sample_ancestry_category": list(settings.ancestry) or [NOT_REPORTED],
        "sample_size": n,
    }
    if n and cases:
        sample |= {"case_control_study": True, "case_count": cases, "control_count": n - cases}
    with table.open("rb") as file:
        checksum = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
    fields = {
        "date_metadata_last_modified": datetime.date.today(),
        "trait_description": [settings.trait or NOT_REPORTED],
        "ontology_mapping": list(settings.ontology),
        "genome_assembly": settings.genome_assembly,
        "coordinate_system": "1-based",
        "genotyping_technology": list(settings.genotyping_technology) or [NOT_REPORTED],
        "samples": [sample],
        "sex": settings.sex,
        "data_file_name": table.name,
        "file_type": "GWAS-SSF v1.0",
        "data_file_md5sum": checksum.hexdigest(),
        "analysis_software": f"metalloy {__version__}",
        "is_harmonised": False,
        "is_sorted": True,
    }
    given = {name: value for name, value in fields.items() if value not in (None, [])}
    with atomic_path(metadata_path(table)) as temporary:
        temporary.write_text(yaml.safe_dump(given, sort_keys=False, allow_unicode=True), "utf-8")
