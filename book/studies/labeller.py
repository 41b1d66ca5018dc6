"""The labeller: its studies, and the tables and figures of `beyond` and `your_images`.

It has no random step, so a seed only draws classes and images. Every run counts here, whatever its
status: labelling all images alike is a result too.
"""

import math
import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import ImageOps

from lossbook import evidence, osda
from lossbook.core import files
from lossbook.evidence import grid, records
from lossbook.images import domains
from lossbook.images.pictures import open_image
from lossbook.labels import label
from lossbook.osda import data, train
from lossbook.osda.labeller import Variant
from lossbook.osda.scores import open_set_scores
from lossbook.plots import style
from lossbook.runs import Run
from lossbook.stats import Interval, by_seed, interval, where

from . import office

# The studies

LABELLER = {"loss": "recipe", "backbone": "dinov2"}
MIXES = grid(mix=get_args(data.Mix), random_known=[2, 5, 10, 20])
DINOV2_SPLITS = ["caltech_all", "twenty", "caltech", "alphabetical"]
FIRST_CELLS = [*(("dinov2", split) for split in DINOV2_SPLITS), ("resnet50", "twenty")]
LATER_CELLS = [cell for cell in office.CELLS if cell not in FIRST_CELLS]
SCORES = ["os_star", "unk", "hos"]
BINS = [0, 0.05, 0.2, 0.5, 0.8, 0.95, 1]  # Of p(unknown).


def on_cells(cells, seeds: int, loss: str) -> list[osda.Config]:
    variants = [{"backbone": backbone, "split": split} for backbone, split in cells]
    return office.on_office(variants, seeds, loss=loss)


def with_answers(run: Run) -> dict[str, float]:
    """A measure: two rounds of answers, taken from the true labels, and scored on the other images."""
    config = osda.Config(**run.settings)
    problem, truth = train.problem(config)
    features = data.load(config.origin).features
    matrix = np.vstack([features[problem.source], features[problem.target]])
    unaided = aided = osda.train_on(matrix, problem.source_labels.numpy(), None, config)
    measures = calibration(unaided["p_unknown"], truth == problem.known, answers=0)

    answers = {}
    for count in (20, 40):
        answers |= {row: truth[row] for row in aided["to_review"]}
        target = features[problem.target].numpy()
        aided = unaided.model.corrected(target, answers).label(target)
        others = ~aided["answered"]
        for when, result in [("before", unaided), ("after", aided)]:
            scores = open_set_scores(
                truth[others], result["predictions"][-1, others], problem.known
            )
            measures |= {f"{name}_{when}_{count}": scores[name] for name in SCORES}
        if count == 20:
            is_unknown = truth[others] == problem.known
            measures |= calibration(aided["p_unknown"][others], is_unknown, answers=20)
    return measures


def calibration(
    p_unknown: np.ndarray, is_unknown: np.ndarray, answers: int
) -> dict[str, float]:
    """In each bin of p(unknown): the images, how many are unknown, and how many should be."""
    bins = np.digitize(p_unknown, BINS[1:-1])
    weights = {"images": None, "unknown": is_unknown, "expected": p_unknown}
    return {
        f"{name}_in_bin_{number}_after_{answers}": total
        for name, weight in weights.items()
        for number, total in enumerate(np.bincount(bins, weight, len(BINS) - 1))
    }


ANSWERED = LABELLER | {"mix": "half unknown", "measures": [with_answers]}
PHOTOGRAPHS = {
    "Office-31": "recipe_answers_office",
    "Clothing": "recipe_answers_clothing",
    "Groceries": "recipe_answers_grocery",
}


def photographs(name: str) -> Path:
    return files.checked_data(f"photographs/{name}.npz")


def on_photographs(name: str, task: str, known: int) -> list[osda.Config]:
    """Half of the classes are known, drawn afresh for each of 20 seeds."""
    shared = ANSWERED | {
        "features": photographs(name),
        "task": task,
        "random_known": known,
    }
    return [osda.Config(**shared, seed=seed) for seed in range(20)]


