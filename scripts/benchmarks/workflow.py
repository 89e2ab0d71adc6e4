"""The workflow at scale: its job graph, overhead and estimates, and a projection.

python -m scripts.benchmarks.workflow [graph] [overhead] [estimates] [projection] [--scale 0.1]
"""

import argparse
import contextlib
import shutil
import tempfile
from pathlib import Path

import yaml

from metalloy import dry_run
from metalloy.workflow import folder as output_folder
from metalloy.workflow.config import load_config
from metalloy.workflow.jobs import Job
from metalloy.workflow.session import session
from scripts.benchmarks.harness import METALLOY, Study, Usage, measure, simulate

CORES = 2
MODELS = {
    "disease": {"model": "logistic"},
    "quantitative": {"model": "linear"},
    "event": {"model": "cox", "time": "time"},
}


def write_config(folder: Path, **values: object) -> Path:
    (folder / "config.yaml").write_text(yaml.safe_dump(values, sort_keys=False))
    return folder / "config.yaml"


def split_by_site(study: Study, traits: dict[str, dict], **values: object) -> Path:
    return write_config(
        study.bed.parent,
        genotypes=study.bed.name,
        phenotypes=study.phenotypes.name,
        cohort_column="site",
        traits={name: model | {"covariates": study.covariates} for name, model in traits.items()},
        **values,
    )


def graph(folder: Path, scale: float) -> None:
    """Checking every input and building the jobs, for a chunk per cohort and chromosome."""
    variants, cohorts = 50, {}
    for number in range(max(2, round(50 * scale))):
        own = folder / f"cohort{number}"
        study = simulate(own, 2_000, variants, 12, binary_traits=5, seed=number)
        sites = [line.split("\t", 1)[1] for line in study.bed.with_suffix(".bim").open()]
        for chromosome in range(1, 23):
            (own / f"chr{chromosome}.bim").write_text("".join(f"{chromosome}\t{x}" for x in sites))
            for suffix in (".bed", ".fam"):
                shutil.copy(study.bed.with_suffix(suffix), own / f"chr{chromosome}{suffix}")
        cohorts[own.name] = {
            "genotypes": str(own / "chr{chrom}.bed"),
            "phenotypes": str(study.phenotypes),
        }
    names = ["disease", *(f"disease{number}" for number in range(2, 6))]
    traits = {name: {"covariates": study.covariates} for name in names}
    config = write_config(
        folder, cohorts=cohorts, traits=traits, joint=True, chunk_variants=variants
    )
    jobs = sum(runs for _, runs in dry_run(config).jobs)
    usage = measure([*METALLOY, "run", config, "--", "--dry-run", "--quiet"])
    print(f"{len(cohorts)} cohorts x 22 chromosomes x 5 traits, {jobs} jobs: {usage}, target 30 s")


def overhead(folder: Path, scale: float) -> None:
    """A run against the public commands that write the same results, on the same cores."""
    study = simulate(folder, 40_000, round(500_000 * scale), 12, binary_traits=2)
    traits = ["disease", "disease2"]
    config = split_by_site(study, dict.fromkeys(traits, MODELS["disease"]), joint=True)
    data = ["--genotypes", study.bed, "--phenotypes", study.phenotypes, "--cohort-column", "site"]
    data += ["--trait", ",".join(traits), "--covariates", ",".join(study.covariates)]
    direct, threads = folder / "direct", ["--threads", CORES]
    steps = [
        ["assoc", *data, *threads, "--out", direct / "{trait}" / "{cohort}.tsv.gz"],
        ["joint", *data, *threads, "--out", direct / "{trait}" / "joint.tsv.gz"],
    ]
    for own in (direct / trait for trait in traits):
        meta, comparison = own / "meta.tsv.gz", own / "comparison.tsv.gz"
        steps += [
            ["pool", *(own / f"site{k}.tsv.gz" for k in range(4)), *threads, "--out", meta],
            ["compare", meta, own / "joint.tsv.gz", *threads, "--out", comparison],
            ["report", meta, "--comparison", comparison],
        ]
    warm_up(folder / "warm")
    run = measure([*METALLOY, "run", config, "--cores", CORES])
    alone = [measure([*METALLOY, *step]) for step in steps]
    # The self-check has no public command, so its own job is timed.
    checked = load_config(config)
    with session(checked, CORES) as plan, contextlib.chdir(checked.outdir):
        alone += [measure([*METALLOY, *job.command(1)]) for job in plan.of_stage("self_check")]
    wall, cpu, peak = zip(*alone, strict=True)
    total = Usage(sum(wall), sum(cpu), max(peak))
    print(
        f"The run {run}, its steps {total}: {run.wall / total.wall - 1:+.0%} "
        f"({run.cpu / total.cpu - 1:+.0%} by CPU), target at most +15%"
    )


