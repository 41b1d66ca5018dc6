"""Pictures of an open-set run: its scores for "unknown", and its mistakes."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from lossbook.plots import style
from lossbook.plots.style import styled
from lossbook.runs import Run

MOST_NAMED = 36  # Rows of a confusion matrix that can each have a name, and numbers in their cells.


@styled
def unknown_histograms(runs: Sequence[Run], known: int) -> Figure:
    """Each run's unknown score, for images of the `known` classes and for the rest."""
    figure, grid = style.panels(len(runs), columns=2 if len(runs) == 4 else 3, height=1.9)
    keys: dict[str, Artist] = {}
    for axes, run in zip(grid, runs, strict=True):
        if style.flag(axes, run.status):
            score, unknown = run["unknown_score"], run["labels"] == known
            bins = np.linspace(min(0, score.min()), max(1, score.max()), 21)
            groups = {"Known images": score[~unknown], "Unknown images": score[unknown]}
            style.two_histograms(axes, groups, bins)
            handles, names = axes.get_legend_handles_labels()
            keys.update(zip(names, handles, strict=True))
        style.set_title(axes, run.name)
        axes.set(xlabel=run.score_name, ylabel="Target images")
        axes.yaxis.label.set_visible(axes.get_subplotspec().is_first_col())  # type: ignore[union-attr]
    if keys:
        style.legend(figure, list(keys.values()), list(keys))
    return figure


@styled
def confusion(run: Run, classes: Sequence[str], width: float = style.WIDTH) -> Figure:
    """Where the images of each true class went, in percent of that class."""
    names = [*classes, "unknown"]
    height = min(0.9 * width, 1.8 + 0.22 * len(names)) + 0.2
    figure = style.page(height, width)
    figure.for_phones = partial(confusion, run, classes, style.PHONE_WIDTH)
    axes = figure.add_subplot()
    if not style.flag(axes, run.status):
        return figure
    counts = np.zeros((len(names), len(names)))
    np.add.at(counts, (run["labels"], run["predictions"][-1]), 1)
    shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    cells = axes.imshow(shares, vmin=0, vmax=100, cmap="Blues", interpolation="nearest")
    if len(names) > MOST_NAMED:
        figure.colorbar(cells, label="Share of the true class (%)", shrink=0.6)
    else:
        for row, column in np.argwhere(shares > 0.5):
            axes.text(
                column, row, f"{shares[row, column]:.0f}", ha="center", va="center",
                color="white" if shares[row, column] > 60 else "black",
                size=min(7.5, 22 * width / len(names)), in_layout=False,
            )  # fmt: skip
    axes.set(xlabel="Predicted class", ylabel="True class")
    axes.spines[:].set_visible(False)
    most = 20 if len(names) > MOST_NAMED else MOST_NAMED
    style.name_ticks(axes.xaxis, names, most, slanted=True)
    style.name_ticks(axes.yaxis, names, most)
    axes.tick_params(labelsize=min(7, 31 * width / len(axes.get_yticks())), length=0)
    return figure
