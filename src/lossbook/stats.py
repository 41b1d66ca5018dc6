"""Means with intervals, and the rule that turns an interval into a verdict.

The seed is the unit throughout: the six Office-31 tasks share images, so they are averaged within
a seed first. Intervals cover training noise only.

A table has a row for each run. Its settings are the columns before `status`, and runs with
different settings are averaged only where `over` names those settings.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from scipy.special import stdtrit

from lossbook.core import tables
from lossbook.core.errors import InputError, check_names

SPLITS = ("split", "known", "unknown")  # With `over=SPLITS`, class splits are averaged like tasks.
SCORED_ON = ("dataset", "target", "task", *SPLITS)  # A difference needs these to be the same.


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


def where(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    """The rows with these values."""
    check_names(values, list(table), "column")
    for name, value in values.items():
        table = table[table[name] == value]
    return table


def settings(table: pd.DataFrame) -> list[str]:
    """The columns before `status`, less `point`, which only names a sweep's folder."""
    check_names(["status"], list(table), "column")
    return [name for name in table.columns[: list(table).index("status")] if name != "point"]


def _keys(table: pd.DataFrame, names: Sequence[str]) -> list[tuple]:
    """For each row, its values in those of `names` that are columns, in a form that compares."""
    columns = [map(tables.joined, table[name].tolist()) for name in names if name in table]
    rows = zip(*columns, strict=True) if columns else [()] * len(table)
    return [tuple(None if pd.isna(value) else value for value in row) for row in rows]


def _distinct(table: pd.DataFrame, name: str) -> int:
    if table[name].dtype == object:  # It may hold lists.
        return len(set(_keys(table, [name])))
    return len(table[name].unique())


def varying(table: pd.DataFrame, over: Sequence[str] = ()) -> list[str]:
    """The settings in which the rows differ, other than those that are averaged over."""
    names = [name for name in settings(table) if name not in ("seed", "task", *over)]
    names = [name for name in names if _distinct(table, name) > 1]
    if {"dataset", "size"} & {*names, *over}:  # The hash of the test images follows from these.
        return [name for name in names if name != "test_set"]
    return names


def _check_repeats(table: pd.DataFrame, over: Sequence[str]) -> None:
    """The rows must be one experiment, repeated whole for each seed."""
    if names := varying(table, over):
        raise InputError(
            f"These runs differ in {', '.join(names)}. Pick one value with stats.where, "
            f"or average them on purpose with over={names}."
        )
    runs, parts = _keys(table, ["seed", "task", *over]), _keys(table, ["task", *over])
    if len(set(runs)) < len(runs):
        raise InputError(
            "Two rows have the same seed and settings. Drop the repeat or, if the runs differ, "
            "say how in a column before status."
        )
    if len(runs) != table.seed.nunique() * len(set(parts)):
        raise InputError(f"Each seed needs a run for every {' and '.join(['task', *over])}")


def by_seed(table: pd.DataFrame, measure: str, over: Sequence[str] = ()) -> pd.Series:
    """A measure's mean for each seed. A seed with a failed run is NaN, not a mean of the rest."""
    check_names(["seed", measure], list(table), "column")
    _check_repeats(table, over)
    healthy = table[measure].where(table.status == "ok").astype(float)
    return healthy.groupby(table.seed).mean().mask(healthy.isna().groupby(table.seed).any())


def _with_test_set(table: pd.DataFrame) -> pd.DataFrame:
    """A user's own test images are known by their hash, and the others by their data set's name."""
    hashes = table.get("test_set", table.dataset)
    return table.assign(test_set=hashes.where(hashes.notna(), table.dataset))


def paired(
    first: pd.DataFrame, second: pd.DataFrame, measure: str, over: Sequence[str] = ()
) -> Interval:
    """The first runs minus the second, seed by seed. Both need the same seeds and test images."""
    if first.empty or second.empty:
        raise InputError("One side of the comparison has no runs")
    difference = by_seed(first, measure, over) - by_seed(second, measure, over)
    matched = [name for name in ("seed", *SCORED_ON, *over) if name in first and name in second]
    if "dataset" in matched and set(_keys(first, ["size"])) == set(_keys(second, ["size"])):
        # The test images decide, and the training data may differ. Another size hashes otherwise.
        first, second = _with_test_set(first), _with_test_set(second)
        matched = ["test_set" if name == "dataset" else name for name in matched]
    for names in [*([name] for name in matched), matched]:
        if set(_keys(first, names)) != set(_keys(second, names)):
            shown = " or ".join(names).replace("test_set", "dataset, and so in their test images,")
            raise InputError(f"Runs that differ in {shown} cannot be paired")
    return interval(difference)


def summary(
    table: pd.DataFrame, by: Sequence[str], measures: Sequence[str], over: Sequence[str] = ()
) -> pd.DataFrame:
    """Each measure as text, `mean ± half-width`, for each group, with a count of failed runs.

    A setting that varies within a group is added to `by`, so that its runs stay apart.
    """
    check_names(by, list(table), "column")
    table = table.map(tables.joined)
    groups = table.groupby(list(by), sort=False, dropna=False)
    by = list(dict.fromkeys([*by, *(name for _, rows in groups for name in varying(rows, over))]))
    rows = []
    for key, group in table.groupby(by, sort=False, dropna=False):
        row = dict(zip(by, key, strict=True))
        row |= {measure: interval(by_seed(group, measure, over)) for measure in measures}
        failed = group.status[group.status != "ok"].value_counts()
        rows.append(row | {"failed runs": ", ".join(f"{n} {how}" for how, n in failed.items())})
    frame = pd.DataFrame(rows).set_index(by)
    for measure in dict.fromkeys(measures):
        values = [each if each.half else each.mean for each in frame[measure]]
        frame[measure] = tables.numbers(values, measure)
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
        return "not supported here"
    return "inconclusive"
