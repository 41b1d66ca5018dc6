"""Open-set adaptation by class centres, with one set of settings for every task.

It sees no target label, and is told neither the number nor the share of unknown classes. It does
assume that some known class occurs in the target. All features are kept at unit length, so a
product is a cosine. Shapes: N target images, K known classes, D dimensions.
It is light enough to run on the CPU whatever the device.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from lossbook import losses

# Chosen on random development splits. The chapter counts the recipes scored on published splits.
WIDTH = 384  # Wider features are reduced to this.
NEIGHBOURS = 8
BEST = 10  # How many of a class's best matches set its scale.
SCALE_FLOOR = 0.5  # No class's scale is below this share of the largest.
KNOWN, CONFIDENT = 0.6, 0.8  # Thresholds on the relative similarity.
UNKNOWN_CENTERS = 10
SOURCE_WEIGHT = 0.3
RESTARTS = 5
MAP_RATE = {"center": 3e-5, "triplet": 1e-4}  # For each, the best of 3e-5, 1e-4 and 1e-3.
SHARPNESS = 20  # Turns similarities into logits.


def class_means(x: Tensor, labels: Tensor, classes: int) -> Tensor:
    """(K, D), and zero for a class with no image."""
    members = F.one_hot(labels, classes).T.to(x.dtype)
    return members @ x / members.sum(dim=1, keepdim=True).clamp(min=1)


def prepare(source: Tensor, target: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Unit length, centred between the domains, and at most `WIDTH` wide."""
    source, target = F.normalize(source), F.normalize(target)
    trust = min(1, len(target) / 50)  # The mean of a few images says little about their domain.
    x = torch.cat([source, target]) - source.mean(dim=0).lerp(target.mean(dim=0), trust / 2)
    if x.shape[1] > WIDTH:  # The leading directions, by one randomised power iteration.
        probe = torch.randn(len(x), WIDTH, generator=generator)
        x = x @ torch.linalg.qr(x.T @ (x @ (x.T @ probe))).Q
    return F.normalize(x[: len(source)]), F.normalize(x[len(source) :])


def smooth(target: Tensor, neighbours: int) -> Tensor:
    """Twice, average each image with its nearest neighbours, and with those that it is one of."""
    nearest = torch.cat(
        [(part @ target.T).topk(neighbours + 1).indices for part in target.split(512)]
    )
    for _ in range(2):
        total = torch.zeros_like(target)
        for column in nearest.T:
            total.add_(target[column]).index_add_(0, column, target)
        target = F.normalize(total - target)  # An image is its own nearest, and was added twice.
    return target


def relative_similarity(target: Tensor, centers: Tensor, best: int) -> Tensor:
    """Similarity to each class's centre, as a share of that of the class's best matches: (N, K)."""
    similarity = target @ centers.T
    scale = similarity.topk(best, dim=0).values.mean(dim=0)
    # Without a floor, a class that is absent from the target would claim its best matches.
    return similarity / scale.clamp(min=SCALE_FLOOR * scale.max()).clamp(min=1e-6)


def whitening(source: Tensor, labels: Tensor, sure: Tensor, sure_labels: Tensor) -> Tensor:
    """A linear map (D, D) that shrinks the directions in which the center loss is large.

    Of all maps that keep volume, whitening the scatter about the centres gives the least center
    loss. Adding the identity stops it from blowing up directions that the few images miss.
    """
    known = int(labels.max()) + 1
    matched = F.one_hot(sure_labels, known).any(dim=0)[:, None]
    centers = class_means(source, labels, known)
    centers = centers.lerp(class_means(sure, sure_labels, known), matched / 2)
    offsets = source - centers[labels], sure - centers[sure_labels]
    scatter = torch.stack([x.T @ x / max(len(x), 1) for x in offsets]).sum(dim=0)
    identity = torch.eye(source.shape[1])
    scatter = scatter / (scatter.diagonal().mean() + 1e-12) + identity
    return torch.linalg.cholesky(torch.linalg.inv(scatter))


