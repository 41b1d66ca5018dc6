"""The settings of one run of open-set adaptation on frozen features."""

import random
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from lossbook.core import fields
from lossbook.core.errors import check_names
from lossbook.osda import office31
from lossbook.osda.catalogue import OFFICE31, Catalogue, catalogue
from lossbook.osda.method_config import SOURCE_ONLY, MethodConfig

Variant = Literal[
    "full", "not_centred", "not_compact", "not_smoothed", "not_self_trained", "cosine",
]  # fmt: skip
Mix = Literal[
    "nothing unknown", "5% unknown", "half unknown", "95% unknown", "nothing known",
    "one known class", "five and five",
]  # fmt: skip
Classes = fields.Maybe[fields.Items[Annotated[str, Field(coerce_numbers_to_str=True)]]]


class Config(MethodConfig):
    """One run, on Office-31 or on the file `features`. `known` and `unknown` replace `split`.

    `random_known` replaces it too: so many classes are drawn by seed and task, and the rest are
    unknown. `unknown_share` thins the target at random until that share of its images is unknown,
    and `mix` until it has one of seven named mixes.
    `variant` leaves a step out of the recipe, or is its baseline, `cosine`.
    """

    OTHER_METHODS = (SOURCE_ONLY, "recipe")

    task: str = "A-W"
    backbone: Literal["vgg16", "resnet50", "dinov2"] = "vgg16"
    features: fields.Maybe[fields.File] = None
    split: Literal["caltech", "caltech_all", "alphabetical", "twenty"] = "caltech"
    known: Classes = None
    unknown: Classes = None
    random_known: fields.Maybe[fields.Count] = None
    mix: fields.Maybe[Mix] = None
    unknown_share: fields.Maybe[fields.Share] = None
    steps: fields.Count = 1000
    variant: Variant = "full"
    seed: fields.Seed = 0
    device: fields.Device = "auto"

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        names = self._catalogue().classes
        if self.random_known and (self.known, self.unknown) != (None, None):
            raise ValueError("Give random_known, or known and unknown, but not both")
        if self.random_known and self.random_known > len(names):
            raise ValueError(f"random_known is more than the {len(names)} classes")
        known, unknown = self.classes
        if self.known is None and not set(known + unknown) <= set(names):
            raise ValueError(
                f"With these features, give known and unknown from: {', '.join(names)}"
            )
        check_names(known, names, "class in known:")
        check_names(unknown, names, "class in unknown:")
        self._catalogue().domains_of(self.task)
        if not unknown and self.unknown_share:
            raise ValueError("unknown_share above 0 needs at least one unknown class")
        return self

    def _catalogue(self) -> Catalogue:
        return catalogue(self.features) if self.features else OFFICE31

    @property
    def classes(self) -> tuple[list[str], list[str]]:
        """The known and the unknown class names."""
        if self.random_known is None:
            return office31.class_lists(self.split, self.known, self.unknown)
        names = list(self._catalogue().classes)
        random.Random(f"{self.random_known} {self.domains} {self.seed}").shuffle(names)
        known, unknown = names[: self.random_known], names[self.random_known :]
        return office31.class_lists(self.split, known, unknown)

    @property
    def domains(self) -> tuple[str, str]:
        """The names of the source and the target."""
        return self._catalogue().domains_of(self.task)

    def unused(self) -> set[str]:
        unused = super().unused() | {"steps" if self.loss == "recipe" else "variant"}
        if self.known or self.random_known:
            unused.add("split")
        if self.features:
            unused.add("backbone")
        return unused

    def effective(self) -> dict[str, Any]:
        return super().effective() | ({} if self.known is None else {"split": "custom"})
