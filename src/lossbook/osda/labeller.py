"""What the recipe learns: a fixed rule that labels each image on its own.

Features are kept at unit length, so a product is a cosine. Shapes: N images, K known classes,
D dimensions, and M images and R rejected clusters in the target that the rule was fitted to.
"""

import math
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

Variant = Literal[
    "full", "not_centred", "not_compact", "not_smoothed", "not_self_trained", "cosine",
]  # fmt: skip
NEIGHBOURS = 8
FAR, NEAR = 0.35, 0.65  # A neighbour's weight rises from 0 to 1 between these cosines.
OWN_WEIGHT = 0.5  # Of an image itself, beside the direction of its neighbourhood.
SHARPNESS = 24  # Turns a margin into the log-odds of known.


def neighbourhood(x: Tensor, others: Tensor) -> Tensor:
    """Each row of x, averaged with its nearest `others`. A row far from them all stays as it is."""
    count = min(NEIGHBOURS, len(others))
    found = [(part @ others.T).topk(count) for part in x.split(512)]  # Parts save memory.
    cosines = torch.cat([part.values for part in found])
    nearest = torch.cat([part.indices for part in found])
    weights = ((cosines - FAR) / (NEAR - FAR)).clamp(0, 1)
    total = x + F.embedding_bag(nearest, others, per_sample_weights=weights, mode="sum")
    return total / (1 + weights.sum(dim=1, keepdim=True))


def smooth(x: Tensor, memory: Tensor) -> Tensor:
    """Each row of x, moved most of the way to its neighbourhood in `memory`."""
    return F.normalize(F.normalize(neighbourhood(x, memory)) + OWN_WEIGHT * x)


