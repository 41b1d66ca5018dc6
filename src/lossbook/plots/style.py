"""One look for every figure, which stays inside the figure: the user's rcParams never change."""

import io
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Final

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import hsv_to_rgb, to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from lossbook.core.errors import check_names

BLUE, ORANGE, GREEN, GREY, RED = "#0072b2", "#e69f00", "#009e73", "#666666", "#c4380b"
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
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.06,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Many publishers refuse the default, Type 3.
    "svg.hashsalt": "lossbook",  # Without it, the ids in an SVG are random.
    "text.parse_math": False,  # A class named $x$ stays text.
}
TYPEFACE: Final = ("font.family", "font.serif", "font.sans-serif")
UNDATED: dict[str, dict[str, None]] = {
    "png": {},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}

GREEK = {
    "alpha": "α", "beta": "β", "gamma": "γ", "delta": "δ", "epsilon": "ε", "eta": "η", "theta": "θ",
    "kappa": "κ", "lam": "λ", "lambda": "λ", "mu": "μ", "rho": "ρ", "sigma": "σ", "tau": "τ",
}  # fmt: skip
SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


@contextmanager
def _look() -> Iterator[None]:
    # The typeface stays the user's: the default one lacks the letters of many languages.
    typeface = {key: matplotlib.rcParams[key] for key in TYPEFACE}
    with matplotlib.style.context(["default", LOOK, typeface]):
        yield


styled = _look()  # Decorates every function that draws: the look holds until it returns.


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


def symbol(name: str) -> str:
    """A setting's name as a paper prints it: `gamma2` is γ₂, and `epochs` stays as it is."""
    letter = name.rstrip("0123456789")
    if letter not in GREEK:
        return name
    return GREEK[letter] + name.removeprefix(letter).translate(SUBSCRIPTS)


def shortened(name: str, most: int = 21) -> str:
    """A long name loses its middle, since names that begin alike tend to differ at the end."""
    kept = (most - 1) // 2
    return name if len(name) <= most else f"{name[:kept]}…{name[-kept:]}"


def set_title(axes: Axes, title: str) -> None:
    """A title as large as fits over its panel. One too long for small type is wrapped."""
    inches = WIDTH / axes.get_gridspec().ncols - 0.5  # type: ignore[union-attr]
    room = inches * 72 / 0.56  # Letters times their size: a letter is about half as wide as tall.
    size = np.clip(room / max(len(title), 1), 10, 13)
    lines = [textwrap.fill(line, int(room / 10)) for line in title.splitlines()]
    axes.set_title("\n".join(lines), size=size)


def legend(figure: Figure, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """A legend above the panels, in as many columns as fit. The figure grows to hold its rows."""
    names = [shortened(name, 60) for name in names]
    longest = max(map(len, names), default=0)
    columns = max(1, 72 // (longest + 7))
    rows = math.ceil(len(names) / columns)
    figure.set_figheight(figure.get_figheight() + 0.26 * (rows - 1))
    figure.legend(handles, names, loc="outside upper center", ncols=columns, columnspacing=1.2)


def name_ticks(
    axis: Axis, names: Sequence[str], most: int, slanted: bool = False, first: float = 0
) -> None:
    """Name the places `first`, `first` + 1... of an axis: at `most` so many, the last included."""
    step = math.ceil(len(names) / most) or 1
    places = range((len(names) - 1) % step, len(names), step)
    slant: dict[str, Any] = (
        {"rotation": 50, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    )
    axis.set_ticks(np.add(places, first), [shortened(names[place]) for place in places], **slant)
    if step > 1:
        axis.set_label_text(f"{axis.get_label_text()} (1 in {step} named)")


def two_histograms(
    axes: Axes, groups: Mapping[str, np.ndarray], bins: np.ndarray, stat: str = "count"
) -> None:
    """The first group filled and the second in outline, so that colour is not the only cue."""
    import seaborn as sns

    looks = [{"color": BLUE, "linewidth": 0}, {"color": ORANGE, "linewidth": 2, "fill": False}]
    for (name, values), look in zip(groups.items(), looks, strict=True):
        sns.histplot(
            x=values, bins=bins.tolist(), stat=stat, element="step", label=name, ax=axes, **look
        )


def log_y(axes: Axes) -> None:
    """A log scale, with plain numbers on it however few powers of ten it covers."""
    axes.set_yscale("log")
    axes.autoscale(axis="y")
    low, high = axes.get_ylim()
    if high < 5 * low:
        axes.yaxis.set_major_locator(MaxNLocator(5))
    elif high < 50 * low:
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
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
    """Any matplotlib figure as a png, pdf or svg file. It holds no date, so the bytes repeat."""
    check_names([format], UNDATED, "figure format")
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": LOOK["svg.hashsalt"]}):
        figure.savefig(buffer, format=format, dpi=130, metadata=UNDATED[format])
    return buffer.getvalue()
