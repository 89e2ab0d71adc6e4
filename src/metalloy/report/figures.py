"""What all plots share: colours, style, thinning and saving."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from metalloy.formats.atomic import atomic_path

# Okabe and Ito's colours, which stay distinct in every common kind of colour blindness.
BLUE, SKY, ORANGE, VERMILION, GREEN = "#0072B2", "#56B4E9", "#E69F00", "#D55E00", "#009E73"
GREY = "#666666"
# Series differ in shape too, for print without colour.
SERIES = ((BLUE, "o"), (ORANGE, "s"), (GREEN, "^"), (VERMILION, "D"))
LOG_P = "\N{MINUS SIGN}log₁₀ p"

_STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # text that journals can edit
    "savefig.dpi": 160,
    "text.parse_math": False,  # a $ in a user's name is a dollar sign
}


@contextmanager
def saved_figure(png: Path, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure of that size in inches, then save it as `png` and as a PDF beside it."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in another script
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        with atomic_path(png) as temporary:
            figure.savefig(temporary)
        figure.set_layout_engine("none")  # laid out once is enough
        with atomic_path(png.with_suffix(".pdf")) as temporary:
            figure.savefig(temporary, metadata={"CreationDate": None})


def scatter(
    axes: Axes, x: NDArray, y: NDArray, colour: str, marker: str = "o", **style: object
) -> None:
    """Draw many points. In a PDF they become one image, so that the file opens quickly."""
    style = {"markersize": 3, "markeredgewidth": 0, "rasterized": len(x) > 2000} | style
    axes.plot(x, y, linestyle="none", color=colour, marker=marker, **style)  # type: ignore[arg-type]


def label(name: str, longest: int = 24) -> str:
    """A user's name, cut so that it leaves room for the plot."""
    return name if len(name) <= longest else name[: longest - 1] + "…"


def visible(x: NDArray, y: NDArray, columns: int = 600, rows: int = 600) -> NDArray[np.intp]:
    """The indices of one finite point from each cell of a grid: the others would be hidden."""
    finite = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if not len(finite):
        return finite
    chosen = np.full(columns * rows, -1)
    chosen[_cell(x[finite], columns) * rows + _cell(y[finite], rows)] = finite
    return np.sort(chosen[chosen >= 0])


def _cell(values: NDArray, cells: int) -> NDArray[np.int32]:
    low, high = float(values.min()), float(values.max())
    return ((values - low) * ((cells - 1) / (high - low or 1))).astype(np.int32)
