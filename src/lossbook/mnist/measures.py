"""How well 2-D features separate the digits, and how tightly. Accuracies are in percent."""

import numpy as np

from lossbook.mnist.data import CLASSES
from lossbook.runs import Run


def class_means(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(N, D) and (N,) to (10, D)."""
    return np.stack([features[labels == digit].mean(axis=0) for digit in range(CLASSES)])


def spread(features: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Mean squared distances: image to class mean, and class mean to overall mean."""
    x = features.astype(float)
    own_mean = class_means(x, labels)[labels]
    within = np.square(x - own_mean).sum(axis=1).mean()
    between = np.square(own_mean - x.mean(axis=0)).sum(axis=1).mean()
    ratio = within / between if between else np.nan
    return {"within": within, "between": between, "within_between": ratio}


def accuracy(scores: np.ndarray, labels: np.ndarray) -> float:
    """How often the highest of an image's class scores (N, 10) is its label's."""
    return 100 * float(np.mean(scores.argmax(axis=1) == labels))


def neighbour_accuracies(
    train: np.ndarray, train_labels: np.ndarray, test: np.ndarray, test_labels: np.ndarray
) -> dict[str, float]:
    """With no classifier: by the nearest training-class mean, and by five nearest neighbours."""
    from sklearn.neighbors import KNeighborsClassifier  # Slow to import; cached runs do without.

    distances = np.square(test[:, None] - class_means(train, train_labels)).sum(axis=2)
    votes = KNeighborsClassifier(5).fit(train, train_labels).predict_proba(test)
    return {
        "nearest_center_accuracy": accuracy(-distances, test_labels),
        "knn_accuracy": accuracy(votes, test_labels),
    }


def center_error(centers: np.ndarray, means: np.ndarray, between: float) -> float:
    """The mean distance from learned centres (10, D) to true class means, over √between."""
    distance = float(np.linalg.norm(centers - means, axis=1).mean())
    return distance / between**0.5 if between else np.nan


def pair_distances(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances of all positive pairs, and of all negative pairs."""
    first, second = np.triu_indices(len(labels), k=1)
    distances = np.square(features[first] - features[second]).sum(axis=1)
    same = labels[first] == labels[second]
    return distances[same], distances[~same]


def collapsed(features: np.ndarray, labels: np.ndarray, tiny: float) -> bool:
    """Whether the digits have piled up on one point or a few.

    They have if over an eighth of the negative pairs are within a `tiny` squared distance.
    """
    _, negative = pair_distances(features[:1000], labels[:1000])
    return bool(np.mean(negative < tiny) > 1 / 8)


def ran_away(features: np.ndarray, margin: float) -> bool:
    """Whether the features are so far apart that float32 rounds a triplet margin to nothing."""
    return bool(features.var(axis=0).sum() * np.finfo(np.float32).eps > margin)


def pairs_early_and_late(run: Run) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """`pair_distances` at a run's first and last snapshots, by step."""
    labels = run["test_labels"][: run["snapshots"].shape[1]]
    return {
        int(run["snapshot_steps"][i]): pair_distances(run["snapshots"][i], labels) for i in (0, -1)
    }
