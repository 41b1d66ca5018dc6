"""What the face papers' losses are for: telling apart classes that training never saw."""

from collections.abc import Iterator

from lossbook.evidence import records
from lossbook.evidence.claims.claim import Claim, Comparison, compare
from lossbook.stats import where

LENGTHS = {"unseen_short": "short training", "unseen_long": "longer training"}


def against_softmax(study: str, loss: str, measure: str) -> Comparison:
    runs = records.table(study)
    return compare(where(runs, loss=loss), where(runs, loss="softmax"), measure)


def every() -> Iterator[Claim]:
    for loss in ("center", "triplet"):
        for study, length in LENGTHS.items():
            yield Claim(
                f"{loss.capitalize()} loss beats softmax on unseen classes, after {length}",
                "It mismatches {first}% of the new characters, and softmax {second}%",
                against_softmax(study, loss, "one_shot_error"),
                sign=-1,
                accuracy=True,
            )
