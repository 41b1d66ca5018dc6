"""Figures with a slider and a play button, as the JSON that the site's `sliders.js` reads.

A slider has a `name`, the labels of its `stops`, the one to `start` at, and `panels`. A panel has
a `title`, plotly's `data` and `layout`, and in `frames` the changes to those at each stop.
It may have a `key` of colours, and `sprites`: the image behind each dot of a panel's first trace.
"""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
from PIL import Image

from lossbook.core.errors import InputError
from lossbook.plots.adaptation import Curves
from lossbook.plots.plane import sample
from lossbook.plots.scenes import Cast, Scene, cast_of, films_of, name_places, scenes_of, tints
from lossbook.plots.style import GREY, method_colours, shortened, symbol
from lossbook.runs import Run

Json = dict[str, Any]
MOST_POINTS = 2000  # At a stop.


def _points(points: np.ndarray, places: int = 3) -> Json:
    x, y = points.astype(float).round(places).T.tolist()
    return {"x": x, "y": y}


def _text(words: str) -> str:
    """plotly reads tags in its text."""
    return escape(words, quote=False)


def _address(picture: Image.Image) -> str:
    """A small PNG, of 256 colours at most."""
    png = io.BytesIO()
    (picture if picture.mode == "L" else picture.quantize()).save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def _dots(cast: Cast) -> Json:
    marker: Json = {"color": [cast.colours[label] for label in cast.labels]}
    if cast.is_source.any():
        marker["symbol"] = np.where(cast.is_source, "circle-open", "circle").tolist()
    return {"mode": "markers", "marker": marker | {"opacity": 0.8, "line": {"width": 0}}}


def _frame(scene: Scene, cast: Cast) -> Json:
    """The dots, the centres and the names, over any regions."""
    left, right, bottom, top = scene.view.tolist()
    shorter_side = min(right - left, abs(top - bottom))
    places = math.ceil(math.log10(400 / shorter_side))  # No coarser than a pixel.
    named = name_places(scene, cast)
    names = _points(np.reshape(list(named.values()), (-1, 2)), places)
    names["text"] = [f"<b>{_text(name)}</b>" for name in named]
    across, up = scene.axis_names
    layout: Json = {
        "xaxis": {"range": [left, right], "title": {"text": across}, "nticks": 5},
        "yaxis": {"range": [bottom, top], "title": {"text": up}, "nticks": 5},
    }
    if scene.has_rows:
        rows = range(0, len(cast.names), math.ceil(len(cast.names) / 10))
        ticks = [_text(shortened(cast.names[row], 7)) for row in rows]
        layout["yaxis"] |= {"tickvals": list(rows), "ticktext": ticks, "title": {"text": ""}}
    if scene.regions is not None:
        tint = _address(Image.fromarray(tints(cast)[scene.regions]))
        whole = {"x": 0, "y": 1, "sizex": 1, "sizey": 1, "sizing": "stretch", "layer": "below"}
        layout["images"] = [whole | {"source": tint}]
    data = [_points(scene.points, places), _points(scene.centers, places), names]
    return {"data": data, "layout": layout}


def _panel(title: str, cast: Cast, frames: list[Json]) -> Json:
    white = {"color": "white", "size": 7, "line": {"color": "black", "width": 1}}
    centers = {"mode": "markers", "marker": white}
    names = {"mode": "text"}
    return {"title": title, "data": [_dots(cast), centers, names], "layout": {}, "frames": frames}


def _sprites(images: np.ndarray, cast: Cast) -> Json:
    """The images (N, C, S, S) one below another in one picture, and what each shows."""
    sheet = np.vstack(list(images.transpose(0, 2, 3, 1)))
    names = [cast.names[label] for label in cast.labels]
    if cast.is_source.any():
        domains = np.where(cast.is_source, "source", "target")
        names = [f"{name} ({domain})" for name, domain in zip(names, domains, strict=True)]
    return {"sheet": _address(Image.fromarray(sheet.squeeze())), "names": names}


