"""What the face papers' losses are for: telling apart classes that training never saw."""

from collections.abc import Iterator

from lossbook.evidence import records
from lossbook.evidence.claims.claim import Claim
from lossbook.stats import Interval, paired, where

LENGTHS = {"unseen_short": "short", "unseen_long": "long"}


def against_softmax(study: str, loss: str, measure: str) -> Interval:
    """The loss's measure minus softmax's, seed by seed."""
    runs = records.table(study)
    return paired(where(runs, loss=loss), where(runs, loss="softmax"), measure)


def every() -> Iterator[Claim]:
    for loss in ("center", "triplet"):
        for study, length in LENGTHS.items():
            yield Claim(
                f"{loss.capitalize()} loss beats softmax on unseen classes, after {length} training",
                "one-shot error, minus softmax's",
                against_softmax(study, loss, "one_shot_error"), -1, accuracy=True,
            )  # fmt: skip
