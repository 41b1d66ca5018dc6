"""One look for every figure."""

import io
import math

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

DIGIT_COLOURS = [matplotlib.colors.to_hex(c) for c in matplotlib.colormaps["tab10"](range(10))]
BLUE, ORANGE, GREEN, GREY, RED = "#0072b2", "#e69f00", "#009e73", "#666666", "#c4380b"
LOSS_COLOURS = {"bce": BLUE, "symmetric_kl": ORANGE, "source_only": GREY, "recipe": GREEN}
MARKERS = "os^Dv<>"

matplotlib.rcParams.update(
    {
        "font.size": 11,
        "axes.titlesize": 11,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "legend.fontsize": 10,
        "text.parse_math": False,  # A class named $x$ stays text.
    }
)


def panels(count: int, columns: int = 2, height: float = 3.1) -> tuple[Figure, list[Axes]]:
    """A page-wide figure with `count` panels, each row `height` inches tall."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(6.8, rows * height), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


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


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    return buffer.getvalue()
