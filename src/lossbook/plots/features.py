"""Scatter plots of the features that a loss has shaped, at any width and number of classes."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lossbook.core.errors import InputError
from lossbook.plots import style
from lossbook.plots.style import NO_CLASS, WIDTH, class_colours, styled
from lossbook.runs import Run

MOST_POINTS = 10_000
MOST_NAMED = 40  # Classes. More names would bury the points, and so would more centres.
MOST_LETTERS = 100  # Of all the names that are written in one panel.
PIXELS = 500  # Across the tinted regions.


@styled
def feature_grid(runs: Sequence[Run], columns: int = 2, title: str = "{name}") -> Figure:
    """The test features of each run, with any centres. `title` may name its settings."""
    if not runs or columns < 1:
        raise InputError("A feature grid needs at least one run and one column")
    figure, grid = squares(len(runs), columns)
    # Where all panels have the same classes, and no room for their names, one key serves them all.
    keys = [_colours_shown(run) for run in runs if run.status != "diverged"]
    classes = keys[0] if keys and all(key == keys[0] for key in keys) else {}
    room = MOST_LETTERS if min(len(runs), columns) <= 2 else MOST_LETTERS // 4
    needs_key = _letters(classes) > room and len(classes) <= MOST_NAMED
    for axes, run in zip(grid, runs, strict=True):
        style.set_title(axes, title.format_map(run.settings | {"name": run.name}))
        draw_run(axes, run, named=not needs_key)
    if needs_key:
        dots = [Line2D([], [], color=c, marker="o", linestyle="") for c in classes.values()]
        style.key(figure, dots, [style.shortened(name) for name in classes])
    return share_axis_names(figure)


def _colours_shown(run: Run) -> dict[str, str]:
    """The colour of each class that has test images."""
    names, colours = run.classes, class_colours(run.classes)
    return {names[n]: colours[n] for n in np.intersect1d(run["test_labels"], range(len(names)))}


def _letters(names: Iterable[str]) -> int:
    return sum(len(style.shortened(name)) for name in names)


def squares(count: int, columns: int = 2) -> tuple[Figure, list[Axes]]:
    """A figure with room for `count` square panels and their titles."""
    side = min(WIDTH / min(count, columns), 3.8)
    return style.panels(count, columns, height=side + 0.3)


def share_axis_names(figure: Figure) -> Figure:
    """Where all panels have the same axes, name only the outer ones, and leave the room to data."""
    rows, columns = figure.axes[0].get_gridspec().get_geometry()  # type: ignore[union-attr]
    # matplotlib's layout cuts off the text around square panels, unless it has height to spare.
    breaks = max((axes.get_title() + axes.get_xlabel()).count("\n") for axes in figure.axes)
    figure.set_figheight(figure.get_figheight() + 0.3 * breaks * rows)
    if len({(axes.get_xlabel(), axes.get_ylabel()) for axes in figure.axes}) == 1:
        for index, axes in enumerate(figure.axes):
            axes.xaxis.label.set_visible(index >= len(figure.axes) - columns)
            axes.yaxis.label.set_visible(index % columns == 0)
    return figure


def draw_run(axes: Axes, run: Run, named: bool = True) -> None:
    """A run's test features, and a flag if it failed."""
    if style.flag(axes, run.status):
        centers = None if has_new_classes(run) else run.centers
        scatter(axes, run["test_features"], run["test_labels"], run.classes, centers, named=named)
    if run.status == "collapsed":
        # The axes zoom in on whatever is left, so a speck can look like a picture.
        span = np.ptp(run["test_features"], axis=0).max()
        axes.set_xlabel(f"{axes.get_xlabel()}\nall points span {span:.2g}")


def has_new_classes(run: Run) -> bool:
    """If so, its centres and its classifier belong to other classes than its test images."""
    return "pair_auroc" in run.arrays


class Plane:
    """The view that suits some features (N, width).

    Two dimensions are drawn as they are. More are projected on their first two principal
    components. One is drawn from left to right, in a row for each class.
    """

    def __init__(self, features: np.ndarray) -> None:
        self.width = features.shape[1]
        if self.width > 2:
            self.mean = features.mean(axis=0, dtype=float)
            centred = features - self.mean
            _, directions = np.linalg.eigh(centred.T @ centred)  # From least variance to most.
            self.components = directions[:, [-1, -2]]

    def place(self, features: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Where features (N, width) lie on the page: (N, 2).

        At width 1, `rows` are their heights: by default 0, 1, 2..., which suits class centres.
        """
        if self.width > 2:
            return (features - self.mean) @ self.components
        if self.width == 1:
            return np.column_stack([features, range(len(features)) if rows is None else rows])
        return features

    def place_by_class(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The same, with each class's row given some thickness."""
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(labels))
        return self.place(features, labels + jitter)

    def axis_names(self, features: np.ndarray) -> tuple[str, str]:
        """What the two axes show of these features."""
        if self.width == 1:
            return "Feature 1", "Class"
        if self.width == 2:
            return "Feature 1", "Feature 2"
        total = features.var(axis=0, dtype=float).sum()
        first, second = self.place(features).var(axis=0) / (total or 1)
        return (
            f"PCA 1, {first:.0%} of variance\n(projected from {self.width}-D)",
            f"PCA 2, {second:.0%}",
        )


