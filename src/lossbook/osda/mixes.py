"""Targets thinned at random to a chosen mix of known and unknown images."""

import numpy as np

from lossbook.osda.config import Mix


def with_share(is_known: np.ndarray, share: float, seed: int) -> np.ndarray:
    """The indices of the largest random subset in which `share` of the images are unknown."""
    known, unknown = _shuffled(is_known, seed)
    size = min(len(known) / (1 - share), len(unknown) / share if share else np.inf)
    return np.sort(np.r_[known[: round(size * (1 - share))], unknown[: round(size * share)]])


def with_mix(is_known: np.ndarray, classes: np.ndarray, mix: Mix, seed: int) -> np.ndarray:
    """The indices of a random subset with this mix. `classes` names each image's class."""
    known, unknown = _shuffled(is_known, seed)
    match mix:
        case "nothing unknown":
            return np.sort(known)
        case "5% unknown":
            return with_share(is_known, 0.05, seed)
        case "half unknown":
            return with_share(is_known, 0.5, seed)
        case "95% unknown":
            return with_share(is_known, 0.95, seed)
        case "nothing known":
            return np.sort(unknown)
        case "one known class":
            return np.flatnonzero(np.isin(classes, classes[known[:1]]))
        case "five and five":
            return np.sort(np.r_[known[:5], unknown[:5]])


def _shuffled(is_known: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the known images and of the unknown ones, each in random order."""
    shuffle = np.random.default_rng(seed).permutation
    return shuffle(np.flatnonzero(is_known)), shuffle(np.flatnonzero(~is_known))
