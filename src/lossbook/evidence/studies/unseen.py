"""The studies of the feature losses on characters that training never saw."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

from lossbook.evidence.grids import Settings, grid
from lossbook.mnist import unseen

LOSSES = ["softmax", "center", "triplet", "cosface", "arcface"]
LONG = 1200  # Steps: three times the default.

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


def on_omniglot(
    variants: Iterable[Settings], seeds: Sequence[int], **shared: Any
) -> list[unseen.Config]:
    runs = product(variants, seeds)
    return [unseen.Config(**shared, **variant, seed=seed) for variant, seed in runs]


STUDIES = {
    "unseen_tuning": lambda: on_omniglot(TRIALS, [TUNING_SEED], distance="euclidean", holdout=True),
    "unseen_short": lambda: on_omniglot(grid(loss=LOSSES), range(5)),
    "unseen_long": lambda: on_omniglot(grid(loss=LOSSES), range(5), steps=LONG),
    "unseen_lambda": lambda: on_omniglot(grid(lam=[0, 0.1, 1]), range(3), loss="center"),
    "unseen_width": lambda: on_omniglot(grid(width=[2, 8]), range(3), loss="center"),
}
SAMPLE = [("unseen_short", {"loss": "center"})]
