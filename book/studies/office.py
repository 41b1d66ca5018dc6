"""The boundary losses on Office-31: the studies, claims, tables and figures."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib.metadata import version
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lossbook import evidence, osda, runs
from lossbook.core import cache
from lossbook.evidence import Claim, Comparison, compare, grid, records
from lossbook.labels import label
from lossbook.osda.office31 import SPLITS, TASKS, development_split
from lossbook.plots import features, style, trends
from lossbook.stats import Interval, by_seed, interval, paired, where

# The studies

STEPS = 3000
LAMBDA1S = (0.25, 0.5, 1, 2, 4)
BOUNDARY_LOSSES = ("bce", "symmetric_kl")
WEIGHTS = grid(loss=BOUNDARY_LOSSES, lambda1=LAMBDA1S)
SCORES = ["os", "os_star", "unk", "hos", "auroc"]

# The five methods of every table: the baseline, the two losses and their controls.
DOUBLED_BCE, HALVED_KL = "BCE, λ₁ = 2", "Symmetric KL, λ₁ = 0.5"
METHODS = {
    "source_only": {"loss": "source_only"},
    "bce": {"loss": "bce", "lambda1": 1},
    "symmetric_kl": {"loss": "symmetric_kl", "lambda1": 1},
    DOUBLED_BCE: {"loss": "bce", "lambda1": 2},
    HALVED_KL: {"loss": "symmetric_kl", "lambda1": 0.5},
}
CELLS = [  # The pairs of a backbone and a class split that have all five methods.
    ("vgg16", "caltech"),
    ("vgg16", "twenty"),
    ("dinov2", "caltech"),
    *(("resnet50", split) for split in SPLITS),
]


def on_office(variants, seeds: int, **shared) -> list[osda.Config]:
    """Each variant, which is a dict of settings, on the six tasks."""
    shared = {"steps": STEPS} | shared
    return [
        osda.Config(**shared | variant, task=task, seed=seed)
        for variant, task, seed in product(variants, TASKS, range(seeds))
    ]


def on_development_splits() -> list[osda.Config]:
    variants = [weight | development_split(n) for n in range(3) for weight in WEIGHTS]
    return on_office(variants, seeds=1)


def cell_study(backbone: str, split: str) -> str:
    return f"osda_{backbone}_{split}"


STUDIES = {
    "osda_lambda1": lambda: on_office(WEIGHTS, seeds=5),
    "osda_development": on_development_splits,
    "osda_t": lambda: on_office(
        grid(loss=BOUNDARY_LOSSES, t=[0.1, 0.3, 0.5, 0.7, 0.9]), seeds=5
    ),
    "osda_unknown_share": lambda: on_office(
        grid(loss=BOUNDARY_LOSSES, unknown_share=[0.1, 0.3, 0.5, 0.7]), seeds=5
    ),
    "osda_long": lambda: on_office(
        grid(loss=["source_only", *BOUNDARY_LOSSES]), seeds=5, steps=20_000
    ),
}
for backbone, split in CELLS:
    STUDIES[cell_study(backbone, split)] = partial(
        on_office, METHODS.values(), seeds=10, backbone=backbone, split=split
    )
SAMPLE = [
    ("osda_vgg16_caltech", METHODS[name] | {"task": "A-W"})
    for name in ("source_only", *BOUNDARY_LOSSES)
]

# The claims

SETTING = "frozen VGG-16 features of Office-31, Caltech split"
UNREAD = "We have not read Fu's paper, and do not know its settings."


def claims_at_equal_weights(study: str, setting: str, published: str) -> Iterator[Claim]:
    """Both papers' claims, from a study with the baseline and both losses at λ₁ = 1."""
    table = records.table(study)
    baseline = where(table, loss="source_only")
    bce = where(table, loss="bce", lambda1=1)
    symmetric_kl = where(table, loss="symmetric_kl", lambda1=1)
    claim = partial(Claim, sign=+1, accuracy=True, setting=setting, studies=(study,))

    yield claim(
        "OSBP beats training on the source alone",
        "OS is {first} with OSBP, and {second} without",
        compare(bce, baseline, "os"),
        published=published,
    )
    yield claim(
        "OSBP also ranks unknown images better",
        "AUROC is {first} with OSBP, and {second} without",
        compare(bce, baseline, "auroc"),
    )
    for measure, name in [("os", "OS"), ("hos", "HOS")]:
        yield claim(
            f"Symmetric KL beats BCE by {name}",
            "At λ₁ = 1, " + name + " is {first} with symmetric KL, and {second} with BCE",
            compare(symmetric_kl, bce, measure),
            caveat=UNREAD,
        )


