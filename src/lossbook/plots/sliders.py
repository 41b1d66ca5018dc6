"""Figures with a slider, in plotly's JSON form, for the static site."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lossbook.plots.adaptation import Curves
from lossbook.plots.features import label_places
from lossbook.plots.style import DIGIT_COLOURS, LOSS_COLOURS
from lossbook.runs import Run

Json = dict[str, Any]


def _slider(frames: Mapping[str, list[Json]], name: str, start: int, layout: Json) -> Json:
    """Each stop of the slider gives the same traces new coordinates."""
    steps = [
        {"label": label, "method": "restyle", "args": [{k: [t[k] for t in traces] for k in "xy"}]}
        for label, traces in frames.items()
    ]
    slider = {"active": start, "steps": steps, "currentvalue": {"prefix": f"{name} = "}}
    return {
        "data": list(frames.values())[start],
        "layout": layout
        | {"sliders": [slider | {"pad": {"t": 45}}], "margin": {"l": 55, "r": 20, "t": 30}},
    }


def _trace(x: np.ndarray, y: np.ndarray, **style: Any) -> Json:
    return {"x": x.astype(float).round(3).tolist(), "y": y.astype(float).round(3).tolist()} | style


def lambda_slider(runs: Sequence[Run]) -> Json:
    frames = {}
    for run in runs:
        digits = [run["test_features"][run["test_labels"] == digit] for digit in range(10)]
        places = label_places(run["test_features"], run["test_labels"])
        tips = np.array([1.25 * tip for _, tip, _ in places])
        frames[f"{run.settings['lam']:g}"] = [
            _trace(*points.T, mode="markers", name=str(digit), marker={"size": 4, "color": colour})
            for digit, (points, colour) in enumerate(zip(digits, DIGIT_COLOURS, strict=True))
        ] + [_trace(*tips.T, mode="text", text=[f"<b>{d}</b>" for d in range(10)])]
    layout = {
        "showlegend": False,
        "height": 540,
        "xaxis": {"title": {"text": "feature 1"}},
        "yaxis": {"title": {"text": "feature 2"}, "scaleanchor": "x"},
    }
    return _slider(frames, "λ", 0, layout)


def boundary_slider(p: np.ndarray, curves: Mapping[float, Curves], t: float) -> Json:
    frames = {
        f"{value:g}": [
            _trace(
                p, values, name=name, yaxis=axis, showlegend=axis == "y",
                line={"color": LOSS_COLOURS.get(name), "dash": dash},
            )
            for (name, both), dash in zip(losses.items(), ["solid", "dash", "dot"], strict=False)
            for axis, values in zip(["y", "y2"], both, strict=True)
        ]
        for value, losses in curves.items()
    }  # fmt: skip
    layout = {
        "height": 580,
        "legend": {"orientation": "h", "y": 1.1},
        "xaxis": {"title": {"text": "p(unknown)"}, "anchor": "y2"},
        "yaxis": {"title": {"text": "loss"}, "domain": [0.54, 1], "range": [0, 3]},
        "yaxis2": {"title": {"text": "gradient in z"}, "domain": [0, 0.46], "range": [-1.3, 1.3]},
    }
    return _slider(frames, "t", list(curves).index(t), layout)
