"""From a config to a measured run: one trainer for every feature loss, network and data set.

`train` is the whole story, and `fit` is its loop.
"""

import copy
import dataclasses
import math
import textwrap
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lossbook import runs
from lossbook.core import hardware, replay, runner
from lossbook.core.cache import Arrays
from lossbook.core.config import settings_of
from lossbook.core.errors import InputError
from lossbook.mnist import measures, networks, schedules
from lossbook.mnist.config import Config, FeatureConfig, of_first_seed
from lossbook.mnist.data import Dataset, Images
from lossbook.mnist.networks import FeatureNetwork, OnPixels
from lossbook.mnist.objectives import Objective

SNAPSHOT_SHARES = (0.02, 0.08, 0.3, 1.0)  # How far through training the features are kept.
SNAPSHOT_IMAGES = 1000
WEIGHTS = "weights/"
_BUILDING = threading.Lock()  # New layers draw from torch's global generator, which threads share.


def train(config: FeatureConfig, dataset: Dataset, tick: runner.Tick, bf16: bool = True) -> Arrays:
    """One run's arrays: its status, its measures, its features and its weights."""
    network, objective, generator = start(config, dataset)
    device, steps = hardware.resolve(config.device), config.length(dataset)
    place(network, objective, config, device, bf16)
    batches = ((x.to(device), y.to(device)) for x, y in config.batches(dataset, generator))
    update = config.optimiser(network, objective, dataset)

    snapshots = Snapshots(network, objective, dataset.test, 0 if config.accuracy_only else steps)
    callbacks: list[Snapshots | Replay] = [snapshots]
    if config.replay:
        callbacks.append(Replay(network, objective, dataset.test, steps))
    curve = fit(network, objective, batches, update, steps, [*callbacks, lambda _: tick(1)])

    objective.eval()
    found = measure(config, dataset, network, objective) if np.isfinite(curve).all() else None
    if found is None:
        names = measures.OF_NEW_CLASSES if dataset.has_new_classes else measures.OF_KNOWN_CLASSES
        return runs.as_arrays({"status": "diverged"} | dict.fromkeys(names, math.nan))
    found |= {"loss_curve": curve, "classes": dataset.classes}
    for name, weights in _together(network, objective).state_dict().items():
        found[WEIGHTS + name] = weights.cpu()[None].numpy().copy()  # Or a scalar is a measure.
    for callback in callbacks:
        found |= callback.arrays()
    return runs.as_arrays(found)


def fit(
    network: nn.Module,
    objective: Objective,
    batches: Iterator[tuple[Tensor, Tensor]],
    update: schedules.Update,
    steps: int,
    callbacks: Sequence[Callable[[int], object]],
) -> np.ndarray:
    """Train, and return the loss at each step. Each callback is told how many steps are done."""
    weights = [*network.parameters(), *objective.parameters()]
    curve = torch.full([steps], torch.nan, device=weights[0].device)
    for step in range(steps):
        images, labels = next(batches)
        loss = objective(network(images), labels)
        _check_loss(loss, weights)

        for weight in weights:
            weight.grad = None
        loss.backward()
        update(step)

        curve[step] = loss.detach()
        for callback in callbacks:
            callback(step + 1)
        if step % 50 == 0 and not loss.isfinite():  # Rarely, as asking stalls a GPU.
            break
    return curve.cpu().numpy()


def _check_loss(loss: Any, weights: list[nn.Parameter]) -> None:
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        raise InputError("A feature loss must return one number, as a tensor: take the mean")
    runner.check_all_trained(loss, weights)


def start(config: FeatureConfig, dataset: Dataset) -> tuple[OnPixels, Objective, torch.Generator]:
    """A run's network and objective before its first step, and the generator of its batches.

    The objective never sees that generator, so under one seed every loss has the same first
    weights and the same batches, whatever it draws for itself.
    """
    make, inputs = config.architecture(dataset).make, dataset.train.images[:2]
    objective = config.objective()
    with _BUILDING, hardware.seeded(config.seed, hardware.CPU):
        made = make(inputs.shape[1], config.width)
        if not isinstance(made, nn.Module):
            raise InputError(f"network must return an nn.Module, not {type(made).__name__}")
        # A copy, as `make` may hand every run the same pretrained layers.
        network = OnPixels(copy.deepcopy(made)).cpu().train()
        _check_network(network, inputs, config)
        objective.build(dataset.known, config.width)
    for name, value in list(vars(objective).items()):
        if isinstance(value, Tensor):  # As a buffer, it moves to the device and is saved.
            delattr(objective, name)
            objective.register_buffer(name, value)

    generator = torch.Generator().manual_seed(config.seed)
    if isinstance(config.network, str):  # Your own network keeps the weights that it came with.
        networks.initialise(network, generator)
    objective.start_from(networks.xavier(torch.empty(dataset.known, config.width), generator))
    return network, objective, generator


