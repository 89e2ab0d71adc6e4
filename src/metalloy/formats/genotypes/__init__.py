"""Genotype files of every format, behind one catalogue and one reader."""

from metalloy.formats.genotypes.catalogue import scan_catalogue, spill_catalogue, write_catalogue
from metalloy.formats.genotypes.dataset import GenotypeSet, open_genotypes
from metalloy.formats.genotypes.paths import genotype_paths, input_files
from metalloy.formats.genotypes.reader import Block, Reader
from metalloy.formats.genotypes.writer import write_genotypes

__all__ = [
    "Block",
    "GenotypeSet",
    "Reader",
    "genotype_paths",
    "input_files",
    "open_genotypes",
    "scan_catalogue",
    "spill_catalogue",
    "write_catalogue",
    "write_genotypes",
]
