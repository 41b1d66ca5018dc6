"""The figures of the chapter on boundary losses, which trains nothing."""

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from lossbook import losses
from lossbook.plots.style import (
    BLUE,
    GREY,
    ORANGE,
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
def diagram() -> Figure:
    """A drawing of the problem, above one of the method."""
    figure = page(height=2.8)
    problem, method = figure.subplots(2, height_ratios=[3, 2])

    shapes = [("mug", "o", BLUE), ("bike", "^", ORANGE), ("unknown", "x", GREY)]
    cloud = np.array([[0, 0], [0.3, 0.15], [-0.3, 0.2], [0.15, -0.25], [-0.2, -0.2]])
    for left, title, count in [(0, "Source: labelled", 2), (5, "Target: no labels", 3)]:
        problem.add_patch(Ellipse((left + 2, 1), 4.6, 2.4, fill=False, color=GREY))
        problem.text(left + 2, 2.35, title, ha="center", weight="bold")
        places = np.linspace(0.9, 3.1, count)
        for x, (name, marker, colour) in zip(places, shapes, strict=False):
            points = cloud + [left + x, 1.25]
            problem.plot(*points.T, marker, color=GREY if left else colour, ms=4)
            problem.text(left + x, 0.55, f"{name}?" if left else name, ha="center")
    problem.set(xlim=(-0.5, 9.5), ylim=(-0.4, 2.7))

    box = {"boxstyle": "round,pad=0.5", "fc": "#eef3f8", "ec": GREY}
    boxes = {0.6: "Frozen\nbackbone", 3.1: "Generator\nG", 5.6: "Classifier\nC"}
    for x, name in boxes.items():
        method.text(x, 1.5, name, ha="center", va="center", bbox=box)
        arrow = {"arrowstyle": "->"}
        method.annotate("", (x + 1.6, 1.5), (x + 0.9, 1.5), arrowprops=arrow)
    method.text(8.4, 1.5, "K known classes,\nand p(unknown)", ha="center", va="center")
    method.text(3.1, 0.7, "pushes p\naway from t", ha="center", va="top", color=BLUE)
    method.text(5.6, 0.7, "pulls p\ntowards t", ha="center", va="top", color=BLUE)
    method.set(xlim=(-0.5, 9.8), ylim=(-0.2, 2.3))

    problem.set_axis_off()
    method.set_axis_off()
    return figure
