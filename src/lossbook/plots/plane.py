"""Features of any width, on a flat page."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from lossbook.plots import labels as labelling
from lossbook.plots.style import class_colours, name_ticks

MOST_POINTS = 10_000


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
            return "feature 1", "class"
        if self.width == 2:
            return "feature 1", "feature 2"
        total = features.var(axis=0, dtype=float).sum()
        first, second = self.place(features).var(axis=0) / (total or 1)
        return (
            f"PCA 1, {first:.0%} of variance\n(projected from {self.width}-D)",
            f"PCA 2, {second:.0%}",
        )


def sample(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` rows. They are shuffled, so that no class is left out or buried."""
    return np.random.default_rng(0).permutation(count)[:most]


def tip(cluster: np.ndarray, middle_of_all: np.ndarray) -> np.ndarray:
    """The outer end of a cluster (N, 2), where its name is least in the way."""
    middle = np.median(cluster, axis=0)
    outward = middle - middle_of_all
    outward = outward / (np.linalg.norm(outward) or 1)
    return middle + np.quantile((cluster - middle) @ outward, 0.95) * outward


def name_clusters(
    axes: Axes, points: np.ndarray, labels: np.ndarray, classes: Sequence[str]
) -> None:
    """Write each class's name beside its points (N, 2). Labels beyond `classes` get no name."""
    colours, middle = class_colours(len(classes)), points.mean(axis=0)
    names = [
        labelling.Label(classes[label], tip(points[labels == label], middle), colours[label])
        for label in np.unique(labels[labels < len(classes)])
    ]
    labelling.write(axes, names, avoid=points[sample(len(points), 2000)])


def square(axes: Axes, points: np.ndarray) -> None:
    """Equal axes that hold all the points (N, 2), with their scale shown in full."""
    x, y = (points.min(axis=0).astype(float) + points.max(axis=0)) / 2
    reach = 0.63 * float(np.ptp(points, axis=0).max()) + 1e-5
    axes.set(xlim=(x - reach, x + reach), ylim=(y - reach, y + reach), aspect="equal")
    axes.locator_params(nbins=4 if reach > 0.1 else 3)  # Long numbers need more room.
    axes.ticklabel_format(useOffset=False)


def scatter(
    axes: Axes,
    features: np.ndarray,
    labels: np.ndarray,
    classes: Sequence[str],
    centers: np.ndarray | None = None,
    plane: Plane | None = None,
) -> None:
    """Features (N, width) by class, with any centres (K, width) as white dots.

    They are seen in the plane that suits them, unless another is given.
    """
    plane = plane or Plane(features)
    points = everything = plane.place_by_class(features, labels)
    shown = sample(len(points), MOST_POINTS)
    colours = np.array(class_colours(len(classes)))[labels[shown]]
    size = np.clip(10_000 / len(shown), 2.5, 16)
    x, y = points[shown].T
    axes.scatter(x, y, c=colours, s=size, alpha=0.6, linewidths=0)
    if centers is not None:
        x, y = plane.place(centers).T
        axes.scatter(x, y, c="white", edgecolors="black", s=14, linewidths=0.8, zorder=4.5)
        everything = np.vstack([points, plane.place(centers)])

    across, up = plane.axis_names(features)
    axes.set(xlabel=across, ylabel=up)
    if plane.width == 1:
        headroom = 0.14 * len(classes) if axes.texts else 0  # For the flag of a failed run.
        axes.set_ylim(len(classes) - 0.5, -0.5 - headroom)
        axes.locator_params(axis="x", nbins=3)
        name_ticks(axes.yaxis, classes, most=12)
    else:
        square(axes, everything)
        name_clusters(axes, points, labels, classes)
