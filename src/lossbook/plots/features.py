"""Pictures of the features that a loss has shaped."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lossbook.plots.plane import Plane, scatter, square
from lossbook.plots.style import (
    BLUE,
    WIDTH,
    flag,
    legend,
    method_colours,
    panels,
    set_title,
    styled,
    two_histograms,
)
from lossbook.runs import Run


def _squares(count: int, columns: int = 2) -> tuple[Figure, list[Axes]]:
    side = min(WIDTH / min(count, columns), 5)
    return panels(count, columns, height=side + 0.4)


def _share_axis_names(figure: Figure) -> Figure:
    """Where every panel shows the features as they are, say so once, and leave the room to them."""
    names = {(axes.get_xlabel(), axes.get_ylabel()) for axes in figure.axes}
    if len(figure.axes) > 1 and names == {("feature 1", "feature 2")}:
        for axes in figure.axes:
            axes.set(xlabel="", ylabel="")
        figure.supxlabel("feature 1")
        figure.supylabel("feature 2")
    return figure


def _test_features(axes: Axes, run: Run) -> None:
    if flag(axes, run.status):
        scatter(axes, run["test_features"], run["test_labels"], run.classes, run.centers)
    if run.status == "collapsed":
        # The axes zoom in on whatever is left, so a speck can look like a picture.
        span = np.ptp(run["test_features"], axis=0).max()
        axes.set_xlabel(f"{axes.get_xlabel()}\nall points span {span:.2g}")


def _needs_room(run: Run) -> bool:
    """Whether its panel has words in it: the names of classes, or those of a projection."""
    if run.status == "diverged":
        return False
    return run["test_features"].shape[1] > 2 or max(map(len, run.classes)) > 2


@styled
def feature_grid(runs: Sequence[Run], columns: int = 2, title: str = "{name}") -> Figure:
    """The test features of each run, with any centres. `title` may name its settings."""
    if any(map(_needs_room, runs)):
        columns = min(columns, 2)
    figure, grid = _squares(len(runs), columns)
    for axes, run in zip(grid, runs, strict=True):
        set_title(axes, title.format_map(run.settings | {"name": run.name}))
        _test_features(axes, run)
    return _share_axis_names(figure)


@styled
def petals(run: Run) -> Figure:
    """Training and test features, side by side, in the same plane."""
    figure, grid = _squares(2)
    for axes, part, title in zip(grid, ["train", "test"], ["Training", "Test"], strict=True):
        set_title(axes, f"{title} images")
        if flag(axes, run.status):
            plane = Plane(run["train_features"])
            scatter(axes, run[f"{part}_features"], run[f"{part}_labels"], run.classes, plane=plane)
    return _share_axis_names(figure)


@styled
def formation(run: Run) -> Figure:
    """The same test images at several moments of training, in the plane of the last."""
    if run.status == "diverged":
        return feature_grid([run])
    snapshots = run["snapshots"]
    plane, labels = Plane(snapshots[-1]), run["test_labels"][: snapshots.shape[1]]
    figure, grid = _squares(len(snapshots))
    flag(grid[-1], run.status)
    for moment, axes in enumerate(grid):
        set_title(axes, f"After step {run['snapshot_steps'][moment]}")
        centers = None if run.centers is None else run["snapshot_centers"][moment]
        scatter(axes, snapshots[moment], labels, run.classes, centers, plane)
    return _share_axis_names(figure)


@styled
def centers_and_means(run: Run) -> Figure:
    """Training features, with each learned centre and each class's true mean."""
    figure, [axes] = _squares(1)
    if flag(axes, run.status):
        features = run["train_features"]
        plane = Plane(features)
        scatter(axes, features, run["train_labels"], run.classes, run["centers"], plane)
        centers, means = plane.place(run["centers"]), plane.place(run["class_means"])
        axes.plot(
            *centers.T, "o", ms=9, mfc="white", mec="black", zorder=4.6,
            label="centre, from mini-batches",
        )  # fmt: skip
        axes.plot(*means.T, "k+", zorder=4.7, label="mean of all training images")
        legend(figure, *axes.get_legend_handles_labels())
    return figure


@styled
def center_paths(paths: Mapping[str, np.ndarray], mean: np.ndarray) -> Figure:
    """Where one centre (steps, width) went under each condition, and its true `mean` (width,)."""
    visited = np.vstack([*paths.values(), mean])
    plane = Plane(visited)
    across, up = plane.axis_names(visited)
    figure, grid = panels(len(paths), columns=3, height=2.9)
    for axes, (title, path) in zip(grid, paths.items(), strict=True):
        set_title(axes, title)
        axes.plot(*plane.place(path).T, color=BLUE, linewidth=0.6)
        if plane.width == 1:
            axes.axvline(mean[0], color="black", linewidth=0.8)
            axes.sharex(grid[0])
        else:
            axes.plot(*plane.place(mean), "k+", markersize=11)
            square(axes, plane.place(visited))
        axes.locator_params(axis="x", nbins=2)
        axes.label_outer()
    figure.supxlabel(across.replace("\n", " "))
    grid[0].set_ylabel("step" if plane.width == 1 else up)
    return figure


@styled
def pair_histograms(pairs: Mapping[int, tuple[np.ndarray, np.ndarray]], status: str) -> Figure:
    """Squared distances of positive and of negative pairs, a panel for each moment."""
    figure, grid = panels(len(pairs), height=3.3)
    for axes, (step, (same, different)) in zip(grid, pairs.items(), strict=True):
        bins = np.histogram_bin_edges(np.concatenate([same, different]).astype(float), 40)
        two_histograms(axes, {"same class": same, "different classes": different}, bins, "percent")
        set_title(axes, f"After step {step}")
        axes.set(xlabel="squared distance", ylabel="% of pairs")
    legend(figure, *grid[0].get_legend_handles_labels())
    flag(grid[-1], status)
    return figure


@styled
def curves_and_features(runs: Mapping[str, Run], level: float, level_name: str) -> Figure:
    """The loss curve of each named run against a dashed `level`, and the last run's features."""
    figure, (curves, plane) = panels(2, height=4.2)
    for (name, run), colour in zip(runs.items(), method_colours(len(runs)), strict=True):
        if run.status != "diverged":
            curves.plot(run["loss_curve"], color=colour, label=name)
    curves.axhline(level, color="black", linewidth=0.8, linestyle="--", label=level_name)
    curves.set(xlabel="step", ylabel="loss", ylim=(0, 3 * level or None))
    legend(figure, *curves.get_legend_handles_labels())
    last = list(runs)[-1]
    set_title(plane, last)
    _test_features(plane, runs[last])
    return figure
