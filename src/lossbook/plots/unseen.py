"""Drawings of characters, and how well a threshold on distance verifies a pair of them."""

import math
from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from lossbook.plots.style import WIDTH, legend, method_colours, page, panels, styled

COLUMNS = 10
DASHES = ["-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1))]


@styled
def strips(groups: Mapping[str, np.ndarray]) -> Figure:
    """Each group of drawings (N, S, S) under its title, ten to a row. Ink is the higher value."""
    rows = [max(1, math.ceil(len(drawings) / COLUMNS)) for drawings in groups.values()]
    heights = [0.4 + count * WIDTH / COLUMNS for count in rows]
    figure = page(sum(heights))
    parts = figure.subfigures(len(groups), squeeze=False, height_ratios=heights)[:, 0]
    for part, count, (title, drawings) in zip(parts, rows, groups.items(), strict=True):
        part.suptitle(title, x=0.01, ha="left", size=13)
        for place, drawing in enumerate(drawings):
            axes = part.add_subplot(count, COLUMNS, place + 1, xticks=[], yticks=[])
            axes.imshow(drawing, cmap="gray_r")
            axes.spines[:].set(visible=True, color="lightgrey")
    figure.get_layout_engine().set(w_pad=0.02, h_pad=0.03, wspace=0, hspace=0)  # type: ignore[union-attr, call-arg]
    return figure


@styled
def verification(curves: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """For each name, the matching pairs against the other pairs that are accepted, in percent."""
    figure, [axes] = panels(1, height=4.4)
    looks = zip(method_colours(len(curves)), cycle(DASHES))
    for (false_accepts, true_accepts), (colour, dashes) in zip(curves.values(), looks, strict=True):
        axes.plot(false_accepts, true_accepts, color=colour, linestyle=dashes)
    axes.set(xscale="log", xlim=(0.1, 100), ylim=(0, 101))
    axes.set(xlabel="other pairs wrongly accepted (%)", ylabel="matching pairs accepted (%)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(color="0.9")
    legend(figure, axes.lines, list(curves))
    return figure
