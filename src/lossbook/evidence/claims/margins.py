"""The claims about CosFace and ArcFace: the default margin against none, on the small network."""

from collections.abc import Iterator

from lossbook.evidence import records
from lossbook.evidence.claims.claim import Claim, compare
from lossbook.stats import where

NAMES = {"cosface": "CosFace", "arcface": "ArcFace"}


def cosface_and_arcface() -> Iterator[Claim]:
    runs = records.table("margins")
    for loss, name in NAMES.items():
        margin, none = where(runs, loss=loss, margin=0.1), where(runs, loss=loss, margin=0)
        yield Claim(
            f"{name}'s margin makes the classes more compact",
            "Spread inside classes over spread between them is {first} with a margin of 0.1, "
            "and {second} with none",
            compare(margin, none, "within_between"),
            sign=-1,
        )
        yield Claim(
            f"{name}'s margin tells the classes apart better",
            "It gets {first}% right with a margin of 0.1, and {second}% with none",
            compare(margin, none, "accuracy"),
            sign=+1,
            accuracy=True,
        )