def at_equal_weights() -> Iterator[Claim]:
    [saito] = published_rows("caltech", "os", "VGG")["mean"]
    published = f"OS {saito:.1f} with OSBP (second-hand)"
    return claims_at_equal_weights("osda_vgg16_caltech", SETTING, published)


def chosen_weights(measure: str = "os") -> dict[str, float]:
    """Each loss's best λ₁ on the development splits."""
    table = records.table("osda_development")
    means = table.groupby(["loss", "lambda1"])[measure].mean()
    return {loss: means[loss].idxmax() for loss in BOUNDARY_LOSSES}


def compare_weights(measure: str, symmetric_kl: float, bce: float) -> Comparison:
    """Symmetric KL at one λ₁, against BCE at another."""
    table = records.table("osda_lambda1")
    first = where(table, loss="symmetric_kl", lambda1=symmetric_kl)
    return compare(first, where(table, loss="bce", lambda1=bce), measure)


def at_any_weight() -> Iterator[Claim]:
    """Fu's claim, when each loss takes the λ₁ that it chose on the development splits."""
    for measure, name in [("os", "OS"), ("hos", "HOS")]:
        gaps = [compare_weights(measure, w, w).difference for w in LAMBDA1S]
        ahead = sum(gap.mean - gap.half > 0 for gap in gaps)
        behind = sum(gap.mean + gap.half < 0 for gap in gaps)
        yield Claim(
            f"Symmetric KL beats BCE by {name}, with λ₁ tuned for each",
            name + " is {first} with symmetric KL, and {second} with BCE",
            compare_weights(measure, **chosen_weights()),
            sign=+1,
            accuracy=True,
            caveat=f"With the same λ₁ for both, symmetric KL is clearly ahead at {ahead} of "
            f"the {len(gaps)} values, and clearly behind at {behind} of them.",
            at_each_weight=gaps,
            setting=SETTING,
            studies=("osda_lambda1", "osda_development"),
        )


CLAIMS = {"osda": at_equal_weights, "osda_sensitivity": at_any_weight}

# Paired differences, by the name of their row in a figure

COMPARED = ("os", "hos", "auroc")
PAIRINGS = {
    "Both at λ₁ = 1": ("symmetric_kl", "bce"),
    "Symmetric KL at λ₁ = 0.5": (HALVED_KL, "bce"),
    "BCE at λ₁ = 2": ("symmetric_kl", DOUBLED_BCE),
}
KL_MINUS_BCE = "Symmetric KL − BCE (percentage points)"
CONTROLS = (
    "Symmetric KL minus BCE, between runs with the same seed: at equal weights, and "
    "with one weight changed to match their strengths."
)


def methods(study: str) -> dict[str, pd.DataFrame]:
    """The runs of each of the five methods."""
    table = records.table(study)
    return {name: where(table, **settings) for name, settings in METHODS.items()}


def against_controls(study: str) -> dict[str, dict[str, Interval]]:
    """By measure, symmetric KL minus BCE: at equal weights, then at matched strengths."""
    cell = methods(study)
    return {
        measure: {
            row: paired(cell[first], cell[second], measure)
            for row, (first, second) in PAIRINGS.items()
        }
        for measure in COMPARED
    }


def across_cells(first: str, second: str) -> dict[str, dict[str, Interval]]:
    """By measure, one method minus another, for each backbone and split."""
    cells = {", ".join(cell): methods(cell_study(*cell)) for cell in CELLS}
    return {
        measure: {row: paired(c[first], c[second], measure) for row, c in cells.items()}
        for measure in COMPARED
    }


def at_each_weight(measure: str) -> dict[str, Interval]:
    """Symmetric KL minus BCE, at each λ₁ and then with each loss at its chosen λ₁."""
    rows = {f"Both at λ₁ = {w:g}": {"symmetric_kl": w, "bce": w} for w in LAMBDA1S}
    rows["λ₁ chosen by OS"] = chosen_weights("os")
    rows["λ₁ chosen by HOS"] = chosen_weights("hos")
    return {
        name: compare_weights(measure, **weights).difference
        for name, weights in rows.items()
    }


# The tables


def note(study: str) -> str:
    """The end of a caption: what the intervals are, and where the runs come from."""
    return f"Uncertainties are 95% intervals over seeds. {records.label(study)}"


def live_note(seeds: Sequence[int]) -> str:
    if len(seeds) == 1:
        return f"Seed {seeds[0]}."
    return f"Uncertainties are 95% intervals over {len(seeds)} seeds."


def choices() -> str:
    """For a caption: the weights that the development splits chose."""
    return " ".join(
        "{name} chose λ₁ = {bce:g} for BCE and {symmetric_kl:g} for symmetric KL.".format(
            name=measure.upper(), **chosen_weights(measure)
        )
        for measure in ("os", "hos")
    )


