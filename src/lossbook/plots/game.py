"""Pictures of the open-set game, from runs that keep features of both domains."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from lossbook.plots.plane import Plane, name_clusters, square
from lossbook.plots.regions import Rule, shade
from lossbook.plots.style import GREY, class_colours, flag, legend, panels, set_title, styled
from lossbook.runs import Run


@styled
def examples(rows: Mapping[str, np.ndarray]) -> Figure:
    """A titled strip for each set of grey images (N, side, side)."""
    figure, grid = panels(len(rows), columns=1, height=1.1)
    for axes, (title, images) in zip(grid, rows.items(), strict=True):
        set_title(axes, title)
        axes.imshow(np.hstack(list(images)), cmap="gray_r", vmin=0, vmax=1)
        axes.set_axis_off()
    return figure


@styled
def source_and_target(runs: Sequence[Run], classify: Rule) -> Figure:
    """A row for each run. Features of width 2 lie over the regions that `classify` gives."""
    figure, grid = panels(2 * len(runs), height=3.5)
    for run, left, right in zip(runs, grid[::2], grid[1::2], strict=True):
        for axes, domain in [(left, "source"), (right, "target")]:
            set_title(axes, f"{run.name}: {domain}")
            if flag(axes, run.status):
                _domain(axes, run, domain, classify)

    keys: dict[str, Line2D | Patch] = {
        "unknown image": Line2D([], [], color="black", marker="x", linestyle="")
    }
    if any(run.settings["width"] == 2 for run in runs):
        keys["called unknown"] = Patch(color=GREY, alpha=0.2)
    legend(figure, list(keys.values()), list(keys))
    return figure


def _domain(axes: Axes, run: Run, domain: str, classify: Rule) -> None:
    """One domain's features, in a view that holds those of both."""
    features = run[f"{domain}_features"]
    labels = run["source_labels" if domain == "source" else "labels"][: len(features)]
    both = np.vstack([run["source_features"], run["target_features"]])
    plane, colours = Plane(both), class_colours(len(run.classes))
    points, known = plane.place_by_class(features, labels), labels < len(run.classes)

    x, y = points[~known].T
    axes.scatter(x, y, c="black", marker="x", s=7, alpha=0.5, linewidths=0.5)
    x, y = points[known].T
    axes.scatter(x, y, c=np.array(colours)[labels[known]], s=5, alpha=0.7, linewidths=0)
    across, up = plane.axis_names(both)
    axes.set(xlabel=across, ylabel=up)
    if plane.width == 1:
        axes.set_yticks(range(len(colours) + 1), [*run.classes, "unknown"])
        return
    square(axes, plane.place(both))
    name_clusters(axes, points, labels, run.classes)
    if plane.width == 2:
        shade(axes, partial(classify, run), [*colours, GREY])