def with_unknown(
    labels: np.ndarray, classes: Sequence[str]
) -> tuple[np.ndarray, list[str], list[str]]:
    """Labels, names and colours, where the images of no class form a last class, in grey.

    Those have the label -100 or, in adaptation, the number after the known classes.
    """
    names, colours = list(classes), class_colours(classes)
    known = (labels >= 0) & (labels < len(classes))
    if known.all():
        return labels, names, colours
    return np.where(known, labels, len(classes)), [*names, "unknown"], [*colours, NO_CLASS]


def scatter(
    axes: Axes,
    features: np.ndarray,
    labels: np.ndarray,
    classes: Sequence[str],
    centers: np.ndarray | None = None,
    plane: Plane | None = None,
    named: bool = True,
) -> None:
    """Features (N, width) by class, with any centres (K, width) as white dots.

    They are seen in the plane that suits them, unless another is given.
    """
    plane = plane or Plane(features)
    labels, names, colours = with_unknown(labels, classes)
    points = everything = plane.place_by_class(features, labels)
    shown = sample(len(points), MOST_POINTS)
    size = np.clip(6000 / len(shown), 1.5, 8)
    x, y = points[shown].T
    axes.scatter(x, y, c=to_rgba_array(colours)[labels[shown]], s=size, alpha=0.7, linewidths=0)
    if centers is not None and len(centers) <= MOST_NAMED:
        x, y = plane.place(centers).T
        axes.scatter(x, y, c="white", edgecolors="black", s=7, linewidths=0.5, zorder=4.5)
        everything = np.vstack([points, plane.place(centers)])

    across, up = plane.axis_names(features)
    axes.set(xlabel=across, ylabel=up)
    if plane.width == 1:
        headroom = 0.14 * len(names) if axes.texts else 0  # For the flag of a failed run.
        axes.set_ylim(len(names) - 0.5, -0.5 - headroom)
        axes.locator_params(axis="x", nbins=3)
        style.name_ticks(axes.yaxis, names, most=12)
    else:
        square(axes, everything)
        if named:
            name_clusters(axes, points, labels, classes)
        if len(names) > len(classes):
            axes.text(
                0.99, 0.01, "grey: unknown", transform=axes.transAxes, ha="right", va="bottom",
                color=style.ink(NO_CLASS), size="small", in_layout=False,
            )  # fmt: skip


def sample(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` rows. They are shuffled, so that no class is left out or buried."""
    return np.random.default_rng(0).permutation(count)[:most]


def square(axes: Axes, points: np.ndarray) -> None:
    """Equal axes that hold all the points (N, 2), with their scale shown in full."""
    x, y = (points.min(axis=0).astype(float) + points.max(axis=0)) / 2
    reach = 0.6 * float(np.ptp(points, axis=0).max()) + 1e-5
    axes.set(xlim=(x - reach, x + reach), ylim=(y - reach, y + reach), aspect="equal")
    axes.locator_params(nbins=4 if reach > 0.1 else 3)  # Long numbers need more room.
    axes.ticklabel_format(useOffset=False)


def tip(cluster: np.ndarray, middle_of_all: np.ndarray) -> np.ndarray:
    """The outer end of a cluster (N, 2), where its name is least in the way."""
    # Sorting is ten times as fast as numpy's quantiles here, and a replay asks thousands of times.
    middle = np.sort(cluster, axis=0)[len(cluster) // 2]
    outward = middle - middle_of_all
    outward = outward / (np.linalg.norm(outward) or 1)
    return middle + np.sort((cluster - middle) @ outward)[int(0.95 * len(cluster))] * outward


def name_clusters(
    axes: Axes, points: np.ndarray, labels: np.ndarray, classes: Sequence[str]
) -> None:
    """Write each class's name beside its points (N, 2). Images of no class get no name."""
    present = np.intersect1d(labels, range(len(classes)))
    if len(present) > MOST_NAMED or _letters([classes[n] for n in present]) > 2 * MOST_LETTERS:
        style.note(axes, f"{len(present):,} classes")
        return
    colours, middle = class_colours(classes), points.mean(axis=0)
    names = [
        style.Annotation(classes[label], tip(points[labels == label], middle), colours[label])
        for label in present
    ]
    style.annotate(axes, names, avoid=points[sample(len(points), 2000)])


def shade(axes: Axes, classify: Callable[[np.ndarray], np.ndarray], colours: Sequence[str]) -> None:
    """Tint the background by the class that `classify` gives to points (N, 2)."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    x, y = np.meshgrid(np.linspace(left, right, PIXELS), np.linspace(bottom, top, PIXELS))
    rows = np.stack([x, y], axis=-1).astype(np.float32)
    classes = np.stack([classify(row) for row in rows])
    tints = to_rgba_array(colours, alpha=0.2)[classes]
    axes.imshow(tints, origin="lower", extent=(left, right, bottom, top), zorder=0)