def runs_of(trained: list[runs.Run], task: str, seed: int) -> list[runs.Run]:
    return [
        r for r in trained if (r.settings["task"], r.settings["seed"]) == (task, seed)
    ]


def percent(mean: float, half: float = np.nan) -> str:
    """To one place, so that a column lines up."""
    if np.isnan(mean):
        return "–"
    if np.isnan(half):
        return f"{mean:.1f}"
    return f"{mean:.1f} ±\N{NO-BREAK SPACE}{half:.1f}"


def _mean_over_seeds(table: pd.DataFrame, measure: str) -> str:
    return percent(*interval(by_seed(table, measure)))


def scores(groups: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each group of runs, with its five scores over all its tasks."""
    rows = {
        label(name): {measure: _mean_over_seeds(group, measure) for measure in SCORES}
        for name, group in groups.items()
    }
    return pd.DataFrame(rows).T.rename_axis("method")


def per_task(
    groups: dict[str, pd.DataFrame], measure: str, published: pd.DataFrame | None = None
) -> pd.DataFrame:
    """A column for each group of runs, with an interval on each task and on their mean.

    Any `published` scores, from `published_rows`, follow as further columns.
    """
    columns = {}
    for name, group in groups.items():
        rows = dict(list(group.groupby("task"))) | {"mean": group}
        heading = label(name).replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
        columns[heading] = {t: _mean_over_seeds(r, measure) for t, r in rows.items()}
    table = pd.DataFrame(columns)
    if published is not None:
        table = table.join(published.T.reindex(table.index).map(percent))
    return table.rename(index=label).rename_axis("task")


def published(split: str) -> pd.DataFrame:
    """Every published mean on a split, each with its source and caveats."""
    means = evidence.published(split=split, task="mean").copy()
    means["method"] += ", " + means.backbone
    caveats = means.source + ": " + means.basis + ". Selection: " + means.selection
    table = means.pivot(index="method", columns="metric", values="value").map(percent)
    table = table[[name for name in SCORES if name in table]].rename_axis(columns=None)
    table["Source and caveats"] = caveats.groupby(means.method).first()
    return table.loc[means.method.unique()]


def published_rows(split: str, metric: str, backbone: str = "") -> pd.DataFrame:
    """Published scores by task, for backbones whose name starts so. Most are only a mean."""
    rows = evidence.published(split=split, metric=metric)
    rows = rows[rows.backbone.str.startswith(backbone)]
    authors = rows.source.str.split(r"/| et al", regex=True).str[0]
    names = rows.method + " (" + authors + ")"
    return rows.assign(name=names).pivot(index="name", columns="task", values="value")


def learning_curves(study: str) -> pd.DataFrame:
    """A row for each checkpoint of each run at λ₁ = 1."""
    rows = []
    for run in records.load(study, lambda1=1):
        curves = zip(run["checkpoints"], run["os_curve"], run["hos_curve"], strict=True)
        for step, os, hos in curves:
            rows.append(run.row() | {"steps": int(step), "os": os, "hos": hos})
    return pd.DataFrame(rows)


def best_step_gains(study: str) -> pd.DataFrame:
    """Each run, with how far its scores would rise if target labels picked its best step."""
    found = records.load(study)
    table = runs.table(found)
    for measure, column in [("os", "Gain in OS"), ("hos", "Gain in HOS")]:
        curves = np.array([run[f"{measure}_curve"] for run in found])
        table[column] = curves.max(axis=1) - curves[:, -1]
    return table


# The figures


def gaps_by_weight() -> Figure:
    gaps = {measure: at_each_weight(measure) for measure in ("os", "hos")}
    return trends.differences(gaps, KL_MINUS_BCE)


def controls_across_cells() -> Figure:
    return _cells_figure(PAIRINGS, KL_MINUS_BCE)


def baseline_across_cells() -> Figure:
    name = "OSBP − source only (percentage points)"
    return _cells_figure({name: ("bce", "source_only")}, name)


@style.styled
def _cells_figure(pairs: dict[str, tuple[str, str]], across: str) -> Figure:
    """One method minus another for each backbone and split, with a mark for each pair."""
    figure, panels = style.panels(len(COMPARED), columns=3, height=3.3)
    places = np.arange(len(CELLS))
    shifts = 0.25 * (np.arange(len(pairs)) - (len(pairs) - 1) / 2)
    looks = zip(shifts, "osD", ["black", style.GREEN, style.RED], strict=False)
    for pair, (shift, marker, colour) in zip(pairs.values(), looks, strict=True):
        for axes, gaps in zip(panels, across_cells(*pair).values(), strict=True):
            means, halves = np.array(list(gaps.values())).T
            axes.errorbar(means, places + shift, xerr=halves, fmt=marker, c=colour, ms=3)
    names = [
        f"{label(backbone)}\n{label(split)}".replace(", ", ",\n")
        for backbone, split in CELLS
    ]
    for axes, measure in zip(panels, COMPARED, strict=True):
        axes.axvline(0, color=style.GREY, linewidth=0.6, linestyle="--")
        for place in places[::2]:
            axes.axhspan(place - 0.5, place + 0.5, color="#f3f3f3", zorder=0)
        axes.set_yticks(places, names)
        axes.set_ylim(len(CELLS) - 0.5, -0.5)
        axes.tick_params(labelleft=axes is panels[0])
        style.set_title(axes, label(measure).removesuffix(" (%)"))
    if len(pairs) > 1:
        style.legend(figure, panels[0].containers, list(pairs))
    figure.supxlabel(across)
    return figure


@style.styled
def trade_off(table: pd.DataFrame) -> Figure:
    """Known against unknown recall as λ₁ varies, a curve for each loss."""
    figure, [axes] = style.panels(1, height=3.6)
    lines = dict(list(table.groupby("loss", sort=False)))
    looks = zip(style.method_colours(lines), style.MARKERS, strict=False)
    names = []
    strokes = []  # The two ends of every line and bar, which the names must avoid.
    for rows, (colour, marker) in zip(lines.values(), looks, strict=True):
        weights, groups = zip(*rows.groupby("lambda1"), strict=True)
        x, x_half = trends.intervals(groups, "unk")
        y, y_half = trends.intervals(groups, "os_star")
        x_bars = trends.error_bars(x, x_half, "unk")
        y_bars = trends.error_bars(y, y_half, "os_star")
        _, _, bars = axes.errorbar(x, y, y_bars, x_bars, color=colour, marker=marker)
        points = np.column_stack([x, y])
        strokes += zip(points, [*points[1:], points[-1]], strict=True)
        strokes += [ends for bar in bars for ends in bar.get_segments() if len(ends) == 2]
        for weight, point in zip(weights, points, strict=True):
            if np.isfinite(point).all():
                names.append(style.Annotation(f"λ₁ = {weight:g}", point, colour))
    axes.margins(0.16)
    # Each stroke is given a width, so that a name clears its markers too.
    view = np.array([np.ptp(axes.get_xlim()), np.ptp(axes.get_ylim())])
    corners = 0.012 * view * np.array(list(product([-1, 1], repeat=2)))
    ink = np.vstack([np.linspace(start, end, 40) for start, end in strokes])
    style.annotate(axes, names, avoid=np.vstack(ink[:, None] + corners), care=100)
    axes.set(xlabel="Recall of unknown, UNK (%)", ylabel="Recall of known, OS* (%)")
    style.legend(figure, axes.containers, list(lines))
    return trends.note_failures(figure, table)


def tsne(vectors: np.ndarray) -> np.ndarray:
    """A 2-D map of vectors (N, D). It is cached, as it takes longer than all other figures."""
    options = {
        "perplexity": min(30, len(vectors) / 3),
        "max_iter": 400,
        "random_state": 0,
    }
    entry = cache.entry("tsne", vectors.tolist(), options, version("scikit-learn"))
    if found := cache.load(entry):
        return found["points"]

    from sklearn.manifold import TSNE  # Slow to import.

    points = TSNE(**options).fit_transform(vectors)
    cache.save(entry, {"points": points})
    return points


@style.styled
def feature_map(run: runs.Run) -> Figure:
    """G's output on the target, by true class, as a t-SNE map of 600 images."""
    figure, [axes] = style.panels(1, height=4)
    if not style.flag(axes, run.status):
        return figure
    rows = features.sample(len(run["labels"]), 600)
    hidden, labels = run["hidden"][rows].astype(np.float32), run["labels"][rows]
    if (hidden == hidden[0]).all():  # t-SNE cannot map a single point.
        features.scatter(axes, hidden, labels, run.classes)
        return figure

    points = tsne(hidden)
    known = labels < len(run.classes)
    if not known.all():
        crosses = axes.plot(*points[~known].T, "x", color=style.GREY, mew=0.5, ms=3)
        style.legend(figure, crosses, ["Image of an unknown class"])
    colours = np.array(style.class_colours(run.classes))
    axes.scatter(*points[known].T, c=colours[labels[known]], s=9, zorder=3)
    features.name_clusters(axes, points, labels, run.classes)
    axes.margins(0.1)
    axes.set(xlabel=f"t-SNE 1 (projected from {hidden.shape[1]}-D)", ylabel="t-SNE 2")
    axes.set(xticks=[], yticks=[])
    return figure
