"""From folders of images to labels: fit a model once, and label with it later."""

import dataclasses
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from PIL import Image
from pydantic import model_validator

from lossbook import osda
from lossbook.core import fields
from lossbook.core.errors import InputError, check_names
from lossbook.images import domains, review
from lossbook.images.domains import UNKNOWN, Domains
from lossbook.images.embed import BACKBONES, embed
from lossbook.osda.config import BOUNDARY_LOSSES, MethodConfig
from lossbook.osda.model import FittedRun, Model
from lossbook.runs import Run


class Config(MethodConfig):
    """The settings of `your_images`, and of the functions below."""

    LOSSES = BOUNDARY_LOSSES | {"recipe": None}

    loss: Any = "recipe"
    source: fields.Maybe[fields.Folder] = None
    target: fields.Maybe[fields.Folder] = None
    model: fields.Maybe[fields.File] = None
    corrections: fields.Maybe[fields.File] = None
    threshold: fields.Maybe[fields.Rate] = None
    backbone: fields.Maybe[Literal["vgg16", "resnet50", "dinov2", "pixels"]] = None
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


def fit(source: Path | str, target: Path | str, **settings: object) -> Model:
    """A model of the class folders in `source`, adapted to the images in `target`.

    `settings` are parameters of `your_images`, such as `corrections`, `threshold` and `backbone`.
    """
    config = Config(source=source, target=target, **settings)
    data = domains.read(fields.path(source), fields.path(target))
    if config.corrections:
        data = review.read(config.corrections, data)
    return adapt(data, config).model


def label(model: Model, target: Path | str, **settings: object) -> pd.DataFrame:
    """The `predictions` for each image in `target`, with `settings` as above."""
    return predictions(*_labelled(model, target, Config(**settings)))


def to_review(model: Model, target: Path | str, **settings: object) -> pd.DataFrame:
    """The table of review.csv, for the images in `target`."""
    return review.table(*_labelled(model, target, Config(**settings)))


def _labelled(model: Model, target: Path | str, config: Config) -> tuple[Run, Domains]:
    folder = fields.path(target)
    if not folder.is_dir():
        raise InputError(f"The target {folder} is not a folder")
    data = domains.read_target(folder, model.classes)
    if config.corrections:
        data = review.read(config.corrections, data)
    return apply(model, data, config), data


def adapt(data: Domains, config: Config, features: np.ndarray | None = None) -> FittedRun:
    """Embed both domains, unless their `features` are given, and fit a model to them."""
    backbone, probe = config.backbone or "dinov2", np.empty(0)
    if features is None:
        features = embed(data.source + data.target, backbone, config.device, config.weights)
        probe = _probe(backbone, config)
    folders_only = Config.model_fields.keys() - osda.Config.model_fields.keys() | {"backbone"}
    method = osda.Config(**{name: value for name, value in config if name not in folders_only})
    labels = np.array(data.classes)[data.source_labels]
    run = osda.train_on(
        features, labels, data.true_labels(), method, backbone, data.corrections, config.threshold
    )
    model = dataclasses.replace(run.model, probe=probe)
    return dataclasses.replace(run, model=model).described(backbone=backbone)


def apply(model: Model, data: Domains, config: Config) -> FittedRun:
    """Embed the target as the model's own images were, and label it."""
    model.check_backbone(config.backbone)
    check_names([model.backbone], BACKBONES, "backbone in the model:")
    if model.probe.size and not _alike(model.probe, _probe(model.backbone, config)):
        raise InputError(
            f"The model was fitted with other weights of {model.backbone}. Give `weights` as it "
            "was given then."
        )
    features = embed(data.target, model.backbone, config.device, config.weights)
    model = model.corrected(features, data.corrections)
    if config.threshold is not None:
        model = dataclasses.replace(model, threshold=config.threshold)
    run = model.label(features, data.true_labels()).measured(config.measures)
    return FittedRun(run.settings, run.arrays, model=model)


def _probe(backbone: str, config: Config) -> np.ndarray:
    """The features of a fixed picture. The same weights give the same, from a file or the hub."""
    picture = Image.effect_mandelbrot((256, 256), (-2, -1.5, 1, 1.5), 100)
    with TemporaryDirectory() as folder:
        path = Path(folder, "probe.png")
        picture.save(path)
        return embed([path], backbone, config.device, config.weights)[0].astype(np.float32)


def _alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Equal, but for the rounding of another device or precision."""
    if first.shape != second.shape:
        return False
    return bool(np.linalg.norm(first - second) <= 0.1 * np.linalg.norm(first))


def predictions(run: Run, data: Domains) -> pd.DataFrame:
    """A row for each target image. `nearest_class` is its label, or would be if it were known."""
    if run.status == "diverged":
        raise InputError("The run diverged, so there are no predictions. Try another loss.")
    labels = np.array([*data.classes, UNKNOWN])
    columns = {
        "path": data.names(),
        "label": labels[run["predictions"][-1]],
        "p_unknown": run["p_unknown"],
        "nearest_class": labels[run["nearest_class"]],
        "runner_up": labels[run["runner_up"]],
    }
    return pd.DataFrame(columns)
