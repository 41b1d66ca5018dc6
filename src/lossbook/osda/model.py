"""Adapting to your own features, and the model that comes out, which labels later ones."""

import dataclasses
import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lossbook.core import files
from lossbook.core.cache import Arrays
from lossbook.core.errors import InputError
from lossbook.osda import labeller, train
from lossbook.osda.config import SOURCE_ONLY, Config
from lossbook.osda.corrections import SCALE, Answers, follow, p_unknown, probabilities, questions
from lossbook.osda.data import Problem, as_matrix
from lossbook.osda.scores import label_numbers, score, source_classes
from lossbook.runs import Run

FORMAT = 2  # Version 1 has no threshold and no answers.
BENCHMARK_ONLY = ("task", "backbone", "features", "split", "known", "unknown", "variant")
# What reading and trying a damaged file, or some other file, can raise.
DAMAGE = (*files.UNREADABLE, LookupError, TypeError, RuntimeError, InputError)
Corrections = Mapping[int, object]  # From a row to its label.


class Opinion(NamedTuple):
    """What the method alone makes of N images."""

    x: Tensor  # (N, D) unit vectors, in which similar images are near
    margins: Tensor  # (N, K) above 0 where a class accepts an image
    labels: Tensor  # (N,) K is unknown
    unknown_score: Tensor  # (N,)


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Model:
    """Labels each image on its own: its label does not depend on those given with it."""

    loss: str
    backbone: str
    classes: list[str]
    width: int  # Of the features.
    state: dict[str, Tensor]  # The `Labeller`, or the networks' weights.
    # The features of a fixed picture, by which the backbone's weights are recognised. Or empty.
    probe: np.ndarray = dataclasses.field(default_factory=lambda: np.empty(0))
    threshold: float | None = None  # On `p_unknown`. None is the method's own rule.
    answers: Answers | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise InputError(f"threshold must be from 0 to 1, not {self.threshold}")

    def __repr__(self) -> str:
        return f"Model({self.loss} on {self.backbone}, {self.classes})"

    def label(
        self, features: np.ndarray, labels: np.ndarray | None = None, backbone: str | None = None
    ) -> Run:
        """A run for features (N, D). `run["predictions"][-1]` indexes `classes`, and K is unknown.

        `labels` only score, as in `train_on`. Name the features' `backbone` to have it checked.
        """
        self.check_backbone(backbone)
        rows = self._rows(features)
        numbers = label_numbers(labels, self.classes, len(rows))
        arrays = score(self._decide(rows), numbers, len(self.classes))
        settings = {"loss": self.loss, "seed": 0, "backbone": self.backbone} | self._choices()
        return Run(settings, arrays | {"classes": np.array(self.classes)})

    def corrected(self, features: np.ndarray, corrections: Corrections) -> Self:
        """The model with further answers, which give labels to some rows of `features`."""
        rows = self._rows(features)
        if not corrections:
            return self
        _check_rows(corrections, len(rows))
        given = np.array(list(corrections.values()), object)
        labels = torch.as_tensor(label_numbers(given, self.classes, len(corrections))).long()
        answers = (self.answers or Answers.none(rows)).plus(rows[list(corrections)], labels)
        return dataclasses.replace(self, answers=answers)

    def check_backbone(self, backbone: str | None) -> None:
        if backbone not in (None, self.backbone):
            raise InputError(
                f"The model was fitted with the backbone {self.backbone}, not {backbone}"
            )

    def _rows(self, features: np.ndarray) -> Tensor:
        rows = as_matrix(features, "The features")
        if rows.shape[1] != self.width:
            raise InputError(
                f"The model takes features of {self.backbone}, {self.width} wide, "
                f"and these are {rows.shape[1]} wide"
            )
        return rows

    def _choices(self) -> dict[str, float]:
        """What the user added to the method, as settings of a run."""
        choices = {} if self.threshold is None else {"threshold": self.threshold}
        return choices | ({"answers": len(self.answers.labels)} if self.answers else {})

    @torch.no_grad()
    def _opinion(self, rows: Tensor, center: Tensor) -> Opinion:
        if self.loss == "recipe":
            rule = labeller.Labeller(**self.state)
            x = rule.project(rows)
            margins = rule.margins(x)
            return Opinion(x, margins, *labeller.by_margin(margins))

        net = train.Networks(self.width, len(self.classes), [torch.Generator()]).eval()
        net.load_state_dict(self.state)
        logits = net.C(net.G(rows[None]))[0]
        labels, unknown_score = train.decide(logits, self.loss == SOURCE_ONLY)
        known, unknown = logits[:, :-1], logits[:, -1:]
        if self.loss == SOURCE_ONLY:  # Its last output was never trained.
            unknown = known.amax(dim=1, keepdim=True) + unknown_score.float().logit(1e-6)[:, None]
        margins = (known - unknown) / SCALE
        return Opinion(F.normalize(rows - center), margins, labels, unknown_score)

    def _decide(self, rows: Tensor) -> Arrays:
        """The method's opinion, then the answers, then the threshold."""
        unknown = len(self.classes)
        answers = self.answers or Answers.none(rows)
        x, margins, labels, unknown_score = self._opinion(rows, answers.center)
        answered, own_margins = x[:0], margins
        if self.answers:
            answered, their_margins, *_ = self._opinion(answers.features, answers.center)
            errors = F.one_hot(answers.labels, unknown + 1) - probabilities(their_margins)
            margins = follow(x, margins, answered, errors)
            labels, unknown_score = labeller.by_margin(margins)

        # Similar images only lean towards an answer. Its own image keeps it.
        given = answers.given(rows)
        free = given < 0
        unknown_score = torch.where(free, unknown_score, given == unknown)
        is_answer = given[:, None] == torch.arange(unknown)
        nearest, runner_up = margins.masked_fill(is_answer, torch.inf).topk(2).indices.T
        probability = unknown_score  # A network's own is not too sure, and needs no spreading.
        if self.loss == "recipe" or self.answers:
            probability = p_unknown(unknown_score, len(answered))
        if self.threshold is not None:
            labels = torch.where(probability > self.threshold, unknown, nearest)

        to_review = free.nonzero()[questions(x[free], own_margins[free], answered), 0]
        return train.as_output(torch.where(free, labels, given), unknown_score) | {
            "p_unknown": probability.numpy(),
            "nearest_class": nearest.numpy(),
            "runner_up": runner_up.numpy(),
            "answered": (~free).numpy(),
            "to_review": to_review.numpy(),
        }

    def to_bytes(self) -> bytes:
        """An npz of plain arrays, with no pickle."""
        names = ("loss", "backbone", "classes", "width", "probe", "threshold")
        arrays = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        answers = self.answers._asdict() if self.answers else {}
        for name, value in self.state.items():
            arrays["state.bars" if name == "thresholds" else f"state.{name}"] = value.numpy()
        arrays |= {f"answers.{name}": value.numpy() for name, value in answers.items()}
        return files.npz_bytes({"format": FORMAT} | arrays)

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
        state, answers = _tensors(stored, "state."), _tensors(stored, "answers.")
        classes = [str(name) for name in stored["classes"]]
        if stored["loss"] == "recipe":
            state["thresholds"] = state.pop("bars")
            if not len(state["thresholds"]) == len(state["directions"]) == len(classes):
                raise ValueError("it does not have one name for each class")
        model = cls(
            str(stored["loss"]),
            str(stored["backbone"]),
            classes,
            int(stored["width"]),
            state,
            stored["probe"],
            float(stored["threshold"]) if "threshold" in stored else None,
            Answers(**answers) if answers else None,
        )
        model._decide(torch.ones(1, model.width))  # Raises unless the shapes fit together.
        return model


