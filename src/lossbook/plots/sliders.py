"""Figures with a slider, in plotly's JSON form, for the static site."""

import math
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from lossbook.plots.adaptation import Curves
from lossbook.plots.plane import MOST_POINTS, Plane, sample, tip
from lossbook.plots.style import GREY, class_colours, method_colours, symbol
from lossbook.runs import Run

Json = dict[str, Any]


def _slider(
    stops: Sequence[tuple[str, list[Json], Json]], name: str, start: int, layout: Json
) -> Json:
    """Each stop has a label, new coordinates for the same traces, and changes to the layout."""
    steps = []
    for label, traces, changes in stops:
        moved = {axis: [trace[axis] for trace in traces] for axis in "xy"}
        steps.append({"label": label, "method": "update", "args": [moved, changes]})
    slider = {
        "active": start,
        "steps": steps,
        "currentvalue": {"prefix": f"{name} = "},
        "pad": {"t": 55},
    }
    _, traces, changes = stops[start]
    frame = {"sliders": [slider], "margin": {"l": 55, "r": 20, "t": 30}}
    return {"data": traces, "layout": layout | changes | frame}


def _trace(points: np.ndarray, places: int = 3, **style: Any) -> Json:
    x, y = points.astype(float).round(places).T.tolist()
    return {"x": x, "y": y} | style


def _text(words: str) -> str:
    """plotly reads tags in its text."""
    return escape(words, quote=False)


def _feature_stop(run: Run, named: bool) -> tuple[list[Json], Json]:
    """A trace for each class, one more with their names if `named`, and the axes."""
    features, labels = run["test_features"], run["test_labels"]
    plane = Plane(features)
    shown = sample(len(labels), MOST_POINTS)
    points, labels = plane.place_by_class(features, labels)[shown], labels[shown]
    places = 3 - math.floor(math.log10(np.ptp(points[:, 0]) or 1))  # Finer than a pixel.
    names = [_text(name) for name in run.classes]
    middle = points.mean(axis=0)
    traces, tips = [], np.full((len(names), 2), np.nan)
    for label, colour in enumerate(class_colours(len(names))):
        cluster, marker = points[labels == label], {"size": 4, "color": colour}
        traces.append(_trace(cluster, places, mode="markers", name=names[label], marker=marker))
        tips[label] = middle + 1.3 * (tip(cluster, middle) - middle) if len(cluster) else middle
    if named:
        traces.append(_trace(tips, places, mode="text", text=[f"<b>{n}</b>" for n in names]))
    across, up = plane.axis_names(features)
    axes = {
        "xaxis": {"title": {"text": across.replace("\n", " ")}},
        "yaxis": {"title": {"text": up}, "scaleanchor": "x" if plane.width > 1 else False},
    }
    return traces, axes


def feature_slider(runs: Sequence[Run], setting: str) -> Json | None:
    """The test features of runs that differ in `setting`. Those that diverged have no stop."""
    runs = [run for run in runs if run.status != "diverged"]
    if not runs:
        return None
    # plotly does not keep labels apart, so words, and the classes of a projection, go in a legend.
    flat = all(run["test_features"].shape[1] == 2 for run in runs)
    named = flat and all(len(name) == 1 for name in runs[0].classes)
    stops = []
    for run in runs:
        value = run.settings[setting]
        label = f"{value:g}" if isinstance(value, float) else _text(str(value))
        label += "" if run.status == "ok" else f" ({run.status})"
        stops.append((label, *_feature_stop(run, named)))
    layout = {"height": 540, "showlegend": not named, "legend": {"itemsizing": "constant"}}
    return _slider(stops, symbol(setting), 0, layout)


def _boundary_stop(p: np.ndarray, curves: Curves, t: float) -> tuple[list[Json], Json]:
    """Each loss above its gradient, and a line through both at `t`."""
    traces = []
    colours = method_colours(len(curves))
    for index, (name, (values, gradients)) in enumerate(curves.items()):
        line = {"color": colours[index], "dash": ["solid", "dash", "dot"][index % 3]}
        look: Json = {"name": _text(name), "line": line}
        traces.append(_trace(np.column_stack([p, values]), **look))
        traces.append(_trace(np.column_stack([p, gradients]), **look, yaxis="y2", showlegend=False))
    mark = {
        "type": "line", "x0": t, "x1": t, "yref": "paper", "y0": 0, "y1": 1,
        "line": {"color": GREY, "width": 1},
    }  # fmt: skip
    words = {"text": f"t = {t:g}", "x": t, "yref": "paper", "y": 1, "yanchor": "bottom"}
    return traces, {"shapes": [mark], "annotations": [words | {"showarrow": False}]}


def boundary_slider(p: np.ndarray, curves: Mapping[float, Curves], t: float) -> Json:
    """The losses and their gradients at each boundary of `curves`, starting at `t`."""
    stops = [(f"{at:g}", *_boundary_stop(p, losses, at)) for at, losses in curves.items()]
    layout = {
        "height": 580,
        "legend": {"orientation": "h", "y": 1.06, "yanchor": "bottom"},
        "xaxis": {"title": {"text": "p(unknown)"}, "anchor": "y2"},
        "yaxis": {"title": {"text": "loss"}, "domain": [0.54, 1], "range": [0, 3]},
        "yaxis2": {"title": {"text": "gradient in z"}, "domain": [0, 0.46], "range": [-1.3, 1.3]},
    }
    return _slider(stops, "t", list(curves).index(t), layout)
