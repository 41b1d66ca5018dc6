"""Figures with a slider and a play button, as the JSON that the site's `sliders.js` reads.

A slider has a `name`, a `heading`, the labels of its `stops`, the one to `start` at, a `key` and
`panels`. A panel has a `title`, plotly's `data` and `layout`, and in `frames` the changes to those
at each stop. A replay also has `images`, which tells what each dot of a panel's first trace is.
"""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from html import escape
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
    if not finished:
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
        panels.append(_panel(replay.title, _markers(replay.dots), frames))
    return {
        "name": "step",
        "heading": "Training",
        "stops": stops,
        "start": len(stops) - 1,  # The first frame is a speck. Play begins there.
        "panels": panels,
        "key": replays[0].dots.key(),
        "images": _images(finished[0], replays[0].dots),
    }


def setting_slider(runs: Mapping[str, Sequence[Run]], setting: str) -> Json:
    """The test features at each value of `setting`, in a panel for each titled set of runs.

    Runs that diverged have no stop.
    """
    sets = [[run for run in each if run.status != "diverged"] for each in runs.values()]
    stops = [[_stop(run, setting) for run in each] for each in sets]
    if not stops[0] or any(each != stops[0] for each in stops):
        raise InputError(f"Each set needs runs at the same values of {setting}, in one order")
    panels = []
    for title, each in zip(runs, sets, strict=True):
        frames = []
        for run in each:
            shown = sample(len(run["test_labels"]), MOST_POINTS)
            dots = dots_of(run, run["test_labels"][shown])
            centers = None if run.centers is None or has_new_classes(run) else run.centers[None]
            [frame] = frames_of(run["test_features"][None, shown], dots, centers)
            frames.append(_frame(frame, dots))
            frames[-1]["data"][0] |= _markers(dots)  # Each run may have test images of its own.
        panels.append(_panel(label(title), {}, frames))
    return _naming(setting) | {"stops": stops[0], "start": 0, "panels": panels, "key": dots.key()}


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
    dashes = cycle(["solid", "dash", "dot"])
    looks = [{"line": {"color": colour, "dash": next(dashes)}} for colour in colours]
    drawn = []
    for index, (title, limits) in enumerate(panels.items()):
        frames = []
        for value, named in curves.items():
            at = {"yref": "paper", "x0": value, "x1": value, "y0": 0, "y1": 1}
            line = at | {"type": "line", "line": {"color": style.GREY, "width": 1}}
            words = {"text": f"{label(setting)} = {value:g}", "showarrow": False, "borderpad": 0}
            words |= {"x": value, "yref": "paper", "y": 1, "yanchor": "bottom"}
            data = [_points(np.column_stack([x, heights[index]])) for heights in named.values()]
            frames.append({"data": data, "layout": {"shapes": [line], "annotations": [words]}})
        layout = {
            "xaxis": {"title": {"text": _text(across)}, "range": [float(x[0]), float(x[-1])]},
            "yaxis": {"title": {"text": _text(title)}, "range": limits, "zeroline": True},
        }
        drawn.append({"title": "", "data": looks, "layout": layout, "frames": frames})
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


def _panel(title: str, markers: Json, frames: list[Json]) -> Json:
    """Its traces are the dots, the centres and the names."""
    white = {"color": "white", "size": 6, "line": {"color": "black", "width": 1}}
    data = [markers, {"mode": "markers", "marker": white}, {"mode": "text"}]
    return {"title": title, "data": data, "layout": {}, "frames": frames}


def _markers(dots: Dots) -> Json:
    marker: Json = {"color": [dots.colours[number] for number in dots.labels]}
    if dots.is_source.any():
        marker["symbol"] = np.where(dots.is_source, "circle-open", "circle").tolist()
    return {"mode": "markers", "marker": marker | {"opacity": 0.8, "line": {"width": 0}}}


def _frame(frame: Frame, dots: Dots) -> Json:
    left, right, bottom, top = frame.view.tolist()
    shorter_side = min(right - left, abs(top - bottom))
    places = math.ceil(math.log10(400 / shorter_side))  # No coarser than a pixel.
    named = name_places(frame, dots)
    names = _points(np.reshape(list(named.values()), (-1, 2)), places)
    names["text"] = [f"<b>{_text(dots.names[number])}</b>" for number in named]
    names["textfont"] = {"color": [style.ink(dots.colours[number]) for number in named]}
    across, up = frame.axis_names
    layout: Json = {
        "xaxis": {"range": [left, right], "title": {"text": across}, "nticks": 5},
        "yaxis": {"range": [bottom, top], "title": {"text": up}, "nticks": 5},
    }
    if frame.has_rows:
        rows = range(0, len(dots.names), math.ceil(len(dots.names) / 10))
        ticks = [_text(style.shortened(dots.names[row], 7)) for row in rows]
        layout["yaxis"] |= {"tickvals": list(rows), "ticktext": ticks, "title": {"text": ""}}
    if frame.regions is not None:
        tint = _address(Image.fromarray(dots.tints()[frame.regions]))
        whole = {"x": 0, "y": 1, "sizex": 1, "sizey": 1, "sizing": "stretch", "layer": "below"}
        layout["images"] = [whole | {"source": tint}]
    data = [_points(frame.points, places), _points(frame.centers, places), names]
    return {"data": data, "layout": layout}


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


def _text(words: str) -> str:
    """plotly reads tags in its text."""
    return escape(words, quote=False)


def _address(picture: Image.Image) -> str:
    """A small PNG, of 256 colours at most."""
    png = io.BytesIO()
    if picture.mode != "L":
        picture = picture.quantize(method=Image.Quantize.FASTOCTREE)
    picture.save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
