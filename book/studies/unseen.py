"""The feature losses on Omniglot's characters, scored on alphabets that training never saw."""

import math
from itertools import cycle, product

import numpy as np
import pandas as pd
import torch

from lossbook import stats
from lossbook.evidence import Claim, compare, grid, published, records
from lossbook.labels import label
from lossbook.mnist import batches, measures, unseen
from lossbook.plots import style
from lossbook.stats import where

# The studies

LOSSES = ["softmax", "center", "triplet", "cosface", "arcface"]
PAIR = ["softmax", "center"]

# Six trials for each loss. Softmax has no setting of its own, so it spends all six on the rate.
RATES = [0.004, 0.007]
TRIALS = [
    *grid(loss=["softmax"], lr=[0.002, 0.003, 0.004, 0.005, 0.007, 0.01]),
    *grid(loss=["center"], lam=[0.003, 0.01, 0.03], lr=RATES),
    *grid(loss=["triplet"], margin=[0.1, 0.2, 0.4], lr=RATES),
    *grid(loss=["cosface"], scale=[16], margin=[0.1, 0.3], lr=RATES),
    *grid(loss=["cosface"], scale=[32], margin=[0.1], lr=RATES),
    *grid(loss=["arcface"], scale=[16], margin=[0.1, 0.3], lr=RATES),
    *grid(loss=["arcface"], scale=[32], margin=[0.1], lr=RATES),
]
TUNING_SEED = 100  # No scored run has it, so a lucky trial passes none of its luck on.
LONGEST = 2400  # The steps in `unseen_length` with the lower mean tuning error.


def on_omniglot(variants, seeds, **shared):
    """A config for each variant and seed."""
    runs = product(variants, seeds)
    return [unseen.Config(**shared, **variant, seed=seed) for variant, seed in runs]


STUDIES = {
    "unseen_tuning": lambda: on_omniglot(
        TRIALS, [TUNING_SEED], distance="euclidean", holdout=True
    ),
    "unseen_short": lambda: on_omniglot(grid(loss=LOSSES), range(5)),
    # The numbers of seeds, and the rule that chooses the length, were fixed beforehand.
    "unseen_long": lambda: on_omniglot(grid(loss=LOSSES), range(20), steps=1200),
    "unseen_length": lambda: on_omniglot(
        grid(steps=[2400, 4000], loss=PAIR), [TUNING_SEED], holdout=True
    ),
    "unseen_longest": lambda: on_omniglot(grid(loss=PAIR), range(10), steps=LONGEST),
    "unseen_lambda": lambda: on_omniglot(grid(lam=[0, 0.1, 1]), range(3), loss="center"),
    "unseen_width": lambda: on_omniglot(grid(width=[2, 8]), range(3), loss="center"),
}
SAMPLE = [("unseen_short", {"loss": "center"})]
JUDGED = ("unseen_long", "unseen_longest")
SCORED = ("unseen_short", *JUDGED)

# The claims


def against_softmax(study, loss, measure):
    runs = records.table(study)
    return compare(where(runs, loss=loss), where(runs, loss="softmax"), measure)


def claims():
    for study in JUDGED:
        runs = records.table(study)
        steps = runs.steps.max()
        for loss in runs.loss[runs.loss != "softmax"].unique():
            difference = against_softmax(study, loss, "tuning_error").difference
            tuning = str(difference).replace(" ", "\N{NO-BREAK SPACE}")
            yield Claim(
                f"{label(loss)} beats softmax on unseen classes, after {steps:,} steps",
                "Its one-shot error is {first}%, and that of softmax is {second}%",
                against_softmax(study, loss, "one_shot_error"),
                sign=-1,
                accuracy=True,
                caveat=f"On the tuning alphabets the difference is {tuning}.",
                setting="Four-layer convolutional network on Omniglot",
                studies=(study,),
            )


CLAIMS = {"unseen": claims}

# Tables

ERRORS = ["one_shot_error", "tuning_error"]
SETTINGS = ["loss", "lr", "lam", "margin", "scale"]


def trials():
    """Every tuning trial, with its error on the tuning alphabets by each distance."""
    distances = {"tuning_error_euclidean": "euclidean", "tuning_error_cosine": "cosine"}
    return records.table("unseen_tuning")[[*SETTINGS, *distances]].rename(
        columns=distances
    )


def best_trials():
    """For each loss, the trial and the distance with the lowest error."""
    tried = trials().melt(SETTINGS, var_name="distance", value_name="tuning_error")
    best = tried.groupby("loss", sort=False).tuning_error.idxmin()
    return tried.loc[best].set_index("loss")


def length_trials():
    runs = records.table("unseen_length")
    return runs.pivot(index="steps", columns="loss", values="tuning_error")[PAIR]


def with_default(study):
    """A study that varies one setting of center loss, with the same seeds at its tuned value."""
    varied = records.table(study)
    tuned = where(records.table("unseen_short"), loss="center")
    return pd.concat([varied, tuned[tuned.seed.isin(varied.seed)]], ignore_index=True)


def differences():
    """Each loss's error minus that of softmax, at each length, on both sets of alphabets."""
    found = {"Published test": {}, "Tuning alphabets": {}}
    for study in SCORED:
        runs = records.table(study)
        for loss in runs.loss[runs.loss != "softmax"].unique():
            name = f"{label(loss)}, {runs.steps.max():,} steps"
            for title, measure in zip(found, ERRORS, strict=True):
                found[title][name] = against_softmax(study, loss, measure).difference
    return found


