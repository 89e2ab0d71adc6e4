"""Cox `metalloy assoc` beside R's `coxph.fit` with a warm start, both on one thread.

python -m scripts.benchmarks.cox FOLDER [--scale 0.1]

R would take many minutes, so it fits one variant in fifty, and its time past start-up is scaled up.
"""

import argparse
from pathlib import Path

from scripts.benchmarks.harness import Usage, compare, measure, simulate

SHARE_FOR_R = 50


def against_r(folder: Path, scale: float) -> None:
    variants = int(100_000 * scale)
    study = simulate(folder, 10_000, variants, 12)
    peer = ["Rscript", Path(__file__).with_suffix(".R"), study.bed, study.phenotypes]
    start, part = (measure([*peer, count]) for count in (0, variants // SHARE_FOR_R))
    wall, cpu = (a + SHARE_FOR_R * (b - a) for a, b in zip(start[:2], part[:2], strict=True))
    options = ["--trait", "event", "--model", "cox", "--time", "time"]
    ours = study.assoc(folder / "ours.tsv.gz", *options, threads=1)
    compare("Cox", ours, Usage(wall, cpu, part.peak_mb), 50)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_args()
    against_r(arguments.folder, arguments.scale)
