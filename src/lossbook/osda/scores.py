"""Open-set scores, in percent. Labels run from 0 to K−1, and any other is unknown."""

import math
import re
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd

from lossbook.core.cache import Arrays
from lossbook.core.errors import InputError
from lossbook.runs import as_arrays, auroc, status

MEASURES = ["os", "os_star", "unk", "hos", "false_rejections", "auroc"]


def open_set_scores(labels: np.ndarray, predictions: np.ndarray, known: int) -> dict[str, float]:
    """Recalls and their means. A score that needs images which are absent is NaN.

    `os_star` is OS*. `false_rejections` is the share of known images called unknown.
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


def score(output: Arrays, labels: np.ndarray | None, known: int) -> Arrays:
    """A run's output with its status and scores, taken at the last step."""
    if not np.isfinite(output["unknown_score"]).all():
        nothing = dict.fromkeys(MEASURES, math.nan)
        return output | as_arrays({"status": status(diverged=True)} | nothing)
    alike = len(set(output["predictions"][-1])) == 1
    if labels is None:
        # One label for all can be the truth. It is suspect only if networks trained towards it.
        suspect = alike and "checkpoints" in output and len(output["unknown_score"]) > 1
        return output | as_arrays({"status": status(diverged=False, collapsed=suspect)})

    curve = [open_set_scores(labels, row, known) for row in output["predictions"]]
    doubt = output["unknown_score"]
    found = curve[-1] | {"auroc": auroc(doubt[labels != known], doubt[labels == known])}
    curves = {f"{name}_curve": [point[name] for point in curve] for name in ("os", "hos")}
    ending = status(diverged=False)
    if len(set(labels)) > 1:  # With a single class, one label for all is right.
        ending = status(False, collapsed=alike, score=found["os"], chance=100 / (known + 1))
    return output | as_arrays({"status": ending, "labels": labels} | found | curves)


def source_classes(labels: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The names of the classes among labels (N,) of any type, and the labels as 0 to K−1."""
    labels = np.asarray(labels)
    if pd.isna(labels).any():
        raise InputError(f"Source row {np.flatnonzero(pd.isna(labels))[0]} has no label")
    if labels.dtype == object:  # As pandas holds text. Mixed types cannot be sorted.
        labels = np.array(labels.tolist())
    classes, numbers = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError("The source needs at least two classes")
    return [_text(name) for name in classes], numbers


def label_numbers(
    labels: np.ndarray | None, classes: Sequence[object], rows: int
) -> np.ndarray | None:
    """Labels as indices into `classes`, with K for any that is not there.

    They are compared by value, whatever their type: 1, 1.0, "1" and b"1" are one label.
    """
    if labels is None:
        return None
    labels = np.asarray(labels)
    if labels.shape != (rows,):
        raise InputError(f"The target has {rows} rows, and labels {labels.shape}")
    # The same spelling comes first, as "1" and "01" can be the names of two folders.
    by_text = {_text(name): number for number, name in enumerate(classes)}
    by_value = {_value(text): number for text, number in by_text.items()}
    texts = map(_text, labels)
    return np.array([by_text.get(x, by_value.get(_value(x), len(classes))) for x in texts])


def _text(label: object) -> str:
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)


def _value(text: str) -> int | str:
    """What a label's text stands for. A saved model keeps its classes as text."""
    if match := re.fullmatch(r"b'(.*)'", text):  # How earlier models spell labels that were bytes.
        text = match[1]
    if match := re.fullmatch(r"(-?\d+)(\.0+)?", text):
        return int(match[1])
    return {"False": 0, "True": 1}.get(text, normalize("NFC", text))


def _in_range(labels: np.ndarray, known: int) -> np.ndarray:
    """With K for every label that is not a known class, such as −1."""
    labels = np.asarray(labels)
    if labels.ndim != 1 or labels.dtype.kind not in "iuf":
        raise InputError(f"Labels must be class numbers (N,), not {labels.dtype} {labels.shape}")
    return np.where(np.isin(labels, range(known)), labels, known).astype(int)


def _mean(values: list[float] | np.ndarray) -> float:
    return float(np.mean(values)) if len(values) else math.nan
