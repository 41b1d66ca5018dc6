"""The studies of the recipe. It has no random step: a seed only draws classes and images."""

from typing import get_args

from lossbook.evidence.grids import grid
from lossbook.evidence.studies.office import CELLS, on_office
from lossbook.osda.data import Mix
from lossbook.osda.labeller import Variant

KNOWN_COUNTS = (2, 5, 10, 20)
MIXES = grid(mix=get_args(Mix), random_known=KNOWN_COUNTS)
PUBLISHED = [
    *(("dinov2", split) for split in ("caltech_all", "twenty", "caltech", "alphabetical")),
    ("resnet50", "twenty"),
]
RECIPE = {"loss": "recipe", "backbone": "dinov2"}


def _on_cells(cells: list[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"backbone": backbone, "split": split} for backbone, split in cells]


STUDIES = {
    "recipe_mixes": lambda: on_office(
        [mix | {"variant": variant} for variant in ("full", "cosine") for mix in MIXES],
        5,
        **RECIPE,
    ),
    "recipe_mixes_bce": lambda: on_office(MIXES, 1, backbone="dinov2", loss="bce"),
    "recipe_ablation": lambda: on_office(
        grid(variant=get_args(Variant)), 5, random_known=10, mix="half unknown", **RECIPE
    ),
    "recipe_no_unknown": lambda: on_office(
        grid(variant=["full", "cosine"]), 20, random_known=2, mix="nothing unknown", **RECIPE
    ),
    "recipe_published": lambda: on_office(_on_cells(PUBLISHED), 1, loss="recipe"),
    # The studies of the boundary losses hold the other cells.
    "recipe_published_bce": lambda: on_office(
        _on_cells([cell for cell in PUBLISHED if cell not in CELLS]), 3, loss="bce"
    ),
}
