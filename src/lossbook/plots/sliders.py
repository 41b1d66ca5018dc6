"""Figures with a slider and a play button, as the JSON that the site's `sliders.js` reads.

A slider has a `name`, a `heading`, the labels of its `stops`, the one to `start` at, a `key` and
`panels`. A panel has a `title`, its `frames`, one for each stop, and what is `shared` by them all.
A frame has the axes `across` and `up`, and either `dots` or `curves`. A replay also has `images`,
which tells what each dot is.

Only the site can show a slider. Anywhere else, those that are slow to make are None.
"""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from PIL import Image

from lossbook.core.errors import InputError
from lossbook.labels import label
from lossbook.plots import style
from lossbook.plots.features import has_new_classes, sample
from lossbook.plots.replay import Dots, Frame, dots_of, frames_of, name_places, replays_of
from lossbook.runs import Run

Json = dict[str, Any]
MOST_POINTS = 2000  # At a stop.
THUMBNAIL = 48  # The side to which larger images are shrunk, in pixels.


def replay_slider(runs: Sequence[Run]) -> Json | None:
    """Training replayed, with the runs side by side. Their configs need `replay=True`."""
    finished = [run for run in runs if run.status != "diverged"]
    if not finished or not style.on_site():
        return None
    replays = replays_of(finished)
    shares = np.linspace(0, 1, max(len(replay.frames) for replay in replays))
    stops = []
    for share in shares:
        steps = [str(replay.at(share)[0]) for replay in replays]
        stops.append(steps[0] if len(set(steps)) == 1 else ", ".join(steps))
    panels = []
    for replay in replays:
        frames = [_frame(replay.at(share)[1], replay.dots) for share in shares]
        panels.append({"title": replay.title, "shared": _looks(replay.dots), "frames": frames})
    return {
        "name": "step",
        "heading": "Training",
        "stops": stops,
        "start": len(stops) - 1,  # The first frame is a speck. Play begins there.
        "panels": panels,
        "key": replays[0].dots.key(),
        "images": _images(finished[0], replays[0].dots),
    }


def setting_slider(runs: Mapping[str, Sequence[Run]], setting: str) -> Json | None:
    """The test features at each value of `setting`, in a panel for each titled set of runs.

    It opens at the last value. Runs that diverged have no stop.
    """
    sets = [[run for run in each if run.status != "diverged"] for each in runs.values()]
    stops = [[_stop(run, setting) for run in each] for each in sets]
    if not stops[0] or any(each != stops[0] for each in stops):
        raise InputError(f"Each set needs runs at the same values of {setting}, in one order")
    if not style.on_site():
        return None
    panels = []
    for title, each in zip(runs, sets, strict=True):
        frames = []
        for run in each:
            shown = sample(len(run["test_labels"]), MOST_POINTS)
            dots = dots_of(run, run["test_labels"][shown])
            centers = None if run.centers is None or has_new_classes(run) else run.centers[None]
            [frame] = frames_of(run["test_features"][None, shown], dots, centers)
            frames.append(_frame(frame, dots) | _looks(dots))  # Each may have images of its own.
        panels.append({"title": label(title), "frames": frames})
    slider = {"stops": stops[0], "start": len(stops[0]) - 1, "panels": panels, "key": dots.key()}
    return _naming(setting) | slider


