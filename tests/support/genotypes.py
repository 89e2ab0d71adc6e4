"""Small genotype files in every format, from one description of the calls."""

import struct
import zlib
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import pysam
import pysam.bcftools
import zstandard

from metalloy.formats.genotypes import open_genotypes

HEADER = """\
##fileformat=VCFv4.3
##contig=<ID=1>
##contig=<ID=2>
##contig=<ID=X>
##contig=<ID=Y>
##contig=<ID=MT>
##INFO=<ID=DP,Number=1,Type=Integer,Description="Depth, ID=total">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Depth">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">
##FORMAT=<ID=GP,Number=G,Type=Float,Description="Probabilities">
"""


class Site(NamedTuple):
    chromosome: str
    position: int
    alleles: list[str]
    calls: list[tuple[int | None, ...]]  # per sample; None is a missing allele


def random_sites(variants, samples, seed=0, most_alleles=2, chromosome="1"):
    random = np.random.default_rng(seed)
    sites = []
    for number in range(variants):
        alleles = ["A", "G", "T", "AC"][: random.integers(2, most_alleles + 1)]
        calls = random.integers(len(alleles), size=(samples, 2)).tolist()
        calls = [(None, None) if random.random() < 0.1 else tuple(call) for call in calls]
        sites.append(Site(chromosome, 100 + 10 * number, alleles, calls))
    return sites


def expected_counts(sites):
    return np.array(
        [
            [-9 if None in call else call.count(allele) * 2 // len(call) for call in site.calls]
            for site in sites
            for allele in range(1, len(site.alleles))
        ]
    )


def sample_ids(count):
    return [f"{number:03}" for number in range(count)]


def record(cells, keys="GT", alt="G", chromosome="1", position=100):
    """A VCF line from cells that are separated by spaces."""
    fixed = [chromosome, position, f"v{position}", "A", alt, ".", ".", ".", keys]
    return "\t".join(map(str, fixed + cells.split(" ")))


def vcf_lines(sites):
    def cell(number, call):
        return "/|"[number % 2].join("." if allele is None else str(allele) for allele in call)

    return [
        record(
            " ".join(cell(*pair) for pair in enumerate(site.calls)),
            alt=",".join(site.alleles[1:]),
            chromosome=site.chromosome,
            position=site.position,
        )
        for site in sites
    ]


def write_vcf(path, lines, ids=None, header=HEADER):
    """Write .vcf, or have htslib convert it to .vcf.gz or .bcf."""
    ids = ids or sample_ids(lines[0].count("\t") - 8)
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *ids]
    plain = path if path.suffix == ".vcf" else path.with_name(f"{path.name}.text")
    plain.write_text(header + "\n".join(["\t".join(columns), *lines, ""]))
    if path.suffix == ".gz":
        pysam.tabix_compress(str(plain), str(path), force=True)
    elif path.suffix == ".bcf":
        pysam.bcftools.view("--no-version", "-Ob", "-o", str(path), str(plain), catch_stdout=False)
    return path


def write_bed(path, sites, ids=None, sex=None):
    counts = expected_counts(sites)
    ids = ids or sample_ids(counts.shape[1])
    codes = np.pad(
        np.where(counts < 0, 1, 3 - counts - (counts == 2)), ((0, 0), (0, -len(ids) % 4))
    )
    packed = (codes.reshape(len(codes), -1, 4) << np.arange(0, 8, 2)).sum(axis=2)
    path.write_bytes(b"\x6c\x1b\x01" + packed.astype(np.uint8).tobytes())
    path.with_suffix(".bim").write_text(
        "".join(
            f"{site.chromosome}\tv{site.position}\t0\t{site.position}\t{alt}\t{site.alleles[0]}\n"
            for site in sites
            for alt in site.alleles[1:]
        )
    )
    people = zip(ids, sex or [0] * len(ids), strict=True)
    path.with_suffix(".fam").write_text("".join(f"0 {iid} 0 0 {code} -9\n" for iid, code in people))
    return path


def write_bgen(path, sites, bits=8, compression=1, phased=False, with_ids=True):
    def text(value, layout="<H"):
        return struct.pack(layout, len(value)) + value.encode()

    count = len(sites[0].calls)
    ids = b"".join(map(text, sample_ids(count)))
    ids = struct.pack("<II", len(ids) + 8, count) + ids if with_ids else b""
    flags = compression | 2 << 2 | with_ids << 31
    content = struct.pack("<4I4sI", 20 + len(ids), 20, len(sites), count, b"bgen", flags) + ids
    for site in sites:
        block = _probabilities(site, bits, phased)
        if compression:
            block = struct.pack("<I", len(block)) + (zlib, zstandard)[compression - 1].compress(
                block
            )
        content += text("") + text(f"v{site.position}") + text(site.chromosome)
        content += struct.pack("<IH", site.position, len(site.alleles))
        content += b"".join(text(allele, "<I") for allele in site.alleles)
        content += struct.pack("<I", len(block)) + block
    path.write_bytes(content)
    return path


def _probabilities(site, bits, phased):
    certain = []
    for call in site.calls:
        for part in [(allele,) for allele in call] if phased else [call]:
            order = combinations_with_replacement(range(len(site.alleles)), len(part))
            stored = sorted(order, key=lambda genotype: genotype[::-1])[:-1]
            certain += [None not in call and tuple(sorted(part)) == each for each in stored]
    ploidies = [len(call) for call in site.calls]
    start = struct.pack("<IHBB", len(ploidies), len(site.alleles), min(ploidies), max(ploidies))
    flags = bytes(len(call) | (None in call) << 7 for call in site.calls)
    packed = np.packbits(np.repeat(certain, bits), bitorder="little").tobytes()
    return start + flags + bytes([phased, bits]) + packed


def write_sites(path, sites):
    """In the format that the name says."""
    if path.suffix == ".bed":
        return write_bed(path, sites)
    return write_bgen(path, sites) if path.suffix == ".bgen" else write_vcf(path, vcf_lines(sites))


def read_all(location, samples=None, sex=None, **options):
    data = open_genotypes(location, **options)
    with data.reader(samples, sex) as reader:
        return reader.read(data.catalogue())
