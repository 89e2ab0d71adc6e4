"""The report as one HTML file, which asks for nothing from the network."""

import base64
import json
import math
import platform
import zlib
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from numpy.typing import ArrayLike

from metalloy import __version__
from metalloy.report.checks.outcome import NOT_CHECKED
from metalloy.report.checks.p_values import lambdas
from metalloy.report.checks.scale import implied_scales
from metalloy.report.evidence import Evidence
from metalloy.report.findings import SEVERITIES, Finding, counted, headline, worst
from metalloy.report.loci import Loci, Locus, lead_name

# The table, the pictures and the text fit in what these leave of 10 MB.
LOCUS_BYTES = 5_500_000
MOST_LOCI = 5000
_MOST_VECTOR_LOCI = 200
_LIBRARIES = ("numpy", "numba", "polars", "pgenlib", "statsmodels", "matplotlib")
_MISSING = "\N{EN DASH}"


def render_page(evidence: Evidence, findings: Sequence[Finding], loci: Loci, **content: Any) -> str:
    """`content` holds the rest of the template's variables."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("metalloy.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        number=_number, counted=counted, embedded=_embedded, lead_name=lead_name, setting=_setting
    )
    return templates.get_template("report.html").render(
        headline=headline(findings),
        severity=worst(findings),
        cohorts=_cohorts(evidence, findings),
        loci=loci,
        leads=loci.table.head(MOST_LOCI).to_dicts(),
        packed_loci=_packed_loci(loci),
        most_vector_loci=_MOST_VECTOR_LOCI,
        versions=_versions(),
        **content,
    )


def _cohorts(evidence: Evidence, findings: Sequence[Finding]) -> list[dict[str, Any]]:
    with np.errstate(divide="ignore", invalid="ignore"):
        measures = zip(*lambdas(evidence), implied_scales(evidence), strict=True)
    n, cases = (np.fmax.reduce(evidence.sample[name], initial=np.nan) for name in ("n", "n_cases"))
    cohorts = []
    for k, (record, measure) in enumerate(zip(evidence.cohorts, measures, strict=True)):
        own = [finding for finding in findings if finding.cohort == record.name]
        own.sort(key=lambda finding: SEVERITIES.index(finding.severity), reverse=True)
        skipped = [finding for finding in own if finding.message.startswith(NOT_CHECKED)]
        cohorts.append(
            dict(zip(("lambda", "lambda_1000", "scale"), measure, strict=True))
            | {"record": record, "severity": worst(own), "n": n[k], "cases": cases[k]}
            | {"findings": own, "skipped": skipped}
        )
    return cohorts


def _packed_loci(loci: Loci) -> list[str]:
    """The plots' data, compressed locus by locus, for as many of the strongest as there is room."""
    crowding = math.sqrt(max(loci.table.height / 300, 1))
    packed: list[str] = []
    room = LOCUS_BYTES
    for locus in loci.details(columns=int(150 / crowding) + 1, rows=int(20 / crowding) + 1):
        text = json.dumps(_plot_data(locus), separators=(",", ":"))
        data = base64.b64encode(zlib.compress(text.encode())).decode()
        room -= len(data)
        if room < 0 or len(packed) == MOST_LOCI:
            break
        packed.append(data)
    return packed


def _plot_data(locus: Locus) -> dict[str, Any]:
    lead = locus.lead
    return {
        "name": lead_name(lead),
        "chromosome": lead["chromosome"],
        "position": lead["base_pair_location"],
        "allele": lead["effect_allele"],
        "pooled": _rounded([*locus.pooled, lead["neg_log_10_p_value"]]),
        "own": [_rounded(values) for values in locus.own],
        "without": [_rounded(values) for values in locus.without],
        # Small whole numbers compress best. Rounding up keeps every hit above the line.
        "steps": np.diff(locus.positions, prepend=0).tolist(),
        "hundredths": np.ceil(100 * locus.log_p.astype(float)).astype(int).tolist(),
    }


def _rounded(values: ArrayLike) -> list[float | None]:
    numbers = np.asarray(values, dtype=float).tolist()
    return [float(f"{value:.4g}") if math.isfinite(value) else None for value in numbers]


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"metalloy": __version__, "Python": platform.python_version(), **libraries}


def _number(value: float | None, style: str = ",.0f") -> str:
    return _MISSING if value is None or math.isnan(value) else format(value, style)


def _setting(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_setting(item)}" for key, item in value.items()) or _MISSING
    if isinstance(value, list | tuple):
        return ", ".join(map(_setting, value)) or _MISSING
    if isinstance(value, bool):
        return str(value).lower()
    return _MISSING if value is None else str(value)


def _embedded(png: Path) -> str:
    return "data:image/png;base64," + base64.b64encode(png.read_bytes()).decode()
