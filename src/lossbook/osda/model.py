"""A fitted model, which labels new images without the source, and its file."""

import dataclasses
import io
import zipfile
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from lossbook.core import files, runner
from lossbook.core.cache import Arrays
from lossbook.core.cores import cores
from lossbook.core.errors import InputError
from lossbook.core.runner import Tick
from lossbook.osda import labeller, train
from lossbook.osda.config import SOURCE_ONLY, Config
from lossbook.osda.data import Problem, as_matrix
from lossbook.osda.labeller import Labeller
from lossbook.osda.scores import label_numbers, score, source_classes
from lossbook.osda.train import Networks, as_output, as_run
from lossbook.runs import Run

FORMAT = 1
PREFIX = "state."
# What reading and trying a damaged file, or some other file, can raise.
DAMAGE = (*files.UNREADABLE, LookupError, TypeError, RuntimeError)


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Model:
    """Labels each image on its own: its label does not depend on those given with it."""

    loss: str
    backbone: str
    classes: list[str]
    width: int  # Of the features.
    state: dict[str, Tensor]  # The recipe's `Labeller`, or the networks' weights.
    # The features of a fixed picture, by which the backbone's weights are recognised. Or empty.
    probe: np.ndarray = dataclasses.field(default_factory=lambda: np.empty(0))

    def __repr__(self) -> str:
        return f"Model({self.loss} on {self.backbone}, {self.classes})"

    def label(
        self, features: np.ndarray, labels: np.ndarray | None = None, backbone: str | None = None
    ) -> Run:
        """A run for features (N, D). `run["predictions"][-1]` indexes `classes`, and K is unknown.

        `labels` only score, as in `train_on`. Name the features' `backbone` to have it checked.
        """
        self.check_backbone(backbone)
        rows = as_matrix(features, "The features")
        if rows.shape[1] != self.width:
            raise InputError(
                f"The model takes features of {self.backbone}, {self.width} wide, "
                f"and these are {rows.shape[1]} wide"
            )
        numbers = label_numbers(labels, self.classes, len(rows))
        arrays = score(as_output(*self._decide(rows)), numbers, len(self.classes))
        settings = {"loss": self.loss, "seed": 0, "backbone": self.backbone}
        return Run(settings, arrays | {"classes": np.array(self.classes)})

    def check_backbone(self, backbone: str | None) -> None:
        if backbone not in (None, self.backbone):
            raise InputError(
                f"The model was fitted with the backbone {self.backbone}, not {backbone}"
            )

    @torch.no_grad()
    def _decide(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        if self.loss == "recipe":
            return Labeller(**self.state).decide(rows)
        net = Networks(self.width, len(self.classes), [torch.Generator()]).eval()
        net.load_state_dict(self.state)
        return train.decide(net.C(net.G(rows[None]))[0], self.loss == SOURCE_ONLY)

    def to_bytes(self) -> bytes:
        """An npz of plain arrays, with no pickle."""
        about = {name: value for name, value in vars(self).items() if name != "state"}
        state = {PREFIX + name: value.numpy() for name, value in self.state.items()}
        return files.npz_bytes({"format": FORMAT, **about, **state})

    def save(self, path: Path | str) -> None:
        files.write(Path(path), self.to_bytes())

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """The model in a file. One that is damaged, or is no model, is refused."""
        try:
            stored = _read(Path(path))
            if stored["format"] <= FORMAT:
                return cls._from_arrays(stored)
        except DAMAGE as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
            raise InputError(f"{path} is not a saved model, or is damaged: {cause}") from None
        raise InputError(f"{path} was written by a later lossbook: upgrade to open it")

    @classmethod
    def _from_arrays(cls, stored: Arrays) -> Self:
        state = {
            name.removeprefix(PREFIX): torch.from_numpy(value)
            for name, value in stored.items()
            if name.startswith(PREFIX)
        }
        classes = [str(name) for name in stored["classes"]]
        loss, backbone = str(stored["loss"]), str(stored["backbone"])
        model = cls(loss, backbone, classes, int(stored["width"]), state, stored["probe"])
        if not all(value.isfinite().all() for value in state.values()):
            raise ValueError("it holds values that are not finite")
        if loss == "recipe" and not len(state["bars"]) == len(state["directions"]) == len(classes):
            raise ValueError("it does not have one name for each class")
        model._decide(torch.ones(1, model.width))  # Raises unless the shapes fit together.
        return model


def _read(path: Path) -> Arrays:
    """Each array is read whole before it is parsed, so that its checksum is checked first."""
    with zipfile.ZipFile(path) as archive:
        contents = {name.removesuffix(".npy"): archive.read(name) for name in archive.namelist()}
    return {name: np.lib.format.read_array(io.BytesIO(data)) for name, data in contents.items()}


BENCHMARK_ONLY = ("task", "backbone", "features", "split", "known", "unknown", "variant")


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class FittedRun(Run):
    model: Model


def train_on(
    matrix: np.ndarray,
    source_labels: np.ndarray,
    labels: np.ndarray | None,
    config: Config,
    backbone: str = "unnamed",
) -> FittedRun:
    """Adapt to your own features: the rows of `matrix` are the source's, then the target's.

    Labels are numbers or text. `labels` are the target's, if you have them, and only score: any
    that the source lacks is unknown. Predictions index `run.classes`. Never cached.

    `run.model` labels further features. It remembers `backbone`, the name of what made them.
    """
    rows = as_matrix(matrix, "The features")
    classes, source_numbers = _source_classes(source_labels, len(rows))
    source, target = torch.arange(len(rows)).tensor_split([len(source_numbers)])
    target_numbers = label_numbers(labels, classes, len(target))
    problem = Problem(source, torch.from_numpy(source_numbers).long(), target, config.seed)

    def fit_labeller(config: Config, tick: Tick) -> tuple[Arrays, dict[str, Tensor]]:
        rule = labeller.fit(rows[source], problem.source_labels, rows[target], config.variant)
        return as_output(*rule.decide(rows[target])), rule._asdict()

    if config.loss == "recipe":
        [(output, state)] = runner.run_jobs(fit_labeller, [config], config.steps, cores())
    else:
        output, state = train.fit(rows, problem, config)
    names = [str(name) for name in classes]
    run = as_run(config, score(output, target_numbers, len(names)), names)
    settings = {name: value for name, value in run.settings.items() if name not in BENCHMARK_ONLY}
    model = Model(config.loss_name, backbone, names, rows.shape[1], state)
    return FittedRun(settings, run.arrays, score_name=run.score_name, model=model)


def _source_classes(source_labels: np.ndarray, rows: int) -> tuple[list, np.ndarray]:
    """The source's classes, and its labels as 0 to K−1."""
    labels = np.asarray(source_labels)
    if labels.ndim != 1 or len(labels) >= rows:
        raise InputError(
            f"source_labels has the shape {labels.shape}. It must be one label for each source "
            f"row, and leave some of the {rows} rows for the target."
        )
    return source_classes(labels)