def _check_network(network: OnPixels, inputs: Tensor, config: FeatureConfig) -> None:
    given = f"(B, {', '.join(map(str, inputs.shape[1:]))})"
    try:
        output = hardware.outputs(network, inputs)
    except (RuntimeError, ValueError, AssertionError, TypeError) as error:
        wanted = f"inputs {given} to features (B, {config.width})"
        raise InputError(f"The network must map {wanted}, and fails: {error}") from None
    if output.shape != (len(inputs), config.width):
        raise InputError(
            f"The network must map inputs {given} to features (B, {config.width}), as width = "
            f"{config.width}. For B = {len(inputs)}, it gives {tuple(output.shape)}."
        )
    if not list(network.parameters()):
        raise InputError("The network has no weights to train")


def place(
    network: OnPixels, objective: Objective, config: FeatureConfig, device: torch.device, bf16: bool
) -> None:
    """Move both to `device`, in the quickest form there. `bf16=False` keeps to float32."""
    _together(network, objective).to(device)
    if isinstance(network.network, FeatureNetwork):
        network.network.speed_up(device, config.size, bf16)


def _together(network: nn.Module, objective: Objective) -> nn.Module:
    return nn.ModuleDict({"network": network, "head": objective})


@torch.no_grad()
def features(network: nn.Module, objective: Objective, images: Tensor) -> np.ndarray:
    """(N, C, S, S) to (N, D), in evaluation mode and as the objective sees them."""
    return objective.project(hardware.outputs(network, images)).cpu().numpy()


# Measuring


@torch.no_grad()
def measure(
    config: FeatureConfig, dataset: Dataset, network: nn.Module, objective: Objective
) -> dict[str, Any] | None:
    """The status, the measures, and the features that they come from. None if it diverged."""
    embed = partial(features, network, objective)
    x, y = embed(dataset.test.images), dataset.test.labels.numpy()
    if _too_large(x) or objective.ran_away(x):
        return None
    found: dict[str, Any] = {"test_features": x, "test_labels": y}

    if dataset.has_new_classes:
        found |= dataset.verification(x, embed, config.metric())
        score, chance = found.pop("score"), found.pop("chance")
    else:
        scores = objective.scores(torch.from_numpy(x).to(next(network.parameters()).device))
        found |= {"accuracy": math.nan}
        if scores is not None:
            found |= measures.by_classifier(scores.cpu().numpy(), y)
        if not config.accuracy_only:
            x_train, y_train = embed(dataset.train.images), dataset.train.labels.numpy()
            if _too_large(x_train):
                return None
            found |= {"train_features": x_train, "train_labels": y_train}
            found |= measures.by_neighbours(*measures.labelled(x_train, y_train), x, y)
        if scores is None and "nearest_center_auroc" in found:
            found["auroc"] = found["nearest_center_auroc"]
        score = found.get("knn_accuracy" if scores is None else "accuracy", math.nan)
        chance = measures.chance(y)
        found |= measures.spread(*measures.labelled(x, y))

    if (centers := objective.centers()) is not None:
        found["centers"] = centers.detach().cpu().numpy()
        if "class_means" in found:
            error = measures.center_error(found["centers"], found["class_means"], found["between"])
            found["center_error"] = error
    collapsed = measures.collapsed(x, y, objective.resolution())
    return {"status": runs.status(False, collapsed, score, chance)} | found


def _too_large(x: np.ndarray) -> bool:
    return not np.abs(x).max() < 1e15  # Their squares must be finite.


# Callbacks


class Snapshots:
    """Keeps the features of some test images, and any centres, at four points of training."""

    def __init__(self, network: nn.Module, objective: Objective, test: Images, steps: int) -> None:
        self.network, self.objective, self.test = network, objective, test
        self.steps = sorted({max(1, round(share * steps)) for share in SNAPSHOT_SHARES if steps})
        self.kept: dict[str, list[np.ndarray]] = {}

    def __call__(self, done: int) -> None:
        if done in self.steps:
            x = features(self.network, self.objective, self.test.images[:SNAPSHOT_IMAGES])
            self.kept.setdefault("snapshots", []).append(x)
            if (centers := self.objective.centers()) is not None:
                now = centers.detach().cpu().numpy().copy()
                self.kept.setdefault("snapshot_centers", []).append(now)

    def arrays(self) -> dict[str, Any]:
        return {"snapshot_steps": self.steps, **self.kept}


class Replay:
    """Keeps many more snapshots of fewer images, with all that a player shows beside them."""

    def __init__(self, network: nn.Module, objective: Objective, test: Images, steps: int) -> None:
        self.objective, self.watched = objective, test.rows(slice(replay.IMAGES))
        self.replay = replay.Replay(steps, network, self.watched.images, objective)

    def __call__(self, done: int) -> None:
        self.replay(done)

    @torch.no_grad()
    def arrays(self) -> dict[str, Any]:
        objective, (images, labels) = self.objective, self.watched
        shown: dict[str, Any] = {"labels": labels}
        if images.ndim == 4:
            channels = images[:, : 3 if images.shape[1] > 2 else 1].float()
            small = nn.functional.adaptive_avg_pool2d(channels, min(images.shape[-1], 32))
            shown["images"] = small.round().clamp(0, 255).byte()
        projected = []
        for raw in self.replay.revisit():
            projected.append(objective.project(raw).cpu().numpy())
            if (centers := objective.centers()) is not None and objective.pulls_to_centers():
                shown.setdefault("centers", []).append(centers.detach().cpu().numpy().copy())

        def classify(points: Tensor) -> Tensor:
            return objective.scores(points).argmax(dim=1)  # type: ignore[union-attr]

        has_classifier = objective.scores(raw) is not None
        return self.replay.arrays(
            np.array(projected), classify if has_classifier else None, **shown
        )


