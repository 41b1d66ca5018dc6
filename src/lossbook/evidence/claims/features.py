"""The claims about softmax, center and triplet loss.

They rest on `study`, but for those marked †, which have studies of the small network.
"""

from collections.abc import Iterator

import pandas as pd

from lossbook.evidence import records
from lossbook.evidence.claims.claim import Claim, compare, compare_seeds
from lossbook.stats import by_seed, where

# The papers put no number on these claims, so the thresholds are ours, set before the studies.
SEPARATE = 95  # percent accuracy
CLOSE = 0.1  # of the radius of the ring of classes
POINT = 0.001  # squared spread of the whole picture
RATIO = (
    "Spread inside classes over spread between them is {first} at λ = 1, and {second} at λ = 0.001"
)


def softmax(study: str = "lenets") -> Iterator[Claim]:
    runs = where(records.table(study), lam=0)
    accuracy = by_seed(runs, "accuracy")
    yield Claim(
        "Softmax separates the classes",
        "It gets {first}% of the test images right, against our bar of {second}%",
        compare_seeds(accuracy, SEPARATE),
        sign=+1,
        accuracy=True,
    )
    yield Claim(
        "Softmax leaves each class widely spread",
        "The classifier gets {first}% right, and the nearest class mean {second}%",
        compare_seeds(accuracy, by_seed(runs, "nearest_center_accuracy")),
        sign=+1,
        accuracy=True,
    )


def center_loss(study: str = "lenets") -> Iterator[Claim]:
    clean = where(records.table(study), lam=0.1)
    yield Claim(
        "Mini-batch centres stand in for whole-set means",
        "They miss the true means by {first} of the picture's radius, against our bar of {second}",
        compare_seeds(by_seed(clean, "center_error"), CLOSE),
        sign=-1,
    )
    noisy = where(records.table("center_alpha"), label_noise=0.05)
    yield Claim(
        "α keeps a few wrong labels from disturbing the centres†",
        "With one label in twenty wrong, centres miss by {first} of the radius at α = 0.5, "
        "and by {second} at α = 1",
        compare(where(noisy, alpha=0.5), where(noisy, alpha=1), "center_error"),
        sign=-1,
    )
    alone = records.table("center_only").set_index("seed")
    yield Claim(
        "Center loss alone collapses the features†",
        "The spread of the whole picture ends at {first}, against our bar of {second}",
        compare_seeds(alone.within + alone.between, POINT),
        sign=-1,
    )


def ends(*studies: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The runs at the last λ of Wen's figure, and those at the first."""
    runs = records.table(*studies)
    return where(runs, lam=1), where(runs, lam=0.001)


def center_lambda(study: str = "lenets") -> Iterator[Claim]:
    last, first = ends(study)
    raw = compare(last, first, "within")
    relative = compare(last, first, "within_between")
    shrinkage = by_seed(first, "between").mean() / by_seed(last, "between").mean()
    yield Claim(
        "Spread falls as λ grows",
        "The spread inside a class is {first} at λ = 1, and {second} at λ = 0.001",
        raw,
        sign=-1,
        caveat=f"But the spread between classes falls too, by a factor of {shrinkage:.0f}.",
    )
    yield Claim("It falls whatever the scale of the picture", RATIO, relative, sign=-1)
    long = compare(*ends("center_long"), "within_between")
    yield Claim("It still does after long training†", RATIO, long, sign=-1)


def authors_schedule() -> Iterator[Claim]:
    """Only LeNets++ is recorded on that schedule."""
    relative = compare(*ends("lenets_authors", "lenets_authors_seeds"), "within_between")
    yield Claim("Spread falls on the authors' schedule, whatever the scale", RATIO, relative, -1)


def triplet(study: str = "lenets") -> Iterator[Claim]:
    for place, normalize in [("on the circle", True), ("in the plane", False)]:
        runs = where(records.table(study), loss="triplet", normalize=normalize)
        trained = by_seed(runs, "positive_last") / by_seed(runs, "negative_last")
        untrained = by_seed(runs, "positive_start") / by_seed(runs, "negative_start")
        yield Claim(
            f"Triplet loss gathers each class and parts it from the rest, {place}",
            "Distance inside classes over distance between them is {first} after training, "
            "and {second} before",
            compare_seeds(trained, untrained),
            sign=-1,
        )


def every(study: str = "lenets") -> Iterator[Claim]:
    for subject in (softmax, center_loss, center_lambda, triplet):
        yield from subject(study)
