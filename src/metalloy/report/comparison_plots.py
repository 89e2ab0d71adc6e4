"""Plots of the meta-analysis against the joint fit."""

from pathlib import Path
from typing import Any

import polars as pl
from matplotlib.axes import Axes

from metalloy.report.comparison import COUNT_BINS, METHODS
from metalloy.report.figures import BLUE, GREY, LOG_P, SERIES, saved_figure, scatter, visible

_PANELS = {
    "Effect estimates": lambda side: pl.col(f"{side}_beta"),
    "Standard errors": lambda side: pl.col(f"{side}_standard_error"),
    "Test statistics": lambda side: pl.col(f"{side}_beta") / pl.col(f"{side}_standard_error"),
    LOG_P: lambda side: pl.col(f"{side}_neg_log_10_p_value"),
}
_BY_COUNT = {
    "distance_95th": "Distance from the joint estimate, in SE",
    "log_p_difference_95th": f"Difference from the joint {LOG_P}",
}


def plot_comparison(table: pl.LazyFrame, agreement: list[dict[str, Any]], png: Path) -> None:
    """The four panels of Lin and Zeng's Figure 1, above each method's error by allele count."""
    with saved_figure(png, 11, 6.2) as figure:
        top, bottom = figure.subfigures(2, 1, squeeze=False).flat
        for axes, (title, value) in zip(top.subplots(1, 4), _PANELS.items(), strict=True):
            points = table.select(value("joint"), value("meta")).cast(pl.Float32)
            _against_joint(axes, points.collect(engine="streaming"))
            axes.set(title=title, xlabel="Joint fit")
        top.axes[0].set_ylabel("Meta-analysis")
        for axes, (name, title) in zip(bottom.subplots(1, 2), _BY_COUNT.items(), strict=True):
            _by_count(axes, [row for row in agreement if row["mac"] in COUNT_BINS], name)
            axes.set(title=title, xlabel="Minor allele count", ylabel="95th percentile")
        bottom.axes[1].legend()


def _against_joint(axes: Axes, points: pl.DataFrame) -> None:
    x, y = (column.to_numpy() for column in points)
    shown = visible(x, y)
    scatter(axes, x[shown], y[shown], BLUE)
    limits = (*axes.get_xlim(), *axes.get_ylim())
    span = (min(limits), max(limits))
    axes.plot(span, span, color=GREY, linewidth=0.7, zorder=1)
    axes.set(xlim=span, ylim=span)
    axes.locator_params(nbins=4)


def _by_count(axes: Axes, agreement: list[dict[str, Any]], statistic: str) -> None:
    bins = list(dict.fromkeys(row["mac"] for row in agreement))
    for method, (colour, marker) in zip(METHODS, SERIES, strict=False):
        rows = [row for row in agreement if row["method"] == method and row[statistic] is not None]
        x, y = [bins.index(row["mac"]) for row in rows], [row[statistic] for row in rows]
        axes.plot(x, y, color=colour, marker=marker, markersize=5, label=method)
    axes.set_xticks(range(len(bins)), bins)
