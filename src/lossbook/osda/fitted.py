"""A fitted model, which labels new images without the source, and its file."""

import dataclasses
import io
import zipfile
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from lossbook.core import files, npz
from lossbook.core.cache import Arrays
from lossbook.core.errors import InputError
from lossbook.osda import training
from lossbook.osda.features import as_matrix
from lossbook.osda.labeller import Labeller
from lossbook.osda.method_config import SOURCE_ONLY
from lossbook.osda.model import Networks
from lossbook.osda.scores import label_numbers, score
from lossbook.runs import Run

FORMAT = 1
PREFIX = "state."
# What reading and trying a damaged file, or some other file, can raise.
DAMAGE = (*npz.UNREADABLE, LookupError, TypeError, RuntimeError)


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
        return training.decide(net.C(net.G(rows[None]))[0], self.loss == SOURCE_ONLY)

    def to_bytes(self) -> bytes:
        """An npz of plain arrays, with no pickle."""
        about = {name: value for name, value in vars(self).items() if name != "state"}
        state = {PREFIX + name: value.numpy() for name, value in self.state.items()}
        return npz.as_bytes({"format": FORMAT, **about, **state})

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


def as_output(labels: Tensor, unknown_score: Tensor) -> Arrays:
    """Decisions as a run's arrays, with a single checkpoint."""
    return {"predictions": labels.numpy()[None], "unknown_score": unknown_score.numpy()}


def _read(path: Path) -> Arrays:
    """Each array is read whole before it is parsed, so that its checksum is checked first."""
    with zipfile.ZipFile(path) as archive:
        contents = {name.removesuffix(".npy"): archive.read(name) for name in archive.namelist()}
    return {name: np.lib.format.read_array(io.BytesIO(data)) for name, data in contents.items()}
