"""A sweep's summary, as one page that needs no other file."""

from collections.abc import Iterator, Sequence
from html import escape

import pandas as pd

from lossbook import show, stats
from lossbook.plots import style, trends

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


def _figures(table: pd.DataFrame, settings: list[str], measures: list[str]) -> Iterator[str]:
    for x in settings:
        others = [name for name in settings if name not in (x, "loss")]
        if x == "loss":
            parts, hue = [("", table)], next(iter(others), None)
        elif others:
            parts, hue = [(f"{k}: ", rows) for k, rows in table.groupby("loss")], others[0]
        else:
            parts, hue = [("", table)], "loss"
        averaged = f", averaged over {', '.join(others[1:])}" if others[1:] else ""
        for prefix, rows in parts:
            picture = style.png(trends.against(rows, x, measures, hue))
            caption = f"{prefix}each measure against {x}{averaged}."
            caption += " Bars are 95% intervals, where there are several seeds."
            yield show.picture_html(picture, caption, f"Line plots of each measure against {x}")


def page(chapter: str, table: pd.DataFrame, swept: Sequence[str], failed: Sequence[str]) -> str:
    """`swept` are columns of `table`, and its measures are the columns after `status`."""
    body = [f"<p><b>Failed: see {escape(path)}</b></p>" for path in failed]
    if len(table):
        table = table if "seed" in table else table.assign(seed=0)
        after_status = table.iloc[:, table.columns.get_loc("status") + 1 :]
        measures = list(after_status.select_dtypes("number").dropna(axis=1, how="all"))
        settings = [name for name in swept if name != "seed"] or ["seed"]
        if measures:
            body += _figures(table, settings, measures)
        summary = stats.summary(table, list(dict.fromkeys(["loss", *settings])), measures)
        body.append(
            show.table_html(summary, "Means with 95% intervals. results.csv has every run.")
        )
    return PAGE.format(title=escape(f"Sweep of {chapter}"), body="\n".join(body))
