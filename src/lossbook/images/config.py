"""The settings for labelling a user's own folders of images."""

from typing import Literal, Self

from pydantic import model_validator

from lossbook.core import fields
from lossbook.osda.config import BOUNDARY_LOSSES, MethodConfig

Backbone = Literal["vgg16", "resnet50", "dinov2", "pixels"]


class Config(MethodConfig):
    LOSSES = BOUNDARY_LOSSES | {"recipe": None}

    source: fields.Maybe[fields.Folder] = None
    target: fields.Maybe[fields.Folder] = None
    model: fields.Maybe[fields.File] = None
    backbone: fields.Maybe[Backbone] = None
    weights: fields.Maybe[fields.File] = None
    steps: fields.Count = 1000
    seed: fields.Seed = 0
    device: fields.Device = "auto"

    @model_validator(mode="after")
    def _check_folders(self) -> Self:
        if self.model and (self.source or not self.target):
            raise ValueError("model takes the place of source: give it a target, and no source")
        if not self.model and (self.source is None) != (self.target is None):
            raise ValueError("source and target go together: give both folders, or neither")
        return self

    def unused(self) -> set[str]:
        if self.model:
            return {"loss", "t", "lambda1", "steps", "seed"}
        return super().unused() | ({"steps"} if self.loss == "recipe" else set())
