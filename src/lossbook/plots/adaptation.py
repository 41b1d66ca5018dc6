"""Pictures of open-set adaptation."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from PIL import Image

from lossbook.plots.style import (
    BLUE,
    DIGIT_COLOURS,
    GREY,
    LOSS_COLOURS,
    ORANGE,
    flag,
    page,
    panels,
    styled,
)
from lossbook.runs import Run

Curves = Mapping[str, tuple[np.ndarray, np.ndarray]]  # A loss's values, and its gradients.
MAP_POINTS = 600


@styled
def diagram() -> Figure:
    """A drawing of the problem, and of the two players."""
    figure, (problem, players) = panels(2, columns=1, height=2.3)
    shapes = [("mug", "o", BLUE), ("bike", "^", ORANGE), ("unknown", "x", GREY)]
    cloud = np.array([[0, 0], [0.3, 0.15], [-0.3, 0.2], [0.15, -0.25], [-0.2, -0.2]])
    for left, title, count in [(0, "Source: labelled", 2), (5, "Target: no labels", 3)]:
        problem.add_patch(Ellipse((left + 2, 1), 4.6, 2.4, fill=False, color=GREY))
        problem.text(left + 2, 2.35, title, ha="center", weight="bold")
        for x, (name, marker, colour) in zip(np.linspace(0.8, 3.2, count), shapes, strict=False):
            points = cloud + [left + x, 1.25]
            problem.plot(*points.T, marker, color=GREY if left else colour)
            problem.text(left + x, 0.5, f"{name}?" if left else name, ha="center", fontsize=10)
    problem.set(xlim=(-0.5, 9.5), ylim=(-0.4, 2.7))

    boxes = {0.6: "frozen\nbackbone", 3.1: "generator\nG", 5.6: "classifier\nC"}
    for x, name in (boxes | {8.3: "K known classes,\nand p(unknown)"}).items():
        box = {"boxstyle": "round,pad=0.5", "fc": "#eef3f8", "ec": GREY} if x in boxes else None
        players.text(x, 1.5, name, ha="center", va="center", bbox=box)
    for x in boxes:
        players.annotate("", (x + 1.6, 1.5), (x + 0.9, 1.5), arrowprops={"arrowstyle": "->"})
    players.text(3.1, 0.75, "pushes p\naway from t", ha="center", va="top", color=BLUE)
    players.text(5.6, 0.75, "pulls p\ntowards t", ha="center", va="top", color=BLUE)
    players.set(xlim=(-0.5, 9.8), ylim=(-0.2, 2.3))
    for axes in (problem, players):
        axes.set_axis_off()
    return figure


@styled
def boundary_curves(p: np.ndarray, curves: Curves, t: float) -> Figure:
    figure, grid = panels(2)
    for index, (name, both) in enumerate(curves.items()):
        for axes, values in zip(grid, both, strict=True):
            colour = LOSS_COLOURS.get(name, f"C{index}")
            axes.plot(p, values, ["-", "--", ":"][index % 3], color=colour, label=name)
    for axes, title in zip(grid, ["loss", "gradient with respect to z"], strict=True):
        axes.axvline(t, color=GREY, linewidth=0.6)
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.set(xlabel="p(unknown)", title=title)
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


@styled
def unknown_histograms(runs: Sequence[Run], known: int) -> Figure:
    figure, grid = panels(len(runs), columns=3, height=3)
    for axes, run in zip(grid, runs, strict=True):
        entropy = run.settings["loss"] == "source_only"
        axes.set(title=run.name, xlabel="entropy / log K" if entropy else "p(unknown)")
        if flag(axes, run.status):
            score, unknown = run["unknown_score"], run["labels"] == known
            bins = np.linspace(0, 1, 21).tolist()
            axes.hist(score[~unknown], bins, color=BLUE, label="known")
            axes.hist(score[unknown], bins, histtype="step", color=ORANGE, lw=2, label="unknown")
            figure.legends = []
            figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    grid[0].set_ylabel("target images")
    return figure


@styled
def feature_map(run: Run, classes: Sequence[str]) -> Figure:
    """A t-SNE map of G's output on the target, coloured by true class."""
    from sklearn.manifold import TSNE

    figure, [axes] = panels(1, height=5)
    if flag(axes, run.status):
        rows = np.random.default_rng(0).permutation(len(run["labels"]))[:MAP_POINTS]
        hidden, labels = run["hidden"][rows].astype(np.float32), run["labels"][rows]
        tsne = TSNE(perplexity=min(30, len(rows) / 3), max_iter=400, random_state=0)
        points = tsne.fit_transform(hidden)
        axes.plot(
            *points[labels == len(classes)].T, "x", color="black", mew=0.6, ms=4, label="unknown"
        )
        for label in np.unique(labels[labels < len(classes)]):
            own, colour = points[labels == label], DIGIT_COLOURS[label % 10]
            axes.plot(*own.T, "o", color=colour, ms=4)
            axes.annotate(
                classes[label], tuple(np.median(own, axis=0)), (0, 11), textcoords="offset points",
                ha="center", fontsize=9, bbox={"fc": "white", "ec": colour, "pad": 1.5},
            )  # fmt: skip
        axes.margins(0.1)
        axes.set(xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
        figure.legend(loc="outside upper center")
    return figure


@styled
def confusion(run: Run, classes: Sequence[str]) -> Figure:
    """Where the images of each true class went, in percent of that class."""
    from sklearn.metrics import confusion_matrix

    names = [*classes, "unknown"]
    figure, [axes] = panels(1, height=5.8)
    if flag(axes, run.status):
        pair = run["labels"], run["predictions"][-1]
        shares = 100 * confusion_matrix(*pair, labels=range(len(names)), normalize="true")
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
        size = min(9, 150 / len(names))
        for row, column in np.argwhere(shares >= 0.5):
            share = shares[row, column]
            colour = "white" if share > 55 else "black"
            axes.text(column, row, f"{share:.0f}", ha="center", va="center", c=colour, size=size)
        axes.set_xticks(range(len(names)), names, rotation=50, ha="right", size=size)
        axes.set_yticks(range(len(names)), names, size=size)
        axes.set(xlabel="predicted", ylabel="true class")
    return figure


@styled
def gallery(rows: Mapping[str, Sequence[tuple[Image.Image, str]]]) -> Figure:
    """Rows of pictures, each with a line of text."""
    figure = page(1.9 * len(rows))
    strips = figure.subfigures(len(rows), squeeze=False).flat
    for strip, (title, pictures) in zip(strips, rows.items(), strict=True):
        strip.suptitle(title, weight="bold")
        for axes, (image, text) in zip(
            strip.subplots(1, len(pictures), squeeze=False).flat, pictures, strict=True
        ):
            axes.imshow(image)
            axes.set_title(text, fontsize=9)
            axes.set_axis_off()
    return figure
