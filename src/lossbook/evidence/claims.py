"""Every claim of the papers, as a difference that the records can measure, with its verdict."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from lossbook import stats
from lossbook.evidence import records
from lossbook.evidence.studies import BOUNDARY_LOSSES, LAMBDA1S
from lossbook.stats import Interval, by_seed, interval, paired, where

# The papers put no number on these claims, so the thresholds are ours, set before the studies.
SEPARATE = 95  # percent accuracy
CLOSE = 0.1  # of the radius of the ring of classes
POINT = 0.001  # squared spread of the whole picture


class Claim(NamedTuple):
    text: str
    measured_as: str
    difference: Interval
    sign: int  # The side of zero that the claim says the difference is on.
    accuracy: bool = False
    depends_on_weight: bool = False

    def measured(self) -> str:
        side = "above" if self.sign > 0 else "below"
        value = str(self.difference).replace(" ", "\N{NO-BREAK SPACE}")
        return f"{self.measured_as}: {value} (claimed {side} 0)"

    def verdict(self) -> str:
        if self.depends_on_weight:
            return "depends on λ₁"
        return stats.verdict(self.difference, self.sign, self.accuracy)


def _softmax(study: str) -> Iterator[Claim]:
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


def _center_loss(study: str) -> Iterator[Claim]:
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


def _center_lambda(study: str) -> Iterator[Claim]:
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


def _triplet(study: str) -> Iterator[Claim]:
    runs = where(records.table(study), loss="triplet", normalize=True)
    for text, pair, sign in [
        ("Triplet loss lowers distances within classes", "positive", -1),
        ("Triplet loss raises distances between classes", "negative", +1),
    ]:
        change = by_seed(runs, f"{pair}_last") - by_seed(runs, f"{pair}_early")
        measured_as = f"mean {pair} distance at the end, minus its early value"
        yield Claim(text, measured_as, interval(change), sign)


def chosen_weights() -> dict[str, float]:
    """Each loss's best λ₁ by `os` on the development splits."""
    means = records.table("osda_development").groupby(["loss", "lambda1"]).os.mean()
    return {loss: means[loss].idxmax() for loss in BOUNDARY_LOSSES}


def at_each_weight(measure: str) -> dict[str, Interval]:
    """Symmetric KL minus bce, at each λ₁ of the grid and then with each loss's chosen λ₁."""
    runs, chosen = records.table("osda_lambda1"), chosen_weights()
    pairs = {f"λ₁ = {weight:g}": (weight, weight) for weight in LAMBDA1S}
    pairs["chosen λ₁"] = chosen["symmetric_kl"], chosen["bce"]
    return {
        name: paired(
            where(runs, loss="symmetric_kl", lambda1=first),
            where(runs, loss="bce", lambda1=second),
            measure,
        )
        for name, (first, second) in pairs.items()
    }


def _osda() -> Iterator[Claim]:
    runs = records.table("osda_vgg16_caltech")
    bce, symmetric = (where(runs, loss=loss, lambda1=1) for loss in BOUNDARY_LOSSES)
    baseline = where(runs, loss="source_only")
    for text, measure in [
        ("OSBP beats training on the source alone", "os"),
        ("OSBP also ranks unknown images better", "auroc"),
    ]:
        difference = paired(bce, baseline, measure)
        yield Claim(text, f"{measure} of bce, minus source only", difference, +1, accuracy=True)
    for text, measure in [
        ("Symmetric KL beats bce, at λ₁ = 1", "os"),
        ("Symmetric KL beats bce by hos, at λ₁ = 1", "hos"),
    ]:
        difference = paired(symmetric, bce, measure)
        yield Claim(text, f"{measure} of symmetric KL, minus bce", difference, +1, accuracy=True)


def _osda_sensitivity() -> Iterator[Claim]:
    differences = at_each_weight("os")
    yield Claim(
        "Symmetric KL beats bce, with λ₁ left open",
        "os of symmetric KL, minus bce, each at its chosen λ₁",
        differences["chosen λ₁"], +1, accuracy=True,
        depends_on_weight=len({difference.mean > 0 for difference in differences.values()}) > 1,
    )  # fmt: skip


MNIST = {
    "softmax": _softmax,
    "center_loss": _center_loss,
    "center_lambda": _center_lambda,
    "triplet": _triplet,
}
OFFICE = {"osda": _osda, "osda_sensitivity": _osda_sensitivity}


def table(*chapters: str, study: str = "lenets") -> pd.DataFrame:
    """The claims of these chapters, or of all.

    MNIST claims rest on `study`, but for those marked †, which have small-network studies.
    """
    return pd.DataFrame(
        {"claim": claim.text, "verdict": claim.verdict(), "measured": claim.measured()}
        for chapter in chapters or [*MNIST, *OFFICE]
        for claim in (MNIST[chapter](study) if chapter in MNIST else OFFICE[chapter]())
    )
