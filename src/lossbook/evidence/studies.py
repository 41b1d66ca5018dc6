"""The runs of every recorded study, quickest studies first."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any, get_args

from lossbook.config import LENETS_PLANE_LR, MnistConfig, OsdaConfig
from lossbook.core.fields import Variant
from lossbook.osda.office31 import SPLITS, TASKS, development_split

LAMS = (0, 0.001, 0.01, 0.1, 1)
LAMBDA1S = (0.25, 0.5, 1, 2, 4)
BOUNDARY_LOSSES = ("bce", "symmetric_kl")
Settings = dict[str, Any]

# The five methods of every Office-31 table: the baseline, the two losses and their controls.
METHODS: dict[str, Settings] = {
    "source_only": {"loss": "source_only"},
    "bce": {"loss": "bce", "lambda1": 1},
    "symmetric_kl": {"loss": "symmetric_kl", "lambda1": 1},
    "bce, λ₁ = 2": {"loss": "bce", "lambda1": 2},
    "symmetric_kl, λ₁ = 0.5": {"loss": "symmetric_kl", "lambda1": 0.5},
}
CELLS = [
    ("vgg16", "caltech"), ("vgg16", "twenty"), ("dinov2", "caltech"),
    *(("resnet50", split) for split in SPLITS),
]  # fmt: skip


# The `hos` that the recipe set out to reach.
RECIPE_TARGETS = {
    ("dinov2", "caltech_all"): 97.5,
    ("dinov2", "twenty"): 94,
    ("resnet50", "twenty"): 88,
    ("dinov2", "caltech"): 97,
    ("dinov2", "alphabetical"): 93,
}


def _grid(**axes: Sequence[Any]) -> list[Settings]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _mnist(variants: Iterable[Settings], seeds: int = 3, **shared: Any) -> list[MnistConfig]:
    return [MnistConfig(**shared, **v, seed=seed) for v in variants for seed in range(seeds)]


def _office(variants: Iterable[Settings], seeds: int, **shared: Any) -> list[OsdaConfig]:
    runs = product(variants, TASKS, range(seeds))
    return [OsdaConfig(**{"steps": 3000} | shared | v, task=t, seed=seed) for v, t, seed in runs]


def _cell(backbone: str, split: str) -> Callable[[], list[OsdaConfig]]:
    return lambda: _office(METHODS.values(), 10, backbone=backbone, split=split)


def _development(
    variants: list[Settings], numbers: Iterable[int] = range(100, 106)
) -> list[Settings]:
    """The recipe's settings were chosen on splits 0 to 15, so the default ones are new to it."""
    return [variant | development_split(number) for number in numbers for variant in variants]


_RIVALS = _grid(loss=["bce", "recipe"])
_ABLATION = [{"loss": "bce"}, *_grid(loss=["recipe"], variant=get_args(Variant))]
_CENTER = _grid(loss=["center"], lam=LAMS)
_TRIPLET = _grid(loss=["triplet"], normalize=[True, False])
_LENETS = [*_CENTER, _TRIPLET[0], _TRIPLET[1] | {"lr": LENETS_PLANE_LR}]
_AUTHORS: Settings = {"network": "lenets++", "schedule": "authors"}
_WEIGHTS = _grid(loss=BOUNDARY_LOSSES, lambda1=LAMBDA1S)

STUDIES: dict[str, Callable[[], Sequence[MnistConfig] | Sequence[OsdaConfig]]] = {
    "small": lambda: _mnist(_CENTER + _TRIPLET),
    "center_only": lambda: _mnist([{"loss": "center_only"}]),
    "center_alpha": lambda: _mnist(
        _grid(alpha=[0.05, 0.5, 1], label_noise=[0, 0.05, 0.2]), loss="center"
    ),
    "triplet_mining": lambda: _mnist(
        _grid(margin=[0.05, 0.2, 0.8]) + _grid(mining=["all", "hardest"]), loss="triplet"
    ),
    "center_long": lambda: _mnist(_CENTER, epochs=12),
    "osda_lambda1": lambda: _office(_WEIGHTS, 5),
    "osda_development": lambda: _office(_development(_WEIGHTS, range(3)), 1),
    "osda_t": lambda: _office(_grid(loss=BOUNDARY_LOSSES, t=[0.1, 0.3, 0.5, 0.7, 0.9]), 5),
    "osda_unknown_share": lambda: _office(
        _grid(loss=BOUNDARY_LOSSES, unknown_share=[0.1, 0.3, 0.5, 0.7]), 5
    ),
    "recipe_ablation": lambda: _office(_development(_ABLATION), 5, backbone="dinov2", steps=1000),
    "recipe_no_unknown": lambda: _office(
        [split | {"unknown": []} for split in _development(_RIVALS)],
        3,
        backbone="dinov2",
        steps=1000,
    ),
    "recipe_published": lambda: _office(
        [r | {"backbone": b, "split": s} for b, s in RECIPE_TARGETS for r in _RIVALS], 5, steps=1000
    ),
    **{f"osda_{backbone}_{split}": _cell(backbone, split) for backbone, split in CELLS},
    "lenets": lambda: _mnist(_LENETS, network="lenets++"),
    "lenets_authors": lambda: _mnist(_grid(loss=["center"], lam=[0, 0.01]), 1, **_AUTHORS),
}
# A GPU affords more. Each of these holds all the runs of the study above.
ON_A_GPU = STUDIES | {
    "lenets": lambda: _mnist(_LENETS, 5, network="lenets++"),
    "lenets_authors": lambda: _mnist(_CENTER, 3, **_AUTHORS),
}