STUDIES = {
    "recipe_mixes": lambda: office.on_office(
        [mix | {"variant": variant} for variant in ("full", "cosine") for mix in MIXES],
        seeds=5,
        **LABELLER,
    ),
    "recipe_mixes_bce": lambda: office.on_office(
        MIXES, seeds=1, backbone="dinov2", loss="bce"
    ),
    "recipe_ablation": lambda: office.on_office(
        grid(variant=get_args(Variant)),
        seeds=5,
        random_known=10,
        mix="half unknown",
        **LABELLER,
    ),
    "recipe_no_unknown": lambda: office.on_office(
        grid(variant=["full", "cosine"]),
        seeds=20,
        random_known=2,
        mix="nothing unknown",
        **LABELLER,
    ),
    "recipe_published": lambda: on_cells(FIRST_CELLS, seeds=1, loss="recipe"),
    # The studies of the boundary losses hold BCE's other cells.
    "recipe_published_bce": lambda: on_cells(
        [cell for cell in FIRST_CELLS if cell not in office.CELLS], seeds=3, loss="bce"
    ),
    "recipe_other_backbones": lambda: on_cells(LATER_CELLS, seeds=1, loss="recipe"),
    "recipe_answers_office": lambda: office.on_office(
        [ANSWERED], seeds=5, random_known=10
    ),
    "recipe_answers_clothing": lambda: on_photographs(
        "clothing", "validation-test", known=5
    ),
    "recipe_answers_grocery": lambda: on_photographs("grocery", "iconic-val", known=21),
}

# The tables

METHODS = {"full": "Labeller", "cosine": "Plain cosine"}
STEPS = {
    "full": "The whole labeller",
    "not_centred": "Without centring (1)",
    "not_compact": "Without whitening (2)",
    "not_smoothed": "Without smoothing (3)",
    "not_self_trained": "Without steps 5 and 6",
    "cosine": "Plain cosine",
}


def with_methods(*studies: str) -> pd.DataFrame:
    table = records.table(*studies)
    return table.assign(method=table.variant.map(METHODS).fillna(table.loss.map(label)))


def over_seeds(table: pd.DataFrame, values: pd.Series) -> Interval:
    return interval(values.groupby(table.seed).mean())


def first_seed() -> pd.DataFrame:
    """The means of all three methods at each mix, on the targets that BCE was trained for."""
    table = where(with_methods("recipe_mixes", "recipe_mixes_bce"), seed=0)
    return table.groupby(["mix", "method"], sort=False)[["os_star", "unk"]].mean()


def mixes() -> pd.DataFrame:
    """A row for each mix: the labeller's scores, and its gains over plain cosine."""
    names, rows = {"os_star": "OS*", "unk": "UNK", "auroc": "AUROC"}, {}
    for mix, runs in with_methods("recipe_mixes").groupby("mix", sort=False):
        means = runs.groupby(["method", "seed"])[list(names)].mean()
        ours, gains = (
            means.loc["Labeller"],
            means.loc["Labeller"] - means.loc["Plain cosine"],
        )
        rows[mix.capitalize()] = row = {}
        for measure, name in names.items():
            row[measure] = round(ours[measure].mean(), 1)
            row[f"{name} gain"] = interval(gains[measure])
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("mix")


