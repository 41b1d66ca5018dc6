"""The feature losses on Omniglot's characters, scored on alphabets that training never saw."""

import math
from itertools import product

from lossbook.evidence import Claim, compare, grid, records
from lossbook.mnist import unseen
from lossbook.stats import where

# The studies

RIVALS = {
    "center": "Center loss",
    "triplet": "Triplet loss",
    "cosface": "CosFace",
    "arcface": "ArcFace",
}
LOSSES = ["softmax", *RIVALS]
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


def on_omniglot(variants, seeds, **shared):
    """A config for each variant and seed."""
    runs = product(variants, seeds)
    return [unseen.Config(**shared, **variant, seed=seed) for variant, seed in runs]


STUDIES = {
    "unseen_tuning": lambda: on_omniglot(
        TRIALS, [TUNING_SEED], distance="euclidean", holdout=True
    ),
    "unseen_short": lambda: on_omniglot(grid(loss=LOSSES), range(5)),
    "unseen_long": lambda: on_omniglot(grid(loss=LOSSES), range(5), steps=1200),
    "unseen_lambda": lambda: on_omniglot(grid(lam=[0, 0.1, 1]), range(3), loss="center"),
    "unseen_width": lambda: on_omniglot(grid(width=[2, 8]), range(3), loss="center"),
}
SAMPLE = [("unseen_short", {"loss": "center"})]

# The claims


def against_softmax(study, loss, measure):
    runs = records.table(study)
    return compare(where(runs, loss=loss), where(runs, loss="softmax"), measure)


def beats_softmax(study, loss):
    steps = records.table(study).steps.max()
    error = against_softmax(study, loss, "one_shot_error")
    tuning = against_softmax(study, loss, "tuning_error")
    # The interval's lower end is the largest fall in error that the runs still allow.
    largest_gain = error.difference.half - error.difference.mean
    bound = (
        f"A gain of more than {math.ceil(10 * largest_gain) / 10} points is ruled out. "
    )
    return Claim(
        f"{RIVALS[loss]} beats softmax loss on unseen classes, after {steps:,} steps",
        "Its one-shot error is {first}%, and that of softmax loss is {second}%",
        error,
        sign=-1,
        accuracy=True,
        caveat=(bound if largest_gain > 0 else "")
        + f"On the tuning alphabets the difference is {tuning.difference}.",
        setting="Four-layer convolutional network on Omniglot",
        studies=(study,),
    )


def claims():
    for loss in RIVALS:
        yield beats_softmax("unseen_long", loss)


CLAIMS = {"unseen": claims}

# Tables and figures of the chapter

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


def sampling_error(error, trials=400):
    """The standard deviation of an error rate, in percent, over fresh draws of the trials."""
    return math.sqrt(error * (100 - error) / trials)
