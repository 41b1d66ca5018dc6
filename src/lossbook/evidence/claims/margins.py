"""The claims about CosFace and ArcFace: the default margin against none, on the small network."""

from collections.abc import Iterator

from lossbook.evidence import records
from lossbook.evidence.claims.claim import Claim
from lossbook.stats import paired, where

NAMES = {"cosface": "CosFace", "arcface": "ArcFace"}


def cosface_and_arcface() -> Iterator[Claim]:
    runs = records.table("margins")
    for loss, name in NAMES.items():
        margin, none = where(runs, loss=loss, margin=0.1), where(runs, loss=loss, margin=0)
        yield Claim(
            f"{name}'s margin makes the classes more compact",
            "within / between at m = 0.1, minus at m = 0",
            paired(margin, none, "within_between"), -1,
        )  # fmt: skip
        yield Claim(
            f"{name}'s margin tells the classes apart better",
            "accuracy at m = 0.1, minus at m = 0",
            paired(margin, none, "accuracy"), +1, accuracy=True,
        )  # fmt: skip
