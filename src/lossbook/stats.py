"""Means with intervals, and the rule that turns an interval into a verdict.

The seed is the unit throughout: the six Office-31 tasks share images, so they are averaged within
a seed first. Intervals cover training noise only.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from scipy.special import stdtrit

from lossbook.core.errors import InputError


class Interval(NamedTuple):
    """A mean and the half-width of its 95% t interval, which is NaN for a single value."""

    mean: float
    half: float

    def __str__(self) -> str:
        if math.isnan(self.mean):
            return "–"
        if math.isnan(self.half) or not self.half:
            return f"{self.mean:.4g}"
        # Enough places for one or two digits of the half-width.
        digits = min(6, max(0, -math.floor(math.log10(self.half / 3))))
        return f"{self.mean:.{digits}f} ±\N{NO-BREAK SPACE}{self.half:.{digits}f}".replace("-", "−")


def interval(values: pd.Series) -> Interval:
    values = values.dropna().astype(float)
    return Interval(values.mean(), stdtrit(len(values) - 1, 0.975) * values.sem())


def where(table: pd.DataFrame, **settings: object) -> pd.DataFrame:
    """The rows with these settings."""
    for name, value in settings.items():
        table = table[table[name] == value]
    return table


def by_seed(table: pd.DataFrame, measure: str) -> pd.Series:
    """A measure's mean for each seed. A seed with a failed run is NaN, not a mean of the rest."""
    healthy = table[measure].where(table.status == "ok").astype(float)
    return healthy.groupby(table.seed).agg(lambda values: values.mean(skipna=False))


def paired(first: pd.DataFrame, second: pd.DataFrame, measure: str) -> Interval:
    """The first runs minus the second, seed by seed."""
    if "split" in first and set(first.split) != set(second.split):
        raise InputError("Scores on different class splits cannot be compared")
    return interval(by_seed(first, measure) - by_seed(second, measure))


def summary(table: pd.DataFrame, by: Sequence[str], measures: Sequence[str]) -> pd.DataFrame:
    """Each measure as text, `mean ± half-width`, for each group, with a count of failed runs."""
    rows = []
    for key, group in table.groupby(list(by), sort=False, dropna=False):
        row = dict(zip(by, key, strict=True))
        row |= {measure: str(interval(by_seed(group, measure))) for measure in measures}
        failed = group.status[group.status != "ok"].value_counts()
        rows.append(row | {"failed runs": ", ".join(f"{n} {how}" for how, n in failed.items())})
    frame = pd.DataFrame(rows).set_index(list(by))
    return frame.drop(columns="failed runs") if (table.status == "ok").all() else frame


def verdict(difference: Interval, claimed_sign: int, accuracy: bool) -> str:
    """Whether the interval lies wholly on the claimed side of zero.

    A difference in accuracy that is wholly within one point of zero counts against the claim,
    unless it is also wholly on the claimed side.
    """
    mean, half = claimed_sign * difference.mean, difference.half
    if mean - half > 0:
        return "replicated"
    if mean + half < 0 or (accuracy and abs(mean) + half < 1):
        return "not replicated"
    return "inconclusive"
