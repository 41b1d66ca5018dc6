"""Measures against settings, with the 95% intervals over seeds that `stats` gives."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lossbook import stats
from lossbook.plots import labels
from lossbook.plots.style import (
    BLUE,
    MARKERS,
    RED,
    legend,
    log_y,
    method_colours,
    name_ticks,
    panels,
    set_title,
    shortened,
    styled,
    symbol,
)

LOG_MEASURES = {"within", "between", "within_between"}


def _text(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _lines(table: pd.DataFrame, hue: str | None) -> dict[str, pd.DataFrame]:
    """The rows of each line, by its name in the legend."""
    if hue is None:
        return {"": table}
    lines = {}
    for value, rows in table.groupby(hue, sort=False, dropna=False):
        if hue == "loss":
            lines[str(value)] = rows
        elif rows[hue].isna().all():
            lines[f"no {symbol(hue)}"] = rows
        else:
            lines[f"{symbol(hue)} = {_text(value)}"] = rows
    return lines


def _markers(count: int) -> list[str]:
    return [MARKERS[index % len(MARKERS)] for index in range(count)]


def _finish(figure: Figure, names: Sequence[str], table: pd.DataFrame) -> Figure:
    """Add the legend of the lines, and a count of failed runs."""
    if any(names):
        looks = zip(method_colours(len(names)), _markers(len(names)), strict=True)
        legend(figure, [Line2D([], [], color=c, marker=marker) for c, marker in looks], names)
    failed = table.status[table.status != "ok"]
    if len(failed):
        how = ", ".join(failed.unique())
        note = f"{len(failed)} of {len(table)} runs failed ({how}): their seeds are left out"
        figure.supxlabel(note, color=RED, fontsize=11, wrap=True)
    return figure


def _seed_means(
    lines: Mapping[str, pd.DataFrame], x: str, values: Sequence[object], measure: str
) -> pd.DataFrame:
    """A row for each line, place along x and seed."""
    found = [
        (name, place, mean)
        for name, rows in lines.items()
        for place, value in enumerate(values)
        for mean in stats.by_seed(rows[rows[x] == value], measure)
    ]
    return pd.DataFrame(found, columns=["line", "place", "mean"])


def _ends(seed_means: pd.Series) -> tuple[float, float]:
    mean, half = stats.interval(seed_means)
    return mean - half, mean + half


@styled
def against(table: pd.DataFrame, x: str, measures: Sequence[str], hue: str | None = None) -> Figure:
    """A panel for each measure, with the values of the setting `x` evenly spaced.

    Each value of the setting `hue` gets a line, coloured by its order in the table.
    """
    import seaborn as sns

    columns = len(measures) if len(measures) <= 3 else 2
    figure, grid = panels(len(measures), columns, height=3.3)
    lines = _lines(table, hue)
    values = sorted(table[x].dropna().unique(), key=lambda value: (isinstance(value, str), value))
    ticks = [_text(value) for value in values]
    crowded = len(ticks) * (max(map(len, ticks), default=0) + 1) > 54 / columns
    for axes, measure in zip(grid, measures, strict=True):
        means = _seed_means(lines, x, values, measure)
        sns.pointplot(
            means, x="place", y="mean", hue="line", order=range(len(values)), hue_order=list(lines),
            errorbar=_ends, capsize=0.03 * len(values), linewidth=1.5, markersize=5,
            palette=method_colours(len(lines)), markers=_markers(len(lines)), legend=False,
            dodge=0.12 if len(lines) > 1 else False, ax=axes,
        )  # fmt: skip
        set_title(axes, measure)
        axes.set(xlabel=symbol(x), ylabel="")
        name_ticks(axes.xaxis, ticks, most=22 // columns, slanted=crowded)
        if measure in LOG_MEASURES and (means["mean"] > 0).any():
            log_y(axes)
    return _finish(figure, list(lines), table)


def _intervals(groups: Sequence[pd.DataFrame], measure: str) -> np.ndarray:
    """Means and half-widths: (2, groups)."""
    return np.array([stats.interval(stats.by_seed(group, measure)) for group in groups]).T


@styled
def trade_off(table: pd.DataFrame, along: str) -> Figure:
    """Known against unknown recall as the setting `along` varies, a curve for each loss."""
    figure, [axes] = panels(1, height=4.8)
    lines = _lines(table, "loss")
    looks = zip(method_colours(len(lines)), _markers(len(lines)), strict=True)
    names = []
    strokes: list[Any] = []  # The two ends of every line and bar, which labels must avoid.
    for rows, (colour, marker) in zip(lines.values(), looks, strict=True):
        values, groups = zip(*rows.groupby(along, dropna=False), strict=True)
        x, x_half = _intervals(groups, "unk")
        y, y_half = _intervals(groups, "os_star")
        _, _, bars = axes.errorbar(x, y, y_half, x_half, color=colour, marker=marker, capsize=3)
        points = np.column_stack([x, y])
        strokes += zip(points, [*points[1:], points[-1]], strict=True)
        strokes += [ends for bar in bars for ends in bar.get_segments() if len(ends) == 2]
        for value, point in zip(values, points, strict=True):
            if np.isfinite(point).all() and pd.notna(value):
                names.append(labels.Label(f"{symbol(along)} = {_text(value)}", point, colour))
    ink = np.vstack([np.linspace(start, end, 100) for start, end in strokes])
    labels.write(axes, names, avoid=ink, care=100)
    axes.margins(0.14)
    axes.set(xlabel="recall of unknown, unk (%)", ylabel="mean recall of known, os_star (%)")
    return _finish(figure, list(lines), table)


@styled
def differences(columns: Mapping[str, Mapping[str, stats.Interval]], label: str) -> Figure:
    """Paired differences with their intervals and a zero line, a panel for each column."""
    names = list(dict.fromkeys(name for column in columns.values() for name in column))
    figure, grid = panels(len(columns), columns=3, height=1.2 + 0.32 * len(names))
    missing = stats.Interval(math.nan, math.nan)
    for axes, (title, intervals) in zip(grid, columns.items(), strict=True):
        means, halves = np.array([intervals.get(name, missing) for name in names]).T
        axes.errorbar(means, range(len(names)), xerr=halves, fmt="o", color=BLUE, capsize=3)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_yticks(range(len(names)), [shortened(str(name), 40) for name in names])
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.tick_params(labelleft=axes in grid[::3])
        set_title(axes, title)
    figure.supxlabel(label, wrap=True)
    return figure