def _read(path: Path) -> Arrays:
    """Each array is read whole before it is parsed, so that its checksum is checked first."""
    with zipfile.ZipFile(path) as archive:
        contents = {name.removesuffix(".npy"): archive.read(name) for name in archive.namelist()}
    return {name: np.lib.format.read_array(io.BytesIO(data)) for name, data in contents.items()}


def _tensors(stored: Arrays, prefix: str) -> dict[str, Tensor]:
    names = [name for name in stored if name.startswith(prefix)]
    if not all(np.isfinite(stored[name]).all() for name in names):
        raise ValueError("it holds values that are not finite")
    return {name.removeprefix(prefix): torch.from_numpy(stored[name]) for name in names}


def _check_rows(corrections: Corrections, count: int) -> None:
    for row in corrections:
        if not isinstance(row, int | np.integer) or isinstance(row, bool) or not 0 <= row < count:
            raise InputError(
                f"corrections has the row {row!r}. Rows are whole numbers that count from the "
                f"target's first, 0 to {count - 1}."
            )


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class FittedRun(Run):
    model: Model


def train_on(
    matrix: np.ndarray,
    source_labels: np.ndarray,
    labels: np.ndarray | None,
    config: Config,
    backbone: str = "unnamed",
    corrections: Corrections | None = None,
    threshold: float | None = None,
) -> FittedRun:
    """Adapt to your own features: the rows of `matrix` are the source's, then the target's.

    Labels are numbers or text, and any that the source lacks is unknown. `labels` are the
    target's, if you have them, and only score. `corrections` gives labels to rows of the target,
    such as those of an earlier `run["to_review"]`. Predictions index `run.classes`. Never cached.

    `run.model` labels further features. It remembers `backbone`, the name of what made them.
    """
    rows = as_matrix(matrix, "The features")
    shape = np.shape(source_labels)
    if len(shape) != 1 or shape[0] >= len(rows):
        raise InputError(
            f"source_labels has the shape {shape}. It must be one label for each source "
            f"row, and leave some of the {len(rows)} rows for the target."
        )
    classes, numbers = source_classes(source_labels)
    source, target = torch.arange(len(rows)).tensor_split([len(numbers)])
    problem = Problem(source, torch.from_numpy(numbers).long(), target, config.seed)
    target_numbers = label_numbers(labels, classes, len(target))
    model = Model(config.loss_name, backbone, classes, rows.shape[1], {}, threshold=threshold)
    model = model.corrected(rows[target].numpy(), corrections or {})

    history: Arrays = {}
    if config.loss == "recipe":
        rule = labeller.fit(rows[source], problem.source_labels, rows[target], config.variant)
        state = rule._asdict()
    else:
        history, state = train.fit(rows, problem, config)
    model = dataclasses.replace(model, state=state)
    output = history | model._decide(rows[target])
    if history:  # The model's own labels take the place of the last checkpoint's.
        output["predictions"] = np.vstack([history["predictions"][:-1], output["predictions"]])

    run = train.as_run(config, score(output, target_numbers, len(classes)), classes)
    settings = {name: value for name, value in run.settings.items() if name not in BENCHMARK_ONLY}
    settings |= model._choices()
    run = FittedRun(settings, run.arrays, score_name=run.score_name, model=model)
    return run.measured(config.measures)
