"""The boundary losses on USPS and MNIST: the studies, claims, table and figures."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from lossbook import runs
from lossbook.evidence import Claim, grid, records
from lossbook.labels import label
from lossbook.osda import digits
from lossbook.plots import features, style, trends
from lossbook.stats import where

from . import office


def five_methods(width: int) -> list[digits.Config]:
    return [
        digits.Config(width=width, **method, **repeat)
        for repeat in grid(task=["U-M", "M-U"], seed=range(10))
        for method in office.METHODS.values()
    ]


STUDIES = {
    "digits_wide": lambda: five_methods(width=100),
    "digits_plane": lambda: five_methods(width=2),
}
SAMPLE = [("digits_wide", office.METHODS["bce"] | {"task": "M-U"})]


def claims() -> Iterator[Claim]:
    saito = office.published_rows("digits", "os").loc["OSBP (Saito)"].mean()
    return office.claims_at_equal_weights(
        "digits_wide",
        setting="a small CNN on USPS and MNIST, 100 feature dimensions",
        published=f"OS {saito:.1f} with OSBP (second-hand, the mean of the two tasks)",
    )


CLAIMS = {"digits": claims}

LOST = 50  # A known digit is lost when its recall, in percent, is below this.


def worst_runs(study: str) -> pd.DataFrame:
    """For each method, how bad its worst runs were. A failed run counts like any other."""
    found = records.load(study)
    known_recalls = np.array([run["recalls"][:-1] for run in found], dtype=float)
    table = runs.table(found).assign(
        lost=(known_recalls < LOST).sum(axis=1), worst=known_recalls.min(axis=1)
    )
    rows = {}
    for name, settings in office.METHODS.items():
        own = where(table, **settings)
        rows[label(name)] = {
            "Lost digits": f"{own.lost.sum()} of {len(own) * known_recalls.shape[1]}",
            "Lowest recall of a digit": f"{own.worst.min():.1f}",
            "Lowest OS": f"{own.os.min():.1f}",
            "Standard deviation of OS": f"{own.groupby('task').os.std().mean():.1f}",
        }
    return pd.DataFrame(rows).T.rename_axis("method")


def setting(study: str, intervals: bool = True) -> str:
    """The end of a caption."""
    [width] = set(records.table(study).width)
    origin = office.note(study) if intervals else records.label(study)
    return f"A small CNN on USPS and MNIST, with {width} feature dimensions. {origin}"


def controls(study: str) -> Figure:
    return trends.differences(office.against_controls(study), office.KL_MINUS_BCE)


@style.styled
def examples(task: str, known: Sequence[int], width: float = style.WIDTH) -> Figure:
    """A strip of each domain's first images, as many as suit the figure's `width`."""
    problem, _ = digits.problem(task, known)
    source, target = (digits.DOMAINS[letter] for letter in task.split("-"))
    strips = {
        f"Source: {source}, with labels": problem.source,
        f"Target: {target}, without labels": problem.target,
    }
    figure = style.page(1.4, width)
    figure.for_phones = partial(examples, task, known, style.PHONE_WIDTH)
    for axes, (title, images) in zip(figure.subplots(2), strips.items(), strict=True):
        strip = np.hstack(list(images[: round(2.6 * width), 0].numpy()))
        axes.imshow(strip, cmap="gray_r", vmin=0, vmax=1)
        axes.set_title(title)
        axes.set_axis_off()
    return figure


@style.styled
def source_and_target(shown: list[runs.Run]) -> Figure:
    """A row for each run. Features of width 2 lie over the classifier's regions."""
    figure, panels = style.panels(2 * len(shown), height=2.6)
    for run, left, right in zip(shown, panels[::2], panels[1::2], strict=True):
        for axes, domain in [(left, "source"), (right, "target")]:
            style.set_title(axes, f"{label(run.name)}: {domain} images")
            if style.flag(axes, run.status):
                _draw_domain(axes, run, domain)

    keys = {"Unknown digit": Line2D([], [], color=style.GREY, marker="x", linestyle="")}
    if any(run.settings["width"] == 2 for run in shown):
        keys["Classified as unknown"] = Patch(color=style.GREY, alpha=0.2)
    style.legend(figure, list(keys.values()), list(keys))
    return features.share_axis_names(figure)


def _draw_domain(axes: Axes, run: runs.Run, domain: str) -> None:
    """One domain's features, in a view that holds those of both."""
    own = run[f"{domain}_features"]
    labels = run["source_labels" if domain == "source" else "labels"][: len(own)]
    both = np.vstack([run["source_features"], run["target_features"]])
    plane, colours = features.Plane(both), style.class_colours(run.classes)
    points, known = plane.place_by_class(own, labels), labels < len(run.classes)

    x, y = points[~known].T
    axes.scatter(x, y, c=style.GREY, marker="x", s=4, alpha=0.7, linewidths=0.4)
    x, y = points[known].T
    axes.scatter(x, y, c=np.array(colours)[labels[known]], s=3, alpha=0.7, linewidths=0)
    across, up = plane.axis_names(both)
    axes.set(xlabel=across, ylabel=up)
    if plane.width == 1:
        axes.set_yticks(range(len(colours) + 1), [*run.classes, "unknown"])
        return
    features.square(axes, plane.place(both))
    features.name_clusters(axes, points, labels, run.classes)
    if plane.width == 2:
        features.shade(axes, partial(digits.classify, run), [*colours, style.GREY])
