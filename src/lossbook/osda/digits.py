"""Open-set adaptation between USPS and MNIST, with a small network trained from pixels."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from lossbook.core import fields, files, hardware, idx, replay, runner
from lossbook.core.cache import Arrays
from lossbook.core.runner import Tick
from lossbook.losses import reverse_gradient, unknown_logit
from lossbook.osda.config import SOURCE_ONLY, MethodConfig
from lossbook.osda.scores import score
from lossbook.osda.train import as_run, decide, fingerprint_of
from lossbook.runs import Fingerprint, Run

DOMAINS = {"U": "USPS", "M": "MNIST"}
SIDE = 20
MNIST_IMAGES = 20_000
SHOWN = 2000  # Images of each domain whose features a run keeps, for pictures.
RUNS_AT_ONCE = 2  # For each core, between two saves of a recording.
Digit = Annotated[int, Field(ge=0, le=9)]
Callback = Callable[[int], object]  # Is told how many steps are done.


class Config(MethodConfig):
    """One run. The source holds the `known` digits, and the target all ten.

    The network and its schedule were chosen with 5 to 9 as the known digits.
    With `replay`, the run also keeps snapshots of its training, which changes none of its numbers.
    """

    task: Literal["U-M", "M-U"] = "U-M"
    known: Annotated[fields.Items[Digit], Field(min_length=2, max_length=9)] = (0, 1, 2, 3, 4)
    width: fields.Width = 2
    steps: fields.Count = 1200
    seed: fields.Seed = 0
    device: fields.Device = "auto"
    replay: bool = Field(default=False, exclude=True)  # No table or record has it as a setting.


# The data


class Problem(NamedTuple):
    """All that training may see. It holds no target label."""

    source: Tensor  # (N, 1, 20, 20), from 0 to 1
    source_labels: Tensor  # (N,), from 0 to K−1
    target: Tensor  # (M, 1, 20, 20)

    @property
    def known(self) -> int:
        return int(self.source_labels.max()) + 1


@cache
def domain(letter: str) -> tuple[Tensor, np.ndarray]:
    """A domain's training images (N, 1, 20, 20) and digits (N,).

    USPS is padded, and MNIST trimmed and shrunk, so that their digits are about as tall.
    """
    if letter == "U":
        with np.load(files.checked_data("usps/usps.npz")) as stored:
            images, digits = stored["train_images"], stored["train_labels"]
        return F.pad(torch.tensor(images[:, None]) / 255, (2, 2, 2, 2)), digits
    images, digits = idx.mnist("train")
    pixels = torch.tensor(images[:MNIST_IMAGES, None, 2:-2, 2:-2]) / 255
    return F.interpolate(pixels, SIDE, mode="bilinear", antialias=True), digits[:MNIST_IMAGES]


def problem(task: str, known: Sequence[int]) -> tuple[Problem, np.ndarray]:
    """A task's problem and, apart from it, the target labels: 0 to K−1, or K for unknown."""
    source, source_digits = domain(task[0])
    target, target_digits = domain(task[-1])
    label_of = np.array([known.index(d) if d in known else len(known) for d in range(10)])
    rows = np.flatnonzero(np.isin(source_digits, known)).tolist()
    source_labels = torch.tensor(label_of[source_digits[rows]], dtype=torch.long)
    return Problem(source[rows], source_labels, target), label_of[target_digits]


# The networks and the loop, which see no target label


class Networks(nn.Module):
    """G maps images (B, 1, 20, 20) to features (B, width), and C maps those to K+1 logits."""

    def __init__(self, width: int, known: int, rng: torch.Generator) -> None:
        super().__init__()
        self.G = nn.Sequential(
            nn.Conv2d(1, 16, 6, stride=2), nn.LeakyReLU(), nn.BatchNorm2d(16),
            nn.Conv2d(16, 32, 3), nn.MaxPool2d(2), nn.LeakyReLU(), nn.BatchNorm2d(32),
            nn.Flatten(),
            nn.Linear(32 * 3 * 3, 100), nn.LeakyReLU(), nn.BatchNorm1d(100, affine=False),
            nn.Linear(100, width, bias=False), nn.BatchNorm1d(width),
        )  # fmt: skip
        self.C = nn.Linear(width, known + 1)
        initialise(self, rng)


