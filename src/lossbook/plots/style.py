"""One look for every figure, which stays inside the figure: the user's rcParams never change.

A figure is as wide as a paper's text. Its type is then the size of a paper's footnotes, and on the
book's pages that of the captions.
"""

import copy
import io
import math
import os
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Final, NamedTuple

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.colors import hsv_to_rgb, to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from PIL import Image

from lossbook.core.errors import check_names
from lossbook.labels import label

WIDTH, PHONE_WIDTH = 5.5, 3.0  # In inches.
DPI = 200
LETTERS_AN_INCH = 15  # Of a title or a legend, roughly.
LOOK = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "axes.titley": 1,  # To find its own height, a title measures every tick at every draw.
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "figure.titlesize": 8,
    "figure.labelsize": 7.5,
    "figure.constrained_layout.h_pad": 0.05,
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

BLUE, ORANGE, GREEN, GREY, RED = "#0072b2", "#e69f00", "#009e73", "#666666", "#c4380b"
NO_CLASS = "#808080"  # No class is given a grey.
MARKERS = "os^Dv<>"
LOSS_COLOURS = {
    "softmax": BLUE, "center": ORANGE, "triplet": GREEN, "cosface": "#cc79a7",
    "arcface": "#56b4e9", "center_only": "#8c510a",
    "source_only": GREY, "bce": "#5e3c99", "symmetric_kl": "#d55e00", "recipe": "#01665e",
}  # fmt: skip
OTHER_COLOURS = ["#222222", "#b2182b", "#7f9a1d", "#17a2b8", "#e7298a", "#a6761d", "#8073ac"]
CLASS_COLOURS = [
    "#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd",
    "#8c564b", "#e377c2", "#1b2a6b", "#bcbd22", "#17becf",
    "#8fb8e8", "#ffb066", "#7fd470", "#ff8a88", "#bfa0dc",
    "#c9a063", "#a3195b", "#0b6655", "#f2cf1d", "#6fd8c0",
]  # fmt: skip


def on_site() -> bool:
    """Whether output is for the site, which alone has players, links and pictures for phones."""
    return bool(os.environ.get("LOSSBOOK_SITE"))


@contextmanager
def _look() -> Iterator[None]:
    # The typeface stays the user's: the default one lacks the letters of many languages.
    typeface = {key: matplotlib.rcParams[key] for key in TYPEFACE}
    with matplotlib.style.context(["default", LOOK, typeface]):
        yield


styled = _look()  # Decorates every function that draws: the look holds until it returns.


class BookFigure(Figure):
    """matplotlib makes ticks only as it draws, so the look has to hold then too."""

    panels: Sequence[Axes] = ()  # Those that a phone shows one below another.
    for_phones: Callable[[], Figure] | None = None  # Draws it afresh, where stacking would not do.

    @styled
    def draw(self, renderer: RendererBase) -> None:
        super().draw(renderer)

    @styled
    def savefig(self, *args: Any, **options: Any) -> None:
        super().savefig(*args, **options)


@styled
def page(height: float, width: float = WIDTH) -> BookFigure:
    """An empty figure, in inches: as wide as the page, unless told otherwise."""
    return BookFigure(figsize=(width, height), layout="constrained")


