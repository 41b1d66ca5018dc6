"""Open-set scores, in percent. Labels run from 0 to K−1, and any other is unknown."""

import math
from collections.abc import Sequence

import numpy as np

from lossbook.core.cache import Arrays
from lossbook.core.errors import InputError
from lossbook.runs import as_arrays, near_chance

MEASURES = ["os", "os_star", "unk", "hos", "false_rejections", "auroc"]


def open_set_scores(labels: np.ndarray, predictions: np.ndarray, known: int) -> dict[str, float]:
    """Recalls and their means. A score that needs images which are absent is NaN.

    `os_star` is the mean recall of the known classes, `unk` the recall of unknown, `os` the mean
    of all K+1 recalls and `hos` the harmonic mean of `os_star` and `unk`. `false_rejections` is
    the share of known images that were called unknown.
    """
    labels, predictions = _in_range(labels, known), _in_range(predictions, known)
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


def score(output: Arrays, labels: np.ndarray | None, known: int) -> Arrays:
    """A run's output with its status and scores, taken at the last step."""
    if not np.isfinite(output["unknown_score"]).all():
        return output | as_arrays({"status": "diverged"} | dict.fromkeys(MEASURES, math.nan))
    alike = len(set(output["predictions"][-1])) == 1
    if labels is None:
        # One label for all can be the truth. It is suspect only if networks trained towards it.
        suspect = alike and "checkpoints" in output and len(output["unknown_score"]) > 1
        return output | as_arrays({"status": "collapsed" if suspect else "ok"})

    curve = [open_set_scores(labels, row, known) for row in output["predictions"]]
    found = curve[-1] | {"auroc": auroc(labels == known, output["unknown_score"])}
    curves = {f"{name}_curve": [point[name] for point in curve] for name in ("os", "hos")}
    status = "ok"
    if len(set(labels)) > 1 and alike:
        status = "collapsed"
    elif len(set(labels)) > 1 and near_chance(found["os"], 100 / (known + 1)):
        status = "chance"
    return output | as_arrays({"status": status, "labels": labels} | found | curves)


def label_numbers(
    labels: np.ndarray | None, classes: Sequence[object], rows: int
) -> np.ndarray | None:
    """Labels of any kind as indices into `classes`, with K for any that is not there."""
    if labels is None:
        return None
    labels = np.asarray(labels)
    if labels.shape != (rows,):
        raise InputError(f"The target has {rows} rows, and labels {labels.shape}")
    index = {name: number for number, name in enumerate(classes)}
    index |= {str(name): number for name, number in index.items()}  # As in ["0", "1", "unknown"].
    return np.array([index.get(x, index.get(str(x), len(classes))) for x in labels.tolist()])


def _in_range(labels: np.ndarray, known: int) -> np.ndarray:
    """With K for every label that is not a known class, such as −1."""
    labels = np.asarray(labels)
    if labels.ndim != 1 or labels.dtype.kind not in "iuf":
        raise InputError(f"Labels must be class numbers (N,), not {labels.dtype} {labels.shape}")
    return np.where(np.isin(labels, range(known)), labels, known).astype(int)


def _mean(values: list[float] | np.ndarray) -> float:
    return float(np.mean(values)) if len(values) else math.nan
