"""Opens every file that a config names, so that bad input ends the run before any job starts."""

import dataclasses
import difflib
import os
from pathlib import Path
from typing import Any

from metalloy.formats.genotypes.paths import FORMATS
from metalloy.formats.patterns import PLACEHOLDER
from metalloy.settings.pool import Summary
from metalloy.steps import pool
from metalloy.steps.analysis import Analysis
from metalloy.steps.enrolment import check_file_name
from metalloy.steps.prepare import prepare
from metalloy.workflow.config import Config
from metalloy.workflow.jobs import LOGS


def check_inputs(config: Config) -> list[Analysis]:
    """Returns each trait of each cohort with individual data, ready to fit."""
    _check_trait_names(config)
    for place, path in config.input_paths():
        # A pattern is expanded, and blamed, by the step that reads it.
        if PLACEHOLDER not in str(path) and not path.is_file():
            fix = _path_advice(path, config.document.folder)
            raise config.document.error(place, f"{path}: no such file. {fix}")
    study = prepare(config.cohorts, config.traits, config.filters)
    fitted = {analysis.cohort for analysis in study.analyses} | {x.cohort for x in study.left_out}
    for name in config.adjusted:
        if name not in fitted:
            known = {cohort.casefold(): cohort for cohort in fitted}
            nearest = difflib.get_close_matches(name.casefold(), known, n=1)
            fix = "Give it `genotypes` or `summaries`."
            if nearest:
                fix = f"Did you mean {known[nearest[0]]}?"
            raise config.document.error(("cohorts", name), f"the data hold no such cohort. {fix}")
    for trait in config.traits:
        own = [analysis.cohort for analysis in study.analyses if analysis.name == trait]
        _check_contributions(config, trait, own)
    _check_joint_fits(config, study.analyses)
    return study.analyses


def joint_members(config: Config, analyses: list[Analysis], trait: str) -> list[Analysis]:
    """Individual data are not flipped or rescaled, so such a cohort is only pooled."""
    own = (analysis for analysis in analyses if analysis.name == trait)
    settings = ((each, config.contribution(each.cohort, trait).settings) for each in own)
    return [each for each, s in settings if not (s.exclude or s.flip or s.rescale != 1)]


def has_mixed_fit(config: Config, members: list[Analysis]) -> bool:
    return bool(config.mixed) and len(members) > 1 and members[0].trait.model != "cox"


def files_of(settings: Any) -> dict[str, Path]:
    values = {field.name: getattr(settings, field.name) for field in dataclasses.fields(settings)}
    return {name: value for name, value in values.items() if isinstance(value, Path)}


def _path_advice(path: Path, folder: Path) -> str:
    if path.is_relative_to(folder) and (here := path.relative_to(folder).absolute()).is_file():
        return f"Paths are relative to the config, so write {os.path.relpath(here, folder)}."
    if os.access(path.parent, os.R_OK) and path.parent.is_dir():
        names = sorted(other.name for other in path.parent.iterdir() if other != path)
        # PLINK's users give a data set's name without its ending.
        completed = [path.name + ending for ending in FORMATS if path.name + ending in names]
        if nearest := completed or difflib.get_close_matches(path.name, names, n=1, cutoff=0.8):
            return f"Did you mean {nearest[0]}?"
    return "Check the path, which is relative to the config."


def _check_trait_names(config: Config) -> None:
    # Some file systems do not tell letter cases apart.
    taken = {LOGS}
    for trait in config.traits:
        if trait.casefold() in taken:
            raise config.document.error(
                ("traits", trait),
                "its folder would clash with another. Rename it, and name its column by `column`.",
            )
        taken.add(trait.casefold())


def _check_joint_fits(config: Config, analyses: list[Analysis]) -> None:
    members = [joint_members(config, analyses, trait) for trait in config.traits]
    if config.run.joint and not any(members):
        raise config.document.error(
            ("joint",), "the joint fit needs a cohort with `genotypes`. Add one, or drop this key."
        )
    if config.mixed:
        from metalloy.steps.mixed import check_mixed

        fitted = [each for each in members if has_mixed_fit(config, each)]
        if not fitted:
            raise config.document.error(
                ("mixed",),
                "this needs a logistic or linear trait in two cohorts with `genotypes`. Drop it.",
            )
        for each in fitted:
            check_mixed(each, config.mixed)


def _check_contributions(config: Config, trait: str, fitted: list[str]) -> None:
    outside = config.outside_cohorts(trait)
    for name in outside:
        check_file_name("cohort", name)
        if name in fitted:
            raise config.document.error(
                ("cohorts", name, "summaries", trait),
                "a cohort of this name is fitted too, and would count twice. Drop or rename one.",
            )
        given = config.contribution(name, trait)
        if not given.settings.exclude:
            pool.check(Summary(name, given.outside_files, given.settings), config.pool)
    for name in (*fitted, *outside):
        accepted = config.contribution(name, trait).accept
        if isinstance(accepted, tuple):
            _require_known_checks(config, name, accepted)
        if "," in name and accepted:
            raise config.document.error(
                ("cohorts", name), "`accept` cannot take a name with a comma. Rename the cohort."
            )
    if all(config.contribution(name, trait).settings.exclude for name in (*fitted, *outside)):
        raise config.document.error(
            ("traits", trait),
            "no cohort is left to pool. Give `genotypes` and `phenotypes`, or a cohort's "
            "`summaries`, and do not `exclude` them all.",
        )


def _require_known_checks(config: Config, cohort: str, accepted: tuple[str, ...]) -> None:
    from metalloy.report.checks import CHECKS, refits

    known = [*CHECKS, refits.CHECK]
    if unknown := [check for check in accepted if check not in known]:
        raise config.document.error(
            ("cohorts", cohort, "accept"),
            f"there is no check {unknown[0]}. Choose from {', '.join(known)}.",
        )