@styled
def panels(count: int, columns: int = 2, height: float = 2.3) -> tuple[Figure, list[Axes]]:
    """A page-wide figure with `count` panels, each row `height` inches tall."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = page(rows * height)
    figure.panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    return figure, list(figure.panels)


@styled
def stacked(figure: Figure) -> Figure | None:
    """A copy for a phone, with the panels in one column. None if there is no way to make one."""
    if isinstance(figure, BookFigure) and figure.for_phones:
        return figure.for_phones()
    if not isinstance(figure, BookFigure) or not figure.panels:
        return None
    figure = copy.deepcopy(figure)
    first = figure.panels[0]
    height = figure.get_figheight() / first.get_gridspec().nrows  # type: ignore[union-attr]
    is_square = any(axes.get_aspect() == 1 for axes in figure.panels)
    height = PHONE_WIDTH + 0.25 if is_square else min(height, PHONE_WIDTH + 0.25)
    figure.set_size_inches(PHONE_WIDTH, height * len(figure.panels))
    column = figure.add_gridspec(len(figure.panels))
    for row, axes in enumerate(figure.panels):
        axes.set_subplotspec(column[row])
        axes.title.set_text(_fitted(axes, axes.get_title()))
        # Each panel now needs the names that it shared with its neighbours.
        axes.tick_params(labelleft=True, labelbottom=True)
        axes.xaxis.label.set_visible(True)
        axes.yaxis.label.set_visible(True)
    wide_legends, figure.legends = figure.legends, []
    for old in wide_legends:
        key(figure, old.legend_handles, [text.get_text() for text in old.texts])
    return figure


def render(figure: Figure, format: str = "png") -> bytes:
    """Any matplotlib figure as a png, pdf or svg file. It holds no date, so the bytes repeat."""
    check_names([format], UNDATED, "figure format")
    buffer = io.BytesIO()
    if format == "png" and isinstance(figure, BookFigure):
        _pixels(figure).save(buffer, "PNG", dpi=(DPI, DPI), compress_level=3)
    else:
        with matplotlib.rc_context({"svg.hashsalt": LOOK["svg.hashsalt"]}):
            figure.savefig(buffer, format=format, dpi=DPI, metadata=UNDATED[format])
    return buffer.getvalue()


def _pixels(figure: BookFigure) -> Image.Image:
    """One draw. `savefig` would make two, the first only to lay the figure out."""
    for axes in figure.axes:
        for spine in axes.spines.values():
            spine.set_in_layout(False)  # Each would find its ticks again, which its axis has done.
    dpi, figure.dpi = figure.dpi, DPI
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    figure.dpi = dpi
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def class_colours(classes: Sequence[str]) -> list[str]:
    """A different colour for each class. A digit keeps its own, whichever others are there."""
    if set(classes) <= set("0123456789"):
        return [CLASS_COLOURS[int(digit)] for digit in classes]
    return _palette(len(classes))


def method_colours(names: Iterable[str]) -> list[str]:
    """A different colour for each method or value of a setting. A built-in loss keeps its own."""
    names = list(names)
    fixed = LOSS_COLOURS | {label(loss): colour for loss, colour in LOSS_COLOURS.items()}
    others = iter(OTHER_COLOURS + _palette(len(names)))
    return [fixed.get(name) or next(others) for name in names]


def _palette(count: int) -> list[str]:
    # Irrational steps never come round to a colour that was used.
    steps = np.outer(range(len(CLASS_COLOURS), count), [0.618034, 0.414214, 0.732051]) % 1
    further = hsv_to_rgb([0, 0.45, 0.55] + steps * [1, 0.55, 0.4])
    return [*CLASS_COLOURS, *map(to_hex, further)][:count]


def ink(colour: str) -> str:
    """A shade of a colour that is dark enough for text."""
    return to_hex(0.75 * np.array(to_rgb(colour)))


def shortened(name: str, most: int = 21) -> str:
    """A long name loses its middle, since names that begin alike tend to differ at the end."""
    kept = (most - 1) // 2
    return name if len(name) <= most else f"{name[:kept]}…{name[-kept:]}"


def set_title(axes: Axes, title: str) -> None:
    """A title in words, wrapped to the width of its panel."""
    axes.set_title(_fitted(axes, label(title)))


def _fitted(axes: Axes, title: str) -> str:
    inches = axes.figure.bbox.width / axes.figure.dpi / axes.get_gridspec().ncols  # type: ignore[union-attr]
    room = max(8, int(LETTERS_AN_INCH * (inches - 0.1)))
    return "\n".join(textwrap.fill(line, room) for line in title.splitlines())


def legend(figure: Figure, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """A `key` to losses or settings, in words."""
    key(figure, handles, [label(name) for name in names])


def key(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    """A legend above the panels, in as many columns as fit. The figure grows to hold its rows."""
    room = int(LETTERS_AN_INCH * figure.get_figwidth())
    names = [textwrap.fill(shortened(name, 60), room) for name in names]
    widths = [len(name) + 5 for name in names]
    columns = max(1, len(names) if sum(widths) <= room else room // max(widths))
    rows = math.ceil(len(names) / columns)
    figure.set_figheight(figure.get_figheight() + 0.15 * rows)
    spacing: dict[str, Any] = {"columnspacing": 1.2, "handletextpad": 0.4, "labelspacing": 0.4}
    figure.legend(handles, names, loc="outside upper center", ncols=columns, **spacing)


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


def two_histograms(
    axes: Axes, groups: Mapping[str, np.ndarray], bins: np.ndarray, stat: str = "count"
) -> None:
    """The first group filled and the second in outline, so that colour is not the only cue.

    Heights are counts, or with `stat="percent"`, percentages of their group.
    """
    looks: list[dict[str, Any]] = [
        {"color": "#9db4c8", "fill": True},
        {"color": "#222222", "linewidth": 1.2},
    ]
    for (name, values), look in zip(groups.items(), looks, strict=True):
        if len(values):
            counts, _ = np.histogram(values, bins)
            heights = 100 * counts / len(values) if stat == "percent" else counts
            axes.stairs(heights, bins, label=name, **look)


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
            0.5, 0.97, status.upper(), transform=axes.transAxes, ha="center", va="top", color=RED,
            weight="bold", zorder=9, bbox={"facecolor": "white", "edgecolor": RED, "pad": 2},
        )  # fmt: skip
    if status == "diverged":
        axes.set(xticks=[], yticks=[])
    return status != "diverged"


class Annotation(NamedTuple):
    text: str
    anchor: np.ndarray  # The point (x, y) that it names.
    colour: str


def annotate(
    axes: Axes, annotations: Sequence[Annotation], avoid: np.ndarray, care: float = 3
) -> None:
    """Write names beside what they name, clear of each other. A note says if some do not fit.

    A name moves `care` * √n points further from its anchor sooner than hide n of the points
    `avoid` (N, 2).
    """
    axes.add_artist(_Placer(axes, annotations, avoid, care))


def note(axes: Axes, words: str) -> Text:
    """A remark in the corner of a panel."""
    return axes.text(
        0.02, 0.02, words, transform=axes.transAxes, size="small", color=GREY, va="bottom",
        in_layout=False, zorder=6, bbox={"fc": "white", "ec": "none", "pad": 1},
    )  # fmt: skip


class _Placer(Artist):
    """Moves names into place just before they are drawn, when the panel's size is known.

    Lengths are in printer's points, and a box is its middle and half its size.
    """

    zorder = -1
    PADDING = 1.5  # Around a name's letters.
    MOST_COVERED = 0.2  # The share of a panel that names may take.
    # A name may go in any of 16 directions from its anchor, at any of 6 distances.
    ANGLES = np.tile(np.linspace(0, 2 * np.pi, 16, endpoint=False), 6) + 1e-6
    DIRECTIONS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
    GAPS = np.repeat([1, 4, 8, 14, 22, 32], 16)

    def __init__(
        self, axes: Axes, annotations: Sequence[Annotation], avoid: np.ndarray, care: float
    ) -> None:
        super().__init__()
        self.set_in_layout(False)
        self.panel, self.annotations, self.avoid, self.care = axes, annotations, avoid, care
        self.earlier = list(axes.texts)
        backing = {"fc": "white", "ec": "none", "alpha": 0.6, "pad": 0.3}
        self.texts = [
            axes.text(
                anchor[0], anchor[1], shortened(text), color=ink(colour), ha="center", va="center",
                weight="bold" if len(text) <= 2 else "normal", size=7, bbox=backing,
                in_layout=False, zorder=5,
            )
            for text, anchor, colour in annotations
        ]  # fmt: skip
        self.note = note(axes, "")
        self.leaders = LineCollection([], colors=GREY, linewidths=0.4, zorder=4)
        axes.add_collection(self.leaders, autolim=False)

    def draw(self, renderer: RendererBase) -> None:
        self.note.set_text("")
        total = len(self.texts)
        if self._place(renderer, self.earlier) < total:
            # Again, now leaving room for the note at its longest.
            self.note.set_text(f"{total} of {total} named")
            placed = self._place(renderer, [*self.earlier, self.note])
            self.note.set_text(f"{placed} of {total} named")

    def _place(self, renderer: RendererBase, fixed: list[Text]) -> int:
        """Give each name in turn its best free place. Returns how many found one."""
        pixels = self.panel.figure.dpi / 72  # In a point.
        to_page = self.panel.transData
        avoid = to_page.transform(self.avoid) / pixels
        low, high = self.panel.bbox.get_points() / pixels
        room = self.MOST_COVERED * np.prod(high - low)

        def box(text: Text) -> tuple[np.ndarray, np.ndarray]:
            corner, opposite = text.get_window_extent(renderer).get_points() / pixels
            return (corner + opposite) / 2, (opposite - corner) / 2 + self.PADDING

        taken, leaders = [box(text) for text in fixed], []
        for text, annotation in zip(self.texts, self.annotations, strict=True):
            text.set_visible(True)  # A hidden text has no size.
            _, half = box(text)
            anchor = to_page.transform(annotation.anchor) / pixels
            to_edge = (half / np.abs(self.DIRECTIONS)).min(axis=1)
            places = anchor + self.DIRECTIONS * (to_edge + self.GAPS)[:, None]
            free = ((places - half > low) & (places + half < high)).all(axis=1)
            for middle, other_half in taken:
                free &= (np.abs(places - middle) > half + other_half).any(axis=1)
            if room <= 0 or not free.any():
                text.set_visible(False)
                continue
            near = avoid[(np.abs(avoid - anchor) < 2 * half + self.GAPS[-1]).all(axis=1)]
            across = np.abs(places[:, :1] - near[:, 0]) < half[0]
            hidden = (across & (np.abs(places[:, 1:] - near[:, 1]) < half[1])).sum(axis=1)
            best = np.argmin(np.where(free, self.GAPS + self.care * np.sqrt(hidden), np.inf))
            x, y = to_page.inverted().transform(places[best] * pixels)
            text.set_position((x, y))
            end = anchor + self.DIRECTIONS[best] * self.GAPS[best]
            leaders.append(to_page.inverted().transform(np.array([anchor, end]) * pixels))
            taken.append((places[best], half))
            room -= np.prod(2 * half)
        self.leaders.set_segments(leaders)
        return len(leaders)
