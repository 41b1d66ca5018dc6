"""Measures against settings, with the 95% intervals over seeds that `stats` gives."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lossbook import stats
from lossbook.labels import NAMED_VALUES, is_percentage, label
from lossbook.plots import style
from lossbook.plots.style import styled

LOG_MEASURES = {"within", "between", "within_between"}


@styled
def against(table: pd.DataFrame, x: str, measures: Sequence[str], hue: str | None = None) -> Figure:
    """A panel for each measure, with the values of the setting `x` evenly spaced.

    Each value of the setting `hue` gets a line.
    """
    columns = len(measures) if len(measures) <= 3 else 2
    figure, grid = style.panels(len(measures), columns, height=2.3)
    lines = _lines(table, hue)
    colours = style.method_colours(_colour_name(name, rows) for name, rows in lines.items())
    looks: list[dict[str, Any]] = [
        {"color": colour, "marker": marker} for colour, marker in zip(colours, cycle(style.MARKERS))
    ]
    shifts = np.linspace(-0.06, 0.06, len(lines)) if len(lines) > 1 else [0] * len(lines)
    values = sorted(table[x].dropna().unique(), key=lambda value: (isinstance(value, str), value))
    ticks = [_text(x, value) for value in values]
    crowded = len(ticks) * (max(map(len, ticks), default=0) + 1) > min(60 / columns, 40)
    for axes, measure in zip(grid, measures, strict=True):
        for rows, look, shift in zip(lines.values(), looks, shifts, strict=True):
            means, halves = intervals([rows[rows[x] == value] for value in values], measure)
            places = np.arange(len(values)) + shift
            axes.errorbar(places, means, error_bars(means, halves, measure), capsize=2, **look)
        axes.set(xlabel=label(x), ylabel=label(measure), xlim=(-0.4, max(len(values), 1) - 0.6))
        style.name_ticks(axes.xaxis, ticks, most=30 // columns, slanted=crowded)
        if measure in LOG_MEASURES and (table[measure][table.status == "ok"] > 0).any():
            style.log_y(axes)
    if hue:
        style.key(figure, [Line2D([], [], **look) for look in looks], list(lines))
    return note_failures(figure, table)


def _text(column: str, value: object) -> str:
    if column in NAMED_VALUES:
        return label(value)
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _lines(table: pd.DataFrame, hue: str | None) -> dict[str, pd.DataFrame]:
    """The rows of each line, by its name in the legend."""
    if hue is None:
        return {"": table}
    lines = {}
    for value, rows in table.groupby(hue, sort=False, dropna=False):
        if rows[hue].isna().all():
            lines[f"no {label(hue)}"] = rows
        elif isinstance(value, str):
            lines[_text(hue, value)] = rows
        else:
            lines[f"{label(hue)} = {_text(hue, value)}"] = rows
    return lines


def _colour_name(line: str, rows: pd.DataFrame) -> str:
    """A lone line has no name, and takes the colour of its loss."""
    return rows.loss.iloc[0] if not line and "loss" in rows and rows.loss.nunique() == 1 else line


def intervals(groups: Sequence[pd.DataFrame], measure: str) -> np.ndarray:
    """For groups of runs, the means and the half-widths of their intervals: (2, groups)."""
    found = [stats.interval(stats.by_seed(group, measure)) for group in groups]
    return np.array(found, dtype=float).reshape(-1, 2).T


def error_bars(means: np.ndarray, halves: np.ndarray, measure: str) -> np.ndarray:
    """How far the bars reach down and up: (2, N). Those of a percentage stop at 0 and at 100."""
    if not is_percentage(measure):
        return np.array([halves, halves])
    return np.minimum(halves, [means, 100 - means]).clip(min=0)


def note_failures(figure: Figure, table: pd.DataFrame) -> Figure:
    """Say below the figure how many of the table's runs failed, if any did."""
    failed = table.status[table.status != "ok"]
    if len(failed):
        how = ", ".join(failed.unique())
        note = f"{len(failed)} of {len(table)} runs failed ({how}): their seeds are left out"
        figure.supxlabel(note, color=style.RED, wrap=True)
    return figure


@styled
def differences(columns: Mapping[str, Mapping[str, stats.Interval]], label: str) -> Figure:
    """Paired differences with their intervals and a zero line, a panel for each column."""
    names = list(dict.fromkeys(name for column in columns.values() for name in column))
    across = 2 if len(columns) == 4 else 3
    figure, grid = style.panels(len(columns), across, height=0.7 + 0.25 * len(names))
    missing = stats.Interval(math.nan, math.nan)
    for axes, (title, column) in zip(grid, columns.items(), strict=True):
        means, halves = np.array([column.get(name, missing) for name in names]).T
        axes.errorbar(means, range(len(names)), xerr=halves, fmt="o", color="#222222", capsize=2)
        axes.axvline(0, color=style.GREY, linewidth=0.6, linestyle="--")
        axes.set_yticks(range(len(names)), map(_row_name, names))
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.tick_params(labelleft=axes in grid[::across])
        axes.locator_params(axis="x", nbins=4)
        # A difference of percentages is in points, as the label below says.
        style.set_title(axes, _row_name(title).removesuffix(" (%)"))
    figure.supxlabel(label, wrap=True)
    return figure


def _row_name(name: str) -> str:
    return textwrap.fill(style.shortened(label(name), 52), 26)
