"""A METAL script's files, as the summaries that pooling reads."""

import dataclasses
import logging
from pathlib import Path
from typing import Literal

from metalloy.errors import InputError
from metalloy.formats.metal.plan import Analysis, Input
from metalloy.formats.metal.table import custom_column
from metalloy.formats.summaries.mapping import header_key
from metalloy.formats.summaries.table import SummaryTable
from metalloy.settings.pool import Summary, SummarySettings

log = logging.getLogger(__name__)

# A second copy of the position, which unlike the first is kept for every file.
POSITION = "position_in_file"

# Whitespace is METAL's default, so it says nothing about a file, and detection takes over.
_SEPARATORS: dict[str, Literal["tab", "comma"]] = {"TABS": "tab", "COMMAS": "comma"}
_COMMANDS = {
    "marker": "MARKER",
    "effect_allele": "ALLELE",
    "other_allele": "ALLELE",
    "beta": "EFFECT",
    "odds_ratio": "EFFECT",
    "standard_error": "STDERR",
    "p_value": "PVALUE",
    "effect_allele_frequency": "FREQ",
    "strand": "STRAND",
    "chromosome": "CHROMOSOME",
    "base_pair_location": "POSITION",
}


def summaries_of(analysis: Analysis) -> list[Summary]:
    """Reads each file's header. Every column that the analysis needs must be there."""
    summaries = []
    for number, given in enumerate(analysis.inputs, start=1):
        try:
            summaries.append(
                Summary(f"{number}:{given.path}", (given.path,), _settings(given, analysis))
            )
        except InputError as error:
            raise InputError(f"{given.place}: {error}") from error
    if analysis.by_sample_size:
        _check_weights(analysis.inputs, [summary.settings.n for summary in summaries])
    return summaries


def _settings(given: Input, analysis: Analysis) -> SummarySettings:
    labels = dict(given.labels)
    effect = labels["effect"]
    is_ratio = effect.lower().startswith("log(") and effect.endswith(")")
    effect_role = "odds_ratio" if is_ratio else "beta"
    labels[effect_role] = effect[4:-1] if is_ratio else effect
    base = SummarySettings(
        dialect="none",
        columns=tuple(f"{role}={labels[role]}" for role in ("effect_allele", "other_allele")),
        separator=_SEPARATORS.get(given.separator),
        ragged="pad" if given.lenient else "skip",
    )
    table = SummaryTable(given.path, str(given.path), base)
    keys = list(map(header_key, table.headers))

    def has(label: str) -> bool:
        return header_key(label) in keys

    roles = ["marker", "effect_allele", "other_allele", effect_role]
    roles += ["p_value" if analysis.by_sample_size else "standard_error"]
    roles += ["effect_allele_frequency"] * (analysis.average_frequency or analysis.frequency_range)
    roles += ["chromosome", "base_pair_location"] * analysis.track_positions
    roles += ["strand"] * given.use_strand
    for role in roles:
        if not has(labels[role]):
            raise InputError(
                f"{given.path} has no column {labels[role]}. Its header is "
                f"{', '.join(table.headers)}. Name the right one with {_COMMANDS[role]}."
            )
    # The frequency helps to settle strands, and the error stands in for a p-value of 0.
    spare = ["effect_allele_frequency", *["n", "standard_error"] * analysis.by_sample_size]
    columns = {role: labels[role] for role in roles + spare if has(labels[role])}
    if analysis.by_sample_size and not is_ratio:
        first_effect = next(table.batches()).cells.column(keys.index(header_key(effect))).text(0)
        if first_effect in ("+", "-"):
            columns["sign"] = columns.pop("beta")

    extra = {POSITION: labels["base_pair_location"]} if analysis.track_positions else {}
    for number, name in enumerate(analysis.custom_variables):
        if has(label := given.custom_labels.get(name.upper(), name)):
            extra[custom_column(number)] = label
        else:
            log.warning(f"{given.place}: {given.path} has no {label}, so {name} leaves it out.")
    return dataclasses.replace(
        base,
        columns=tuple(f"{role}={label}" for role, label in columns.items()),
        extra=tuple(f"{name}={label}" for name, label in extra.items()),
        filters=tuple(given.filters),
        flip=given.flip,
        n=given.default_weight if analysis.by_sample_size and "n" not in columns else None,
        inflation=_inflation(given.genomic_control),
    )


def _inflation(control: bool | float | Path) -> float | None:
    """None has lambda estimated. That of a list of markers takes a pass of its own, later."""
    if control is True:
        return None
    return 1.0 if isinstance(control, Path) else max(control, 1)


def _check_weights(inputs: list[Input], defaults: list[float | None]) -> None:
    """A file without its N column must not take, unnoticed, a weight that was meant for another."""
    for given, weight in zip(inputs, defaults, strict=True):
        if weight is not None and not given.own_weight:
            lack = f"{given.place}: {given.path} has no column {given.labels['n']}"
            if len(set(defaults)) > 1:
                raise InputError(
                    f"{lack}, and no DEFAULTWEIGHT of its own. Name the column of sample sizes "
                    "with WEIGHT, or put DEFAULTWEIGHT and its sample size before this line."
                )
            log.warning(f"{lack}, so it has the same weight as every other file, {weight:g}.")
