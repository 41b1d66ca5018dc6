"""Training replayed, as a strip of stills or as a GIF. The runs' configs need `replay=True`."""

import io
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from lossbook.core import files
from lossbook.core.errors import InputError
from lossbook.plots.scenes import Cast, Film, Scene, films_of, name_places, tints
from lossbook.plots.style import WIDTH, legend, name_ticks, page, panels, set_title, styled
from lossbook.runs import Run

STILLS = (0.15, 0.45, 1)  # How far through a replay each still is.
FRAME, LAST_FRAME = 120, 2500  # Milliseconds.


def _draw(axes: Axes, scene: Scene, cast: Cast) -> None:
    if scene.regions is not None:
        axes.imshow(tints(cast)[scene.regions], extent=tuple(scene.view))
    colours = np.array(cast.colours)[cast.labels]
    faces = np.where(cast.is_source, "none", colours)
    x, y = scene.points.T
    axes.scatter(x, y, s=np.where(cast.is_source, 12, 5), c=faces, ec=colours, linewidths=0.5)
    x, y = scene.centers.T
    axes.scatter(x, y, c="white", edgecolors="black", s=16, linewidths=0.8)
    for name, (x, y) in name_places(scene, cast).items():
        axes.text(x, y, name, size=10, weight="bold", ha="center", va="center", clip_on=True)
    axes.locator_params(nbins=3)
    axes.tick_params(labelsize=10)
    axes.ticklabel_format(useOffset=False)
    if scene.has_rows:
        name_ticks(axes.yaxis, cast.names, most=10)
    axes.set(xlim=scene.view[:2], ylim=scene.view[2:], aspect="auto", box_aspect=1)


def _add_key(figure: Figure, cast: Cast) -> None:
    if key := cast.key():
        dots = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in key.values()]
        legend(figure, dots, list(key))


@styled
def stills(runs: Run | Sequence[Run]) -> Figure:
    """A row for each run: early in training, later, and at its end."""
    films = films_of(runs)
    figure = page(2.3 * len(films) + 0.2)
    grid = figure.subplots(len(films), len(STILLS), squeeze=False)
    for row, film in zip(grid, films, strict=True):
        for axes, share in zip(row, STILLS, strict=True):
            moment = film.moment(share)
            _draw(axes, film.scenes[moment], film.cast)
            axes.set_title(f"step {film.steps[moment]}", size=11)
        row[0].set_ylabel(textwrap.fill(film.title, 20), weight="bold", size=11)
    figure.align_ylabels()
    directions = ["{} across, {} up".format(*film.scenes[0].axis_names) for film in films]
    figure.supxlabel("; ".join(dict.fromkeys(directions)), size=11)
    _add_key(figure, films[0].cast)
    return figure


@styled
def save_gif(runs: Run | Sequence[Run], path: str | Path) -> None:
    """Write the replay of a run, or of several side by side, to the file `path`."""
    path = Path(path).expanduser()
    if path.suffix.lower() != ".gif":
        raise InputError(f"The name of a GIF ends in .gif, and {path.name!r} does not")
    films = films_of(runs)
    files.check_writable(path.parent)
    first, *rest = _frames(films)
    gif = io.BytesIO()
    durations = [LAST_FRAME] + [FRAME] * len(rest)
    first.save(gif, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    files.write(path, gif.getvalue())


def _frames(films: Sequence[Film]) -> list[Image.Image]:
    columns = 2 if len(films) == 4 else min(len(films), 3)
    figure, grid = panels(len(films), columns, height=min(WIDTH / columns, 4.5) + 0.5)
    figure.set_dpi(120)
    _add_key(figure, films[0].cast)
    canvas, pictures = FigureCanvasAgg(figure), []
    # The loop opens on its last moment, which is then what a paused GIF shows. That moment's
    # layout holds for all the others, so that the panels stand still.
    shares = np.linspace(0, 1, max(len(film.scenes) for film in films))
    for share in [1, *shares[:-1]]:
        for axes, film in zip(grid, films, strict=True):
            moment = film.moment(share)
            axes.clear()
            _draw(axes, film.scenes[moment], film.cast)
            set_title(axes, film.title)
            axes.set_xlabel(f"step {film.steps[moment]}")
        canvas.draw()
        figure.set_layout_engine("none")
        pictures.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    # With one palette, a frame stores only the pixels that changed.
    palette = pictures[0].quantize(128, Image.Quantize.FASTOCTREE)
    return [picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures]
