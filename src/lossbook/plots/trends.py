"""Measures against settings, with 95% intervals over seeds."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lossbook import stats
from lossbook.plots.style import BLUE, LOSS_COLOURS, MARKERS, RED, log_y, panels, styled

NAMES = {"lam": "λ", "alpha": "α", "lambda1": "λ₁"}
LOG_MEASURES = {"within", "between", "within_between"}


def _label(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _intervals(groups: Sequence[pd.DataFrame], measure: str) -> np.ndarray:
    """Means and half-widths: (2, groups)."""
    return np.array([stats.interval(stats.by_seed(group, measure)) for group in groups]).T


def _lines(table: pd.DataFrame, hue: str | None) -> list[tuple[pd.DataFrame, dict]]:
    """The rows of each line, and how to draw it."""
    groups = table.groupby(hue, sort=False, dropna=False) if hue else [(None, table)]
    lines = []
    for index, (value, rows) in enumerate(groups):
        label = value if hue in ("loss", None) else f"{NAMES.get(hue, hue)} = {_label(value)}"
        colour = LOSS_COLOURS.get(str(value), f"C{index}")
        marker = MARKERS[index % len(MARKERS)]
        lines.append((rows, {"label": label, "color": colour, "marker": marker, "capsize": 3}))
    return lines


def _finish(figure: Figure, axes: Axes, table: pd.DataFrame) -> Figure:
    handles, labels = axes.get_legend_handles_labels()
    if labels:
        figure.legend(handles, labels, loc="outside upper center", ncols=min(len(labels), 3))
    if failed := sum(table.status != "ok"):
        note = f"{failed} of {len(table)} runs diverged or collapsed: their seeds are left out"
        figure.supxlabel(note, color=RED, fontsize=10)
    return figure


@styled
def against(table: pd.DataFrame, x: str, measures: Sequence[str], hue: str | None = None) -> Figure:
    """A panel for each measure, with the values of the setting `x` evenly spaced."""
    figure, grid = panels(len(measures), columns=3 if len(measures) == 3 else 2)
    values = sorted(table[x].dropna().unique())
    crowded = len(measures) == 3 or len(values) > 6 or max(len(_label(v)) for v in values) > 5
    for axes, measure in zip(grid, measures, strict=True):
        for rows, style in _lines(table, hue):
            means, halves = _intervals([rows[rows[x] == value] for value in values], measure)
            axes.errorbar(range(len(values)), means, halves, markersize=5, **style)
        ticks = range(0, len(values), 1 + len(values) // 9)
        axes.set_xticks(ticks, [_label(values[i]) for i in ticks], rotation=50 * crowded)
        axes.set(xlabel=NAMES.get(x, x), title=measure)
        if measure in LOG_MEASURES and (table[measure][table.status == "ok"] > 0).any():
            log_y(axes)
    return _finish(figure, grid[0], table)


@styled
def trade_off(table: pd.DataFrame) -> Figure:
    """Known against unknown recall as λ₁ varies, a curve for each loss."""
    figure, [axes] = panels(1, height=4.4)
    for index, (rows, style) in enumerate(_lines(table, "loss")):
        weights, groups = zip(*rows.groupby("lambda1"), strict=True)
        (x, x_half), (y, y_half) = _intervals(groups, "unk"), _intervals(groups, "os_star")
        axes.errorbar(x, y, y_half, x_half, **style)
        for weight, *point in zip(weights, x, y, strict=True):
            offset, align = ((-7, -14), "right") if index % 2 else ((7, 7), "left")
            axes.annotate(
                f"λ₁ = {weight:g}", tuple(point), offset, textcoords="offset points",
                ha=align, color=style["color"], fontsize=9,
            )  # fmt: skip
    axes.margins(0.12)
    axes.set(xlabel="recall of unknown, unk (%)", ylabel="mean recall of known, os_star (%)")
    return _finish(figure, axes, table)


@styled
def differences(columns: Mapping[str, Mapping[str, stats.Interval]], label: str) -> Figure:
    """Paired differences with their intervals and a zero line, a panel for each column."""
    names = list(next(iter(columns.values())))
    figure, grid = panels(len(columns), columns=3, height=1.2 + 0.3 * len(names))
    for axes, (title, intervals) in zip(grid, columns.items(), strict=True):
        means, halves = np.array(list(intervals.values())).T
        axes.errorbar(means, range(len(names)), xerr=halves, fmt="o", color=BLUE, capsize=3)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_yticks(range(len(names)), names if axes is grid[0] else [])
        axes.set(title=title, ylim=(len(names) - 0.5, -0.5))
    figure.supxlabel(label, fontsize=11)
    return figure