def estimates(folder: Path, scale: float) -> None:
    """Each job's estimated CPU time, memory and disk beside what it used."""
    warm_up(folder / "warm")
    for samples, variants in ((2_000, 300_000), (100_000, 5_000)):
        study = simulate(folder / str(samples), samples, round(variants * scale), 12, missing=0.01)
        print(f"{samples:,} samples x {round(variants * scale):,} variants, estimated / measured:")
        for job, usage, disk_mb in measured_jobs(split_by_site(study, MODELS, joint=True)):
            print(
                f"  {job.stage:<11}{job.cost.cpu_seconds:7.1f} /{usage.cpu:6.1f} s CPU"
                f"{job.cost.memory_mb:7.0f} /{usage.peak_mb:5.0f} MB"
                f"{job.cost.disk_mb:7.0f} /{disk_mb:5.0f} MB of disk"
            )


def projection(folder: Path, scale: float) -> None:
    """Two chunk lengths give the cost of a job's start and that of each variant."""
    warm_up(folder / "warm")
    counts = 200, round(4_200 * scale) + 200
    studies = [
        simulate(folder / str(n), 500_000, n, 20, case_fraction=0.05, sites=10) for n in counts
    ]
    for trait, model in MODELS.items():
        short, long = (
            {
                job.stage: usage
                for job, usage, _ in measured_jobs(config, "catalogue", "assoc", "joint")
            }
            for config in (split_by_site(study, {trait: model}, joint=True) for study in studies)
        )
        for stage in ("assoc", "joint"):
            each = (long[stage].cpu - short[stage].cpu) / (counts[1] - counts[0])
            print(
                f"{model['model']} {stage}: {short[stage].cpu - each * counts[0]:.1f} s to start, "
                f"{each * 1e3:.2f} ms a variant, {long[stage].peak_mb:.0f} MB; projected for 20 "
                f"million variants: {each * 20e6 / 3600:.1f} CPU hours"
            )


def measured_jobs(config: Path, *stages: str) -> list[tuple[Job, Usage, float]]:
    """Run the plan's commands without Snakemake. Returns each job's last chunk and its disk MB."""
    checked, measured = load_config(config), []
    with session(checked, CORES) as plan, contextlib.chdir(checked.outdir):
        output_folder.begin(checked.outdir)
        for job in (job for job in plan.jobs.values() if job.stage in (stages or [job.stage])):
            for chunk in range(job.chunks or 1):
                usage = measure([*METALLOY, *job.command(job.cost.threads, chunk)])
            files = job.products or job.outputs[-1:]
            measured.append((job, usage, sum(Path(path).stat().st_size for path in files) / 1e6))
    return measured


def warm_up(folder: Path) -> None:
    """Compile the kernels."""
    measured_jobs(split_by_site(simulate(folder, 2_000, 200, 2, missing=0.01), MODELS, joint=True))


def main() -> None:
    parts = {part.__name__: part for part in (graph, overhead, estimates, projection)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--scale", type=float, default=1.0, help="Shrinks the inputs.")
    options = parser.parse_args()
    for name in options.parts:
        with tempfile.TemporaryDirectory(prefix="metalloy-") as folder:
            parts[name](Path(folder), options.scale)


if __name__ == "__main__":
    main()
