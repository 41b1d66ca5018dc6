"""The figures of the chapter on boundary losses, which trains nothing."""

from functools import partial

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from lossbook import losses
from lossbook.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    PHONE_WIDTH,
    legend,
    method_colours,
    page,
    panels,
    styled,
)

Curves = dict[str, tuple[np.ndarray, np.ndarray]]


def curves(p: np.ndarray, t: float) -> Curves:
    """For each loss, its values at p and its gradients with respect to z = logit p."""
    found = {}
    for loss in (losses.bce, losses.symmetric_kl):
        z = torch.tensor(p).logit().requires_grad_()
        values = loss(z, t)
        [gradients] = torch.autograd.grad(values.sum(), z)
        found[loss.__name__] = values.detach().numpy(), gradients.numpy()
    return found


@styled
def losses_and_gradients(p: np.ndarray, t: float) -> Figure:
    """Each loss and its gradient against p(unknown), with the boundary `t` marked."""
    figure, grid = panels(2, height=2.5)
    found = curves(p, t)
    looks = zip(method_colours(list(found)), ["-", "--"], strict=True)
    for both, (colour, dashes) in zip(found.values(), looks, strict=True):
        for axes, values in zip(grid, both, strict=True):
            axes.plot(p, values, dashes, color=colour)
    legend(figure, grid[0].get_lines(), list(found))
    for axes, title in zip(grid, ["Loss", "Gradient in z"], strict=True):
        axes.axvline(t, color=GREY, linewidth=0.6)
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.secondary_xaxis("top").set_xticks([t], [f"t = {t:g}"])
        axes.set(xlabel="p(unknown)", ylabel=title)
    return figure


@styled
def diagram(narrow: bool = False) -> Figure:
    """A drawing of the problem, above one of the method. A `narrow` one runs downwards."""
    figure = page(4.4, PHONE_WIDTH) if narrow else page(2.8)
    figure.for_phones = partial(diagram, narrow=True)
    layout = "S;T;M" if narrow else "ST;MM"
    panel = figure.subplot_mosaic(layout, height_ratios=[3, 3, 6] if narrow else [3, 2])

    shapes = [("mug", "o", BLUE), ("bike", "^", ORANGE), ("unknown", "x", GREY)]
    cloud = np.array([[0, 0], [0.3, 0.15], [-0.3, 0.2], [0.15, -0.25], [-0.2, -0.2]])
    for key, title, count in [
        ("S", "Source: labelled", 2),
        ("T", "Target: no labels", 3),
    ]:
        axes, labelled = panel[key], key == "S"
        axes.add_patch(Ellipse((2, 1), 4.6, 2.4, fill=False, color=GREY))
        places = np.linspace(0.9, 3.1, count)
        for x, (name, marker, colour) in zip(places, shapes, strict=False):
            axes.plot(*(cloud + [x, 1.3]).T, marker, color=colour if labelled else GREY)
            axes.text(x, 0.5, name if labelled else f"{name}?", ha="center")
        axes.set(title=title, xlim=(-0.4, 4.4), ylim=(-0.3, 2.3))

    def place(along: float, aside: float = 0) -> tuple[float, float]:
        return (0.3 + aside, 1 - along) if narrow else (along, 0.65 - aside)

    box = {"boxstyle": "round,pad=0.5", "fc": "#eef3f8", "ec": GREY}
    stages = [
        ("Frozen\nbackbone", box, ""),
        ("Generator\nG", box, "pushes p\naway from t"),
        ("Classifier\nC", box, "pulls p\ntowards t"),
        ("K known classes,\nand p(unknown)", box | {"fc": "none", "ec": "none"}, ""),
    ]
    method, before = panel["M"], None
    centred = {"ha": "center", "va": "center"}
    for along, (name, look, aim) in zip(np.linspace(0.1, 0.9, 4), stages, strict=True):
        stage = method.text(*place(along), name, bbox=look, **centred)
        method.text(*place(along, 0.45), aim, color=BLUE, **centred)
        if before:
            ends = {"patchA": before.get_bbox_patch(), "patchB": stage.get_bbox_patch()}
            arrow = {"arrowstyle": "->"} | ends
            method.annotate("", place(along), before.get_position(), arrowprops=arrow)
        before = stage

    for axes in panel.values():
        axes.set_axis_off()
    return figure
