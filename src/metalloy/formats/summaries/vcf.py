"""GWAS-VCF as an ordinary table: the study's values, whose order may change by row, as columns."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from metalloy.errors import InputError
from metalloy.formats.summaries.line_kernels import PADDING, Bytes

_FIXED = ("CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
# Each column, and the FORMAT keys that may hold it.
_KEYS = {key: (key,) for key in ("ES", "SE", "LP", "AF", "NC", "EZ", "SI")} | {"SS": ("SS", "NS")}
_KEPT = ("CHROM", "POS", "ID", "REF", "ALT", "FILTER")
HEADERS = (*_KEPT, *_KEYS)


def header_line(lines: Sequence[str], label: str) -> int:
    """The number of the #CHROM line, from 0."""
    for number, line in enumerate(lines):
        if line.startswith("#CHROM"):
            studies = line.rstrip().split("\t")[len(_FIXED) :]
            if len(studies) == 1:
                return number
            raise InputError(
                f"{label}: a GWAS-VCF should hold one study, but this has {len(studies)} sample "
                "columns. Take one out with `bcftools view --samples`."
            )
    raise InputError(f"{label}: the VCF has no #CHROM line. Copy or write it again.")


def sample_sizes(lines: Sequence[str]) -> tuple[float | None, float | None]:
    """The cases and controls of the ##SAMPLE line. A quantitative study has only controls."""
    text = "".join(line for line in lines if line.startswith("##SAMPLE"))
    cases, controls = (re.search(rf"Total{who}=(\d+)", text) for who in ("Cases", "Controls"))
    return (float(cases[1]) if cases else None), (float(controls[1]) if controls else None)


def flatten(data: Bytes, size: int, label: str) -> tuple[Bytes, int]:
    """Records as lines with the columns HEADERS, padded as `Cells` needs."""
    schema = dict.fromkeys((*_FIXED, "values"), pl.String)
    options = {"separator": "\t", "has_header": False, "quote_char": None, "encoding": "utf8-lossy"}
    try:
        records = pl.read_csv(data[:size].tobytes(), schema=schema, **options)  # type: ignore[arg-type]
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{label}: a record has too many columns. Write it again.") from error
    records = records.filter(pl.col("CHROM").is_not_null())
    records = records.with_columns(pl.col("values").str.split(":"))
    if (cut := records.filter(pl.col("values").is_null())).height:
        raise InputError(
            f"{label}: the record at {cut['CHROM'][0]}:{cut['POS'][0]} has no values, so the file "
            "may be truncated. Copy or write it again."
        )
    formats = {text: text.split(":") for text in records["FORMAT"].drop_nulls().unique()}

    def value(keys: tuple[str, ...]) -> pl.Expr:
        places = {text: has.index(k) for text, has in formats.items() for k in keys if k in has}
        place = pl.col("FORMAT").replace_strict(places, default=None, return_dtype=pl.Int64)
        return pl.col("values").list.get(place, null_on_oob=True)

    table = records.select(*_KEPT, **{name: value(keys) for name, keys in _KEYS.items()})
    text = table.write_csv(separator="\t", include_header=False, quote_style="never").encode()
    return np.frombuffer(bytearray(text + bytes(PADDING)), np.uint8), len(text)
