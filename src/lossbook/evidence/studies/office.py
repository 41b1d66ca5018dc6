"""The studies of the boundary losses on Office-31."""

from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

from lossbook import osda
from lossbook.evidence.grids import Settings, grid
from lossbook.osda.office31 import SPLITS, TASKS, development_split

STEPS = 3000
LAMBDA1S = (0.25, 0.5, 1, 2, 4)
BOUNDARY_LOSSES = ("bce", "symmetric_kl")
WEIGHTS = grid(loss=BOUNDARY_LOSSES, lambda1=LAMBDA1S)

# The five methods of every table: the baseline, the two losses and their controls.
METHODS: dict[str, Settings] = {
    "source_only": {"loss": "source_only"},
    "bce": {"loss": "bce", "lambda1": 1},
    "symmetric_kl": {"loss": "symmetric_kl", "lambda1": 1},
    "bce, λ₁ = 2": {"loss": "bce", "lambda1": 2},
    "symmetric_kl, λ₁ = 0.5": {"loss": "symmetric_kl", "lambda1": 0.5},
}
CELLS = [
    ("vgg16", "caltech"),
    ("vgg16", "twenty"),
    ("dinov2", "caltech"),
    *(("resnet50", split) for split in SPLITS),
]


def on_office(variants: Iterable[Settings], seeds: int, **shared: Any) -> list[osda.Config]:
    """Each variant on the six tasks."""
    shared = {"steps": STEPS} | shared
    runs = product(variants, TASKS, range(seeds))
    return [osda.Config(**shared | variant, task=task, seed=seed) for variant, task, seed in runs]


def on_development_splits(variants: list[Settings], numbers: Iterable[int]) -> list[Settings]:
    return [variant | development_split(number) for number in numbers for variant in variants]


def cell_study(backbone: str, split: str) -> str:
    return f"osda_{backbone}_{split}"


def _cell(backbone: str, split: str) -> Callable[[], list[osda.Config]]:
    return lambda: on_office(METHODS.values(), 10, backbone=backbone, split=split)


STUDIES = {
    "osda_lambda1": lambda: on_office(WEIGHTS, 5),
    "osda_development": lambda: on_office(on_development_splits(WEIGHTS, range(3)), 1),
    "osda_t": lambda: on_office(grid(loss=BOUNDARY_LOSSES, t=[0.1, 0.3, 0.5, 0.7, 0.9]), 5),
    "osda_unknown_share": lambda: on_office(
        grid(loss=BOUNDARY_LOSSES, unknown_share=[0.1, 0.3, 0.5, 0.7]), 5
    ),
    "osda_long": lambda: on_office(grid(loss=["source_only", *BOUNDARY_LOSSES]), 5, steps=20_000),
    **{cell_study(*cell): _cell(*cell) for cell in CELLS},
}
SAMPLE = [
    ("osda_vgg16_caltech", METHODS[name] | {"task": "A-W"})
    for name in ("source_only", *BOUNDARY_LOSSES)
]
