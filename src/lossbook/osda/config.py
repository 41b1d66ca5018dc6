"""The settings of one run of open-set adaptation."""

import copy
import random
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator
from torch import Tensor, nn

from lossbook import losses
from lossbook.core import config, fields, runner
from lossbook.core.errors import InputError, check_names
from lossbook.osda import data, office31
from lossbook.osda.labeller import Variant

BoundaryLoss = Callable[[Tensor, float], Tensor]  # z and t to one loss for each z
BOUNDARY_LOSSES = {"bce": losses.bce, "symmetric_kl": losses.symmetric_kl}
SOURCE_ONLY = "source_only"
Classes = fields.Maybe[fields.Items[Annotated[str, Field(coerce_numbers_to_str=True)]]]


class MethodConfig(config.Config):
    """A way to adapt: a boundary loss with its boundary and weight, or a method that has none.

    `loss` is a name, or a function `(z, t)` that gives one loss for each z. The function's further
    arguments are settings, given like any other.
    """

    LOSSES = BOUNDARY_LOSSES | {SOURCE_ONLY: None}

    loss: Any = "bce"
    t: fields.Boundary = 0.5
    lambda1: fields.Weight = 1.0

    def unused(self) -> set[str]:
        return {"t", "lambda1"} if self.find_loss(self.loss) is None else set()

    def boundary_loss(self, net: nn.Module | None = None) -> BoundaryLoss | None:
        """The loss for one run of `net`, with its settings. None for a method that has none."""
        function, settings = self.find_loss(self.loss), self.loss_values()
        if function is None:
            return None
        if self.cacheable:
            return lambda z, t: function(z, t, **settings)
        if isinstance(function, nn.Module):
            function = copy.deepcopy(function)  # So that no run inherits another's buffers.

        def checked(z: Tensor, t: float) -> Tensor:
            values = function(z.flatten(), t, **settings)
            if getattr(values, "shape", None) != (z.numel(),):
                raise InputError(
                    f"{self.loss_name} must return one loss for each z, not their mean"
                )
            try:
                runner.check_all_trained(values, net.parameters() if net else [])
            except InputError:
                raise InputError(
                    f"{self.loss_name} uses a weight that gets a gradient, but only the generator "
                    "and the classifier are trained. Call requires_grad_(False) on that weight, "
                    "or make it a plain number among the loss's arguments."
                ) from None
            return values.view_as(z)

        return checked


class Config(MethodConfig):
    """One run, on Office-31 or on the file `features`. `known` and `unknown` replace `split`.

    `random_known` replaces it too: so many classes are drawn by seed and task, and the rest are
    unknown. `unknown_share` thins the target at random until that share of its images is unknown,
    and `mix` until it has one of seven named mixes.
    The loss `recipe` is the labeller. `variant` leaves out one of its steps, or is its baseline.
    """

    LOSSES = MethodConfig.LOSSES | {"recipe": None}

    task: str = "A-W"
    backbone: Literal["vgg16", "resnet50", "dinov2"] = "vgg16"
    features: fields.Maybe[fields.File] = None
    split: Literal["caltech", "caltech_all", "alphabetical", "twenty"] = "caltech"
    known: Classes = None
    unknown: Classes = None
    random_known: fields.Maybe[fields.Count] = None
    mix: fields.Maybe[data.Mix] = None
    unknown_share: fields.Maybe[fields.Share] = None
    steps: fields.Count = 1000
    variant: Variant = "full"
    seed: fields.Seed = 0
    device: fields.Device = "auto"

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        names = data.catalogue(self.origin).classes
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
        data.catalogue(self.origin).domains_of(self.task)
        if not unknown and self.unknown_share:
            raise ValueError("unknown_share above 0 needs at least one unknown class")
        return self

    @property
    def origin(self) -> str | Path:
        """Where the features come from: a file, or the name of one of Office-31's backbones."""
        return self.features or self.backbone

    @property
    def classes(self) -> tuple[list[str], list[str]]:
        """The known and the unknown class names."""
        if self.random_known is None:
            return office31.class_lists(self.split, self.known, self.unknown)
        names = list(data.catalogue(self.origin).classes)
        random.Random(f"{self.random_known} {self.domains} {self.seed}").shuffle(names)
        known, unknown = names[: self.random_known], names[self.random_known :]
        return office31.class_lists(self.split, known, unknown)

    @property
    def domains(self) -> tuple[str, str]:
        """The names of the source and the target."""
        return data.catalogue(self.origin).domains_of(self.task)

    def unused(self) -> set[str]:
        unused = super().unused() | {"steps" if self.loss == "recipe" else "variant"}
        if self.known or self.random_known:
            unused.add("split")
        if self.features:
            unused.add("backbone")
        return unused

    def effective(self) -> dict[str, Any]:
        return super().effective() | ({} if self.known is None else {"split": "custom"})
