"""The regional, forest and leave-one-out plots of a locus, as a file."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from metalloy.report.figures import BLUE, GREY, LOG_P, VERMILION, label, saved_figure, scatter
from metalloy.report.loci import Effects, Loci, Locus, lead_name

_Z_95 = 1.96


def plot_locus(loci: Loci, locus: Locus, png: Path) -> None:
    names = [*map(label, loci.cohorts), "All cohorts"]
    with saved_figure(png, 11, max(3.0, 1.0 + 0.16 * len(names))) as figure:
        region, forest, without = figure.subplots(1, 3, width_ratios=(4, 3, 3))
        figure.suptitle(f"Locus {locus.lead['locus']}: {label(lead_name(locus.lead), 60)}")
        _draw_region(region, locus, loci.genome.threshold)
        for axes, effects, title in (
            (forest, locus.own, "Each cohort"),
            (without, locus.without, "Without each cohort"),
        ):
            _draw_forest(axes, effects, locus.pooled)
            allele = label(locus.lead["effect_allele"] or "the effect allele", 18)
            axes.set(title=title, xlabel=f"{loci.effect_name} of {allele}, 95% interval")
        forest.set_yticks(range(len(names)), names)
        without.set_yticks([])


def _draw_region(axes: Axes, locus: Locus, threshold: float) -> None:
    if not len(locus.positions):
        axes.set_axis_off()
        return
    megabases, hit = locus.positions / 1e6, locus.log_p >= threshold
    scatter(axes, megabases[~hit], locus.log_p[~hit], BLUE, markersize=4)
    scatter(axes, megabases[hit], locus.log_p[hit], VERMILION, markersize=4)
    lead = locus.lead
    axes.plot(lead["base_pair_location"] / 1e6, lead["neg_log_10_p_value"], "kD", markersize=6)
    axes.axhline(threshold, color=GREY, linestyle="--", linewidth=0.8)
    axes.set(title="Region", xlabel=f"Chromosome {label(lead['chromosome'])}, Mb", ylabel=LOG_P)
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.locator_params(axis="x", nbins=5)
    axes.set_ylim(bottom=0)
    axes.set_box_aspect(0.7)
    axes.set_anchor("N")


def _draw_forest(axes: Axes, effects: Effects, pooled: tuple[float, float]) -> None:
    rows = len(effects.beta)
    beta, error = pooled
    half_widths = _Z_95 * effects.standard_error
    axes.hlines(np.arange(rows), effects.beta - half_widths, effects.beta + half_widths, color=BLUE)
    axes.plot(effects.beta, np.arange(rows), "s", color=BLUE, markersize=4)
    axes.hlines(rows, beta - _Z_95 * error, beta + _Z_95 * error, color=VERMILION)
    axes.plot(beta, rows, "D", color=VERMILION, markersize=6)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.axvline(beta, color=VERMILION, linestyle=":", linewidth=0.8)
    axes.locator_params(axis="x", nbins=4)
    axes.set_ylim(rows + 0.7, -0.7)