def sampling_error(error, trials=400):
    """The standard deviation of an error rate, in percent, over fresh draws of the trials."""
    return math.sqrt(error * (100 - error) / trials)


def raw_inputs():
    """The measures with no network: by the cosine distance between centred pixels."""
    omniglot = unseen.Config().load()
    mean = omniglot.train.images.flatten(1).mean(dim=0)

    def centred(images):
        return (images.flatten(1) - mean).numpy()

    return omniglot.verification(centred(omniglot.test.images), centred, "cosine")


def beside_published():
    """Every published error on the 400 trials, with our longest runs, from best to worst."""
    rows = {}
    for row in published(split="omniglot").itertuples():
        name = row.method[0].upper() + row.method[1:]
        alphabets = row.backbone.removeprefix("trained on ").replace(" alphabets", "")
        rows[name, alphabets.replace("none", "–")] = (
            stats.Interval(row.value, math.nan),
            math.nan,
        )
    for loss, runs in records.table(JUDGED[-1]).groupby("loss", sort=False):
        rows[f"{label(loss)} (ours)", "5 (first set)"] = [
            stats.interval(stats.by_seed(runs, measure)) for measure in ERRORS
        ]
    raw = raw_inputs()
    rows["Raw inputs (ours)", "–"] = [
        stats.Interval(raw[name], math.nan) for name in ERRORS
    ]

    table = pd.DataFrame.from_dict(rows, orient="index", columns=ERRORS)
    table.index = pd.MultiIndex.from_tuples(rows, names=["method", "Training alphabets"])
    errors = table.one_shot_error.map(lambda error: error.mean)
    table.insert(1, "Sampling error", errors.map(sampling_error).round(1))
    return table.iloc[errors.to_numpy().argsort()]


# Figures

COLUMNS = 10
DASHES = ["-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (2, 1))]


@style.styled
def strips(groups, ink=True, columns=COLUMNS, width=style.WIDTH):
    """A titled row for each group of images (N, C, S, S), which run from 0 to 255.

    With `ink`, high values are drawn dark, as on paper.
    """
    figure = style.page(len(groups) * (0.3 + 0.8 * width / columns), width)
    figure.for_phones = lambda: strips(groups, ink, COLUMNS // 2, style.PHONE_WIDTH)
    panels = figure.subplots(len(groups), squeeze=False)[:, 0]
    for axes, (title, images) in zip(panels, groups.items(), strict=True):
        axes.set_title(title, loc="left", size="medium", pad=3)
        pixels = np.asarray(images, float)[:columns].clip(0, 255) / 255
        # One picture for the row, as an Axes for each image is slow to lay out.
        row = np.ones((columns, *pixels.shape[2:], 3))
        for place, image in enumerate(pixels):
            shade = np.moveaxis(image[:3] if len(image) > 2 else image[:1], 0, -1)
            row[place] = 1 - shade if ink else shade
        gap = 1 + row.shape[1] // 10
        spaced = np.pad(row, [(0, 0), (0, 0), (gap, gap), (0, 0)], constant_values=1)
        axes.imshow(np.hstack(spaced))
        axes.set_axis_off()
    return figure


def training_images():
    drawn = torch.from_numpy(unseen.drawings("train")[0, :COLUMNS]).float()
    framed = unseen.framed(drawn)
    distorted = batches.distort(framed[[0] * COLUMNS], torch.Generator().manual_seed(0))
    stages = {
        "One character, as different people drew it": 255 * drawn[:, None],
        "Centred and scaled for the network": framed,
        "The first drawing, distorted for training": distorted,
    }
    return strips(stages)


def mistakes(run):
    """Rows of the test set: each mismatched image, the example nearest to it, and the right one."""
    examples, tests = run["task_rows"].swapaxes(0, 1)  # Each (tasks, classes in a task).
    nearest = np.take_along_axis(examples, run["task_distances"].argmin(axis=2), axis=1)
    wrong = nearest != examples
    return tests[wrong], nearest[wrong], examples[wrong]


def task_and_mistakes(run):
    images, (examples, tests) = run.data.test.images.numpy(), run["task_rows"][0]
    groups = {"Examples from one task": examples, "Their test images": tests}
    wrong, nearest, right = mistakes(run)
    if len(wrong):
        some = slice(None, None, max(1, len(wrong) // COLUMNS))
        groups |= {
            f"Mistakes ({len(wrong):,} in all): the test image": wrong[some],
            "The example that was nearest": nearest[some],
            "The right example": right[some],
        }
    groups = {title: images[rows[:COLUMNS]] for title, rows in groups.items()}
    return strips(groups, ink=run.settings["dataset"] == "omniglot")


@style.styled
def verification(runs):
    """The ROC curve of each run, and that of the raw inputs."""
    figure, [axes] = style.panels(1, height=3.2)
    names = [run.settings["loss"] for run in runs]
    for run, colour, dashes in zip(runs, style.method_colours(names), cycle(DASHES)):
        axes.plot(measures.FALSE_ACCEPTS, run["roc"], color=colour, linestyle=dashes)
    axes.plot(measures.FALSE_ACCEPTS, runs[0]["raw_roc"], color="black", linestyle=":")
    axes.set(xscale="log", xlim=(0.1, 100), ylim=(0, 101))
    axes.set(xlabel="False accept rate (%)", ylabel="True accept rate (%)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(color="0.9")
    style.legend(figure, axes.lines, [*names, "Raw inputs"])
    return figure
