"""One look for every figure, which stays inside the figure: the user's rcParams never change."""

import io
import math
from typing import Any

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import hsv_to_rgb, to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from lossbook.core.errors import check_names

DIGIT_COLOURS = [matplotlib.colors.to_hex(c) for c in matplotlib.colormaps["tab10"](range(10))]
BLUE, ORANGE, GREEN, GREY, RED = "#0072b2", "#e69f00", "#009e73", "#666666", "#c4380b"
LOSS_COLOURS = {"bce": BLUE, "symmetric_kl": ORANGE, "source_only": GREY, "recipe": GREEN}
METHOD_COLOURS = [BLUE, ORANGE, GREY, GREEN, "#cc79a7", "#56b4e9", RED]
MARKERS = "os^Dv<>"
WIDTH = 6.8  # Of every figure, in inches.

LOOK = {
    "font.size": 12,
    "axes.titlesize": 13,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.labelsize": 11,
    "ytick.labelsize": 11,
    "figure.labelsize": 12,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Many publishers refuse the default, Type 3.
    "svg.hashsalt": "lossbook",  # Without it, the ids in an SVG are random.
    "text.parse_math": False,  # A class named $x$ stays text.
}
UNDATED: dict[str, dict[str, None]] = {
    "png": {},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}

# Decorates every function that draws: the book's look holds until the function returns.
styled = matplotlib.style.context(["default", LOOK])


class BookFigure(Figure):
    """matplotlib makes ticks only as it draws, so the look has to hold then too."""

    @styled
    def draw(self, renderer: RendererBase) -> None:
        super().draw(renderer)

    @styled
    def savefig(self, *args: Any, **options: Any) -> None:
        super().savefig(*args, **options)


@styled
def page(height: float) -> Figure:
    """An empty page-wide figure, `height` inches tall."""
    return BookFigure(figsize=(WIDTH, height), layout="constrained")


@styled
def panels(count: int, columns: int = 2, height: float = 3.1) -> tuple[Figure, list[Axes]]:
    """A page-wide figure with `count` panels, each row `height` inches tall."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = page(rows * height)
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def class_colours(count: int) -> list[str]:
    """A different colour for each of `count` classes. Class k has the same one whatever `count`."""
    strong_and_pale = matplotlib.colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])
    # Irrational steps never come round to a colour that was used.
    steps = np.outer(range(20, count), [0.618034, 0.414214, 0.732051]) % 1
    further = hsv_to_rgb([0, 0.45, 0.55] + steps * [1, 0.55, 0.4])
    return [to_hex(colour) for colour in [*strong_and_pale, *further][:count]]


def method_colours(count: int) -> list[str]:
    """Colours for `count` methods or values of a setting, in the order in which they come."""
    return METHOD_COLOURS[:count] if count <= len(METHOD_COLOURS) else class_colours(count)


def log_y(axes: Axes) -> None:
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    if high < 50 * low:
        axes.yaxis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_locator(NullLocator())


def flag(axes: Axes, status: str) -> bool:
    """Mark the panel of a failed run. Returns whether it has anything to draw."""
    if status != "ok":
        axes.set_facecolor("#fdeee8")
        axes.text(
            0.5, 0.97, status.upper(), transform=axes.transAxes, ha="center", va="top",
            color=RED, weight="bold", zorder=9, bbox={"facecolor": "white", "edgecolor": RED},
        )  # fmt: skip
    if status == "diverged":
        axes.set(xticks=[], yticks=[])
    return status != "diverged"


def render(figure: Figure, format: str = "png") -> bytes:
    """Any matplotlib figure as a png, pdf or svg file. The same figure gives the same bytes."""
    check_names([format], UNDATED, "figure format")
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": LOOK["svg.hashsalt"]}):
        figure.savefig(buffer, format=format, dpi=130, metadata=UNDATED[format])
    return buffer.getvalue()


png = render
