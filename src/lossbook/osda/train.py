"""From a config to a scored run on frozen features: the networks, the loop, and `train_all`.

Saito's generator G and classifier C are too small to keep a core busy. So each layer holds the
weights of a *stack* of R independent runs, and applies them in one batched product.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lossbook.core import cache, hardware, runner
from lossbook.core.cache import Arrays
from lossbook.core.cores import cores
from lossbook.core.errors import InputError
from lossbook.core.runner import Tick
from lossbook.losses import reverse_gradient, unknown_logit
from lossbook.osda import data, labeller
from lossbook.osda.config import SOURCE_ONLY, BoundaryLoss, Config, MethodConfig
from lossbook.osda.data import Benchmark, Problem
from lossbook.osda.scores import score
from lossbook.runs import Fingerprint, Run

HIDDEN = 100
BATCH = 32
CHECKPOINT = 250  # Steps between looks at the target.
RUNS_AT_ONCE = 30  # For each core, between two saves of a recording.

# The networks. Inside them, activations are (R, units, B): run, unit, image.


class Linear(nn.Module):
    """R copies of `nn.Linear`, each initialised as torch does it, from its own generator."""

    def __init__(self, inputs: int, outputs: int, generators: Sequence[torch.Generator]) -> None:
        super().__init__()

        def draw(*shape: int) -> nn.Parameter:
            uniform = torch.stack([torch.rand(shape, generator=g) for g in generators])
            return nn.Parameter((2 * uniform - 1) / inputs**0.5)

        self.weight, self.bias = draw(outputs, inputs), draw(outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, self.weight, x)


class Block(nn.Module):
    """Linear(100), BatchNorm, LeakyReLU."""

    def __init__(self, inputs: int, generators: Sequence[torch.Generator]) -> None:
        super().__init__()
        self.linear = Linear(inputs, HIDDEN, generators)
        self.norm = nn.BatchNorm1d(len(generators) * HIDDEN)

    def forward(self, x: Tensor, domains: int) -> Tensor:
        # Each domain is normalised by its own batch statistics, as in separate forward passes.
        parts = self.linear(x).flatten(0, 1)[None].chunk(domains, dim=2)
        normalised = torch.cat([self.norm(part.contiguous()) for part in parts], dim=2)
        return F.leaky_relu(normalised).view(len(x), HIDDEN, -1)


class Networks(nn.Module):
    def __init__(self, width: int, known: int, generators: Sequence[torch.Generator]) -> None:
        super().__init__()
        self.first, self.second = Block(width, generators), Block(HIDDEN, generators)
        self.last = Linear(HIDDEN, known + 1, generators)

    def G(self, features: Tensor, domains: int = 1) -> Tensor:
        """(R, B, D) to (R, B, 100). The B images are `domains` equal batches, end to end."""
        return self.second(self.first(features.mT, domains), domains).mT

    def C(self, hidden: Tensor) -> Tensor:
        """(R, B, 100) to logits (R, B, K+1), the last for unknown."""
        return self.last(hidden.mT).mT


# Training, which sees no target label.


def objective(
    net: Networks, batch: Tensor, labels: Tensor, loss: BoundaryLoss, t: float, lambda1: float
) -> Tensor:
    """L_s + λ₁ L_adv for each run. G sees L_adv's gradient reversed, so it raises what C lowers.

    batch (R, 64, D) is 32 source images, then 32 target images. labels (R, 32) are the source's.
    """
    source, target = net.G(batch, domains=2).chunk(2, dim=1)
    source_loss = F.cross_entropy(net.C(source).mT, labels, reduction="none")
    adversarial_loss = loss(unknown_logit(net.C(reverse_gradient(target))), t)
    return (source_loss + lambda1 * adversarial_loss).mean(dim=1)


def source_only_objective(net: Networks, batch: Tensor, labels: Tensor) -> Tensor:
    """L_s alone, on the K known outputs. batch (R, 32, D) is source images."""
    logits = net.C(net.G(batch))[..., :-1]
    return F.cross_entropy(logits.mT, labels, reduction="none").mean(dim=1)


def decide(logits: Tensor, source_only: bool) -> tuple[Tensor, Tensor]:
    """Logits (N, K+1) to each image's label (K is unknown) and unknown score, from 0 to 1."""
    logits, known = logits.double(), logits.shape[1] - 1
    if not source_only:
        return logits.argmax(dim=1), unknown_logit(logits).sigmoid()
    # With no output for unknown, an image is rejected when its entropy is at least log(K)/2.
    score = torch.special.entr(logits[:, :-1].softmax(dim=1)).sum(dim=1) / math.log(known)
    return torch.where(score >= 0.5, known, logits[:, :-1].argmax(dim=1)), score