def ablation() -> pd.DataFrame:
    """A row for each variant. Changes are from the whole labeller, seed by seed."""
    measures = [*SCORES, "auroc"]
    means = records.table("recipe_ablation").groupby(["variant", "seed"])[measures].mean()
    rows = {}
    for variant, name in STEPS.items():
        scores = means.loc[variant]
        changes = scores - means.loc["full"] if variant != "full" else scores * math.nan
        rows[name] = {
            "os_star": interval(scores.os_star),
            "unk": interval(scores.unk),
            "HOS change": interval(changes.hos),
            "AUROC change": interval(changes.auroc),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("variant")


def two_classes() -> pd.DataFrame:
    """How the share of images wrongly rejected is spread over pairs of classes."""
    rejected = (
        with_methods("recipe_no_unknown").groupby("method", sort=False).false_rejections
    )
    columns = {
        "Mean": rejected.mean(),
        "Median": rejected.median(),
        "90th percentile": rejected.quantile(0.9),
        "Worst": rejected.max(),
    }
    return pd.DataFrame(columns).round(1)


def on_published_splits() -> pd.DataFrame:
    return records.table("recipe_published", "recipe_other_backbones")


def against_boundary_losses() -> pd.DataFrame:
    """HOS of the labeller and of both losses at λ₁ = 1, for each backbone and published split."""
    rows = {}
    for (backbone, split), runs in on_published_splits().groupby(["backbone", "split"]):
        has_both = (backbone, split) in office.CELLS
        study = office.cell_study(backbone, split) if has_both else "recipe_published_bce"
        rivals = where(records.table(study), backbone=backbone, split=split, lambda1=1)
        rows[backbone, split] = row = {"recipe": round(runs.hos.mean(), 1)}
        for loss, their_runs in rivals.groupby("loss"):
            row[loss] = interval(by_seed(their_runs, "hos"))
    return pd.DataFrame(
        rows.values(), pd.MultiIndex.from_tuples(rows, names=["backbone", "split"])
    )


def by_task() -> pd.DataFrame:
    """The labeller's HOS on each task, and its mean UNK."""
    runs, cell = on_published_splits(), ["backbone", "split"]
    table = runs.pivot(index=cell, columns="task", values="hos").rename_axis(columns=None)
    return table.join(runs.groupby(cell).unk.mean()).round(1)


def beside_published() -> pd.DataFrame:
    """Every mean HOS of `published.csv`, with the labeller's on the same split, best first."""
    theirs = evidence.published(metric="hos", task="mean").rename(
        columns={"value": "hos"}
    )
    ours = on_published_splits().groupby(["split", "backbone"], as_index=False).hos.mean()
    ours = ours[ours.split.isin(theirs.split)].assign(method="Labeller (ours)")
    small = {"dinov2": "DINOv2 ViT-S/14"}
    ours["backbone"] = [
        f"{small.get(name, label(name))} frozen" for name in ours.backbone
    ]
    table = pd.concat([ours, theirs]).sort_values(
        ["split", "hos"], ascending=[True, False]
    )
    return table[["split", "method", "hos", "backbone"]].round(1).reset_index(drop=True)


def by_answers() -> pd.DataFrame:
    """The scores of the images that were not asked about, after 0, 20 and 40 answers."""
    rows = {}
    for name, study in PHOTOGRAPHS.items():
        runs = records.table(study)
        rows[name, 0] = {score: over_seeds(runs, runs[score]) for score in SCORES}
        for count in (20, 40):
            gain = runs[f"hos_after_{count}"] - runs[f"hos_before_{count}"]
            rows[name, count] = {
                **{s: over_seeds(runs, runs[f"{s}_after_{count}"]) for s in SCORES},
                "HOS gain": over_seeds(runs, gain),
                "Least gain in any run": round(gain.min(), 1),
            }
    return pd.DataFrame(
        rows.values(), pd.MultiIndex.from_tuples(rows, names=["dataset", "Answers"])
    )


def reliability(name: str, answers: int) -> pd.DataFrame:
    """For each bin of p(unknown): its images, their mean p(unknown), and the share that is."""
    totals = records.table(PHOTOGRAPHS[name]).sum(numeric_only=True)
    table = pd.DataFrame(
        {
            column: [
                totals[f"{column}_in_bin_{n}_after_{answers}"]
                for n in range(len(BINS) - 1)
            ]
            for column in ("images", "expected", "unknown")
        }
    )
    return table.assign(
        expected=table.expected / table.images, unknown=table.unknown / table.images
    )


def rejections(run: Run) -> pd.DataFrame:
    """How many images each threshold would call unknown, and with what effect on the scores."""
    known, rows = len(run.classes), []
    for threshold in (0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9):
        labels = np.where(run["p_unknown"] > threshold, known, run["nearest_class"])
        rows.append(
            {"threshold": threshold, "Images called unknown": int(sum(labels == known))}
        )
        if "labels" in run.arrays:
            scores = open_set_scores(run["labels"], labels, known)
            rows[-1] |= {name: round(scores[name], 1) for name in SCORES}
    return pd.DataFrame(rows)


# The figures


@style.styled
def by_mix(means: pd.DataFrame) -> Figure:
    """A row for each mix, with a mark for each method."""
    mixes, methods = (means.index.unique(level) for level in ("mix", "method"))
    titles = {"os_star": "Known images recognised", "unk": "Unknown images rejected"}
    figure, panels = style.panels(2, height=2.9)
    for axes, (measure, title) in zip(panels, titles.items(), strict=True):
        for row in range(0, len(mixes), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f0f0f0", zorder=0)
        for number, colour in enumerate(style.method_colours(methods)):
            values = means[measure].xs(methods[number], level="method")[mixes]
            rows = np.arange(len(mixes)) + 0.22 * (number - 1)
            axes.plot(values, rows, style.MARKERS[number], color=colour)
        axes.set_yticks(range(len(mixes)), mixes.str.capitalize())
        axes.set(
            xlabel=label(measure),
            xlim=(0, 103),
            ylim=(len(mixes) - 0.5, -0.5),
            title=title,
        )
        axes.grid(axis="x", linewidth=0.4)
    panels[1].tick_params(labelleft=False)
    style.legend(figure, panels[0].get_lines(), methods)
    return figure


@style.styled
def reliability_diagram() -> Figure:
    """The share of images that are unknown against their p(unknown), before and after answers."""
    figure, panels = style.panels(2, height=2.7)
    for axes, answers in zip(panels, (0, 20), strict=True):
        axes.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.6)
        for number, colour in enumerate([style.BLUE, style.ORANGE, style.GREEN]):
            bins = reliability(list(PHOTOGRAPHS)[number], answers).query("images >= 20")
            axes.plot(
                bins.expected, bins.unknown, marker=style.MARKERS[number], color=colour
            )
        axes.set(xlabel="p(unknown)", ylabel="Share that is unknown", aspect=1)
        axes.set_title(f"After {answers} answers" if answers else "With no answers")
    style.legend(figure, panels[0].get_lines()[1:], list(PHOTOGRAPHS))
    return figure


@style.styled
def contact_sheet(
    paths: Sequence[Path],
    captions: Sequence[str],
    columns: int,
    width: float = style.WIDTH,
) -> Figure:
    """Pictures in rows, each above its file's name and a caption."""
    inches = width / columns
    side, room = 160, int(16 * inches)  # Pixels of a picture, and letters of a line.
    pitch = 1 + 0.32 / inches  # The height of a row, where a column's width is 1.
    height = pitch * math.ceil(len(paths) / columns)
    figure = style.page(inches * height, width)
    figure.for_phones = partial(contact_sheet, paths, captions, 3, style.PHONE_WIDTH)
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1))
    for number, (path, caption) in enumerate(zip(paths, captions, strict=True)):
        x, y = number % columns, pitch * (number // columns)
        picture = ImageOps.pad(open_image(path), (side, side), color="white")
        axes.imshow(picture, extent=(x + 0.02, x + 0.98, y + 0.98, y + 0.02))
        lines = [style.shortened(line, room) for line in (path.name, caption)]
        axes.text(x + 0.5, y + 1.01, "\n".join(lines), ha="center", va="top", size=7)
    axes.set(xlim=(0, columns), ylim=(height, 0))
    axes.set_axis_off()
    return figure


def least_sure(predictions: pd.DataFrame, name: str, folder: Path, most: int) -> Figure:
    """A contact sheet of the images with one label, starting from those nearest to losing it."""
    rows = where(predictions, label=name)
    rows = rows.sort_values("p_unknown", ascending=name == domains.UNKNOWN).head(most)
    captions = [f"p = {value:.2f}" for value in rows.p_unknown]
    return contact_sheet([folder / path for path in rows.path], captions, columns=6)


def sheets(
    predictions: pd.DataFrame, folder: Path, suffix: str
) -> Iterator[tuple[str, bytes]]:
    """The name and content of a file for each label, commonest first."""
    for number, name in enumerate(predictions.label.value_counts().index, start=1):
        stem = re.sub(r"\W", "_", f"sheet_{number}_{name[:40]}")
        sheet = least_sure(predictions, name, folder, most=12)
        yield f"{stem}.{suffix}", style.render(sheet, suffix)


# The demonstration


def demonstration(folder: Path) -> tuple[domains.Domains, np.ndarray]:
    """Thumbnails of clothing, written to `folder`, and the features of the full photographs."""
    with np.load(photographs("clothing")) as stored:
        feature_of = dict(zip(stored["paths"].tolist(), stored["features"], strict=True))
    features = {}
    with zipfile.ZipFile(
        files.checked_data("photographs/clothing_thumbnails.zip")
    ) as archive:
        for name in archive.namelist():
            path = (folder / name).with_stem(
                Path(name).stem[:8]
            )  # Short enough for a caption.
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.read(name))
            features[path] = feature_of[name]
    both = domains.read(folder / "validation", folder / "test")
    return both, np.stack([features[path] for path in both.source + both.target])
