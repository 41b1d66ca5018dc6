"""CosFace and ArcFace on MNIST, from no margin up to those used on faces."""

from functools import partial

import numpy as np
import pandas as pd
import torch

from lossbook.evidence import Claim, compare, grid, records
from lossbook.plots import features as draw
from lossbook.plots import style
from lossbook.stats import where

from . import features

MARGINS = grid(loss=["cosface", "arcface"], margin=[0, 0.1, 0.2, 0.35, 0.5])
STUDIES = {"margins": lambda: features.on_mnist(MARGINS)}


def claims():
    runs = records.table("margins")
    source = {"setting": "Small network on MNIST, 2-D features", "studies": ("margins",)}
    for loss, name in {"cosface": "CosFace", "arcface": "ArcFace"}.items():
        margin, none = (
            where(runs, loss=loss, margin=0.1),
            where(runs, loss=loss, margin=0),
        )
        yield Claim(
            f"{name}'s margin makes the classes more compact",
            "Within / between spread is {first} with a margin of 0.1, and {second} with none",
            compare(margin, none, "within_between"),
            sign=-1,
            **source,
        )
        yield Claim(
            f"{name}'s margin raises accuracy",
            "Test accuracy is {first}% with a margin of 0.1, and {second}% with none",
            compare(margin, none, "accuracy"),
            sign=+1,
            accuracy=True,
            **source,
        )


CLAIMS = {"margins": claims}


def medians():
    """The median distance from a test feature to its class mean. Only seed 0 kept its features."""
    rows = []
    for run in records.load("margins", seed=0):
        x, labels = run["test_features"], run["test_labels"]
        own_mean = pd.DataFrame(x).groupby(labels).transform("mean").to_numpy()
        rows.append(
            run.settings | {"median": np.median(np.linalg.norm(x - own_mean, axis=1))}
        )
    return pd.DataFrame(rows).pivot(index="margin", columns="loss", values="median")


def classify(run, points):
    """The class that a run gives to each point (N, 2). With no classifier, the nearest mean's."""
    points = torch.from_numpy(points)
    scores = run.objective.scores(points)
    if scores is None:
        scores = -torch.cdist(points, torch.from_numpy(run["class_means"]))
    return scores.argmax(dim=1).numpy()


@style.styled
def decision_regions(runs, classify=classify):
    """The test features of each run. Those of width 2 lie over the regions of its classes."""
    figure = draw.feature_grid(runs, columns=3 if len(runs) > 4 else 2)
    for axes, run in zip(figure.axes, runs, strict=True):
        if run.status == "diverged" or draw.has_new_classes(run):
            continue
        if run["test_features"].shape[1] == 2:
            draw.shade(axes, partial(classify, run), style.class_colours(run.classes))
    return figure


@style.styled
def unrolled(runs, title="{name}", grey=None):
    """The angles of each run's 2-D test features, shaded where `grey(run, directions)` holds."""
    figure, panels = style.panels(len(runs), columns=1, height=1.6)
    for axes, run in zip(panels, runs, strict=True):
        style.set_title(axes, title.format_map(run.settings | {"name": run.name}))
        if not style.flag(axes, run.status):
            continue
        angle_histograms(axes, run)
        if grey:
            angles = torch.linspace(-np.pi, np.pi, 2000)
            shaded = grey(run, torch.column_stack([angles.cos(), angles.sin()]))
            axes.fill_between(
                angles.numpy(), 0, 1, shaded.numpy(), transform=axes.get_xaxis_transform(),
                color="0.88", linewidth=0, zorder=0,
            )  # fmt: skip
    panels[-1].set_xlabel("Angle of the feature (radians)")
    return figure


def angle_histograms(axes, run):
    x, y = run["test_features"].T
    angles, edges = np.arctan2(y, x), np.linspace(-np.pi, np.pi, 241)
    labels, names, colours = draw.with_unknown(run["test_labels"], run.classes)
    peaks, ink = [], []
    for label in np.unique(labels):
        counts, _ = np.histogram(angles[labels == label], edges)
        axes.stairs(counts, edges, fill=True, color=colours[label], alpha=0.8)
        angle, peak = edges[counts.argmax() : counts.argmax() + 2].mean(), counts.max()
        peaks.append(
            style.Annotation(names[label], np.array([angle, peak]), colours[label])
        )
        ink += [(angle, height) for height in np.geomspace(1, peak, 20)]
    axes.set(xlim=(-np.pi, np.pi), ylabel="Images")
    style.log_y(axes)
    axes.set_ylim(0.7, 5 * np.bincount(labels).max())  # With room for the names.
    if len(peaks) <= draw.MOST_NAMED:
        style.annotate(axes, peaks, avoid=np.array(ink))
