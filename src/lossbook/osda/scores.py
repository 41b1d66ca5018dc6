"""Open-set scores, in percent. Labels run from 0 to K−1, and K is unknown."""

import math

import numpy as np


def open_set_scores(labels: np.ndarray, predictions: np.ndarray, known: int) -> dict[str, float]:
    """Recalls and their means. A score that needs images which are absent is NaN.

    `os_star` is the mean recall of the known classes, `unk` the recall of unknown, `os` the mean
    of all K+1 recalls and `hos` the harmonic mean of `os_star` and `unk`. `false_rejections` is
    the share of known images that were called unknown.
    """
    recalls = {c: 100 * float(np.mean(predictions[labels == c] == c)) for c in np.unique(labels)}
    os = _mean(list(recalls.values()))
    unk = recalls.pop(known, math.nan)
    os_star = _mean(list(recalls.values()))
    return {
        "os": os,
        "os_star": os_star,
        "unk": unk,
        "hos": 2 * os_star * unk / (os_star + unk) if os_star + unk else 0.0,
        "false_rejections": 100 * _mean(predictions[labels < known] == known),
    }


def auroc(is_unknown: np.ndarray, score: np.ndarray) -> float:
    """The chance that an unknown image has a higher score than a known one."""
    from sklearn.metrics import roc_auc_score  # Slow to import, and cached runs do without it.

    if is_unknown.all() or not is_unknown.any():
        return math.nan
    return 100 * float(roc_auc_score(is_unknown, score))


def _mean(values: list[float] | np.ndarray) -> float:
    return float(np.mean(values)) if len(values) else math.nan
