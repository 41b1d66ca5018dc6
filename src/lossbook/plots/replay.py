"""Training replayed: its frames, and from them a strip of stills or a GIF.

The runs' configs need `replay=True`. `sliders` makes the site's player from the same frames.
"""

import io
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from lossbook.core import files
from lossbook.core.errors import InputError
from lossbook.core.replay import views
from lossbook.labels import label
from lossbook.plots import style
from lossbook.plots.features import MOST_NAMED, Plane, has_new_classes, tip, with_unknown
from lossbook.plots.style import NO_CLASS, styled
from lossbook.runs import Run

MOST_IN_KEY = 20  # Classes. Of more, colours cannot be told apart, and a key is no help.
STILLS = (0.15, 0.45, 1)  # How far through a replay each still is.
FRAME, LAST_FRAME = 120, 2500  # How long a GIF shows each, in milliseconds.


class Dots(NamedTuple):
    """The images that a panel follows from frame to frame."""

    labels: np.ndarray  # (N,), which index the names and the colours.
    names: list[str]
    colours: list[str]
    is_source: np.ndarray  # (N,). These are drawn as rings.

    def classes(self) -> list[tuple[str, str]]:
        """The name and the colour of each class that has dots."""
        return [(self.names[number], self.colours[number]) for number in np.unique(self.labels)]

    @property
    def named_in_place(self) -> bool:
        """Short names go beside their clusters. Words would cover the picture."""
        known = [name for name, colour in self.classes() if colour != NO_CLASS]
        return len(known) <= MOST_IN_KEY and all(len(name) <= 2 for name in known)

    def key(self) -> list[tuple[str, str, str]]:
        """What the panel leaves unexplained: each as words, a colour and a shape."""
        classes = self.classes()
        if self.named_in_place or len(classes) > MOST_IN_KEY:
            classes = [(name, colour) for name, colour in classes if colour == NO_CLASS]
        key = [(name, colour, "●") for name, colour in classes]
        if self.is_source.any():
            key += [("source", "black", "○"), ("target", "black", "●")]
            key += [("region called unknown", "#d9d9d9", "■")]
        return key

    def tints(self) -> np.ndarray:
        """A pale colour for the region of each class, then for that of unknown: bytes (K, 3)."""
        colours = to_rgba_array([*self.colours, NO_CLASS])[:, :3]
        return (255 * (0.82 + 0.18 * colours)).astype(np.uint8)


class Frame(NamedTuple):
    points: np.ndarray  # (N, 2)
    view: np.ndarray  # Left, right, bottom and top.
    axis_names: tuple[str, str]
    centers: np.ndarray  # (K, 2), or (0, 2)
    regions: np.ndarray | None = None  # The class of each pixel of the view, from the top down.

    @property
    def has_rows(self) -> bool:
        """Features of width 1 have a row for each class, so their two axes share no scale."""
        return self.axis_names[1] == "Class"


class Playback(NamedTuple):
    title: str
    dots: Dots
    steps: list[int]
    frames: list[Frame]

    def at(self, share: float) -> tuple[int, Frame]:
        """The step and the frame that lie `share` of the way through."""
        index = round(share * (len(self.frames) - 1))
        return self.steps[index], self.frames[index]


def replays_of(runs: Run | Sequence[Run]) -> list[Playback]:
    """The replay of each run. One that diverged has none."""
    runs = [run for run in ([runs] if isinstance(runs, Run) else runs) if run.status != "diverged"]
    replays = [_replay(run) for run in runs]
    if not replays:
        raise InputError("There is nothing to replay: give at least one run that did not diverge")
    for name in ("replay/images", "replay/labels"):
        first, *others = (run.arrays.get(name, np.empty(0)) for run in runs)
        if not all(np.array_equal(first, other) for other in others):
            raise InputError("Runs that are replayed together must have the same test images")
    return replays


def _replay(run: Run) -> Playback:
    if "replay/features" not in run.arrays:
        raise InputError(f"The run {run.name!r} kept no replay. Give its config replay=True.")
    dots = dots_of(run, run["replay/labels"], run.arrays.get("replay/is_source"))
    centers, regions = run.arrays.get("replay/centers"), run.arrays.get("replay/regions")
    if has_new_classes(run):
        centers = regions = None
    title = label(run.name) if run.status == "ok" else f"{label(run.name)} ({run.status})"
    frames = frames_of(run["replay/features"], dots, centers, regions)
    return Playback(title, dots, run["replay/steps"].tolist(), frames)


def dots_of(run: Run, labels: np.ndarray, is_source: np.ndarray | None = None) -> Dots:
    is_source = np.zeros(len(labels), bool) if is_source is None else is_source
    return Dots(*with_unknown(labels, run.classes), is_source)


def frames_of(
    features: np.ndarray,
    dots: Dots,
    centers: np.ndarray | None = None,
    regions: np.ndarray | None = None,
) -> list[Frame]:
    """Features (M, N, D) and centres (M, K, D), all in the plane that suits the last frame."""
    plane = Plane(features[-1])
    if centers is None:
        centers = features[:, :0]
    points = np.stack([plane.place_by_class(now, dots.labels) for now in features])
    placed = np.stack([plane.place(now) for now in centers])
    everything = np.concatenate([points, placed], axis=1)
    if plane.width == 1:
        squares = views(everything * [1, 0])
        squares[:, 2:] = len(dots.names) - 0.5, -0.5
    else:
        squares = views(everything)
    if placed.shape[1] > MOST_NAMED:
        placed = placed[:, :0]
    names = ("PCA 1", "PCA 2") if plane.width > 2 else plane.axis_names(features[-1])
    return [
        Frame(points[m], squares[m], names, placed[m], None if regions is None else regions[m])
        for m in range(len(features))
    ]


