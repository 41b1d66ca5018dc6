"""The labeller: open-set adaptation by class centres, with the same settings for every task.

It sees no target label, and is told neither the number nor the share of unknown classes. It has
no random step, and is light enough for the CPU. `fit`, at the end, runs the six steps in order.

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
MOST_FITTED = 10_000  # Fitting compares all pairs, so a larger target is sampled down to this.


class Fitted:
    """Every number that was fitted, on random class sets of Office-31 and on harder shifts."""

    small_target = 20  # A target of so many images is half trusted in steps 1 and 4.

    # 1. Centre
    style_share = 0.5  # How much of the target's own style is taken out.

    # 2. Whiten
    source_scatter = 25  # How hard the source's scatter is shrunk,
    target_scatter = 300  # and the target's.
    small_sample = 50  # The scatter of so many images counts for half.

    # 3. Smooth
    neighbours = 8
    far, near = 0.35, 0.65  # A neighbour's weight rises from 0 to 1 between these cosines.
    own_weight = 0.5  # Of an image itself, beside the direction of its neighbourhood.

    # 4. Set thresholds
    center_noise = 0.5  # Makes up for the low cosines of a centre of few images.
    contrast = 0.6  # The weight of the other classes' centres, against a class's own.
    base = 0.29  # The shared threshold starts here, and rises with:
    per_background = 1.2  # the target's mean score for classes other than its best,
    per_likeness = 0.3  # the squared cosine between the source's classes,
    per_log_classes, most_classes = 0.085, 20  # the number of classes, up to a limit,
    per_trust = 0.08  # and the size of the target.
    best_one_in = 3  # A class's best matches are a third of an even share of the target.
    follow = 0.6  # How far its threshold moves from the shared one towards them.
    absent_best = 0.25  # The least that an absent class's best matches count as.

    # 5. Self-train
    acceptance = 60  # Turns margins into soft assignments.
    miss_decay = 11  # How quickly a miss stops counting as a near one.
    few_misses, per_accepted = 9, 0.35  # Near misses count once they outnumber these.
    push = 0.85  # The weight of the near misses, against the accepted images.
    pull, pull_threshold = 0.65, 0.16  # This step's part of a direction, and of a threshold.

    # 6. Revise
    large_target = 100  # A target of so many images is half trusted in this step.
    mixed_power, foreign_power = 4, 3  # How narrowly "half rejected" and "all rejected" are meant.
    large_rise, mixed_fall, foreign_rise = 0.08, 0.22, 1.2  # What each does to a threshold.
    sure_margin, margin_range = 0.46, (0.3, 0.7)  # A class whose best margin is less is doubted.
    near_miss = 0.08  # Images that miss by less start on the known side.
    source_anchor = 0.3  # The source's part in a centre that has moved onto the target.
    rivals, rounds = 10, 6  # The clusters of rejected images, and the rounds of k-means.
    contest = 0.35  # The weight of moved centres and rivals in a margin.

    sharpness = 24  # Turns a margin into the log-odds of `unknown_score`.
    cosine_threshold = 0.38  # For the baseline. It suits DINOv2 only.


class Labeller(NamedTuple):
    """What `fit` learns: a fixed rule that labels each image on its own."""

    offset: Tensor  # (D,) what the target's images have in common
    whitening: Tensor  # (D, D)
    memory: Tensor  # (M, D) the target, smoothed
    directions: Tensor  # (K, D)
    thresholds: Tensor  # (K,)
    rivals: Tensor  # (R, D) nearness to any of these counts against every class

    def project(self, features: Tensor) -> Tensor:
        """Features (N, D) after steps 1 to 3: centred, whitened and smoothed."""
        x = F.normalize(features) - self.offset
        return smooth(F.normalize(x @ self.whitening), self.memory)

    def margins(self, x: Tensor) -> Tensor:
        """How far each projected image is above each class's threshold: (N, K)."""
        rival = (x @ self.rivals.T).amax(dim=1, keepdim=True)
        return x @ self.directions.T - rival - self.thresholds

    def decide(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Each image's label (K is unknown) and its unknown score, from 0 to 1."""
        return by_margin(self.margins(self.project(features)))


def by_margin(margins: Tensor) -> tuple[Tensor, Tensor]:
    """The class of the largest margin, or K if none is above 0, and the unknown score."""
    margin, best = margins.double().max(dim=1)
    return torch.where(margin > 0, best, margins.shape[1]), (-Fitted.sharpness * margin).sigmoid()


def class_means(x: Tensor, labels: Tensor) -> Tensor:
    members = F.one_hot(labels).T.to(x.dtype)
    return members @ x / members.sum(dim=1, keepdim=True)


def trust(images: int, half: int = Fitted.small_target) -> float:
    """From 0 to 1: a few images say little about their domain."""
    return images / (images + half)


# 1. Centre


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


# 2. Whiten


def whitening(source: Tensor, labels: Tensor, target: Tensor) -> Tensor:
    """A linear map (D, D) that shrinks the directions in which images stray from their centres."""

    def scatter(offsets: Tensor) -> Tensor:
        return offsets.T @ offsets / (len(offsets) + Fitted.small_sample)

    identity = torch.eye(source.shape[1])
    total = (
        identity
        + Fitted.source_scatter * scatter(source - class_means(source, labels)[labels])
        + Fitted.target_scatter * scatter(target - neighbourhood(target, target))
    )
    return torch.linalg.solve_triangular(torch.linalg.cholesky(total), identity, upper=False).T


# 3. Smooth


def neighbourhood(x: Tensor, others: Tensor) -> Tensor:
    """Each row of x, averaged with its nearest `others`. A row far from them all stays as it is."""
    count = min(Fitted.neighbours, len(others))
    found = [(part @ others.T).topk(count) for part in x.split(512)]  # Parts save memory.
    cosines = torch.cat([part.values for part in found])
    nearest = torch.cat([part.indices for part in found])
    weights = ((cosines - Fitted.far) / (Fitted.near - Fitted.far)).clamp(0, 1)
    total = x + F.embedding_bag(nearest, others, per_sample_weights=weights, mode="sum")
    return total / (1 + weights.sum(dim=1, keepdim=True))


def smooth(x: Tensor, memory: Tensor) -> Tensor:
    """Each row of x, moved most of the way to its neighbourhood in `memory`."""
    return F.normalize(F.normalize(neighbourhood(x, memory)) + Fitted.own_weight * x)


# 4. Set thresholds


def class_directions(centers: Tensor, counts: Tensor) -> Tensor:
    """Towards each class's centre and away from the others: (K, D)."""
    centers = centers * (1 + Fitted.center_noise / counts[:, None]).sqrt()
    others = (centers.sum(dim=0) - centers) / (len(centers) - 1)
    return centers - Fitted.contrast * others


def class_thresholds(scores: Tensor, alike: Tensor, least: float = -1) -> Tensor:
    """The score (K,) that each class asks for, from all scores (N, K) and the `likeness`."""
    images, classes = scores.shape
    background = (scores.sum(dim=1) - scores.amax(dim=1)).mean() / (classes - 1)
    shared = Fitted.base + Fitted.per_background * background + Fitted.per_likeness * alike**2
    # With more classes or more images, some will match well by chance.
    shared += Fitted.per_log_classes * math.log(min(classes, Fitted.most_classes))
    shared += Fitted.per_trust * trust(images)

    count = max(images // (Fitted.best_one_in * classes), 1)
    best = scores.topk(count, dim=0).values.mean(dim=0).clamp(min=least)
    return shared + Fitted.follow * (best - shared)


# 5. Self-train


def pull(target: Tensor, margins: Tensor, centers: Tensor) -> Tensor:
    """For each class, towards the images that it accepts and away from its near misses: (K, D)."""
    shares = (Fitted.acceptance * F.pad(margins, (0, 1))).softmax(dim=1)
    accepted, rejected = shares[:, :-1], shares[:, -1:]
    moved = F.normalize(centers + accepted.T @ target)

    misses = rejected * (Fitted.miss_decay * margins.clamp(max=0)).exp()
    # A few misses, or few beside the accepted images, are more likely the class's own outliers.
    weight = misses.sum(dim=0) + Fitted.few_misses + Fitted.per_accepted * accepted.sum(dim=0)
    lookalikes = misses.T @ target / weight[:, None]
    return moved - Fitted.push * lookalikes


def self_train(target: Tensor, margins: Tensor, centers: Tensor) -> Tensor:
    """The `pull` from the first margins (N, K), then again from the margins that it leads to."""
    first = pull(target, margins, centers)
    return pull(target, margins + Fitted.pull * target @ first.T - Fitted.pull_threshold, centers)


# 6. Revise


def cluster_centers(x: Tensor, labels: Tensor, count: int) -> Tensor:
    """The direction of each label's images, or zero if it has none: (count, D)."""
    return F.normalize(torch.zeros(count, x.shape[1]).index_add(0, labels, x))


def k_means(x: Tensor) -> Tensor:
    """The rivals' centres (R, D), which start from evenly spaced rows of x."""
    if len(x) == 0:
        return torch.zeros(1, x.shape[1])
    centers = x[torch.linspace(0, len(x) - 1, min(Fitted.rivals, len(x))).long()]
    for _ in range(Fitted.rounds):
        centers = cluster_centers(x, (x @ centers.T).argmax(dim=1), len(centers))
    return centers


def contestants(target: Tensor, margins: Tensor, centers: Tensor) -> tuple[Tensor, Tensor]:
    """The known centres, moved onto the target (K, D), and those of the rejected images (R, D)."""
    margin, best = margins.max(dim=1)
    kept = margin > -Fitted.near_miss
    moved = cluster_centers(target[kept], best[kept], len(centers))
    rejected = target[~kept][margin[~kept].argsort()]  # So the order of the images cannot matter.
    return F.normalize(moved + Fitted.source_anchor * centers), k_means(rejected)


def revise(rule: Labeller, target: Tensor, centers: Tensor) -> Labeller:
    """Let a large target revise the rule, by how much of it the rule rejects."""
    margins = rule.margins(target)
    rejected = (margins.amax(dim=1) <= 0).float().mean()
    large = trust(len(target), half=Fitted.large_target)
    mixed = large * (4 * rejected * (1 - rejected)) ** Fitted.mixed_power  # Greatest at a half.
    foreign = large * rejected**Fitted.foreign_power  # Greatest when all is rejected.

    # In a foreign target, a class whose best image passes narrowly is probably absent.
    doubt = Fitted.sure_margin - margins.amax(dim=0).clamp(*Fitted.margin_range)
    thresholds = rule.thresholds + Fitted.large_rise * large - Fitted.mixed_fall * mixed
    thresholds += Fitted.foreign_rise * foreign * doubt

    moved, rivals = contestants(target, margins, centers)
    weight = Fitted.contest * mixed
    directions = rule.directions + weight * moved
    return rule._replace(directions=directions, thresholds=thresholds, rivals=weight * rivals)


# The six steps together


def sample(x: Tensor, most: int) -> Tensor:
    """The numbers of at `most` so many rows. Which images they are does not depend on the order."""
    if len(x) <= most:
        return torch.arange(len(x))
    along_a_line = (x @ torch.arange(x.shape[1]).cos()).argsort()
    return along_a_line[torch.linspace(0, len(x) - 1, most).long()]


def fit(source: Tensor, labels: Tensor, target: Tensor, variant: Variant = "full") -> Labeller:
    """The rule for this target. Any other `variant` is the baseline, or leaves out one step."""
    source, target = F.normalize(source), F.normalize(target[sample(target, MOST_FITTED)])
    means = class_means(source, labels)
    if variant == "cosine":
        return plain_cosine(means)

    common = common_part(means)
    offset = common + Fitted.style_share * trust(len(target)) * style(target, means)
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
    thresholds = class_thresholds(scores, likeness(means))

    pulls = centers
    if variant != "not_self_trained":
        pulls = self_train(target, scores - thresholds, centers)
    directions = directions + Fitted.pull * pulls

    # A class that accepts nothing here would have too low a threshold for later images.
    absent = (target @ directions.T).amax(dim=0) <= thresholds + Fitted.pull_threshold
    cautious = class_thresholds(scores, likeness(means), least=Fitted.absent_best)
    thresholds = torch.where(absent, cautious, thresholds) + Fitted.pull_threshold
    rule = Labeller(offset, matrix, memory, directions, thresholds, rivals=nothing)
    return rule if variant == "not_self_trained" else revise(rule, target, centers)


def plain_cosine(means: Tensor) -> Labeller:
    """The baseline: the nearest source mean, unless its cosine is below a fixed threshold."""
    classes, width = means.shape
    thresholds = torch.full([classes], Fitted.cosine_threshold)
    nothing = torch.zeros(1, width)
    return Labeller(nothing[0], torch.eye(width), nothing, F.normalize(means), thresholds, nothing)
