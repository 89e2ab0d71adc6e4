"""The Manhattan plot and the QQ plots. Thinning removes only points that are not hits."""

from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, NullLocator, ScalarFormatter
from numpy.typing import NDArray
from scipy.special import betaincinv

from metalloy.pooling.inflation import lambda_of_p_values
from metalloy.report.figures import (
    BLUE,
    GREY,
    LOG_P,
    SKY,
    VERMILION,
    label,
    saved_figure,
    scatter,
    visible,
)
from metalloy.report.genome import Genome, Track

_FREQUENCY_BINS = {
    "MAF 5% and up": (0.05, 1.0),
    "MAF 1% to 5%": (0.01, 0.05),
    "MAF 0.1% to 1%": (0.001, 0.01),
    "MAF below 0.1%": (-1.0, 0.001),
}
_WIDTH_PIXELS, _HEIGHT_PIXELS = 1200, 150
# Above this the axis turns logarithmic, so that one huge signal does not flatten the rest.
_LINEAR_UP_TO = 20
_NAMED_LOCI = 12


def plot_manhattan(genome: Genome, loci: pl.DataFrame, png: Path) -> None:
    with saved_figure(png, 11, 3.6) as figure:
        draw_manhattan(figure.subplots(), genome, loci)


def draw_manhattan(axes: Axes, genome: Genome, loci: pl.DataFrame) -> None:
    tracks = {name: track for name, track in genome.tracks.items() if name is not None}
    spans = np.array([np.ptp(track.position) + 1.0 for track in tracks.values()])
    gap = max(0.006 * spans.sum(), 1) * min(1, 25 / max(len(spans), 1))
    starts = np.cumsum(spans + gap) - spans
    length = spans.sum() + gap * (len(spans) + 1)
    offsets = {
        name: start - track.position[0]
        for (name, track), start in zip(tracks.items(), starts, strict=True)
    }
    parts = [
        _thinned(genome, track, offsets[name], 1 + int(_WIDTH_PIXELS * span / length))
        for (name, track), span in zip(tracks.items(), spans, strict=True)
    ]
    others, hits = [part[0] for part in parts], [part[1] for part in parts]
    for series, colour in ((others[::2], BLUE), (others[1::2], SKY), (hits, VERMILION)):
        x, y = np.hstack([np.empty((2, 0)), *series])
        scatter(axes, x, y, colour, markersize=4 if series is hits else 3)
    axes.axhline(genome.threshold, color=GREY, linestyle="--", linewidth=0.8)
    _name_chromosomes(axes, list(tracks), starts + spans / 2, length)
    _name_loci(axes, loci, offsets, length)
    axes.set(xlim=(0, length), ylabel=LOG_P)
    axes.set_xlabel("Chromosome" if tracks else "No variant has a position")
    _scale_log_p(axes, max([genome.threshold, *(t.log_p.max() for t in tracks.values())]))


def _thinned(genome: Genome, track: Track, offset: float, columns: int) -> tuple[NDArray, NDArray]:
    """The (2, points) coordinates of enough of the other variants, and of all hits."""
    hit = genome.significant(track.log_p)
    points = np.stack([track.position + offset, track.log_p])
    others = points[:, ~hit]
    return others[:, visible(others[0], others[1], columns, _HEIGHT_PIXELS)], points[:, hit]


def _name_chromosomes(axes: Axes, names: list[str], centres: NDArray, length: float) -> None:
    ticks: dict[float, str] = {}
    free_from = -np.inf
    for name, centre in zip(names, centres, strict=True):
        half_width = length * (0.0045 * len(label(name, 10)) + 0.002)
        if centre - half_width > free_from:
            ticks[centre], free_from = label(name, 10), centre + half_width
    axes.set_xticks(list(ticks), list(ticks.values()))


def _name_loci(axes: Axes, loci: pl.DataFrame, offsets: dict[str, float], length: float) -> None:
    """The strongest first, skipping any whose name would run into another."""
    named: list[float] = []
    placed = loci.drop_nulls(["chromosome", "base_pair_location", "marker"])
    for locus in placed.head(_NAMED_LOCI).iter_rows(named=True):
        x = offsets[locus["chromosome"]] + locus["base_pair_location"]
        if all(abs(x - other) > 0.09 * length for other in named):
            named.append(x)
            axes.annotate(
                label(locus["marker"], 16),
                (x, locus["neg_log_10_p_value"]),
                xytext=(0, 4),
                textcoords="offset points",
                horizontalalignment="left" if x < 0.04 * length else "center",
                fontsize=7.5,
            )


def _scale_log_p(axes: Axes, highest: float) -> None:
    if highest <= 3 * _LINEAR_UP_TO:
        axes.set_ylim(0, 1.1 * highest)
        return
    axes.set_yscale("symlog", linthresh=_LINEAR_UP_TO, linscale=0.6 * np.log10(highest))
    above = [step * 10**power for power in range(2, 9) for step in (1, 3)]
    axes.yaxis.set_major_locator(FixedLocator([0, 5, 10, 15, _LINEAR_UP_TO, 50, *above]))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(ScalarFormatter())
    axes.set_ylim(0, 1.5 * highest)
    axes.set_ylabel(f"{axes.get_ylabel()} (log scale above {_LINEAR_UP_TO})")


def plot_qq(genome: Genome, png: Path) -> None:
    """A panel for each bin of frequency that has variants."""
    bins = _by_frequency(genome)
    panels = max(len(bins), 1)
    with saved_figure(png, 2.75 * panels + 0.3, 3.2) as figure:
        row = figure.subplots(1, panels, squeeze=False)[0]
        row[0].set_ylabel(f"Observed {LOG_P}")
        for axes, (title, log_p) in zip(row, bins.items(), strict=False):
            draw_qq(axes, genome, log_p, title)


def _by_frequency(genome: Genome) -> dict[str, NDArray[np.float32]]:
    tracks = genome.tracks.values()
    pieces = {
        title: [t.log_p[(t.minor_frequency >= low) & (t.minor_frequency < high)] for t in tracks]
        for title, (low, high) in _FREQUENCY_BINS.items()
    }
    pieces["No frequency"] = [track.log_p[np.isnan(track.minor_frequency)] for track in tracks]
    return {title: np.concatenate(each) for title, each in pieces.items() if any(map(len, each))}


def draw_qq(axes: Axes, genome: Genome, log_p: NDArray[np.float32], title: str) -> None:
    observed, total = np.sort(log_p)[::-1], len(log_p)
    spaced = np.unique(np.geomspace(1, total, 1000).round().astype(int))
    hits = int(genome.significant(observed).sum())
    ranks = np.union1d(np.arange(1, hits + 1), spaced)
    band = (-np.log10(betaincinv(spaced, total + 1 - spaced, level)) for level in (0.025, 0.975))
    null = -np.log10((spaced - 0.5) / total)
    axes.fill_between(null, *band, color="#e2e2e2", linewidth=0)
    axes.plot(null, null, color=GREY, linewidth=0.7)
    scatter(axes, -np.log10((ranks - 0.5) / total), observed[ranks - 1], BLUE)
    inflation = lambda_of_p_values(log_p)
    axes.set_title(f"{title}\n{total:,} variants, λ = {inflation:.3f}")
    axes.set_xlabel(f"Expected {LOG_P}")
    _scale_log_p(axes, max(float(observed[0]), null[0] + 1))
