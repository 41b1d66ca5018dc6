"""Code, tables and pictures as cell output, alike on the site, in JupyterLab and in papermill."""

import base64
import inspect
import json
from collections.abc import Mapping
from html import escape
from typing import Any

import pandas as pd
from IPython.display import HTML, Markdown, display

from lossbook.core import tables

Plot = dict[str, Any]  # What `plots.sliders` makes.


def source(*objects: Any) -> None:
    """The real code of functions or classes."""
    code = "\n\n".join(inspect.getsource(item) for item in objects)
    display(Markdown(f"```python\n{code}```"))


def text(sentence: str) -> None:
    display(HTML(f"<p>{escape(sentence)}</p>"))


def alert(sentence: str) -> None:
    style = "border-left: 4px solid #d55e00; padding-left: 0.6em"
    display(HTML(f'<p role="alert" style="{style}"><b>{escape(sentence)}</b></p>'))


def table_html(frame: pd.DataFrame, caption: str) -> str:
    """Named indexes become columns. Numbers keep four significant digits."""
    body = tables.flat(frame).to_html(
        index=False, border=0, na_rep="–", float_format="{:.4g}".format
    )
    body = body.replace("_", "_<wbr>")  # So that a long name can wrap on a phone.
    return f'<div class="lossbook-table"><p><i>{escape(caption)}</i></p>{body}</div>'


def table(frame: pd.DataFrame, caption: str) -> None:
    display(HTML(table_html(frame, caption)))


def folded_tables(summary: str, frames: Mapping[str, pd.DataFrame]) -> None:
    """Tables by their captions, hidden until `summary` is clicked."""
    body = "".join(table_html(frame, caption) for caption, frame in frames.items())
    display(HTML(f"<details><summary>{escape(summary)}</summary>{body}</details>"))


def picture_html(png: bytes, caption: str, alt: str, slider: Plot | None = None) -> str:
    """A figure. On the site, `sliders.js` adds any `slider` below the picture."""
    data = json.dumps(slider, separators=(",", ":"), allow_nan=False)
    quoted = escape(data, quote=False).replace("'", "&#39;")  # JSON has many of the other quote.
    plot = f" data-slider='{quoted}'" if slider else ""
    address = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return (
        f'<figure class="lossbook-figure"{plot}>'
        f'<img src="{address}" alt="{escape(alt)}" style="width: 100%; max-width: 700px">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )


def picture(png: bytes, caption: str, alt: str, slider: Plot | None = None) -> None:
    html = picture_html(png, caption, alt, slider)
    display({"text/html": html, "image/png": base64.b64encode(png).decode()}, raw=True)
