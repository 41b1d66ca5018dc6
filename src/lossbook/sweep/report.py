"""A sweep's summary, as one page that needs no other file."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from html import escape

import pandas as pd

from lossbook import show, stats
from lossbook.core import tables
from lossbook.core.errors import InputError
from lossbook.plots import style, trends

MOST_FIGURES = 12  # For each swept parameter.
PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>
body {{ font-family: sans-serif; max-width: 46em; margin: 2em auto; padding: 0 1em }}
figure {{ margin: 2em 0 }} .lossbook-table {{ overflow-x: auto }}
td, th {{ padding: 0.2em 0.6em; text-align: right; white-space: nowrap }}
</style>
<h1>{title}</h1>
{body}
</html>
"""


def _figures(table: pd.DataFrame, x: str, factors: list[str], measures: list[str]) -> Iterator[str]:
    """A line for each value of the first other factor, and a figure for each value of the rest."""
    others = [name for name in factors if name != x]
    hue, rest = next(iter(others), None), others[1:]
    table = table.dropna(subset=x)
    for key, rows in table.groupby(rest, dropna=False) if rest else [((), table)]:
        defined = [name for name in measures if rows[name].notna().any()] or measures
        picture = style.render(trends.against(rows, x, defined, hue))
        at = "".join(f", {name} = {value}" for name, value in zip(rest, key, strict=True))
        caption = f"Each measure against {x}{at}. Bars are 95% intervals over seeds, if several."
        yield show.picture_html(picture, caption, f"Line plots of each measure against {x}")


def _measures(table: pd.DataFrame) -> list[str]:
    after_status = table.drop(columns=["point", *stats.settings(table)])
    return list(after_status.select_dtypes("number").dropna(axis=1, how="all"))


def _factors(table: pd.DataFrame, axes: Sequence[str]) -> list[str]:
    """The axes, and the settings that vary within a point, which must not be averaged either."""
    varied = [name for _, rows in table.groupby("point") for name in stats.varying(rows)]
    return list(dict.fromkeys([*axes, *varied, *(["loss"] if "loss" in table else [])]))


def _once(table: pd.DataFrame) -> pd.DataFrame:
    """Points may share a run, as `seeds: [[0], [0, 1]]` do, and it counts only once."""
    repeated = table.drop(columns="point").astype(str).duplicated()
    return table[~repeated]


def _counterparts(rows: pd.DataFrame, candidates: pd.DataFrame) -> pd.DataFrame:
    """Where the baseline has several kinds of run, those of the same kind as `rows`."""
    for name in [*stats.varying(candidates), *(["task"] if "task" in rows else [])]:
        alike = candidates[name].isin(rows[name])
        if alike.any() and not alike.all():
            candidates = candidates[alike]
    return candidates


def _differences(
    table: pd.DataFrame, factors: list[str], measures: list[str], baselines: Mapping[str, str]
) -> pd.DataFrame:
    lines = []
    compared = table[table.point.isin(baselines)]
    for key, rows in compared.groupby(factors, sort=False, dropna=False):
        others = _counterparts(rows, table[table.point.isin(rows.point.map(baselines))])
        rows, others = _once(rows), _once(others)
        line = dict(zip(factors, key, strict=True))
        try:
            line |= {measure: str(stats.paired(rows, others, measure)) for measure in measures}
        except InputError as error:
            line["not compared"] = str(error)
        lines.append(line)
    return pd.DataFrame(lines)


def _summaries(
    table: pd.DataFrame,
    swept: Sequence[str],
    baseline: Mapping[str, object],
    baselines: Mapping[str, str],
) -> Iterator[str]:
    measures = _measures(table)
    axes = [name for name in swept if name != "seed"] or list(swept)
    factors = _factors(table, axes)
    table = table if "seed" in table else table.assign(seed=0)
    means = stats.summary(_once(table), factors, measures)
    factors = [str(name) for name in means.index.names]
    yield show.table_html(means, "Means, with 95% intervals over seeds if there are several.")
    if baselines:
        values = ", ".join(f"{name} = {tables.joined(value)}" for name, value in baseline.items())
        caption = (
            f"Paired differences from the baseline, {values}, seed by seed, with 95% intervals "
            "if there are several seeds. A seed with a failed run is left out."
        )
        yield show.table_html(_differences(table, factors, measures, baselines), caption)
    for x in axes if measures else []:
        yield from itertools.islice(_figures(_once(table), x, factors, measures), MOST_FIGURES)
    yield f"<p>At most {MOST_FIGURES} figures are drawn for a parameter.</p>"


def page(
    chapter: str,
    table: pd.DataFrame,
    swept: Sequence[str],
    failed: Sequence[str],
    baseline: Mapping[str, object],
    baselines: Mapping[str, str],
) -> str:
    """`swept` are columns of `table`, and its measures are the columns after `status`.

    `baselines` maps a point's name to that of the point which has the values `baseline`.
    """
    body = [f"<p><b>Failed: see {escape(path)}</b></p>" for path in failed]
    try:
        body += _summaries(table, swept, baseline, baselines) if len(table) else []
    except InputError as error:  # A user's chapter may save a table of any shape.
        body.append(show.table_html(table, f"The rows as they are, with no means. {error}"))
    return PAGE.format(title=escape(f"Sweep of {chapter}"), body="\n".join(body))
