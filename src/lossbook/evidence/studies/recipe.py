"""The studies of the recipe."""

from typing import get_args

from lossbook.evidence.grids import grid
from lossbook.evidence.studies.office import on_development_splits, on_office
from lossbook.osda.config import Mix, Variant

# The `hos` that the recipe set out to reach.
RECIPE_TARGETS = {
    ("dinov2", "caltech_all"): 97.5,
    ("dinov2", "twenty"): 94,
    ("resnet50", "twenty"): 88,
    ("dinov2", "caltech"): 97,
    ("dinov2", "alphabetical"): 93,
}
NEW_SPLITS = range(100, 106)  # The recipe's settings were chosen on splits 0 to 15.
RIVALS = grid(loss=["bce", "recipe"])
ABLATION = [{"loss": "bce"}, *grid(loss=["recipe"], variant=get_args(Variant))]

KNOWN_COUNTS = (2, 5, 10, 20)
MIXES = grid(mix=get_args(Mix), random_known=KNOWN_COUNTS)

STUDIES = {
    "recipe_mixes_bce": lambda: on_office(MIXES, 1, backbone="dinov2", loss="bce"),
    "recipe_ablation": lambda: on_office(
        on_development_splits(ABLATION, NEW_SPLITS), 5, backbone="dinov2", steps=1000
    ),
    "recipe_no_unknown": lambda: on_office(
        [split | {"unknown": []} for split in on_development_splits(RIVALS, NEW_SPLITS)],
        3,
        backbone="dinov2",
        steps=1000,
    ),
    "recipe_published": lambda: on_office(
        [r | {"backbone": b, "split": s} for b, s in RECIPE_TARGETS for r in RIVALS], 5, steps=1000
    ),
}
