"""The claims about softmax, center and triplet loss.

They rest on `study`, but for those marked †, which have studies of the small network.
"""

from collections.abc import Iterator

from lossbook.evidence import records
from lossbook.evidence.claims.claim import Claim
from lossbook.stats import by_seed, interval, paired, where

# The papers put no number on these claims, so the thresholds are ours, set before the studies.
SEPARATE = 95  # percent accuracy
CLOSE = 0.1  # of the radius of the ring of classes
POINT = 0.001  # squared spread of the whole picture


def softmax(study: str = "lenets") -> Iterator[Claim]:
    runs = where(records.table(study), lam=0)
    accuracy = by_seed(runs, "accuracy")
    yield Claim(
        "Softmax separates the classes",
        f"accuracy minus {SEPARATE}",
        interval(accuracy - SEPARATE), +1, accuracy=True,
    )  # fmt: skip
    yield Claim(
        "Softmax leaves each class widely spread",
        "accuracy minus nearest-centre accuracy",
        interval(accuracy - by_seed(runs, "nearest_center_accuracy")), +1, accuracy=True,
    )  # fmt: skip


def center_loss(study: str = "lenets") -> Iterator[Claim]:
    clean = where(records.table(study), lam=0.1)
    yield Claim(
        "Mini-batch centres stand in for whole-set means",
        f"centre error minus {CLOSE}",
        interval(by_seed(clean, "center_error") - CLOSE), -1,
    )  # fmt: skip
    noisy = where(records.table("center_alpha"), label_noise=0.05)
    yield Claim(
        "α keeps a few wrong labels from disturbing the centres†",
        "centre error with 5% wrong labels at α = 0.5, minus at α = 1",
        paired(where(noisy, alpha=0.5), where(noisy, alpha=1), "center_error"), -1,
    )  # fmt: skip
    alone = records.table("center_only").set_index("seed")
    yield Claim(
        "Center loss alone collapses the features†",
        f"within + between, minus {POINT}",
        interval(alone.within + alone.between - POINT), -1,
    )  # fmt: skip


def center_lambda(study: str = "lenets") -> Iterator[Claim]:
    for text, source, measure in [
        ("Spread falls as λ grows", study, "within"),
        ("So does scale-free spread", study, "within_between"),
        ("It still does after long training†", "center_long", "within_between"),
    ]:
        runs = records.table(source)
        difference = paired(where(runs, lam=1), where(runs, lam=0.001), measure)
        yield Claim(
            text, f"{measure.replace('_', ' / ')} at λ = 1, minus at λ = 0.001", difference, -1
        )


def triplet(study: str = "lenets") -> Iterator[Claim]:
    runs = where(records.table(study), loss="triplet", normalize=True)
    for text, pair, sign in [
        ("Triplet loss lowers distances within classes", "positive", -1),
        ("Triplet loss raises distances between classes", "negative", +1),
    ]:
        change = by_seed(runs, f"{pair}_last") - by_seed(runs, f"{pair}_early")
        measured_as = f"mean {pair} distance at the end, minus its early value"
        yield Claim(text, measured_as, interval(change), sign)


def every(study: str = "lenets") -> Iterator[Claim]:
    for subject in (softmax, center_loss, center_lambda, triplet):
        yield from subject(study)
