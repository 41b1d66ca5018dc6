"""How well features separate the classes, and how tightly. Accuracies are in percent.

Shapes: N images, D feature dimensions, K classes.
"""

import numpy as np
from scipy.spatial.distance import cdist, pdist

from lossbook.runs import Run

NEIGHBOURS = 5


def class_means(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(N, D) and (N,) to a row for each label that occurs, in order."""
    return np.stack([features[labels == label].mean(axis=0) for label in np.unique(labels)])


def spread(features: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Mean squared distances: image to class mean, and class mean to overall mean."""
    x = features.astype(float)
    _, own_class = np.unique(labels, return_inverse=True)
    own_mean = class_means(x, labels)[own_class]
    within = np.square(x - own_mean).sum(axis=1).mean()
    between = np.square(own_mean - x.mean(axis=0)).sum(axis=1).mean()
    ratio = within / between if between else np.nan
    return {"within": within, "between": between, "within_between": ratio}


def accuracy(scores: np.ndarray, labels: np.ndarray) -> float:
    """How often the highest of an image's class scores (N, K) is its label's."""
    return 100 * float(np.mean(scores.argmax(axis=1) == labels))


def chance(labels: np.ndarray) -> float:
    """The accuracy of naming the commonest class every time."""
    return 100 * np.bincount(labels).max() / len(labels)


def neighbour_accuracies(
    train: np.ndarray, train_labels: np.ndarray, test: np.ndarray, test_labels: np.ndarray
) -> dict[str, float]:
    """With no classifier: by the nearest training-class mean, and by five nearest neighbours."""
    from sklearn.neighbors import KNeighborsClassifier  # Slow to import; cached runs do without.

    distances = cdist(test, class_means(train, train_labels))
    neighbours = KNeighborsClassifier(min(NEIGHBOURS, len(train))).fit(train, train_labels)
    return {
        "nearest_center_accuracy": accuracy(-distances, test_labels),
        "knn_accuracy": accuracy(neighbours.predict_proba(test), test_labels),
    }


def center_error(centers: np.ndarray, means: np.ndarray, between: float) -> float:
    """The mean distance from learned centres (K, D) to true class means, over √between."""
    distance = float(np.linalg.norm(centers - means, axis=1).mean())
    return distance / between**0.5 if between else np.nan


def pair_distances(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances of all positive pairs, and of all negative pairs."""
    first, second = np.triu_indices(len(labels), k=1)
    distances = pdist(features, "sqeuclidean")
    same = labels[first] == labels[second]
    return distances[same], distances[~same]


def collapsed(features: np.ndarray, labels: np.ndarray, tiny: float) -> bool:
    """Whether the classes have piled up on one point or a few.

    They have if over an eighth of the negative pairs are within a `tiny` squared distance.
    """
    _, negative = pair_distances(features[:1000], labels[:1000])
    return bool(np.sum(negative < tiny) > len(negative) / 8)


def pairs_early_and_late(run: Run) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """`pair_distances` at a run's first and last snapshots, by step."""
    labels = run["test_labels"][: run["snapshots"].shape[1]]
    pairs = {}
    for moment in (0, -1):
        step = int(run["snapshot_steps"][moment])
        pairs[step] = pair_distances(run["snapshots"][moment], labels)
    return pairs