def replay_slider(runs: Sequence[Run]) -> Json | None:
    """Training replayed, with the runs side by side. Their configs need `replay=True`."""
    if all(run.status == "diverged" for run in runs):
        return None
    films = films_of(runs)
    shares = np.linspace(0, 1, max(len(film.scenes) for film in films))
    stops = []
    for share in shares:
        steps = [str(film.steps[film.moment(share)]) for film in films]
        stops.append(steps[0] if len(set(steps)) == 1 else ", ".join(steps))
    panels = []
    for film in films:
        frames = [_frame(film.scenes[film.moment(share)], film.cast) for share in shares]
        panels.append(_panel(film.title, film.cast, frames))
    cast = films[0].cast
    return {
        "name": "step",
        "stops": stops,
        "start": len(stops) - 1,  # The first moment is a speck. Play begins there.
        "panels": panels,
        "key": list(cast.key().items()),
        "sprites": _sprites(films[0].images, cast),
    }


def feature_slider(runs: Sequence[Run], setting: str) -> Json | None:
    """The test features of runs that differ in `setting`. Those that diverged have no stop."""
    runs = [run for run in runs if run.status != "diverged"]
    if not runs:
        return None
    stops, frames = [], []
    for run in runs:
        value = run.settings[setting]
        label = f"{value:g}" if isinstance(value, float) else str(value)
        stops.append(label if run.status == "ok" else f"{label} ({run.status})")
        shown = sample(len(run["test_labels"]), MOST_POINTS)
        cast = cast_of(run, run["test_labels"][shown])
        centers = None if run.centers is None else run.centers[None]
        [scene] = scenes_of(run["test_features"][None, shown], cast, centers)
        frame = _frame(scene, cast)
        frame["data"][0] |= _dots(cast)  # Each run may have test images of its own.
        frames.append(frame)
    panels, key = [_panel("", cast, frames)], list(cast.key().items())
    return {"name": symbol(setting), "stops": stops, "start": 0, "panels": panels, "key": key}


def side_by_side(runs: Mapping[str, Sequence[Run]], setting: str) -> Json:
    """A `feature_slider` for each named set of runs, all moved by one control."""
    panels: list[Json] = []
    sliders = [feature_slider(each, setting) or {"stops": []} for each in runs.values()]
    for title, slider in zip(runs, sliders, strict=True):
        if not slider["stops"] or slider["stops"] != sliders[0]["stops"]:
            raise InputError(f"Each set needs runs at the same values of {setting}, in one order")
        panels.append(slider["panels"][0] | {"title": title})
    return sliders[0] | {"panels": panels}


def _boundary_panel(p: np.ndarray, curves: Mapping[float, Curves], column: int) -> Json:
    """The losses (column 0) or their gradients (column 1), with a line at t."""
    frames = []
    for t, losses in curves.items():
        line = {"type": "line", "x0": t, "x1": t, "yref": "paper", "y0": 0, "y1": 1}
        words = {"text": f"t = {t:g}", "x": t, "yref": "paper", "y": 1, "yanchor": "bottom"}
        mark = {
            "shapes": [line | {"line": {"color": GREY, "width": 1}}],
            "annotations": [words | {"showarrow": False, "borderpad": 0}],
        }
        data = [_points(np.column_stack([p, both[column]])) for both in losses.values()]
        frames.append({"data": data, "layout": mark})
    looks = [
        {"line": {"color": colour, "dash": ["solid", "dash", "dot"][index % 3]}}
        for index, colour in enumerate(method_colours(len(losses)))
    ]
    layout = {
        "xaxis": {"title": {"text": "p(unknown)"}, "range": [0, 1]},
        "yaxis": {"range": [[0, 3], [-1.3, 1.3]][column], "zeroline": True},
    }
    title = ["loss", "gradient in z"][column]
    return {"title": title, "data": looks, "layout": layout, "frames": frames}


def boundary_slider(p: np.ndarray, curves: Mapping[float, Curves], t: float) -> Json:
    """The losses and their gradients at each boundary of `curves`, starting at `t`."""
    return {
        "name": "t",
        "stops": [f"{at:g}" for at in curves],
        "start": list(curves).index(t),
        "panels": [_boundary_panel(p, curves, column) for column in (0, 1)],
        "key": list(zip(curves[t], method_colours(len(curves[t])), strict=True)),
    }
