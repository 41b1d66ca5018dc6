"""Pictures of open-set adaptation."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from PIL import Image

from lossbook.plots.plane import name_clusters, sample, scatter
from lossbook.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    class_colours,
    flag,
    legend,
    method_colours,
    name_ticks,
    page,
    panels,
    set_title,
    shortened,
    styled,
    two_histograms,
)
from lossbook.runs import Run

Curves = Mapping[str, tuple[np.ndarray, np.ndarray]]  # A loss's values, and its gradients.
MAP_POINTS = 600
MOST_NAMED = 36  # Rows of a confusion matrix that can each have a name, and numbers in their cells.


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
    for x, name in (boxes | {8.55: "K known classes,\nand p(unknown)"}).items():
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
    """Each loss and its gradient against p(unknown), with the boundary `t` marked."""
    figure, grid = panels(2, height=3.3)
    colours = method_colours(len(curves))
    for index, (name, both) in enumerate(curves.items()):
        for axes, values in zip(grid, both, strict=True):
            axes.plot(p, values, ["-", "--", ":"][index % 3], color=colours[index], label=name)
    legend(figure, grid[0].get_lines(), list(curves))
    for axes, title in zip(grid, ["loss", "gradient in z"], strict=True):
        axes.axvline(t, color=GREY, linewidth=0.6)
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.secondary_xaxis("top").set_xticks([t], [f"t = {t:g}"])
        axes.set(xlabel="p(unknown)", ylabel=title)
    return figure


@styled
def unknown_histograms(runs: Sequence[Run], known: int) -> Figure:
    """Each run's unknown score, for images of the `known` classes and for the rest."""
    figure, grid = panels(len(runs), columns=2 if len(runs) == 4 else 3, height=3)
    keys: dict[str, Artist] = {}
    for axes, run in zip(grid, runs, strict=True):
        if flag(axes, run.status):
            score, unknown = run["unknown_score"], run["labels"] == known
            bins = np.linspace(min(0, score.min()), max(1, score.max()), 21)
            two_histograms(axes, {"known": score[~unknown], "unknown": score[unknown]}, bins)
            handles, names = axes.get_legend_handles_labels()
            keys.update(zip(names, handles, strict=True))
        set_title(axes, run.name)
        axes.set(xlabel=run.score_name, ylabel="")
    figure.supylabel("target images")
    if keys:
        legend(figure, list(keys.values()), list(keys))
    return figure


@styled
def feature_map(run: Run, classes: Sequence[str]) -> Figure:
    """G's output on the target, by true class. Above two dimensions it is a t-SNE map."""
    figure, [axes] = panels(1, height=5.4)
    if not flag(axes, run.status):
        return figure
    rows = sample(len(run["labels"]), MAP_POINTS)
    hidden, labels = run["hidden"][rows].astype(np.float32), run["labels"][rows]
    width = hidden.shape[1]
    if width <= 2 or (hidden == hidden[0]).all():  # t-SNE cannot map a single point.
        scatter(axes, hidden, labels, [*classes, "unknown"])
        return figure

    from sklearn.manifold import TSNE

    tsne = TSNE(perplexity=min(30, len(rows) / 3), max_iter=400, random_state=0)
    points = tsne.fit_transform(hidden)
    known = labels < len(classes)
    if not known.all():
        crosses = axes.plot(*points[~known].T, "x", color="black", mew=0.6, ms=4)
        legend(figure, crosses, ["unknown"])
    colours = np.array(class_colours(len(classes)))
    x, y = points[known].T
    axes.scatter(x, y, c=colours[labels[known]], s=16, zorder=3)
    name_clusters(axes, points, labels, classes)
    axes.margins(0.1)
    axes.set(xlabel=f"t-SNE 1 (projected from {width}-D)", ylabel="t-SNE 2", xticks=[], yticks=[])
    return figure


@styled
def confusion(run: Run, classes: Sequence[str]) -> Figure:
    """Where the images of each true class went, in percent of that class."""
    import seaborn as sns
    from sklearn.metrics import confusion_matrix

    names = [*classes, "unknown"]
    figure, [axes] = panels(1, height=min(6.4, 2.5 + 0.4 * len(names)))
    if not flag(axes, run.status):
        return figure
    pair = run["labels"], run["predictions"][-1]
    shares = 100 * confusion_matrix(*pair, labels=range(len(names)), normalize="true")
    many = len(names) > MOST_NAMED
    numbers = np.where(shares > 0.5, np.char.mod("%.0f", shares), "")
    sns.heatmap(
        shares, vmin=0, vmax=100, cmap="Blues", square=True, xticklabels=False, yticklabels=False,
        annot=False if many else numbers, fmt="", annot_kws={"size": min(12, 170 / len(names))},
        cbar=many, cbar_kws={"label": "% of the true class", "shrink": 0.6}, rasterized=many,
        ax=axes,
    )  # fmt: skip
    axes.set(xlabel="predicted", ylabel="true class")
    most = 20 if many else MOST_NAMED
    name_ticks(axes.xaxis, names, most, slanted=True, first=0.5)
    name_ticks(axes.yaxis, names, most, first=0.5)
    axes.tick_params(labelsize=min(12, 220 / len(axes.get_yticks())))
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
            lines = [shortened(line, 78 // len(pictures)) for line in text.splitlines()]
            axes.set_title("\n".join(lines), fontsize=9)
            axes.set_axis_off()
    return figure
