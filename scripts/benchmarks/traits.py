"""Ten binary traits in one `metalloy assoc`, beside `plink2 --glm` with the ten.

python -m scripts.benchmarks.traits FOLDER [--scale 0.1]
"""

import argparse
from pathlib import Path

from scripts.benchmarks.harness import compare, simulate

TRAITS = ["disease", *(f"disease{number}" for number in range(2, 11))]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_args()
    folder, names = arguments.folder, ",".join(TRAITS)
    study = simulate(folder, 10_000, int(30_000 * arguments.scale), 12, binary_traits=len(TRAITS))
    ours = study.assoc(folder / "{trait}.tsv.gz", "--trait", names)
    compare("ten binary traits", ours, study.plink2(folder / "peer", names), 10)
