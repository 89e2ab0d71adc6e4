"""Which files a user's `genotypes` stands for, and which format each has."""

from collections.abc import Sequence
from pathlib import Path

from metalloy.errors import InputError
from metalloy.formats.patterns import expand_pattern

Location = str | Path | Sequence[str | Path]

# The ending of a file's name, and the module and class of this package that read it.
FORMATS = {
    ".pgen": ("plink", "PlinkFile"),
    ".bed": ("plink", "PlinkFile"),
    ".bgen": ("bgen", "BgenFile"),
    ".bcf": ("bcf", "BcfFile"),
    ".vcf": ("vcf", "VcfFile"),
    ".vcf.gz": ("vcf", "VcfFile"),
    ".vcf.bgz": ("vcf", "VcfFile"),
}


def genotype_paths(location: Location) -> list[Path]:
    """The files of a path, a pattern with {chrom}, or a list of either."""
    entries = [location] if isinstance(location, str | Path) else location
    paths = [path for entry in entries for path in expand_pattern(entry)]
    if not paths:
        raise InputError("The list of genotype files is empty. Name at least one.")
    seen = set()
    for path in paths:
        ending(path)
        if not path.is_file():
            raise InputError(f"{path}: no such genotype file. Check the path.")
        if path.resolve() in seen:
            raise InputError(f"{path}: this genotype file is listed twice. List it once.")
        seen.add(path.resolve())
    return paths


def input_files(location: Location) -> list[Path]:
    """The genotype files with their variant and sample files."""
    return [file for path in genotype_paths(location) for file in (path, *companions(path))]


def ending(path: Path) -> str:
    for known in FORMATS:
        if path.name.lower().endswith(known):
            return known
    raise InputError(
        f"{path}: the name does not tell the genotype format. "
        f"Give the file that ends in one of {', '.join(FORMATS)}."
    )


def companions(path: Path) -> list[Path]:
    """The variant and sample files of PLINK data; the sample file of BGEN, if it has one."""
    match ending(path):
        case ".bed":
            return [_beside(path, ".bim"), _beside(path, ".fam")]
        case ".pgen":
            return [_beside(path, ".pvar", ".pvar.zst", ".bim"), _beside(path, ".psam", ".fam")]
        case ".bgen" if path.with_suffix(".sample").is_file():
            return [path.with_suffix(".sample")]
    return []


def _beside(path: Path, *suffixes: str) -> Path:
    for suffix in suffixes:
        if path.with_suffix(suffix).is_file():
            return path.with_suffix(suffix)
    raise InputError(
        f"{path.with_suffix(suffixes[0])}: no such file, and {path.name} cannot be read without "
        "it. Put it in the same folder."
    )