def _draw_batches(problem: Problem, generator: torch.Generator) -> Tensor:
    """Source rows, target rows and source labels up to the next checkpoint: (steps, 3, 32)."""
    source = torch.randint(len(problem.source), (CHECKPOINT, BATCH), generator=generator)
    target = torch.randint(len(problem.target), (CHECKPOINT, BATCH), generator=generator)
    drawn = problem.source[source], problem.target[target], problem.source_labels[source]
    return torch.stack(drawn, dim=1)


@torch.no_grad()
def _predict(net: Networks, features: Tensor, problems: Sequence[Problem]) -> list[list[Tensor]]:
    """For each run, G's output and C's logits on its own target images."""
    rows = torch.cat([problem.target for problem in problems]).unique()
    net.eval()
    hidden = net.G(features[rows].expand(len(problems), -1, -1))
    net.train()
    outputs = zip(problems, hidden.cpu(), net.C(hidden).cpu(), strict=True)
    return [[x[torch.searchsorted(rows, p.target)] for x in both] for p, *both in outputs]


def adapt(
    features: Tensor, problems: Sequence[Problem], config: Config, tick: Tick
) -> tuple[list[Arrays], Networks]:
    """Train a run for each problem, all with the same K, by Saito's protocol.

    A run's seed fixes its start and its batches, whatever the loss and the other runs.
    """
    generators = [torch.Generator().manual_seed(problem.seed) for problem in problems]
    net = Networks(features.shape[1], problems[0].known, generators).to(features.device)
    loss, steps = config.boundary_loss(net), config.steps  # With no loss, on the source alone.
    sgd = torch.optim.SGD(
        net.parameters(), 1e-3, momentum=0.9, nesterov=True, weight_decay=5e-4, fused=True
    )
    checkpoints, decisions = [], []
    for done in range(0, steps, CHECKPOINT):
        drawn = torch.stack(list(map(_draw_batches, problems, generators)), dim=1)
        for rows in drawn[: steps - done].to(features.device):
            if loss is None:
                totals = source_only_objective(net, F.embedding(rows[:, 0], features), rows[:, 2])
            else:
                batch = F.embedding(rows[:, :2].flatten(1), features)
                totals = objective(net, batch, rows[:, 2], loss, config.t, config.lambda1)
            sgd.zero_grad()
            totals.sum().backward()  # Runs share no weight, so each gets only its own gradient.
            sgd.step()
            tick(len(problems))

        outputs = _predict(net, features, problems)
        checkpoints.append(min(done + CHECKPOINT, steps))
        decisions.append([decide(logits, loss is None) for _, logits in outputs])

    results = [
        {
            "checkpoints": np.array(checkpoints),
            "predictions": np.array([labels.int().numpy() for labels, _ in history]),
            "unknown_score": history[-1][1].numpy(),
            "hidden": hidden.half().numpy(),
        }
        for (hidden, _), *history in zip(outputs, *decisions, strict=True)
    ]
    return results, net


def fit(matrix: Tensor, problem: Problem, config: Config) -> tuple[Arrays, dict[str, Tensor]]:
    """One run on any features, never cached: its output for the target, and its weights."""
    device = hardware.resolve(config.device)

    def work(config: Config, tick: Tick) -> tuple[list[Arrays], Networks]:
        return adapt(matrix.to(device), [problem], config, tick)

    with hardware.seeded(config.seed, device):
        [(outputs, net)] = runner.run_jobs(work, [config], config.steps, cores(), device)
    return outputs[0], net.cpu().state_dict()


# From configs to runs. Target labels are used here, and only to score.


def problem(config: Config, benchmark: Benchmark | None = None) -> tuple[Problem, np.ndarray]:
    """A task's problem and, apart from it, the target labels: 0 to K−1, or K for unknown."""
    benchmark = benchmark or data.load(config.origin)
    known, unknown = config.classes
    source_name, target_name = config.domains
    is_known = np.isin(benchmark.classes, known)
    is_unknown = np.isin(benchmark.classes, unknown)
    labels = np.where(is_known, np.searchsorted(known, benchmark.classes), len(known))

    source = np.flatnonzero((benchmark.domains == source_name) & is_known)
    target = np.flatnonzero((benchmark.domains == target_name) & (is_known | is_unknown))
    if config.unknown_share is not None:
        target = target[data.with_share(is_known[target], config.unknown_share, config.seed)]
    if config.mix is not None:
        names = benchmark.classes[target]
        target = target[data.with_mix(is_known[target], names, config.mix, config.seed)]
    if absent := sorted(set(known) - set(benchmark.classes[source])):
        raise InputError(f"The source {source_name} has no image of the known class {absent[0]!r}")
    if not len(target):
        raise InputError(f"The target {target_name} has no image of these classes")

    source_labels = torch.from_numpy(labels[source]).long()
    rows = Problem(torch.from_numpy(source), source_labels, torch.from_numpy(target), config.seed)
    return rows, labels[target]


