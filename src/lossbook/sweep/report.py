"""A sweep's summary, as one page that needs no other file."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from html import escape

import pandas as pd

from lossbook import show, stats
from lossbook.core import tables
from lossbook.core.errors import InputError
from lossbook.labels import label
from lossbook.plots import style, trends

MOST_FIGURES = 12  # For each swept parameter.
PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>
body {{ font-family: sans-serif; margin: 2em 3% }} p, figure {{ max-width: 46em; margin: 1em 0 }}
table {{ border-collapse: collapse; font-size: 0.85em }}
td, th {{ padding: 0.2em 0.6em }} th {{ border-bottom: 1px solid }}
</style>
<h1>{title}</h1>
{body}
</html>
"""


def page(
    chapter: str,
    table: pd.DataFrame,
    swept: Sequence[str],
    failed: Sequence[str],
    baseline: Mapping[str, object],
    baselines: Mapping[str, str],
) -> str:
    """`swept` are columns of `table`, and its measures are the columns of numbers after `status`.

    `baselines` maps a point's name to that of the point which has the values `baseline`.
    """
    body = [f"<p><b>Failed: see {escape(path)}</b></p>" for path in failed]
    try:
        body += _summaries(table, swept, baseline, baselines) if len(table) else []
    except InputError as error:  # A user's chapter may save a table of any shape.
        body.append(show.table_html(table, f"The rows as they are, with no means. {error}"))
    return PAGE.format(title=escape(f"Sweep of {chapter}"), body="\n".join(body))


def _summaries(
    table: pd.DataFrame,
    swept: Sequence[str],
    baseline: Mapping[str, object],
    baselines: Mapping[str, str],
) -> Iterator[str]:
    after_status = table.drop(columns=["point", *stats.settings(table)])
    measures = list(after_status.select_dtypes("number").dropna(axis=1, how="all"))
    axes = [name for name in swept if name != "seed"] or list(swept)
    # The settings that vary within a point must not be averaged either.
    varied = [name for _, rows in table.groupby("point") for name in stats.varying(rows)]
    factors = list(dict.fromkeys([*axes, *varied, *(["loss"] if "loss" in table else [])]))
    table = table.assign(**{name: _readable(table, name) for name in axes})
    table = table if "seed" in table else table.assign(seed=0)

    means = stats.summary(_once(table), factors, measures)
    factors = [str(name) for name in means.index.names]
    spread = "± is the 95% interval over seeds. A seed with a failed run is left out."
    yield "<h2>Means</h2>" + show.table_html(means, f"The mean of each measure. {spread}")
    if baselines:
        caption = f"Paired differences from the baseline, {_equations(baseline)}. {spread}"
        differences = _differences(table, factors, measures, baselines)
        yield "<h2>Differences</h2>" + show.table_html(differences, caption)
    for x in axes if measures else []:
        yield f"<h2>{escape(label(x))}</h2>"
        yield from _figures(_once(table), x, factors, measures)


def _readable(table: pd.DataFrame, name: str) -> pd.Series:
    """A swept column, with None as a value like any other, and paths less their common folder."""
    column = table[name]
    unset = column.isna().groupby(table.point).transform("all")
    if unset.any():
        return column.map(_text).mask(unset, "None")
    if all(isinstance(value, str) and os.path.isabs(value) for value in column):
        folder = os.path.dirname(os.path.commonprefix(list(column)))
        return column.str.removeprefix(folder + os.sep)
    return column


def _text(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(tables.joined(value))


def _equations(values: Mapping[str, object]) -> str:
    return ", ".join(f"{label(name)} = {_text(value)}" for name, value in values.items())


def _once(table: pd.DataFrame) -> pd.DataFrame:
    """Points may share a run, as `seeds: [[0], [0, 1]]` do, and it counts only once."""
    return table[~table.drop(columns="point").astype(str).duplicated()]


def _differences(
    table: pd.DataFrame, factors: list[str], measures: list[str], baselines: Mapping[str, str]
) -> pd.DataFrame:
    lines = []
    for key, rows in table[table.point.isin(baselines)].groupby(factors, sort=False, dropna=False):
        others = table[table.point.isin(rows.point.map(baselines))]
        # Where the baseline has several kinds of run, such as losses, take those of the same kind.
        for name in [*stats.varying(others), *(["task"] if "task" in rows else [])]:
            alike = others[name].isin(rows[name])
            others = others[alike] if alike.any() else others
        line = dict(zip(factors, key, strict=True))
        try:
            line |= {name: stats.paired(_once(rows), _once(others), name) for name in measures}
        except InputError as error:
            line["Not compared"] = str(error)
        lines.append(line)
    return pd.DataFrame(lines)


def _figures(table: pd.DataFrame, x: str, factors: list[str], measures: list[str]) -> Iterator[str]:
    """A line for each value of the first other factor, and a figure for each value of the rest."""
    others = [name for name in factors if name != x]
    hue, rest = next(iter(others), None), others[1:]
    table = table.dropna(subset=x)
    groups = table.groupby(rest, dropna=False) if rest else [((), table)]
    for key, rows in itertools.islice(groups, MOST_FIGURES):
        defined = [name for name in measures if rows[name].notna().any()] or measures
        picture = style.render(trends.against(rows, x, defined, hue))
        at = f", with {_equations(dict(zip(rest, key, strict=True)))}" if rest else ""
        caption = f"Each measure against {label(x)}{at}. Bars are 95% intervals over seeds."
        yield show.picture_html(picture, caption, f"Line plots of each measure against {label(x)}")
    if len(groups) > MOST_FIGURES:
        yield f"<p>These are the first {MOST_FIGURES} of {len(groups)} figures.</p>"
