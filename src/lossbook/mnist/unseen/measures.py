"""How well distances between features tell unseen characters apart, in percent.

A task is a square table of distances, with a row for each test image and a column for each
example. The right matches lie on its diagonal.
"""

import math

import numpy as np
from scipy.spatial.distance import cdist

from lossbook.mnist.unseen.config import Distance
from lossbook.mnist.unseen.data import Task


def distances(features: np.ndarray, tasks: list[Task], distance: Distance) -> list[np.ndarray]:
    """The table of each task, from the features (K, N, D) of K characters' drawings."""
    tables = []
    for characters, example, test in tasks:
        tables.append(cdist(features[characters, test], features[characters, example], distance))
    return tables


def one_shot_error(tables: list[np.ndarray]) -> float:
    """How often the nearest example is of another character."""
    wrong = [table.argmin(axis=1) != np.arange(len(table)) for table in tables]
    return 100 * float(np.concatenate(wrong).mean())


def verification_curve(tables: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """As one threshold on distance rises: the other pairs, and the matching pairs, below it."""
    from sklearn.metrics import roc_curve  # Slow to import; cached runs do without.

    matching = np.concatenate([np.eye(len(table)).ravel() for table in tables])
    distance = np.concatenate([table.ravel() for table in tables])
    false_accepts, true_accepts, _ = roc_curve(matching, -distance)
    return 100 * false_accepts, 100 * true_accepts


def pair_auroc(tables: list[np.ndarray]) -> float:
    """The area under that curve: how often a matching pair is nearer than another pair."""
    from sklearn.metrics import auc

    return float(auc(*verification_curve(tables))) / 100


def sampling_error(error: float, trials: int) -> float:
    """The standard deviation of an error rate over fresh draws of so many independent trials."""
    return math.sqrt(error * (100 - error) / trials)
