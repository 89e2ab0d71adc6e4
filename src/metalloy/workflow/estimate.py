"""What a run is still to do, and what that should cost."""

from dataclasses import dataclass
from pathlib import Path

from metalloy.workflow.jobs import Job, Plan


@dataclass(frozen=True)
class Estimate:
    """`jobs` holds each unfinished job with the number of times that it runs, once per chunk."""

    jobs: list[tuple[Job, int]]

    @classmethod
    def of(cls, plan: Plan, outdir: Path) -> "Estimate":
        return cls([(plan.jobs[key], runs) for key, runs in plan.pending(outdir).items()])

    @property
    def cpu_hours(self) -> float:
        return sum(job.cost.cpu_seconds * runs for job, runs in self.jobs) / 3600

    @property
    def results_gb(self) -> float:
        return sum(job.cost.disk_mb for job, _ in self.jobs if not job.chunks) / 1000

    @property
    def temporary_gb(self) -> float:
        return sum(job.cost.disk_mb * runs for job, runs in self.jobs if job.chunks) / 1000

    def __str__(self) -> str:
        if not self.jobs:
            return "Everything is up to date."
        lines = [f"{'rule':<11}{'jobs':>6}{'threads':>9}{'memory GB':>11}{'CPU hours':>11}  task"]
        lines += [
            f"{job.stage:<11}{runs:>6}{job.cost.threads:>9}{job.cost.memory_mb / 1000:>11.1f}"
            f"{job.cost.cpu_seconds * runs / 3600:>11.4f}  {job.label}"
            for job, runs in self.jobs
        ]
        lines.append(
            f"\nEstimated: {sum(runs for _, runs in self.jobs)} jobs, {_round(self.cpu_hours)} CPU "
            f"hours, {_round(self.results_gb)} GB of disk for results and up to "
            f"{_round(self.temporary_gb)} GB more for temporary chunks."
        )
        return "\n".join(lines)


def _round(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"