def train_all(configs: Iterable[Config], cached: bool = True) -> list[Run]:
    """A run for each config, in order. Only those that the cache lacks are trained.

    A loss from outside the package is never cached, and each of its runs trains alone.
    """
    configs = list(configs)
    benchmarks = {origin: data.load(origin) for origin in {config.origin for config in configs}}
    # Every problem is made first, so that a bad one is refused before any training.
    made = {config: problem(config, benchmarks[config.origin]) for config in configs}

    def train(stack: list[Config], tick: Tick) -> list[Arrays]:
        problems, labels = zip(*(made[config] for config in stack), strict=True)
        outputs = _outputs(benchmarks[stack[0].origin].features, problems, stack[0], tick)
        return [score(*pair, problems[0].known) for pair in zip(outputs, labels, strict=True)]

    found = runner.train_all(
        "osda",
        configs,
        train,
        # The features count by their content, wherever they lie.
        key=lambda config: config.effective() | {"features": benchmarks[config.origin].digest},
        steps=lambda config: config.steps,
        stacks=lambda missing: _stacks(missing, benchmarks),
        cached=cached,
    )
    return [
        as_run(config, arrays, config.classes[0]).measured(config.measures)
        for config, arrays in zip(configs, found, strict=True)
    ]


def train_custom(configs: Iterable[Config], loss: BoundaryLoss, name: str) -> list[Run]:
    """As `train_all`, with your own `loss(z, t)`, which gives a value for each z."""
    runs = train_all(config.replace(loss=loss) for config in configs)
    return [run.described(loss=name) for run in runs]


def _stacks(configs: list[Config], benchmarks: dict[Any, Benchmark]) -> Iterator[list[Config]]:
    """Share out runs that differ only by task and seed, in stacks sized for the device."""
    groups = defaultdict(list)
    for config in sorted(configs, key=lambda config: config.domains[1]):
        groups[cache.key(config.effective() | {"task": None, "seed": None})].append(config)
    for group in groups.values():
        # On a CPU, a stack's weights should stay in the processor's cache.
        most = 5 if benchmarks[group[0].origin].features.shape[1] > 1000 else 10
        if hardware.resolve(group[0].device).type != "cpu":
            most = 120
        size = math.ceil(len(group) / math.ceil(len(group) / most))
        yield from (group[start : start + size] for start in range(0, len(group), size))


def _outputs(
    matrix: Tensor, problems: Sequence[Problem], config: Config, tick: Tick
) -> list[Arrays]:
    """What the networks, or the labeller, say of each problem's target."""
    if config.loss != "recipe":
        outputs, _ = adapt(matrix.to(hardware.resolve(config.device)), problems, config, tick)
        return outputs
    outputs = []
    for source, labels, target, _ in problems:
        rule = labeller.fit(matrix[source], labels, matrix[target], config.variant)
        outputs.append(as_output(*rule.decide(matrix[target])))
        tick(config.steps)
    return outputs


def as_output(labels: Tensor, unknown_score: Tensor) -> Arrays:
    """Decisions as a run's arrays, with a single checkpoint."""
    return {"predictions": labels.numpy()[None], "unknown_score": unknown_score.numpy()}


def as_run(config: MethodConfig, arrays: Arrays, classes: Sequence[str]) -> Run:
    score_name = "Entropy / log K" if config.loss == SOURCE_ONLY else "p(unknown)"
    return Run(config.effective(), arrays | {"classes": np.array(classes)}, score_name=score_name)


# What a record keeps of a run, and how it knows that the code still behaves as it did.


def for_record(run: Run) -> tuple[dict[str, Any], Arrays]:
    """No further measures, and the scores during training."""
    curves = ("checkpoints", "os_curve", "hos_curve")
    return {}, {name: run[name] for name in curves if name in run.arrays}


def fingerprint(config: Config) -> Fingerprint:
    """A whole run of eight steps, on one task, on the CPU."""
    task = "-".join(data.catalogue(config.origin).domains[:2]) if config.features else "A-W"
    [run] = train_all([config.replace(task=task, steps=8, seed=0, device="cpu")], cached=False)
    found = fingerprint_of(run, config)
    if config.features:
        found.smooth["data"] = data.load(config.features).digest
    return found


def fingerprint_of(run: Run, config: MethodConfig) -> Fingerprint:
    """The numbers of a miniature `run`: its unknown scores, and all its measures."""
    unknown_score = run["unknown_score"].astype(float)
    smooth = {"unknown_score": unknown_score.mean(), "unknown_score_spread": unknown_score.std()}
    if not config.cacheable and (loss := config.boundary_loss()):
        # A few steps hardly show a small edit to your own loss, so its values are kept too.
        z = torch.tensor([-8, -2, -0.3, 0.7, 3, 9])
        with hardware.seeded(0, hardware.CPU):
            values = loss(z, config.t)
        smooth |= {f"loss_{number}": value for number, value in enumerate(values.tolist())}
    counted = {name: value for name, value in run.measures().items() if name != "status"}
    return Fingerprint(smooth, counted)