def name_places(frame: Frame, dots: Dots) -> dict[int, np.ndarray]:
    """Where each class's short name goes: beyond its cluster, unless another is already there."""
    if frame.has_rows or not dots.named_in_place:
        return {}
    side, middle = frame.view[1] - frame.view[0], frame.points.mean(axis=0)
    places: dict[int, np.ndarray] = {}
    for number in np.unique(dots.labels):
        end = tip(frame.points[dots.labels == number], middle)
        place = end + 0.07 * side * (end - middle) / (np.linalg.norm(end - middle) or 1)
        is_free = all(np.abs(place - other).max() > 0.07 * side for other in places.values())
        if is_free and dots.colours[number] != NO_CLASS:
            places[number] = place
    return places


def _draw(axes: Axes, frame: Frame, dots: Dots) -> None:
    if frame.regions is not None:
        axes.imshow(dots.tints()[frame.regions], extent=tuple(frame.view))
    colours = to_rgba_array(dots.colours)[dots.labels]
    faces = np.where(dots.is_source[:, None], 0, colours)
    x, y = frame.points.T
    axes.scatter(x, y, s=np.where(dots.is_source, 8, 3), c=faces, ec=colours, linewidths=0.4)
    x, y = frame.centers.T
    axes.scatter(x, y, c="white", edgecolors="black", s=9, linewidths=0.6)
    for number, (x, y) in name_places(frame, dots).items():
        axes.text(
            x, y, dots.names[number], color=style.ink(dots.colours[number]), weight="bold",
            ha="center", va="center", clip_on=True,
        )  # fmt: skip
    axes.locator_params(nbins=3)
    axes.ticklabel_format(useOffset=False)
    if frame.has_rows:
        style.name_ticks(axes.yaxis, dots.names, most=10)
    axes.set(xlim=frame.view[:2], ylim=frame.view[2:], aspect="auto", box_aspect=1)


def _add_key(figure: Figure, dots: Dots) -> None:
    if key := dots.key():
        marks = [
            Line2D(
                [], [], color=colour, linestyle="", marker="s" if shape == "■" else "o",
                fillstyle="none" if shape == "○" else "full",
            )
            for _, colour, shape in key
        ]  # fmt: skip
        style.key(figure, marks, [words for words, _, _ in key])


@styled
def stills(runs: Run | Sequence[Run]) -> Figure:
    """A row for each run: early in training, later, and at its end."""
    replays = replays_of(runs)
    figure = style.page(1.75 * len(replays) + 0.15)
    grid = figure.subplots(len(replays), len(STILLS), squeeze=False)
    for row, replay in zip(grid, replays, strict=True):
        for axes, share in zip(row, STILLS, strict=True):
            step, frame = replay.at(share)
            _draw(axes, frame, replay.dots)
            axes.set_title(f"Step {step}")
        row[0].set_ylabel(textwrap.fill(replay.title, 24), weight="bold")
    figure.align_ylabels()
    directions = ["{} across, {} up".format(*replay.frames[0].axis_names) for replay in replays]
    figure.supxlabel("; ".join(dict.fromkeys(directions)))
    _add_key(figure, replays[0].dots)
    return figure


@styled
def save_gif(runs: Run | Sequence[Run], path: str | Path) -> None:
    """Write the replay of a run, or of several side by side, to the file `path`."""
    path = Path(path).expanduser()
    if path.suffix.lower() != ".gif":
        raise InputError(f"The name of a GIF ends in .gif, and {path.name!r} does not")
    replays = replays_of(runs)
    files.check_writable(path.parent)
    first, *rest = _pictures(replays)
    gif = io.BytesIO()
    durations = [LAST_FRAME] + [FRAME] * len(rest)
    first.save(gif, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    files.write(path, gif.getvalue())


def _pictures(replays: Sequence[Playback]) -> list[Image.Image]:
    columns = 2 if len(replays) == 4 else min(len(replays), 3)
    height = min(style.WIDTH / columns, 3.6) + 0.25
    figure, grid = style.panels(len(replays), columns, height)
    figure.set_dpi(150)
    _add_key(figure, replays[0].dots)
    canvas, pictures = FigureCanvasAgg(figure), []
    # The loop opens on its last frame, which is then what a paused GIF shows. That frame's
    # layout holds for all the others, so that the panels stand still.
    shares = np.linspace(0, 1, max(len(replay.frames) for replay in replays))
    for share in [1, *shares[:-1]]:
        for axes, replay in zip(grid, replays, strict=True):
            step, frame = replay.at(share)
            axes.clear()
            _draw(axes, frame, replay.dots)
            style.set_title(axes, replay.title)
            axes.set_xlabel(f"Step {step}")
        canvas.draw()
        figure.set_layout_engine("none")
        pictures.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    # With one palette, a frame stores only the pixels that changed.
    palette = pictures[0].quantize(128, Image.Quantize.FASTOCTREE)
    return [picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures]
