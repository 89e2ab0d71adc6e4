"""One trait in one cohort, checked and ready to fit."""

import dataclasses
import hashlib
import json
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metalloy.errors import InputError
from metalloy.formats.atomic import atomic_path
from metalloy.models.base import Floats, Indices, Model
from metalloy.settings.analysis import Filters, Trait
from metalloy.steps.source import Source


@dataclass(frozen=True, eq=False)
class Analysis:
    """Arrays have a row for each of `samples`, which are ascending places in the genotypes."""

    cohort: str
    name: str
    trait: Trait
    filters: Filters
    source: Source
    samples: Indices
    sex: NDArray[np.int8]
    # Of full rank, without the intercept. Indicators are named COLUMN=LEVEL.
    covariates: Floats
    covariate_names: list[str]
    dropped_covariates: dict[str, str]
    # 1 for a case or an event and 0 otherwise, or the linear trait after its transform.
    outcome: Floats
    # The cohort's other rows of the phenotype table, by the reason that they are not used.
    left_out: dict[str, int]
    in_genotypes: int
    # Rows of the table that name no cohort.
    without_cohort: int = 0
    time: Floats | None = None
    entry: Floats | None = None
    strata: Indices | None = None
    # The columns of `interaction`. Strata may take them out of the covariates, but not from here.
    modifiers: Floats | None = None
    modifier_names: Sequence[str] = ()
    # How the covariates in `interaction` and `shared` are coded, for `check_units`.
    units: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.name} in {self.cohort}"

    @property
    def genotypes(self) -> tuple[Path, ...]:
        return self.source.paths

    @property
    def n(self) -> int:
        return len(self.samples)

    @cached_property
    def cases(self) -> NDArray[np.bool_]:
        """Cases or events. A linear trait has none."""
        return (self.outcome == 1) & (self.trait.model != "linear")

    @property
    def n_cases(self) -> int | None:
        return None if self.trait.model == "linear" else int(self.cases.sum())

    def model(self) -> Model:
        """Fit the null model."""
        try:
            if not self.trait.has_terms:
                return self._fit_null()
            from metalloy.steps.vector.fits import WithTerms

            return WithTerms(self._fit_null(), self)
        except InputError as error:
            raise InputError(f"{self}: {error}") from error

    def _fit_null(self) -> Model:
        # Each family is imported on demand, since setting up its kernels takes time.
        if self.trait.model == "logistic":
            from metalloy.models.logistic import LogisticModel

            return LogisticModel(self.covariates, self.cases)
        if self.trait.model == "linear":
            from metalloy.models.linear import LinearModel

            return LinearModel(self.covariates, self.outcome)
        from metalloy.models.cox import CoxModel

        assert self.time is not None
        return CoxModel(
            self.covariates, self.time, self.cases, self.entry, self.strata, self.trait.ties
        )

    def describe(self) -> dict[str, Any]:
        """What a sidecar says of the settings and samples: no IDs, values or folders."""
        settings = dataclasses.asdict(self.trait) | dataclasses.asdict(self.filters)
        names = {key: value.name for key, value in settings.items() if isinstance(value, Path)}
        used = dict.fromkeys(name.partition("=")[0] for name in self.covariate_names)
        return {
            "settings": {"trait": self.name} | settings | names,
            "cohort": self.cohort,
            "samples": {
                "in_genotypes": self.in_genotypes,
                "in_phenotypes": self.n + sum(self.left_out.values()),
                "analysed": self.n,
                "cases": self.n_cases,
                "controls": None if self.n_cases is None else self.n - self.n_cases,
                "left_out": self.left_out,
                "without_cohort": self.without_cohort,
            },
            "covariates": {"used": list(used), "dropped": self.dropped_covariates},
        } | ({"units": self.units} if self.units else {})

    def digest(self) -> str:
        """Changes with all that decides the result, and not with any other cohort or trait."""
        facts = self.describe()
        del facts["samples"]["without_cohort"]
        digest = hashlib.sha256(json.dumps([facts, self.source.digest()]).encode())
        for variant_list in filter(None, (self.filters.extract, self.filters.exclude)):
            digest.update(variant_list.read_bytes())
        for array in self._arrays().values():
            digest.update(array.tobytes())
        return digest.hexdigest()[:24]

    def save(self, path: Path) -> None:
        """Store for a job of the workflow. The file holds individual-level data."""
        arrays = self._arrays()
        names = (field.name for field in dataclasses.fields(self))
        others = {name: getattr(self, name) for name in names if name not in arrays}
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            np.savez(file, allow_pickle=False, others=json.dumps(others, default=_plain), **arrays)

    @classmethod
    def load(cls, path: Path) -> "Analysis":
        try:
            with np.load(path) as stored:
                fields = dict(stored)
            fields |= json.loads(fields.pop("others").item())
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise InputError(f"{path} is not a stored analysis. Remove it and rerun.") from error
        paths, field, ref_last, sample_file = fields["source"].values()
        sample_file = sample_file and Path(sample_file)
        fields["source"] = Source(tuple(map(Path, paths)), field, ref_last, sample_file)
        fields["trait"] = Trait(**fields["trait"])
        fields["filters"] = Filters(**fields["filters"])
        return cls(**fields)

    def _arrays(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def by_source(analyses: Iterable[Analysis]) -> dict[Source, list[Analysis]]:
    """The analyses of each data set, in order of first appearance."""
    groups: dict[Source, list[Analysis]] = {}
    for analysis in analyses:
        groups.setdefault(analysis.source, []).append(analysis)
    return groups


def _plain(value: Any) -> Any:
    return str(value.absolute()) if isinstance(value, Path) else dataclasses.asdict(value)