def curve_slider(
    x: np.ndarray,
    curves: Mapping[float, Mapping[str, Sequence[np.ndarray]]],
    setting: str,
    start: float,
    across: str,
    panels: Mapping[str, tuple[float, float]],
) -> Json:
    """Curves over `x` at each value of a setting, which a vertical line marks on the same axis.

    `curves[value][name]` has the heights in each panel. `panels` has their titles and ranges.
    """
    names = list(curves[start])
    colours = style.method_colours(names)
    drawn = []
    for index, (title, limits) in enumerate(panels.items()):
        frames = []
        for value, named in curves.items():
            lines = [
                _points(np.column_stack([x, heights[index]])) | {"colour": colour}
                for heights, colour in zip(named.values(), colours, strict=True)
            ]
            mark = {"at": value, "text": f"{label(setting)} = {value:g}"}
            frames.append({"curves": lines, "mark": mark})
        axes = {
            "across": {"name": across, "range": [float(x[0]), float(x[-1])]},
            "up": {"name": title, "range": limits},
        }
        drawn.append({"title": "", "shared": axes, "frames": frames})
    shapes = cycle(["━━", "╸╸╸", "┅┅"])
    return _naming(setting) | {
        "stops": [f"{value:g}" for value in curves],
        "start": list(curves).index(start),
        "panels": drawn,
        "key": list(zip(map(label, names), colours, shapes, strict=False)),
    }


def _naming(setting: str) -> Json:
    return {"name": label(setting), "heading": f"Drag to change {label(setting)}"}


def _stop(run: Run, setting: str) -> str:
    value = run.settings[setting]
    words = f"{value:g}" if isinstance(value, float) else str(value)
    return words if run.status == "ok" else f"{words} ({run.status})"


def _looks(dots: Dots) -> Json:
    hollow = dots.is_source.astype(int).tolist() if dots.is_source.any() else None
    return {"labels": dots.labels.tolist(), "colours": dots.colours, "hollow": hollow}


def _frame(frame: Frame, dots: Dots) -> Json:
    left, right, bottom, top = frame.view.tolist()
    shorter_side = min(right - left, abs(top - bottom))
    places = math.ceil(math.log10(400 / shorter_side))  # No coarser than a pixel.
    across, up = frame.axis_names
    drawn: Json = {
        "across": {"name": across, "range": [left, right]},
        "up": {"name": up, "range": [bottom, top]},
        "dots": _points(frame.points, places),
        "centers": _points(frame.centers, places),
        "names": [
            [dots.names[number], *at.astype(float).round(places), style.ink(dots.colours[number])]
            for number, at in name_places(frame, dots).items()
        ],
    }
    if frame.has_rows:
        rows = range(0, len(dots.names), math.ceil(len(dots.names) / 10))
        ticks = [[row, style.shortened(dots.names[row], 7)] for row in rows]
        drawn["up"] |= {"name": "", "ticks": ticks}
    if frame.regions is not None:
        drawn["regions"] = _address(Image.fromarray(dots.tints()[frame.regions]))
    return drawn


def _images(run: Run, dots: Dots) -> Json:
    """Each dot's class, a few words on it, and a `sheet` of the images, one below another.

    A run on feature vectors has no sheet.
    """
    classes = [dots.names[number] for number in dots.labels]
    words = []
    for name, true_class in zip(
        classes, run.arrays.get("replay/true_classes", classes), strict=True
    ):
        words.append(name if name == true_class else f"{name}, really {true_class}")
    if dots.is_source.any():
        domains = np.where(dots.is_source, "source", "target")
        words = [f"{each} ({domain})" for each, domain in zip(words, domains, strict=True)]
    if "replay/images" not in run.arrays:
        return {"classes": classes, "words": words}
    images = run["replay/images"].transpose(0, 2, 3, 1)
    side = min(images.shape[1], THUMBNAIL)
    sheet = np.vstack([_thumbnail(image, side) for image in images])
    return {"classes": classes, "words": words, "sheet": _address(Image.fromarray(sheet))}


def _thumbnail(image: np.ndarray, side: int) -> np.ndarray:
    pixels = image[:, :, 0] if image.shape[2] == 1 else image
    return np.asarray(Image.fromarray(pixels).resize((side, side)))


def _points(points: np.ndarray, places: int = 3) -> Json:
    x, y = points.astype(float).round(places).T.tolist()
    return {"x": x, "y": y}


def _address(picture: Image.Image) -> str:
    """A small PNG, of 256 colours at most."""
    png = io.BytesIO()
    if picture.mode != "L":
        picture = picture.quantize(method=Image.Quantize.FASTOCTREE)
    picture.save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
