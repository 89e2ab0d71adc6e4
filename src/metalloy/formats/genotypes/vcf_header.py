"""The header that VCF and BCF share, and which of a record's fields give its genotypes."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from metalloy.errors import InputError
from metalloy.formats.genotypes.samples import named_samples

_DEFINITION = re.compile(r"##(\w+)=<(.*)>")
_PROPERTY = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*"|[^,]*)')
_FIXED_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]


class Header:
    def __init__(self, path: Path, text: bytes, field: str) -> None:
        self._path = path
        *self._lines, last = text.decode("utf-8-sig", "replace").rstrip("\0\r\n\t ").split("\n")
        columns = last.split("\t")
        if [name.upper() for name in columns[:8]] != _FIXED_COLUMNS[:8]:
            raise InputError(
                f"{path}: the header does not end in the tab-separated line "
                f"'{' '.join(_FIXED_COLUMNS)} ...'. Check that it is a whole VCF or BCF file."
            )
        self.samples = named_samples(columns[len(_FIXED_COLUMNS) :], path)
        formats = {entry["ID"]: entry for entry in self._definitions("FORMAT")}
        if field in ("DS", "GP") and field not in formats:
            raise InputError(
                f"{path}: the header declares no {field} field. Choose another genotype field."
            )
        # Sequencing pipelines write GP on the Phred scale, beside calls that they mean to be used.
        phred = "phred" in formats.get("GP", {}).get("Description", "").lower()
        automatic = ("DS",) if phred else ("DS", "GP")
        self._dosage_fields = {"auto": automatic, "GT": ()}.get(field, (field,))

    def dosage_field(self, keys: Sequence[str]) -> str | None:
        """The field to read among a record's. GT gives the ploidy, and stands in where it lacks."""
        return next((field for field in self._dosage_fields if field in keys), None)

    def without_genotypes(self, variant: str) -> InputError:
        wanted = " or ".join((*self._dosage_fields, "GT"))
        return InputError(
            f"{self._path}: {variant} has no {wanted} field. "
            "Choose another genotype field, or remove the record."
        )

    def numbered(self, *kinds: str, reserved: Sequence[str] = ()) -> dict[int, str]:
        """The numbers by which BCF records refer to definitions of these kinds."""
        numbers = {name: number for number, name in enumerate(reserved)}
        for entry in self._definitions(*kinds):
            stated = entry.get("IDX", "")
            numbers.setdefault(entry["ID"], int(stated) if stated.isdecimal() else len(numbers))
        return {number: name for name, number in numbers.items()}

    def _definitions(self, *kinds: str) -> Iterator[dict[str, str]]:
        for line in self._lines:
            if (match := _DEFINITION.match(line)) and match[1] in kinds:
                entry = dict(_PROPERTY.findall(match[2]))
                if "ID" in entry:
                    yield entry
