"""From folders of images to labels: fit a model once, and label with it later."""

import dataclasses
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image

from lossbook import osda
from lossbook.core import fields
from lossbook.core.errors import InputError, check_names
from lossbook.images import backbones, domains, predictions
from lossbook.images.config import Config
from lossbook.images.domains import Domains
from lossbook.images.embed import embed
from lossbook.osda.model import FittedRun, Model
from lossbook.runs import Run


def fit(source: Path | str, target: Path | str, **settings: object) -> Model:
    """A model of the class folders in `source`, adapted to the images in `target`.

    `settings` are parameters of `your_images`, such as `backbone`, `weights` and `device`.
    """
    config = Config(**{"loss": "recipe"} | settings, source=source, target=target)
    return adapt(domains.read(fields.path(source), fields.path(target)), config).model


def label(model: Model, target: Path | str, **settings: object) -> pd.DataFrame:
    """The `path`, `label` and `p_unknown` of each image in `target`, with `settings` as above."""
    config = Config(**settings)
    folder = fields.path(target)
    if not folder.is_dir():
        raise InputError(f"The target {folder} is not a folder")
    data = domains.read_target(folder, model.classes)
    return predictions.table(apply(model, data, config), data, folder)


def adapt(data: Domains, config: Config) -> FittedRun:
    """Embed both domains, and fit a model to them."""
    backbone = config.backbone or ("dinov2" if config.source else "pixels")
    features = embed(data.source + data.target, backbone, config.device, config.weights)
    folders_only = ("source", "target", "model", "backbone", "weights")
    method = osda.Config(**{name: value for name, value in config if name not in folders_only})
    run = osda.train_on(features, data.source_labels, data.target_labels, method, backbone)
    model = dataclasses.replace(run.model, classes=data.classes, probe=_probe(backbone, config))
    arrays = run.arrays | {"classes": np.array(data.classes)}
    return dataclasses.replace(run, arrays=arrays, model=model).described(backbone=backbone)


def apply(model: Model, data: Domains, config: Config) -> Run:
    """Embed the target as the model's own images were, and label it."""
    model.check_backbone(config.backbone)
    check_names([model.backbone], [*backbones.TIMM_MODELS, "pixels"], "backbone in the model:")
    if model.probe.size and not _alike(model.probe, _probe(model.backbone, config)):
        raise InputError(
            f"The model was fitted with other weights of {model.backbone}. Give `weights` as it "
            "was given then."
        )
    features = embed(data.target, model.backbone, config.device, config.weights)
    if data.target_labels is None:
        return model.label(features)
    return model.label(features, np.array([*model.classes, domains.UNKNOWN])[data.target_labels])


def _probe(backbone: str, config: Config) -> np.ndarray:
    """The features of a fixed picture. The same weights give the same, from a file or the hub."""
    picture = Image.effect_mandelbrot((256, 256), (-2, -1.5, 1, 1.5), 100)
    with TemporaryDirectory() as folder:
        path = Path(folder, "probe.png")
        picture.save(path)
        return embed([path], backbone, config.device, config.weights)[0].astype(np.float32)


def _alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Equal, but for the rounding of another device."""
    if first.shape != second.shape:
        return False
    return bool(np.linalg.norm(first - second) <= 0.1 * np.linalg.norm(first))
