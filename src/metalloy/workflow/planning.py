"""From a checked config to its jobs."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from metalloy.formats.patterns import expand_pattern
from metalloy.formats.summaries.paths import audit_path, estimates_path
from metalloy.formats.tables import index_path, sidecar_path
from metalloy.settings.pool import Summary, subgroups
from metalloy.settings.report import HitSettings
from metalloy.steps.analysis import Analysis
from metalloy.workflow import costs
from metalloy.workflow.batches import Batch, Table, batches, result_path
from metalloy.workflow.config import Config
from metalloy.workflow.folder import STARTED
from metalloy.workflow.inputs import files_of, has_mixed_fit, joint_members
from metalloy.workflow.jobs import CATALOGUES, INPUTS, Job, Plan, job_key
from metalloy.workflow.pooling import Pooling


class Planner:
    """Builds `plan`, and `inputs`: by path, the function that writes each file the jobs read."""

    def __init__(self, config: Config, analyses: list[Analysis], cores: int) -> None:
        self.plan = Plan()
        self.inputs: dict[str, Callable[[Path], None]] = {}
        self._config, self._cores = config, cores
        self._digests = {analysis: analysis.digest() for analysis in analyses}
        self._gathered: dict[str, Job] = {}

        tables = {
            each: Table(each.name, each.cohort, (each,), self._digests[each]) for each in analyses
        }
        members = {trait: joint_members(config, analyses, trait) for trait in config.traits}
        joint = {
            trait: Table(trait, None, tuple(own), job_key(trait, [self._digests[x] for x in own]))
            for trait, own in members.items()
            if own and config.run.joint
        }
        earlier = Plan.load(config.outdir / STARTED)
        for group in (tables, joint):
            for batch in batches(list(group.values()), earlier, config.outdir):
                self._fit(batch)
        for trait in config.traits:
            own = [table for table in tables.values() if table.trait == trait]
            self._finish(trait, own, [tables[each] for each in members[trait]], joint.get(trait))

    def _finish(
        self, trait: str, own: list[Table], members: list[Table], joint: Table | None
    ) -> None:
        """`own` are the cohorts with individual data, and `members` those of the joint fit."""
        outside = self._config.outside_cohorts(trait)
        meta = self._pool(trait, "meta", own, outside)
        shown: dict[str, Job] = {}
        if joint:
            cohorts = [*(str(table.cohort) for table in own), *outside]
            pooled = [
                c for c in cohorts if not self._config.contribution(c, trait).settings.exclude
            ]
            # The comparison is of methods, so both sides get the same cohorts.
            same = len(pooled) == len(members)
            rival = meta if same else self._pool(trait, "meta.joint-cohorts", members, [])
            shown["--comparison"] = self._compare(rival, joint)
        if members:
            shown["--self-check"] = self._self_check(meta, members)
        if has_mixed_fit(self._config, [table.analyses[0] for table in members]):
            self._mixed(meta, members)
        self._report(trait, meta, shown, own, outside)

    def _fit(self, batch: Batch) -> None:
        tables, analyses = batch.tables, batch.analyses
        stage = "joint" if tables[0].cohort is None else "assoc"
        traits = _some(table.trait for table in tables)
        subject = f"{traits} in {_some(analysis.cohort for analysis in analyses)}"
        chunks = costs.chunk_count(batch, self._config.run.chunk_variants, self._cores)
        catalogues = self._catalogues(analyses)
        fit = Job(
            stage,
            batch.key(subject, chunks),
            f"The {'joint fit' if stage == 'joint' else 'fit'} of {subject}",
            ["job", stage, *map(self._stored, analyses), *_given("--catalogue", catalogues)],
            costs.chunk(batch, chunks),
            needs=[job.key for job in catalogues],
            chunks=chunks,
            members=[table.digest for table in tables],
        )
        arguments = ["job", "gather", *fit.outputs]
        for table in tables:
            option = ["--joint-table"] if table.cohort is None else ["--cohort-table"]
            arguments += [*option, *filter(None, (table.trait, table.cohort)), table.path]
        gather = Job(
            "gather",
            job_key(fit.key.partition("-")[0], fit.key),
            f"The {'joint' if stage == 'joint' else 'cohort'} tables of {subject}",
            arguments,
            costs.gather(batch),
            needs=[fit.key],
            products=_table_files(*(table.path for table in tables)),
        )
        self.plan.add(fit)
        self._gathered |= dict.fromkeys(fit.members, self.plan.add(gather))

    def _catalogues(self, analyses: Sequence[Analysis]) -> list[Job]:
        """One for each data set, in the order of first use."""
        jobs = []
        for source, analysis in {analysis.source: analysis for analysis in analyses}.items():
            key = job_key(source.paths[0].name, source.paths, source.digest())
            path = f"{CATALOGUES}/{key}.parquet"
            arguments = ["job", "catalogue", self._stored(analysis), "--out", path]
            label = f"The list of the variants in {source}"
            job = Job("catalogue", key, label, arguments, costs.catalogue(source), products=[path])
            jobs.append(self.plan.add(job))
        return jobs

    def _pool(self, trait: str, name: str, tables: list[Table], outside: list[str]) -> Job:
        # Cohorts with individual data come first, so that meta and joint share their alleles.
        sources: dict[str, tuple] = {str(table.cohort): (table.path,) for table in tables}
        facts: list[Any] = [table.digest for table in tables]
        for cohort in outside:
            files = self._outside_files(cohort, trait)
            sources[cohort] = self._config.contribution(cohort, trait).outside_files
            facts += [cohort, *map(_stamp, files)]
        summaries = [
            Summary(cohort, files, self._config.contribution(cohort, trait).settings)
            for cohort, files in sources.items()
        ]
        subgroups(summaries)  # Checks them before any fit.
        settings = self._config.pool
        key = job_key(trait, name, facts, [each.settings for each in summaries], _facts(settings))
        stored, out = f"{INPUTS}/{key}.json", result_path(trait, f"{name}.tsv.gz")
        self.inputs[stored] = Pooling(summaries, settings).save
        job = Job(
            "pool",
            key,
            f"The pooling of {trait}" + ("" if name == "meta" else " in the joint fit's cohorts"),
            ["job", "pool", stored, "--out", out],
            costs.pool(self._rows(trait, tables, outside)),
            needs=self._gathers(tables),
            products=[*_table_files(out), str(audit_path(out)), str(estimates_path(out))],
        )
        return self.plan.add(job)

    def _compare(self, meta: Job, joint: Table) -> Job:
        out = result_path(joint.trait, "comparison.tsv.gz")
        settings = HitSettings(self._config.report.significance)
        job = Job(
            "compare",
            job_key(joint.trait, "compare", meta.key, joint.digest, settings),
            f"The comparison of {joint.trait}",
            ["compare", meta.products[0], joint.path, "--out", out, *_options(settings)],
            costs.compare(costs.rows(joint)),
            needs=[meta.key, *self._gathers([joint])],
            products=_table_files(out),
        )
        return self.plan.add(job)

    def _self_check(self, meta: Job, tables: list[Table]) -> Job:
        trait, analyses = tables[0].trait, [table.analyses[0] for table in tables]
        out, catalogues = result_path(trait, "self_check.tsv"), self._catalogues(analyses)
        arguments = ["self-check", *map(self._stored, analyses), *_given("--catalogue", catalogues)]
        arguments += [f"--summary={table.path}" for table in tables]
        job = Job(
            "self_check",
            job_key(trait, "self-check", meta.key),
            f"The self-check of {trait}",
            [*arguments, "--meta", meta.products[0], "--out", out],
            costs.self_check(analyses),
            needs=[job.key for job in (meta, *catalogues)],
            products=[out],
            takes_threads=False,
        )
        return self.plan.add(job)

    def _mixed(self, meta: Job, tables: list[Table]) -> None:
        trait, analyses = tables[0].trait, [table.analyses[0] for table in tables]
        out, catalogues = result_path(trait, "mixed.tsv.gz"), self._catalogues(analyses)
        settings = self._config.mixed
        assert settings is not None
        arguments = ["mixed", *(f"--analysis={self._stored(each)}" for each in analyses)]
        arguments += [*_given("--catalogue", catalogues), *_options(settings)]
        job = Job(
            "mixed",
            job_key(trait, "mixed", meta.key, _facts(settings)),
            f"The random-effects joint fit of {trait}",
            [*arguments, "--meta", meta.products[0], "--out", out],
            costs.mixed(analyses, min(settings.max_hits, costs.rows(tables[0]))),
            needs=[job.key for job in (meta, *catalogues)],
            products=[out],
        )
        self.plan.add(job)

    def _report(
        self, trait: str, meta: Job, shown: dict[str, Job], own: list[Table], outside: list[str]
    ) -> None:
        accepted = []
        for cohort in (*(str(table.cohort) for table in own), *outside):
            checks = self._config.contribution(cohort, trait).accept
            accepted += [cohort] if checks is True else [f"{cohort}:{x}" for x in checks or ()]
        title = self._config.report.title
        settings = dataclasses.replace(
            self._config.report, title=f"{title}: {trait}" if title else trait, accept=(*accepted,)
        )
        needs = [job.key for job in (meta, *shown.values())]
        arguments = ["report", meta.products[0], "--no-fail", *_options(settings)]
        rows = self._rows(trait, own, outside)
        names = ("diagnostics.tsv", "loci.tsv", "report.html")
        job = Job(
            "report",
            job_key(trait, "report", needs, _facts(settings)),
            f"The report of {trait}",
            arguments + [f"{option}={job.products[0]}" for option, job in shown.items()],
            costs.report(max(rows), len(rows)),
            needs=needs,
            products=[result_path(trait, name) for name in names],
            takes_threads=False,
        )
        self.plan.add(job)

    def _stored(self, analysis: Analysis) -> str:
        path = f"{INPUTS}/{self._digests[analysis]}.npz"
        self.inputs[path] = analysis.save
        return path

    def _gathers(self, tables: Iterable[Table]) -> list[str]:
        return list(dict.fromkeys(self._gathered[table.digest].key for table in tables))

    def _outside_files(self, cohort: str, trait: str) -> list[Path]:
        given = self._config.contribution(cohort, trait)
        patterns = () if given.settings.exclude else given.outside_files
        return [path for pattern in patterns for path in expand_pattern(pattern)]

    def _rows(self, trait: str, tables: list[Table], outside: list[str]) -> list[int]:
        files = (self._outside_files(cohort, trait) for cohort in outside)
        return [*map(costs.rows, tables), *map(costs.outside_rows, files)]


def _options(settings: Any) -> list[str]:
    """The command-line options that give `settings`."""
    words = []
    for field in dataclasses.fields(settings):
        value, name = getattr(settings, field.name), field.name.replace("_", "-")
        if value == field.default:
            continue
        if isinstance(value, bool):
            words.append(f"--{name}" if value else f"--no-{name}")
        else:
            words += [f"--{name}={item}" for item in (value if type(value) is tuple else [value])]
    return words


def _given(option: str, jobs: Iterable[Job]) -> list[str]:
    return [f"{option}={job.products[0]}" for job in jobs]


def _facts(settings: Any) -> dict[str, Any]:
    return vars(settings) | {name: _stamp(path) for name, path in files_of(settings).items()}


def _stamp(path: Path) -> tuple[str, int, int]:
    """Like make, this takes a file's size and time for its content."""
    state = path.stat()
    return path.name, state.st_size, state.st_mtime_ns


def _table_files(*tables: str) -> list[str]:
    return [
        str(path) for table in tables for path in (table, index_path(table), sidecar_path(table))
    ]


def _some(names: Iterable[str], shown: int = 3) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - shown} more" if len(distinct) > shown else ""
    return ", ".join(distinct[:shown]) + more