def initialise(network: nn.Module, rng: torch.Generator) -> None:
    """torch's usual start, uniform in ±1/√fan-in, drawn from `rng`."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            bound = layer.weight[0].numel() ** -0.5
            for weights in layer.parameters():
                nn.init.uniform_(weights, -bound, bound, generator=rng)


def distort(images: Tensor, rng: torch.Generator) -> Tensor:
    """Stretch, slant and shift each image (B, 1, 20, 20) at random, and vary its ink."""
    noise = 2 * torch.rand(len(images), 2, 3, generator=rng) - 1
    affine = torch.eye(2, 3) + noise * torch.tensor([0.3, 0.3, 0.15])
    grid = F.affine_grid(affine, list(images.shape), align_corners=False)
    moved = F.grid_sample(images, grid, align_corners=False)
    ink = torch.empty(len(images), 1, 1, 1).uniform_(-0.7, 0.7, generator=rng).exp()
    return (ink * moved).clamp(max=1)


def draw_batch(problem: Problem, rng: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """64 distorted source images, their labels, and 64 target images."""
    source = torch.randint(len(problem.source), (64,), generator=rng)
    target = torch.randint(len(problem.target), (64,), generator=rng)
    distorted = distort(problem.source[source], rng)
    return distorted, problem.source_labels[source], problem.target[target]


def fit(
    net: Networks, problem: Problem, config: Config, rng: torch.Generator, after_step: Callback
) -> None:
    """Train G and C on the source, and set them against each other on the target."""
    boundary_loss = config.boundary_loss(net)  # None for the source alone
    device = net.C.weight.device
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.05, fused=True)
    for step in range(config.steps):
        progress = step / config.steps
        optimiser.param_groups[0]["lr"] = 0.003 * (1 - progress)
        source, labels, target = (part.to(device) for part in draw_batch(problem, rng))

        logits = net.C(net.G(source))
        if boundary_loss is None:
            loss = F.cross_entropy(logits[:, :-1], labels)
        else:
            # The reversal grows gradually, as at first G cannot tell digits apart.
            features = reverse_gradient(net.G(target), progress)
            z = unknown_logit(net.C(features))
            adversarial_loss = boundary_loss(z, config.t).mean()
            loss = F.cross_entropy(logits, labels) + config.lambda1 * adversarial_loss

        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        after_step(step + 1)


# From configs to runs. Target labels are used here, and only to score and to colour dots.


def train_all(configs: Iterable[Config], cached: bool = True) -> list[Run]:
    """A run for each config, in order. Only those that the cache lacks are trained.

    A loss from outside the package is never cached.
    """
    configs = list(configs)
    asked = {(config.task, config.known) for config in configs}
    problems = {pair: problem(*pair) for pair in asked}
    images = files.data_hash("usps/"), files.data_hash("mnist/train")
    found = runner.train_all(
        "digits",
        configs,
        lambda stack, tick: [train(c, *problems[c.task, c.known], tick) for c in stack],
        key=lambda config: (config.effective(), images),
        steps=lambda config: config.steps,
        cached=cached,
    )
    return [_as_run(config, arrays) for config, arrays in zip(configs, found, strict=True)]


def train(config: Config, problem: Problem, labels: np.ndarray, tick: Tick) -> Arrays:
    """Train, then score the target at the last step. The seed fixes the start and the batches."""
    rng = torch.Generator().manual_seed(config.seed)
    net = Networks(config.width, problem.known, rng)
    device = hardware.resolve(config.device)
    net.to(device, memory_format=hardware.memory_format(device))  # type: ignore[call-overload]

    # A replay follows the first images of each domain.
    sources = min(replay.IMAGES // 4, len(problem.source))
    targets = replay.IMAGES - sources
    followed = torch.cat([problem.source[:sources], problem.target[:targets]])
    snapshots = replay.Replay(config.steps, net.G, followed, net.C) if config.replay else None

    def after_step(done: int) -> None:
        tick(1)
        if snapshots:
            snapshots(done)

    def decisions(features: Tensor) -> tuple[Tensor, Tensor]:
        return decide(net.C(features).cpu(), config.loss == SOURCE_ONLY)

    fit(net, problem, config, rng, after_step)

    net.eval().requires_grad_(False)
    features = hardware.outputs(net.G, problem.target)
    predictions, unknown_score = decisions(features)
    output = {
        "predictions": predictions[None].int(),
        "unknown_score": unknown_score,
        "target_features": features[:SHOWN],
        "source_features": hardware.outputs(net.G, problem.source[:SHOWN]),
        "source_labels": problem.source_labels[:SHOWN],
        "classifier_weight": net.C.weight,
        "classifier_bias": net.C.bias,
    }
    arrays = {name: values.cpu().numpy() for name, values in output.items()}
    right = arrays["predictions"][-1] == labels
    arrays["recalls"] = 100 * np.bincount(labels, weights=right) / np.bincount(labels)
    if snapshots:
        source_digits = np.array(config.known)[problem.source_labels[:sources]]
        _, target_digits = domain(config.task[-1])
        arrays |= snapshots.arrays(
            torch.stack(list(snapshots.revisit())).cpu().numpy(),
            lambda features: decisions(features)[0],
            images=(255 * followed).round().byte(),
            labels=np.concatenate([problem.source_labels[:sources], labels[:targets]]),
            is_source=np.arange(len(followed)) < sources,
            true_classes=np.concatenate([source_digits, target_digits[:targets]]).astype(str),
        )
    return score(arrays, labels, problem.known)


def _as_run(config: Config, arrays: Arrays) -> Run:
    return as_run(config, arrays, list(map(str, config.known))).measured(config.measures)


def classify(run: Run, features: np.ndarray) -> np.ndarray:
    """The label that the run gives to any features (N, width): 0 to K−1, or K for unknown."""
    logits = features @ run["classifier_weight"].T + run["classifier_bias"]
    labels, _ = decide(torch.from_numpy(logits), run.settings["loss"] == SOURCE_ONLY)
    return labels.numpy()


# What a record keeps of a run, and how it knows that the code still behaves as it did


def for_record(run: Run) -> tuple[dict[str, Any], Arrays]:
    """No further measures, and the recall of each class."""
    return {}, {"recalls": run["recalls"]}


def fingerprint(config: Config) -> Fingerprint:
    """A whole run of eight steps, on the first thousand images of one task, on the CPU."""
    miniature = config.replace(task="U-M", steps=8, seed=0, device="cpu")
    whole, labels = problem(miniature.task, miniature.known)
    few = Problem(*(part[:1000] for part in whole))

    def work(config: Config, tick: Tick) -> Arrays:
        return train(config, few, labels[:1000], tick)

    with hardware.seeded(miniature.seed, hardware.CPU):
        [arrays] = runner.run_jobs(work, [miniature], miniature.steps, threads=1)
    found = fingerprint_of(_as_run(miniature, arrays), config)
    # Single features move with any edit to training, where means over all of them hardly do.
    for number, feature in enumerate(arrays["target_features"].T[:2], start=1):
        found.smooth[f"feature_{number}_spread"] = float(feature.std())
    return found
