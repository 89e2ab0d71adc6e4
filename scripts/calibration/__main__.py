"""Print the calibration tables of docs/curve-pooling.md, and each figure that misses its target."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import click
import numpy as np

from scripts.calibration import accuracy, enumeration, sampling
from scripts.calibration.enumeration import LEVELS
from scripts.calibration.summaries import METHODS

BETA_TARGET, VARYING_BETA_TARGET, ERROR_TARGET = 0.03, 0.15, 0.01
HIGHEST_RATE, LOWEST_RATE, AMPLE_COUNT = 1.3, 0.5, 400
# Each allele count, and an odds ratio that gives it middling power.
POWER_GRID = {
    "5 at 1:99": {20: 60.0, 100: 15.0, 400: 6.0},
    "3 mixed": {20: 60.0, 100: 6.5, 400: 2.8},
}


def show_accuracy(scale: float, seed: int) -> Iterable[str]:
    groups, edges = defaultdict(list), []
    for number, scenario in enumerate(accuracy.SCENARIOS):
        summaries, joint = accuracy.simulate(scenario, round(200 * scale), seed + number)
        found = accuracy.distances(summaries, joint)
        edges.append(accuracy.gaps(summaries, joint)["curves"][:, accuracy.at_edge(summaries)])
        size = "20" if scenario.odds_ratio == 20 else "varying" if scenario.effect_sd else "1 to 4"
        groups[scenario.consortium, scenario.family, scenario.data, size].append(
            [*found["curves"], *(found[method].beta for method in METHODS[1:])]
        )
        beta, error, _ = found["curves"]
        on_target = beta <= BETA_TARGET and error <= ERROR_TARGET
        if not (beta <= VARYING_BETA_TARGET if scenario.effect_sd else on_target):
            yield f"{scenario}: beta off by {beta:.3f} SE, SE by {error:.1%}"
    _table(
        ["consortium", "model", "data", "odds ratio", "beta", "SE", "-log10 p", *METHODS[1:]],
        [
            [*key, f"{beta:.3f}", f"{error:.1%}", f"{p:.1%}", *map(_figure, others)]
            for key, rows in groups.items()
            for beta, error, p, *others in [np.max(rows, axis=0)]
        ],
    )
    at_edge = np.hstack(edges)
    beta, error, _ = np.quantile(at_edge, 0.95, axis=1)
    print(f"{len(accuracy.SCENARIOS)} scenarios. {at_edge.shape[1]} replicates were at the edge:")
    print(f"beta within {beta:.3f} SE and SE within {error:.1%} of the penalised joint fit.\n")


def show_exact_rates(scale: float, seed: int) -> Iterable[str]:
    rows = []
    for consortium in enumeration.CONSORTIA:
        found, ample = [], []
        for mac in enumeration.ALLELE_COUNTS:
            tables = enumeration.enumerate_tables(consortium, mac)
            found.append(enumeration.rates(tables))
            if mac >= AMPLE_COUNT:
                ample.append(found[-1]["curves"])
            for level, rate in zip(LEVELS, found[-1]["curves"], strict=True):
                if not _on_target(rate, mac):
                    following = enumeration.next_rate(tables, level)
                    yield f"{consortium}, MAC {mac}, {level:g}: {rate:.2f}x (next {following:.2f}x)"
        highest = {name: np.max([each[name] for each in found], axis=0) for name in found[0]}
        figures = [highest["curves"], np.min(ample, axis=0), np.mean(ample, axis=0)]
        rows.append([consortium, *map(_figures, [*figures, *map(highest.get, METHODS[1:])])])
    _table(["consortium", "highest", "lowest from 400", "mean from 400", *METHODS[1:]], rows)


def show_sampled_rates(scale: float, seed: int) -> Iterable[str]:
    rows, errors = [], []
    methods = ["curves", "joint file", *METHODS[1:]]
    for number, scenario in enumerate(sampling.SCENARIOS):
        found = sampling.sample_rates(scenario, round(8000 * scale), seed + number)
        rows.append([*map(str, scenario), *(_figures(found[method].rate) for method in methods)])
        errors.append(found["curves"].sampling_error)
        for level, rate, error in zip(LEVELS, *found["curves"], strict=True):
            if not _on_target(rate, scenario.mac):
                yield f"{scenario}, {level:g}: {rate:.2f}x (sampling error {error:.2f})"
    _table(["consortium", "MAC", "data", "model", *methods], rows)
    print(f"The curves' sampling error is at most {np.max(errors):.2f}.\n")


def show_power(scale: float, seed: int) -> Iterable[str]:
    rows = []
    for consortium, odds_ratios in POWER_GRID.items():
        found = enumeration.power(consortium, odds_ratios, LEVELS[-1])
        for (mac, ratio), *powers in zip(odds_ratios.items(), *found.values(), strict=True):
            rows.append([consortium, str(mac), f"{ratio:g}", *(f"{p:.2f}" for p in powers)])
    _table(["consortium", "MAC", "odds ratio", *METHODS], rows)
    return []


def _on_target(rate: float, mac: int) -> bool:
    return rate <= HIGHEST_RATE and (rate >= LOWEST_RATE or mac < AMPLE_COUNT)


def _figure(value: float) -> str:
    return f"{value:.2f}" if value < 10 else f"{value:,.0f}"


def _figures(values: Iterable[float]) -> str:
    return " / ".join(map(_figure, values))


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print()


PARTS = {
    "accuracy": show_accuracy,
    "exact": show_exact_rates,
    "sampled": show_sampled_rates,
    "power": show_power,
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--scale", default=1.0, help="Multiply the number of replicates by this.")
@click.option("--seed", default=1000)
def main(parts: Sequence[str], scale: float, seed: int) -> None:
    for part in parts or PARTS:
        print(f"## {part}\n")
        for miss in list(PARTS[part](scale, seed)):
            print(f"Missed: {miss}")
        print()


if __name__ == "__main__":
    main()