class Labeller(NamedTuple):
    offset: Tensor  # (D,) what the target's images have in common
    whitening: Tensor  # (D, D)
    memory: Tensor  # (M, D) the target, smoothed
    directions: Tensor  # (K, D)
    bars: Tensor  # (K,)
    rivals: Tensor  # (R, D) nearness to any of these counts against every class

    def margins(self, features: Tensor) -> Tensor:
        """How far each image is above each class's bar: (N, K)."""
        x = F.normalize(features) - self.offset
        x = smooth(F.normalize(x @ self.whitening), self.memory)
        rival = (x @ self.rivals.T).amax(dim=1, keepdim=True)
        return x @ self.directions.T - rival - self.bars

    def decide(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Each image's label, which is K where it clears no bar, and its p(unknown)."""
        margin, best = self.margins(features).double().max(dim=1)
        return torch.where(margin > 0, best, len(self.bars)), (-SHARPNESS * margin).sigmoid()


STYLE = 0.5  # The share of the target's own style that is taken out.
SOURCE_SCATTER, TARGET_SCATTER = 25, 300  # How hard each is whitened.
CONTRAST = 0.6  # The weight of the other classes' centres, against a class's own.
FOLLOW = 0.6  # How far a bar moves from its usual height towards the class's best matches.
ABSENT = 0.25  # The least that an absent class's best matches count as.
PULL, PULL_BAR = 0.65, 0.16  # The weight of self-training's directions, and their part of a bar.
LARGE = 100  # A target of so many images has half of the full say in the review.
RIVALS, CONTEST = 10, 0.35  # How many clusters the rejected images form, and their weight.
COSINE_BAR = 0.38  # For the baseline. It suits DINOv2 only.


def class_means(x: Tensor, labels: Tensor) -> Tensor:
    members = F.one_hot(labels).T.to(x.dtype)
    return members @ x / members.sum(dim=1, keepdim=True)


def trust(images: int, half: int = 20) -> float:
    """From 0 to 1: a few images say little about their domain."""
    return images / (images + half)


def likeness(means: Tensor) -> Tensor:
    """The mean cosine between images of different classes, from the classes' means (K, D)."""
    different = ~torch.eye(len(means), dtype=torch.bool)
    return (means @ means.T)[different].mean().clamp(min=0)


def common_part(means: Tensor) -> Tensor:
    """Just so much of the source's mean that, without it, the classes are at right angles: (D,).

    Taking out all of it would make two classes opposite, and every image like one of them.
    """
    mean = means.mean(dim=0)
    kept = (1 - likeness(means) / mean.square().sum().clamp(min=1e-12)).clamp(min=0).sqrt()
    return (1 - kept) * mean


def style(target: Tensor, means: Tensor) -> Tensor:
    """The part of the target's mean that no mix of the known classes explains: (D,)."""
    basis = torch.linalg.qr(means.T).Q
    mean = target.mean(dim=0)
    return mean - basis @ (basis.T @ mean)


def whitening(source: Tensor, labels: Tensor, target: Tensor) -> Tensor:
    """A linear map (D, D) that shrinks the directions in which images stray from their centres."""

    def scatter(offsets: Tensor) -> Tensor:
        return offsets.T @ offsets / (len(offsets) + 50)  # That of a few images counts for less.

    identity = torch.eye(source.shape[1])
    total = (
        identity
        + SOURCE_SCATTER * scatter(source - class_means(source, labels)[labels])
        + TARGET_SCATTER * scatter(target - neighbourhood(target, target))
    )
    return torch.linalg.solve_triangular(torch.linalg.cholesky(total), identity, upper=False).T


def class_directions(centers: Tensor, counts: Tensor) -> Tensor:
    """Towards each class's centre and away from the others: (K, D)."""
    # The centre of a few images is noisy, so its cosines are too low.
    centers = centers * (1 + 0.5 / counts[:, None]).sqrt()
    others = (centers.sum(dim=0) - centers) / (len(centers) - 1)
    return centers - CONTRAST * others


def class_bars(scores: Tensor, alike: Tensor, least: float = -1) -> Tensor:
    """The score (K,) that each class asks for, from all scores (N, K) and the `likeness`."""
    images, classes = scores.shape
    background = (scores.sum(dim=1) - scores.amax(dim=1)).mean() / (classes - 1)
    usual = 0.29 + 1.2 * background + 0.3 * alike**2
    # With more classes or more images, some will match well by chance.
    usual = usual + 0.085 * math.log(min(classes, 20)) + 0.08 * trust(images)

    count = max(images // (3 * classes), 1)
    best = scores.topk(count, dim=0).values.mean(dim=0).clamp(min=least)
    return usual + FOLLOW * (best - usual)


def pull(target: Tensor, margins: Tensor, centers: Tensor) -> Tensor:
    """For each class, towards the images that it accepts and away from its near misses: (K, D)."""
    shares = (60 * F.pad(margins, (0, 1))).softmax(dim=1)
    accepted, rejected = shares[:, :-1], shares[:, -1:]
    moved = F.normalize(centers + accepted.T @ target)

    misses = rejected * (11 * margins.clamp(max=0)).exp()
    # A few misses, or few beside the accepted images, are more likely the class's own outliers.
    weight = misses.sum(dim=0) + 9 + 0.35 * accepted.sum(dim=0)
    lookalikes = misses.T @ target / weight[:, None]
    return moved - 0.85 * lookalikes


def self_train(target: Tensor, margins: Tensor, centers: Tensor) -> Tensor:
    """The `pull` from the first margins (N, K), then again from the margins that it leads to."""
    first = pull(target, margins, centers)
    return pull(target, margins + PULL * target @ first.T - PULL_BAR, centers)


def cluster_centers(x: Tensor, labels: Tensor, count: int) -> Tensor:
    """The direction of each label's images, or zero if it has none: (count, D)."""
    return F.normalize(torch.zeros(count, x.shape[1]).index_add(0, labels, x))


def k_means(x: Tensor) -> Tensor:
    """Up to `RIVALS` centres (R, D), which start from evenly spaced rows of x."""
    if len(x) == 0:
        return torch.zeros(1, x.shape[1])
    centers = x[torch.linspace(0, len(x) - 1, min(RIVALS, len(x))).long()]
    for _ in range(6):
        centers = cluster_centers(x, (x @ centers.T).argmax(dim=1), len(centers))
    return centers


def contestants(target: Tensor, margins: Tensor, centers: Tensor) -> tuple[Tensor, Tensor]:
    """The known centres, moved onto the target (K, D), and those of the rejected images (R, D)."""
    margin, best = margins.max(dim=1)
    kept = margin > -0.08  # The nearest misses start on the known side.
    moved = F.normalize(cluster_centers(target[kept], best[kept], len(centers)) + 0.3 * centers)
    rejected = target[~kept][margin[~kept].argsort()]  # So the order of the images cannot matter.
    return moved, k_means(rejected)


def review(rule: Labeller, target: Tensor, centers: Tensor) -> Labeller:
    """Let a large target correct the rule, by how much of it the rule rejects."""
    margins = target @ rule.directions.T - rule.bars
    rejected = (margins.amax(dim=1) <= 0).float().mean()
    say = trust(len(target), half=LARGE)
    mixed = say * (4 * rejected * (1 - rejected)) ** 4  # Greatest when half is rejected.
    foreign = say * rejected**3  # Greatest when all is.

    # In a foreign target, a class whose best image passes narrowly is probably absent.
    doubt = 0.46 - margins.amax(dim=0).clamp(0.3, 0.7)
    bars = rule.bars + 0.08 * say - 0.22 * mixed + 1.2 * foreign * doubt

    moved, rivals = contestants(target, margins, centers)
    directions = rule.directions + CONTEST * mixed * moved
    return rule._replace(directions=directions, bars=bars, rivals=CONTEST * mixed * rivals)


def fit(source: Tensor, labels: Tensor, target: Tensor, variant: Variant = "full") -> Labeller:
    """The rule for this target. Any other `variant` is the baseline, or leaves out one step."""
    source, target = F.normalize(source), F.normalize(target)
    means = class_means(source, labels)
    if variant == "cosine":
        return plain_cosine(means)

    common = common_part(means)
    offset = common + STYLE * trust(len(target)) * style(target, means)
    if variant == "not_centred":
        common = offset = torch.zeros_like(common)
    source, target = F.normalize(source - common), F.normalize(target - offset)

    matrix = torch.eye(len(offset))
    if variant != "not_compact":
        matrix = whitening(source, labels, target)
    source, target = F.normalize(source @ matrix), F.normalize(target @ matrix)

    nothing = torch.zeros(1, len(offset))  # No image is near to it.
    memory = nothing
    if variant != "not_smoothed":
        memory = F.normalize(neighbourhood(target, target))
        memory = F.normalize(neighbourhood(target, memory))
    target = smooth(target, memory)

    centers = F.normalize(class_means(source, labels))
    directions = class_directions(centers, labels.bincount())
    scores = target @ directions.T
    bars = class_bars(scores, likeness(means))

    pulls = centers
    if variant != "not_self_trained":
        pulls = self_train(target, scores - bars, centers)
    directions = directions + PULL * pulls

    # A class that accepts nothing here would have too low a bar for later images.
    absent = (target @ directions.T).amax(dim=0) <= bars + PULL_BAR
    bars = torch.where(absent, class_bars(scores, likeness(means), least=ABSENT), bars)
    rule = Labeller(offset, matrix, memory, directions, bars + PULL_BAR, rivals=nothing)
    return rule if variant == "not_self_trained" else review(rule, target, centers)


def plain_cosine(means: Tensor) -> Labeller:
    """The baseline: the nearest source mean, unless its cosine is below a fixed bar."""
    classes, width = means.shape
    bars = torch.full([classes], COSINE_BAR)
    nothing = torch.zeros(1, width)
    return Labeller(nothing[0], torch.eye(width), nothing, F.normalize(means), bars, nothing)