def trained_map(
    source: Tensor, labels: Tensor, sure: Tensor, sure_labels: Tensor,
    loss: str, generator: torch.Generator,
) -> Tensor:  # fmt: skip
    """In place of `whitening`, for the ablation: a map trained by center or by triplet loss."""
    known, width = int(labels.max()) + 1, source.shape[1]
    matrix = torch.eye(width, requires_grad=True)
    adam = torch.optim.Adam([matrix], MAP_RATE[loss], fused=True)
    weights = F.normalize(class_means(source, labels, known))
    center_loss = losses.CenterLoss(known, width)
    center_loss.centers.copy_(weights)
    x, y = torch.cat([source, sure]), torch.cat([labels, sure_labels])
    odds = torch.cat([torch.full([len(part)], 1 / max(len(part), 1)) for part in (source, sure)])
    for rows in odds.multinomial(50 * 64, replacement=True, generator=generator).view(50, 64):
        mapped = F.normalize(x[rows] @ matrix)
        if loss == "triplet":
            total = losses.triplet_loss(mapped, y[rows])
        else:
            total = F.cross_entropy(10 * mapped @ weights.T, y[rows]) + center_loss(mapped, y[rows])
        adam.zero_grad()
        total.backward()
        adam.step()
    return matrix.detach()


def self_train(
    target: Tensor, scores: Tensor, centers: Tensor, generator: torch.Generator
) -> Tensor:
    """Move the centres onto the target, and let rejected images form centres of their own.

    scores (N, K+1) are replaced by similarities to each known centre and the nearest unknown one.
    """
    known = len(centers)
    for _ in range(2):
        labels = scores.argmax(dim=1)
        rejected = target[labels == known]
        if len(rejected) == 0:
            break
        others = rejected[torch.randperm(len(rejected), generator=generator)[:UNKNOWN_CENTERS]]
        for _ in range(4):  # k-means
            nearest = (rejected @ others.T).argmax(dim=1)
            others = F.normalize(class_means(rejected, nearest, len(others)))
        accepted = F.normalize(class_means(target, labels, known + 1)[:known])
        moved = F.normalize(accepted + SOURCE_WEIGHT * centers)
        scores = torch.column_stack([target @ moved.T, (target @ others.T).amax(dim=1)])
    return scores


# The recipe's parts, in the order that the ablation adds them, and two stand-ins for whitening.
VARIANTS = {
    "centers": set(),
    "smoothed": {"smooth"},
    "self_trained": {"smooth", "self_train"},
    "whitened": {"smooth", "self_train", "whitening"},
    "full": {"smooth", "self_train", "whitening", "restarts"},
    "not_compact": {"smooth", "self_train", "restarts"},
    "center_loss": {"smooth", "self_train", "center", "restarts"},
    "triplet_loss": {"smooth", "self_train", "triplet", "restarts"},
}


def recipe(
    source: Tensor, labels: Tensor, target: Tensor, seed: int, variant: str = "full"
) -> Tensor:
    """Probabilities (N, K+1) for the target images, the last for unknown."""
    parts, known = VARIANTS[variant], int(labels.max()) + 1
    generator = torch.Generator().manual_seed(seed)
    per_class = len(target) // (2 * known)  # A small target cannot spare many neighbours.
    neighbours = min(NEIGHBOURS, per_class) if "smooth" in parts else 0

    def match(source: Tensor, target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        centers = F.normalize(class_means(source, labels, known))
        target = smooth(target, neighbours)
        return centers, target, relative_similarity(target, centers, min(BEST, max(per_class, 1)))

    source, target = prepare(source, target, generator)
    for way in parts & {"whitening", "center", "triplet"}:
        confidence, guess = match(source, target)[2].max(dim=1)
        sure = confidence > CONFIDENT
        images = source, labels, target[sure], guess[sure]
        matrix = whitening(*images) if way == "whitening" else trained_map(*images, way, generator)
        source, target = F.normalize(source @ matrix), F.normalize(target @ matrix)

    centers, target, similarity = match(source, target)
    scores = [F.pad(similarity, (0, 1), value=KNOWN)]
    if "self_train" in parts:
        restarts = range(RESTARTS if "restarts" in parts else 1)
        scores = [self_train(target, scores[0], centers, generator) for _ in restarts]
    return (SHARPNESS * torch.stack(scores)).softmax(dim=2).mean(dim=0)
