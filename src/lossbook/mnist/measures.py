"""How well features separate the classes, and how tightly. Scores are in percent.

A test set of the training classes is scored by classification, and one of new classes by
verification: are these two images of one class? Shapes: N images, D dimensions, K classes.
"""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy  # It imports a module only when that is first used.

from lossbook.losses import IGNORE
from lossbook.runs import auroc

Distance = Literal["euclidean", "cosine"]
NEIGHBOURS = 5
WAYS, TASKS = 20, 200  # One-shot tasks: the classes in each, and how many are drawn.
MOST_PAIRS = 2_000_000  # Of either kind. Beyond that, verification takes a fixed sample.
FALSE_ACCEPTS = np.geomspace(0.01, 100, 81)  # Where a run's ROC curve is kept, in percent.
SPREAD = ["within", "between", "within_between"]
OF_KNOWN_CLASSES = ["accuracy", "nearest_center_accuracy", "knn_accuracy", *SPREAD, "center_error"]
OF_NEW_CLASSES = ["one_shot_error", "pair_auroc", "eer", "tar_at_far", "raw_pair_auroc", *SPREAD]


def members(labels: np.ndarray) -> list[np.ndarray]:
    """The rows of each label that occurs, in order."""
    sizes = np.unique(labels, return_counts=True)[1]
    return np.split(labels.argsort(kind="stable"), sizes.cumsum()[:-1])