# Many runs


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class TrainedRun(runs.Run):
    """A `Run` that can embed new images, whether it was just trained or came from the cache."""

    config: FeatureConfig
    data: Dataset
    bf16: bool = True  # Whether `embed` may use it, as training did.

    def _restored(self) -> tuple[OnPixels, Objective]:
        if self.status == "diverged":
            raise InputError("The run diverged, so it has no network")
        network, objective, _ = start(self.config, self.data)
        state = {
            name.removeprefix(WEIGHTS): torch.from_numpy(array)[0]
            for name, array in self.arrays.items()
            if name.startswith(WEIGHTS)
        }
        _together(network, objective).eval().load_state_dict(state)
        return network, objective

    @cached_property
    def network(self) -> nn.Module:
        """The trained network: an ordinary module, on the CPU and in evaluation mode.

        It takes pixels from 0 to 255, (B, C, size, size), and returns features (B, `width`).
        """
        return self._restored()[0]

    @cached_property
    def objective(self) -> Objective:
        """The trained loss, on the CPU. Its `scores` classify features."""
        return self._restored()[1]

    def embed(self, images: Sequence[str | Path] | np.ndarray | Tensor) -> np.ndarray:
        """The features (N, `width`) of a list of image files, or of an array of images.

        They are prepared and computed as the run's own `test_features` were.
        """
        network, objective = self._restored()
        if not isinstance(images, Path) and not len(images):
            return np.empty((0, self.config.width), np.float32)
        place(network, objective, self.config, hardware.resolve(self.config.device), self.bf16)
        return features(network, objective, self.data.prepare.anything(images))


def finished(
    config: FeatureConfig, dataset: Dataset, arrays: Arrays, bf16: bool = True
) -> TrainedRun:
    """The run that these arrays make, with any measures of your own."""
    objective, settings = config.objective(), config.effective(dataset)
    title, pulled = objective.title(), objective.pulls_to_centers()
    run = TrainedRun(settings, arrays, title, pulled, config=config, data=dataset, bf16=bf16)
    return run.measured(config.measures)


def train_all(configs: Iterable[FeatureConfig], cached: bool = True) -> list[TrainedRun]:
    """A run for each config, in order. Only those that the cache lacks are trained.

    A loss, network or augmentation from outside the package is never cached.
    """
    configs = list(configs)
    datasets: dict[Any, Dataset] = {}
    of_first_seed.cache_clear()  # A function may give other data than it did.

    def data_of(config: FeatureConfig) -> Dataset:
        if (key := config.data_key()) not in datasets:
            datasets[key] = config.load()
            if not isinstance(config.dataset, str) or config.dataset != config.default("dataset"):
                print(textwrap.fill(datasets[key].description, 80))
        return datasets[key]

    def key(config: FeatureConfig) -> Any:  # The data counts by its content, wherever it lies.
        dataset = data_of(config)
        content = {"dataset": dataset.digest, "tested": len(dataset.test.labels)}
        return config.effective(dataset) | content, config.accuracy_only

    # Refuse any that cannot run, before the first is trained.
    for config in {(c.data_key(), id(c.network), c.width): c for c in configs}.values():
        start(config, data_of(config))
    results = runner.train_all(
        "mnist",
        configs,
        lambda stack, tick: [train(config, data_of(config), tick) for config in stack],
        key=key,
        steps=lambda config: config.length(data_of(config)),
        cached=cached,
        is_large=lambda config: config.network not in networks.LIGHT,
    )
    return [finished(c, data_of(c), arrays) for c, arrays in zip(configs, results, strict=True)]


def train_custom(
    configs: Iterable[FeatureConfig], loss: Callable[[Tensor, Tensor], Tensor], name: str
) -> list[TrainedRun]:
    """As `train_all`, with your own `loss(features, labels)`. Never cached.

    A function's further arguments, with their defaults, become columns. If `loss` is a module,
    each run trains a copy of it, so all start from the same weights. It is scored as a classifier
    if it has a method `scores` or, as in pytorch-metric-learning, `get_logits`.
    """

    class _Custom(Objective):
        def build(self, classes: int, width: int) -> None:
            self.loss = copy.deepcopy(loss)

        def forward(self, features: Tensor, labels: Tensor) -> Tensor:
            return self.loss(features, labels)

        def scores(self, features: Tensor) -> Tensor | None:
            classify = getattr(self.loss, "scores", None) or getattr(self.loss, "get_logits", None)
            return classify(features) if classify else None

    _Custom.name = name
    settings = {
        f"loss_{key}" if key in Config.model_fields else key: setting.default
        for key, setting in settings_of(loss).items()
    }
    trained = train_all(config.replace(loss=_Custom) for config in configs)
    return [run.described(**settings) for run in trained]
