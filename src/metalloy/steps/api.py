"""`assoc` and `joint` as users call them: from paths or DataFrames and plain settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from metalloy.errors import InputError
from metalloy.formats.atomic import refuse_overwriting
from metalloy.formats.genotypes.paths import Location
from metalloy.formats.threads import one_blas_thread
from metalloy.settings import available_threads
from metalloy.settings.analysis import Cohort, Filters, Trait
from metalloy.settings.keywords import divide
from metalloy.steps.analysis import Analysis
from metalloy.steps.associate import associate
from metalloy.steps.prepare import prepare
from metalloy.steps.privacy import exposure

if TYPE_CHECKING:
    import pandas as pd

PhenotypeTable: TypeAlias = "str | Path | pd.DataFrame"
Genotypes: TypeAlias = Location | Mapping[str, Location]
Phenotypes: TypeAlias = "PhenotypeTable | Mapping[str, PhenotypeTable]"
Traits: TypeAlias = str | Sequence[str] | Mapping[str, Trait]


@one_blas_thread
def assoc(
    genotypes: Genotypes,
    phenotypes: Phenotypes,
    trait: Traits,
    out: str | Path,
    *,
    threads: int | None = None,
    **settings: Any,
) -> list[Path]:
    """Test every variant in each cohort, and return the paths of the summary files.

    `genotypes` and `phenotypes` may be mappings by cohort. `trait` is a column, several columns
    that share one model, or a mapping from names to `Trait`. With several traits or cohorts,
    `out` must contain {trait} or {cohort}. `settings` are fields of `Trait`, `Cohort` and
    `Filters`, such as `model="linear"`, `covariates=["age"]` or `min_mac=10`.
    """
    analyses = set_up(genotypes, phenotypes, trait, **settings)
    for cause in filter(None, map(exposure, analyses)):
        raise InputError(
            f"{cause} A file to share needs {Filters().min_mac} of each. If the file stays with "
            "you, lower `min_mac` (--min-mac) to the group's size."
        )
    outs = output_paths(out, [{"trait": each.name, "cohort": each.cohort} for each in analyses])
    protect_inputs(outs, analyses, phenotypes, settings)
    associate(analyses, outs, threads or available_threads())
    return outs


@one_blas_thread
def joint(
    genotypes: Genotypes,
    phenotypes: Phenotypes,
    trait: Traits,
    out: str | Path,
    *,
    threads: int | None = None,
    **settings: Any,
) -> list[Path]:
    """Fit one effect to all cohorts' individual data, and return the path of each trait's table.

    The arguments are those of `assoc`. Cohorts come from mappings or from `cohort_column`.
    """
    from metalloy.steps.joint import fit_jointly  # Kept off the start-up of `assoc`.

    analyses = set_up(genotypes, phenotypes, trait, **settings)
    names = list(dict.fromkeys(analysis.name for analysis in analyses))
    outs = output_paths(out, [{"trait": name} for name in names])
    protect_inputs(outs, analyses, phenotypes, settings)
    fit_jointly(analyses, dict(zip(names, outs, strict=True)), threads or available_threads())
    return outs


def set_up(
    genotypes: Genotypes, phenotypes: Phenotypes, trait: Traits, **settings: Any
) -> list[Analysis]:
    """The analyses that the arguments of `assoc` stand for."""
    of_trait, of_filters, of_cohort = divide(settings, Trait, Filters, Cohort)
    if isinstance(trait, Mapping):
        if of_trait:
            raise InputError(f"Set `{min(of_trait)}` in each Trait, since `trait` is a mapping.")
        traits = trait
    else:
        traits = dict.fromkeys([trait] if isinstance(trait, str) else trait, Trait(**of_trait))
    if not traits:
        raise InputError("No trait is named. Give its column with `trait` (--trait).")
    return prepare(
        cohorts_of(genotypes, phenotypes, of_cohort), traits, Filters(**of_filters)
    ).analyses


def cohorts_of(
    genotypes: Genotypes, phenotypes: Phenotypes, settings: Mapping[str, Any]
) -> dict[str, Cohort]:
    """One cohort for each key of whichever is a mapping; the other is then shared."""
    keys = [list(given) for given in (genotypes, phenotypes) if isinstance(given, Mapping)]
    if keys and set(keys[0]) != set(keys[-1]):
        raise InputError(
            f"The genotypes are of {', '.join(keys[0])}, but the phenotypes of "
            f"{', '.join(keys[-1])}. Give both for each cohort."
        )

    def cohort(name: str) -> Cohort:
        own: list[Any] = [
            given[name] if isinstance(given, Mapping) else given
            for given in (genotypes, phenotypes)
        ]
        return Cohort(*own, **settings)

    return {name: cohort(name) for name in (keys[0] if keys else ["the cohort"])}


def output_paths(pattern: str | Path, names: Sequence[Mapping[str, str]]) -> list[Path]:
    """`pattern` with its placeholders, such as {trait}, filled from each of `names`."""
    paths = []
    for own in names:
        path = str(pattern)
        for kind, name in own.items():
            path = path.replace(f"{{{kind}}}", name)
        paths.append(Path(path))
    if len(set(paths)) < len(paths):
        varying = [f"{{{kind}}}" for kind in names[0] if len({own[kind] for own in names}) > 1]
        raise InputError(
            f"{pattern} cannot name {len(paths)} tables. Put {' and '.join(varying)} in `out` "
            f"(--out), as in results/{'.'.join(varying)}.tsv.gz."
        )
    return paths


def protect_inputs(
    outs: Sequence[Path],
    analyses: Sequence[Analysis],
    phenotypes: Phenotypes,
    settings: Mapping[str, Any],
) -> None:
    tables: list[Any] = [*phenotypes.values()] if isinstance(phenotypes, Mapping) else [phenotypes]
    tables += [settings.get(name) for name in ("keep", "remove", "extract", "exclude")]
    for source in {analysis.source for analysis in analyses}:
        tables += source.files
    refuse_overwriting(outs, tables)
