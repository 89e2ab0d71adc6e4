"""A config as the settings of its steps."""

import dataclasses
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from metalloy.errors import InputError
from metalloy.settings.analysis import Cohort, Filters, Trait
from metalloy.settings.mixed import MixedSettings
from metalloy.settings.pool import PoolSettings, SummarySettings
from metalloy.settings.report import ReportSettings
from metalloy.settings.workflow import RunSettings
from metalloy.workflow.bundle import EXAMPLE_CONFIG
from metalloy.workflow.document import Document, Place, read_document
from metalloy.workflow.schema import DATA_KEYS, checked_values

Settings = TypeVar("Settings")

# The cohort that the top-level data form when no column splits them.
WHOLE_STUDY = "study"
_FILES = ("genotypes", "phenotypes")


@dataclass(frozen=True)
class Contribution:
    """How one cohort enters one trait's meta-analysis."""

    settings: SummarySettings = field(default_factory=SummarySettings)
    accept: bool | tuple[str, ...] = False
    outside_files: tuple[Path, ...] = ()


class Config:
    """Checked within itself; the files that it names are not opened here."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self._values = values = checked_values(document)
        self._entries: dict[str, dict[str, Any]] = values.get("cohorts", {})
        self.run = self._build(RunSettings, values)
        self.outdir = (document.folder / self.run.outdir).resolve()
        self.filters = self._build(Filters, values)
        self.pool = self._build(PoolSettings, values.get("pool", {}), "pool")
        self.report = self._build(ReportSettings, values.get("report", {}), "report")
        mixed = {} if values.get("mixed") is True else values.get("mixed", False)
        self.mixed = None if mixed is False else self._build(MixedSettings, mixed, "mixed")
        self.traits = {
            name: self._build(Trait, trait, "traits", name)
            for name, trait in values.get("traits", {}).items()
        }
        if not self.traits:
            raise document.error((), "there is no trait. Add `traits:`, with a line for each.")
        # Entries that only adjust a cohort of some `cohort_column`.
        self.adjusted: list[str] = []
        self.cohorts = self._cohorts({key: values[key] for key in DATA_KEYS if key in values})
        self._contributions = {
            (name, trait): self._contribution(name, entry, trait)
            for name, entry in self._entries.items()
            for trait in self.traits
        }

    def contribution(self, cohort: str, trait: str) -> Contribution:
        return self._contributions.get((cohort, trait)) or Contribution()

    def outside_cohorts(self, trait: str) -> list[str]:
        return [name for name in self._entries if self.contribution(name, trait).outside_files]

    def input_paths(self) -> Iterator[tuple[Place, Path]]:
        """Each file or pattern that the run reads, with its key."""
        for place, path in _paths(self._values, ()):
            match place:
                case ("outdir",):
                    continue
                case ("cohorts", str(cohort), "summaries", str(trait)):
                    if self.contribution(cohort, trait).settings.exclude:
                        continue
            yield place, path

    def _cohorts(self, top: dict[str, Any]) -> dict[str, Cohort]:
        """The data sets with individual data. The top level lends what a listed one lacks."""
        lent = {key: value for key, value in top.items() if key != "cohort_column"}
        splits = any("cohort_column" in entry for entry in (top, *self._entries.values()))
        listed, borrowed = {}, False
        for name, entry in self._entries.items():
            self._check_trait_names(name, entry)
            if entry.keys() & {*_FILES, "keep", "cohort_column"}:
                borrows = not all(key in entry for key in _FILES)
                # What describes the top level's own files must not be applied to others.
                defaults = lent if borrows or not top.keys() & _FILES else {}
                listed[name] = defaults | entry | self._fitted_traits(name, entry)
                borrowed |= borrows
            elif "summaries" not in entry or (splits and "covariates" in entry):
                self.adjusted.append(name)
                self._refuse(name, {*DATA_KEYS, "traits"}, "a cohort's own `genotypes` or `keep`")
            else:
                self._refuse(name, {*DATA_KEYS, "traits", "covariates"}, "`genotypes`")
        cohorts = {}
        if "cohort_column" in top or (top.keys() & _FILES and not borrowed):
            if WHOLE_STUDY in listed:
                raise self.document.error(
                    ("cohorts", WHOLE_STUDY), "this is the top-level data's name. Choose another."
                )
            cohorts[WHOLE_STUDY] = self._cohort(top)
        return cohorts | {name: self._cohort(listed[name], "cohorts", name) for name in listed}

    def _cohort(self, values: dict[str, Any], *place: str) -> Cohort:
        for key in _FILES:
            if key not in values:
                raise self.document.error(place, f"`{key}` is missing. Add it.")
        if "cohort_column" in values:
            entries = ((name, self._entries[name]) for name in self.adjusted)
            own = {name: entry["covariates"] for name, entry in entries if "covariates" in entry}
            values = values | {"member_covariates": own}
        return self._build(Cohort, values, *place)

    def _fitted_traits(self, name: str, entry: dict[str, Any]) -> dict[str, Any]:
        """A cohort with genotypes fits the traits for which it brings no summary file."""
        given = entry.get("summaries", {})
        fitted = tuple(trait for trait in entry.get("traits") or self.traits if trait not in given)
        if not fitted:
            raise self.document.error(
                ("cohorts", name), "its `summaries` leave no trait to fit. Drop them, or its data."
            )
        return {"traits": fitted}

    def _contribution(self, name: str, entry: dict[str, Any], trait: str) -> Contribution:
        values = entry | entry.get("per_trait", {}).get(trait, {})
        return Contribution(
            self._build(SummarySettings, values, "cohorts", name),
            values.get("accept", False),
            entry.get("summaries", {}).get(trait, ()),
        )

    def _check_trait_names(self, name: str, entry: dict[str, Any]) -> None:
        for key in ("summaries", "per_trait", "traits"):
            for trait in entry.get(key, ()):
                if trait not in self.traits:
                    raise self.document.error(
                        ("cohorts", name, key, trait),
                        f"the traits are {', '.join(self.traits)}. Mend the name, or add it there.",
                    )

    def _refuse(self, name: str, keys: set[str], needed: str) -> None:
        for key in keys & self._entries[name].keys():
            raise self.document.error(
                ("cohorts", name, key), f"this applies only beside {needed}. Add that, or drop it."
            )

    def _build(self, settings: type[Settings], values: dict[str, Any], *place: str) -> Settings:
        names = {field.name for field in dataclasses.fields(settings)}  # type: ignore[arg-type]
        try:
            return settings(**{name: values[name] for name in names & values.keys()})
        except InputError as error:
            blamed: Place = tuple(name for name in values if str(error).startswith(f"`{name}`"))
            raise self.document.error((*place, *blamed), str(error)) from error


def _paths(value: Any, place: Place) -> Iterator[tuple[Place, Path]]:
    if isinstance(value, Path):
        yield place, value
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _paths(inner, (*place, key))
    elif isinstance(value, tuple):
        for item in value:
            yield from _paths(item, place)


def load_config(config: str | os.PathLike[str] | Mapping[str, Any]) -> Config:
    """From a file, the folder that `init` wrote, or a mapping with the current folder's paths."""
    if isinstance(config, Mapping):
        return Config(Document("The config", Path.cwd(), config))
    in_folder = Path(config) / EXAMPLE_CONFIG.name
    return Config(read_document(in_folder if in_folder.is_file() else Path(config)))
