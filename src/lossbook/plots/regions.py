"""What a classifier decides at every point of the plane, or of the circle."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from lossbook.plots.features import feature_grid
from lossbook.plots.labels import Label, write
from lossbook.plots.style import class_colours, flag, log_y, panels, set_title, styled
from lossbook.runs import Run

Rule = Callable[[Run, np.ndarray], np.ndarray]  # A run and points (N, 2), to an answer for each.
PIXELS = 500


def shade(axes: Axes, classify: Callable[[np.ndarray], np.ndarray], colours: Sequence[str]) -> None:
    """Tint the background by the class that `classify` gives to points (N, 2)."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    x, y = np.meshgrid(np.linspace(left, right, PIXELS), np.linspace(bottom, top, PIXELS))
    rows = np.stack([x, y], axis=-1).astype(np.float32)
    classes = np.stack([classify(row) for row in rows])
    tints = to_rgba_array(colours, alpha=0.2)[classes]
    axes.imshow(tints, origin="lower", extent=(left, right, bottom, top), zorder=0)


@styled
def decision_regions(runs: Sequence[Run], classify: Rule, columns: int = 2) -> Figure:
    """The test features of each run. Those of width 2 lie over the regions of its classes."""
    figure = feature_grid(runs, columns)
    for axes, run in zip(figure.axes, runs, strict=True):
        if run.status != "diverged" and run["test_features"].shape[1] == 2:
            shade(axes, partial(classify, run), class_colours(len(run.classes)))
    return figure


@styled
def unrolled(runs: Sequence[Run], title: str = "{name}", grey: Rule | None = None) -> Figure:
    """The angles of each run's 2-D test features. Directions for which `grey` holds are shaded."""
    figure, grid = panels(len(runs), columns=1, height=2.1)
    for axes, run in zip(grid, runs, strict=True):
        set_title(axes, title.format_map(run.settings | {"name": run.name}))
        if not flag(axes, run.status):
            continue
        _angle_histograms(axes, run)
        if grey:
            angles = np.linspace(-np.pi, np.pi, 2000, dtype=np.float32)
            shaded = grey(run, np.column_stack([np.cos(angles), np.sin(angles)]))
            whole_height = axes.get_xaxis_transform()
            axes.fill_between(
                angles, 0, 1, shaded, transform=whole_height, color="0.85", linewidth=0, zorder=0
            )
    grid[-1].set_xlabel("angle of the feature (radians)")
    return figure


def _angle_histograms(axes: Axes, run: Run) -> None:
    x, y = run["test_features"].T
    angles, labels = np.arctan2(y, x), run["test_labels"]
    edges, colours = np.linspace(-np.pi, np.pi, 241), class_colours(len(run.classes))
    names, ink = [], []
    for label in np.unique(labels):
        counts, _ = np.histogram(angles[labels == label], edges)
        axes.stairs(counts, edges, fill=True, color=colours[label], alpha=0.8)
        angle, peak = edges[counts.argmax() : counts.argmax() + 2].mean(), counts.max()
        names.append(Label(run.classes[label], np.array([angle, peak]), colours[label]))
        ink += [(angle, height) for height in np.geomspace(1, peak, 20)]
    axes.set(xlim=(-np.pi, np.pi), ylabel="images")
    log_y(axes)
    axes.set_ylim(0.7, 5 * np.bincount(labels).max())  # With room for the names.
    write(axes, names, avoid=np.array(ink))
