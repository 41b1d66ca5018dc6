"""Pictures of 2-D MNIST features."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lossbook.plots.style import BLUE, DIGIT_COLOURS, ORANGE, flag, panels, styled
from lossbook.runs import Run

MOST_POINTS = 10_000


def label_places(
    points: np.ndarray, labels: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each digit, the outer tip of its cluster, and the unit vector that points on from it."""
    for digit in np.unique(labels):
        own = points[labels == digit]
        middle = np.median(own, axis=0)
        outward = middle - points.mean(axis=0)
        outward = outward / (np.linalg.norm(outward) or 1)
        yield digit, middle + np.quantile((own - middle) @ outward, 0.97) * outward, outward


def scatter(
    axes: Axes, points: np.ndarray, labels: np.ndarray, centers: np.ndarray | None = None
) -> None:
    """Points by digit, on equal axes that hold them all, with any centres as white dots."""
    points, labels = points[:MOST_POINTS], labels[: min(len(points), MOST_POINTS)]
    size = 2.5 if len(points) > 3000 else 5
    colours = np.array(DIGIT_COLOURS)[labels]
    axes.scatter(points[:, 0], points[:, 1], c=colours, s=size, alpha=0.6, linewidths=0)
    if centers is not None:
        x, y = centers.T
        axes.scatter(x, y, c="white", edgecolors="black", s=14, linewidths=0.8, zorder=3)
    for digit, tip, outward in label_places(points, labels):
        axes.annotate(
            str(digit), tuple(tip), tuple(9 * outward), textcoords="offset points",
            ha="center", va="center", fontsize=8, weight="bold",
            bbox={"boxstyle": "circle,pad=0.15", "fc": "white", "ec": DIGIT_COLOURS[digit]},
        )  # fmt: skip
    everything = points if centers is None else np.vstack([points, centers])
    x, y = (everything.min(axis=0) + everything.max(axis=0)) / 2
    reach = 0.63 * np.ptp(everything, axis=0).max() + 1e-5
    axes.set(xlim=(x - reach, x + reach), ylim=(y - reach, y + reach), aspect="equal")
    axes.locator_params(nbins=4)
    axes.tick_params(labelsize=9)


def _has_centers(run: Run) -> bool:
    return "alpha" in run.settings and run.settings.get("lam") != 0


def _plane(count: int, columns: int) -> tuple[Figure, list[Axes]]:
    side = min(6.8 / min(count, columns), 4.6)
    figure, axes = panels(count, columns, height=side + (0.35 if count <= columns else 0.2))
    figure.supxlabel("feature 1", fontsize=10)
    figure.supylabel("feature 2", fontsize=10)
    return figure, axes


@styled
def feature_grid(runs: Sequence[Run], columns: int = 2, title: str = "{name}") -> Figure:
    """The test features of each run, with any centres. `title` may name its settings."""
    figure, grid = _plane(len(runs), columns)
    for axes, run in zip(grid, runs, strict=True):
        axes.set_title(title.format(name=run.name, **run.settings))
        if flag(axes, run.status):
            centers = run["centers"] if _has_centers(run) else None
            scatter(axes, run["test_features"], run["test_labels"], centers)
    return figure


def three_losses(runs: Sequence[Run]) -> Figure:
    """The book's opening picture, from the first seed of a study."""
    names = ["softmax (λ = 0)", "center, λ = 0.1", "triplet, circle"]
    first = {run.name: run for run in runs if run.settings["seed"] == 0}
    return feature_grid([first[name] for name in names], columns=3)


@styled
def petals(run: Run) -> Figure:
    """Training and test features, side by side."""
    figure, grid = _plane(2, 2)
    for axes, part, title in zip(grid, ["train", "test"], ["Training", "Test"], strict=True):
        axes.set_title(f"{title} images")
        if flag(axes, run.status):
            scatter(axes, run[f"{part}_features"], run[f"{part}_labels"])
    return figure


@styled
def formation(run: Run) -> Figure:
    """The same test images at several moments of training."""
    if run.status == "diverged":
        return feature_grid([run])
    figure, grid = _plane(len(run["snapshots"]), 2)
    moments = zip(run["snapshot_steps"], run["snapshots"], run["snapshot_centers"], strict=True)
    for axes, (step, points, centers) in zip(grid, moments, strict=True):
        axes.set_title(f"After step {step}")
        scatter(axes, points, run["test_labels"], centers if _has_centers(run) else None)
    flag(grid[-1], run.status)
    return figure


@styled
def centers_and_means(run: Run) -> Figure:
    figure, [axes] = _plane(1, 1)
    if flag(axes, run.status):
        scatter(axes, run["train_features"][:3000], run["train_labels"], run["centers"])
        axes.collections[-1].set(label="centre, from mini-batches", sizes=[70])
        axes.plot(*run["class_means"].T, "k+", zorder=4, label="mean of all training images")
        figure.legend(loc="outside upper center", ncols=2)
    return figure


@styled
def center_paths(paths: Mapping[str, np.ndarray], mean: np.ndarray) -> Figure:
    """Where one centre (steps, 2) went under each condition, on shared axes."""
    figure, grid = panels(len(paths), columns=3, height=2.7)
    for axes, (title, path) in zip(grid, paths.items(), strict=True):
        axes.plot(*path.T, color=BLUE, linewidth=0.6)
        axes.plot(*mean, "k+", markersize=11)
        axes.set(title=title, xlabel="feature 1", aspect="equal")
        axes.sharex(grid[0])
        axes.sharey(grid[0])
    reach = 1.1 * max(np.abs(path - mean).max() for path in paths.values())
    x, y = mean
    grid[0].set(ylabel="feature 2", xlim=(x - reach, x + reach), ylim=(y - reach, y + reach))
    return figure


@styled
def pair_histograms(pairs: Mapping[int, tuple[np.ndarray, np.ndarray]], status: str) -> Figure:
    """Squared distances of positive and of negative pairs, a panel for each moment."""
    figure, grid = panels(len(pairs))
    for axes, (step, both) in zip(grid, pairs.items(), strict=True):
        bins = np.histogram_bin_edges(np.concatenate(both), 40).tolist()
        kinds = [("same digit", BLUE, "stepfilled"), ("different digits", ORANGE, "step")]
        for values, (label, colour, kind) in zip(both, kinds, strict=True):
            share = np.full(len(values), 100 / len(values))
            axes.hist(values, bins, weights=share, histtype=kind, color=colour, lw=2, label=label)  # type: ignore[arg-type]
        axes.set(title=f"After step {step}", xlabel="squared distance", ylabel="% of pairs")
    grid[0].legend()
    flag(grid[-1], status)
    return figure


@styled
def mining_collapse(healthy: Run, hardest: Run) -> Figure:
    """The loss curves of two triplet runs, and the features of the second."""
    figure, (curves, plane) = panels(2, height=3.3)
    for run, colour in [(healthy, BLUE), (hardest, ORANGE)]:
        if run.status != "diverged":
            curves.plot(run["loss_curve"], color=colour, label=run.settings["mining"])
    margin = hardest.settings["margin"]
    curves.axhline(margin, color="black", linewidth=0.8, linestyle="--", label="margin")
    curves.set(xlabel="step", ylabel="triplet loss", ylim=(0, 3 * margin))
    curves.legend()
    plane.set(xlabel="feature 1", ylabel="feature 2")
    if flag(plane, hardest.status):
        scatter(plane, hardest["test_features"], hardest["test_labels"])
    return figure
