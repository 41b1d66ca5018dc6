"""A sweep's summary, as one page that needs no other file."""

import itertools
from collections.abc import Iterator, Sequence
from html import escape

import pandas as pd

from lossbook import show, stats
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
        picture = style.png(trends.against(rows, x, defined, hue))
        at = "".join(f", {name} = {value}" for name, value in zip(rest, key, strict=True))
        caption = f"Each measure against {x}{at}. Bars are 95% intervals over seeds, if several."
        yield show.picture_html(picture, caption, f"Line plots of each measure against {x}")


def _summaries(table: pd.DataFrame, swept: Sequence[str]) -> Iterator[str]:
    status = list(table).index("status")
    measures = list(table.iloc[:, status:].select_dtypes("number").dropna(axis=1, how="all"))
    axes = [name for name in swept if name != "seed"] or list(swept)
    # Only seeds and tasks are averaged over. Other settings that vary at a point are kept apart.
    variety = table.groupby(["point", "loss"])[list(table.columns[1:status])].nunique().max()
    varied = [name for name in variety[variety > 1].index if name not in ("seed", "task")]
    factors = list(dict.fromkeys([*axes, *varied, "loss"]))
    table = table if "seed" in table else table.assign(seed=0)
    for x in axes if measures else []:
        yield from itertools.islice(_figures(table, x, factors, measures), MOST_FIGURES)
    caption = f"Means with 95% intervals. At most {MOST_FIGURES} figures are drawn for a parameter."
    yield show.table_html(stats.summary(table, factors, measures), caption)


def page(chapter: str, table: pd.DataFrame, swept: Sequence[str], failed: Sequence[str]) -> str:
    """`swept` are columns of `table`, and its measures are the columns after `status`."""
    body = [f"<p><b>Failed: see {escape(path)}</b></p>" for path in failed]
    body += _summaries(table, swept) if len(table) else []
    return PAGE.format(title=escape(f"Sweep of {chapter}"), body="\n".join(body))