def class_means(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(N, D) and (N,) to a row for each label that occurs, in order."""
    return np.stack([features[rows].mean(axis=0) for rows in members(labels)])


def labelled(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The images that have a class."""
    return features[labels != IGNORE], labels[labels != IGNORE]


def spread(features: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Mean squared distances: image to class mean, and class mean to overall mean."""
    x = features.astype(float)
    _, own_class = np.unique(labels, return_inverse=True)
    own_mean = class_means(x, labels)[own_class]
    within = np.square(x - own_mean).sum(axis=1).mean()
    between = np.square(own_mean - x.mean(axis=0)).sum(axis=1).mean()
    ratio = within / between if between else np.nan
    return {"within": within, "between": between, "within_between": ratio}


def pair_distances(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances of all positive pairs, and of all negative pairs."""
    features, labels = labelled(features, labels)
    first, second = np.triu_indices(len(labels), k=1)
    distances = scipy.spatial.distance.pdist(features, "sqeuclidean")
    same = labels[first] == labels[second]
    return distances[same], distances[~same]


def collapsed(features: np.ndarray, labels: np.ndarray, tiny: float) -> bool:
    """Whether the classes have piled up on one point or a few.

    They have if over an eighth of the negative pairs are within a `tiny` squared distance.
    """
    _, negative = pair_distances(features[:1000], labels[:1000])
    return bool(np.sum(negative < tiny) > len(negative) / 8)


# Classification


def accuracy(predictions: np.ndarray, labels: np.ndarray) -> float:
    """Over the images that have a class."""
    return 100 * float(np.mean((predictions == labels)[labels != IGNORE]))


def chance(labels: np.ndarray) -> float:
    """The accuracy of naming the commonest class every time."""
    labels = labels[labels != IGNORE]
    return 100 * np.bincount(labels).max() / len(labels)


def by_classifier(scores: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """From class scores (N, K). An image with no class should get a low top probability."""
    found = {"accuracy": accuracy(scores.argmax(axis=1), labels)}
    if (unknown := labels == IGNORE).any():
        doubt = -scipy.special.log_softmax(scores.astype(float), axis=1).max(axis=1)
        found["auroc"] = auroc(doubt[~unknown], doubt[unknown])
    return found


def by_neighbours(
    train: np.ndarray, train_labels: np.ndarray, test: np.ndarray, labels: np.ndarray
) -> dict[str, Any]:
    """With no classifier: by the nearest training-class mean, and by five nearest neighbours."""
    from sklearn.metrics import pairwise_distances_argmin_min  # Slow to import.
    from sklearn.neighbors import KNeighborsClassifier

    means = class_means(train, train_labels)
    nearest, distance = pairwise_distances_argmin_min(test.astype(float), means.astype(float))
    neighbours = KNeighborsClassifier(min(NEIGHBOURS, len(train))).fit(train, train_labels)
    votes = np.concatenate([neighbours.predict_proba(part).argmax(axis=1) for part in _parts(test)])
    found: dict[str, Any] = {
        "class_means": means,
        "nearest_center_accuracy": accuracy(nearest, labels),
        "knn_accuracy": accuracy(votes, labels),
    }
    if (unknown := labels == IGNORE).any():
        found["nearest_center_auroc"] = auroc(distance[~unknown], distance[unknown])
    return found


def _parts(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(10_000, len(rows), 10_000))


def center_error(centers: np.ndarray, means: np.ndarray, between: float) -> float:
    """The mean distance from learned centres (K, D) to true class means, over √between."""
    distance = float(np.linalg.norm(centers - means, axis=1).mean())
    return distance / between**0.5 if between else np.nan


# Verification


class Task(NamedTuple):
    """A one-shot task: match each of the `tests` to the nearest of the `examples`.

    Both are rows, and the two in the same place are of one class.
    """

    examples: np.ndarray
    tests: np.ndarray


def random_tasks(labels: np.ndarray) -> list[Task]:
    """Fixed tasks, each of 20 classes, or of all if there are fewer."""
    random = np.random.RandomState(0)  # Unlike numpy's newer generators, its stream never changes.
    classes = [rows for rows in members(labels) if len(rows) > 1]
    tasks = []
    for _ in range(TASKS):
        chosen = random.permutation(len(classes))[:WAYS]
        pairs = [random.choice(classes[label], 2, replace=False) for label in chosen]
        tasks.append(Task(*np.transpose(pairs)))
    return tasks


def distances(features: np.ndarray, tasks: list[Task], distance: Distance) -> list[np.ndarray]:
    """For each task, a row for each test and a column for each example. Matches are diagonal."""
    cdist = scipy.spatial.distance.cdist
    return [cdist(features[tests], features[examples], distance) for examples, tests in tasks]


def one_shot_error(tables: list[np.ndarray]) -> float:
    """How often the nearest example is of another class."""
    wrong = [table.argmin(axis=1) != np.arange(len(table)) for table in tables]
    return 100 * float(np.concatenate(wrong).mean())


def task_pairs(tables: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The distances of the matching pairs in those tables, and of the others."""
    matching = np.concatenate([np.eye(len(table), dtype=bool).ravel() for table in tables])
    every = np.concatenate([table.ravel() for table in tables])
    return every[matching], every[~matching]


def all_pairs(
    features: np.ndarray, labels: np.ndarray, distance: Distance, origin: Any = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The distances of the matching pairs and of the others, squared if they are Euclidean.

    Where there are too many, the images are dealt into G groups, and pairs are made within each.
    Every pair then has the same chance, 1 / G, and memory stays bounded.
    """
    random = np.random.RandomState(0)

    def groups(pairs: float) -> np.ndarray:
        return random.randint(int(pairs // MOST_PAIRS) + 1, size=len(labels))

    def pairs_within(group: np.ndarray, matching: bool) -> Iterator[np.ndarray]:
        for rows in members(group):
            wanted = np.triu((labels[rows, None] == labels[rows]) == matching, k=1)
            yield _distance_matrix(features[rows].astype(float) - origin, distance)[wanted]

    sizes = np.unique(labels, return_counts=True)[1]
    in_class = groups(np.sum(sizes * (sizes - 1) / 2)) + labels * len(labels)
    anywhere = groups(len(labels) * (len(labels) - 1) / 2)
    positive, negative = pairs_within(in_class, True), pairs_within(anywhere, False)
    return np.concatenate([*positive]), np.concatenate([*negative])


def _distance_matrix(x: np.ndarray, distance: Distance) -> np.ndarray:
    if distance == "cosine":
        x /= np.linalg.norm(x, axis=1, keepdims=True).clip(min=1e-30)
        return 1 - x @ x.T
    squares = np.square(x).sum(axis=1)
    return squares[:, None] + squares - 2 * x @ x.T


def verification(positive: np.ndarray, negative: np.ndarray) -> dict[str, Any]:
    """Scores from the distances of pairs. A pair is accepted if it is nearer than a threshold.

    `roc` has the true accepts at each of `FALSE_ACCEPTS`. `eer` is the rate of either error where
    the two are equal, and `tar_at_far` the true accepts at 1% of false ones.
    """
    positive, negative = np.sort(positive), np.sort(negative)

    def true_accepts(false_accepts: Any) -> np.ndarray:
        allowed = np.floor(false_accepts / 100 * len(negative) + 1e-9).astype(int)
        threshold = np.append(negative, np.inf)[allowed]
        return 100 * np.searchsorted(positive, threshold, "left") / len(positive)

    # With each matching pair in turn as the last to be accepted.
    false_accepts = np.searchsorted(negative, positive, "right") / len(negative)
    false_rejects = 1 - np.searchsorted(positive, positive, "right") / len(positive)
    # The two meet on the line between two such points. The first point accepts nothing.
    gap = np.r_[-1, false_accepts - false_rejects]
    return {
        "pair_auroc": auroc(positive, negative),
        "eer": 100 * np.interp(0, gap, np.r_[0, false_accepts]),
        "tar_at_far": true_accepts(1),
        "roc": true_accepts(FALSE_ACCEPTS),
    }
