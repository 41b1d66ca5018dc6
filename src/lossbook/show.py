"""Code, tables and figures as cell output.

Each is given as HTML, for the site and for JupyterLab, and as Markdown or PNG, for the PDF.
"""

import base64
import inspect
import io
import json
import os
import re
from collections.abc import Mapping
from html import escape
from typing import Any

import pandas as pd
from IPython.display import Markdown, display
from matplotlib.figure import Figure
from PIL import Image

from lossbook.core import tables
from lossbook.plots import style

Plot = dict[str, Any]  # What `plots.sliders` makes.
NO_MATHS = "tex2jax_ignore mathjax_ignore"  # Classes which tell MathJax that a $ is just that.
PHOTOGRAPHIC = 0.4  # Bytes a pixel. Only a PNG of photographs has more, and WebP suits those.
# The sentence of `evidence.records.label`, in which each name may be followed by its seeds.
RECORDED = re.compile(r"(Recorded in the stud(?:y|ies) )(.*?)(?=\.(?:\s|$))")


def _display(html: str, markdown: str) -> None:
    display({"text/html": html, "text/markdown": markdown}, raw=True)


def source(*objects: Any, folded: str = "") -> None:
    """The real code of functions or classes, hidden until any words `folded` are clicked."""
    code = "\n\n".join(inspect.getsource(item) for item in objects)
    block = f"```python\n{code}```"
    if folded:
        block = f"<details><summary>{escape(folded)}</summary>\n\n{block}\n\n</details>"
    display(Markdown(block))


def text(sentence: str) -> None:
    _display(f'<p class="{NO_MATHS}">{escape(sentence)}</p>', tables.markdown_text(sentence))


def alert(sentence: str) -> None:
    look = "border-left: 4px solid #d55e00; padding-left: 0.6em"
    html = f'<p role="alert" class="{NO_MATHS}" style="{look}"><b>{escape(sentence)}</b></p>'
    _display(html, f"**{tables.markdown_text(sentence)}**")


def _caption_html(caption: str) -> str:
    """On the site, each recorded study that a caption names leads to its entry in the evidence."""
    if not (style.on_site() and RECORDED.search(caption) and os.path.exists("evidence.ipynb")):
        return escape(caption)
    from lossbook.evidence.records import available  # It imports torch.

    def link(word: re.Match[str]) -> str:
        name = word[0]
        return f'<a href="evidence.html#study-{name}">{name}</a>' if available(name) else name

    return RECORDED.sub(lambda found: found[1] + re.sub(r"[\w-]+", link, found[2]), escape(caption))


def table_html(frame: pd.DataFrame, caption: str) -> str:
    """`frame.attrs["anchors"]` may name each row for links to lead to, or leave it "" for none."""
    anchors = iter(frame.attrs.get("anchors", []))

    def row(_: object) -> str:
        return f'<tr id="{escape(name)}">' if (name := next(anchors, "")) else "<tr>"

    html = re.sub("<tr>(?=<td)", row, tables.html(frame))
    return (
        f'<div class="lossbook-table {NO_MATHS}"><p>{_caption_html(caption)}</p>'
        f'<div style="overflow-x: auto">{html}</div></div>'
    )


def _table_markdown(frame: pd.DataFrame, caption: str) -> str:
    """MyST's directives, with which LaTeX aligns the numbers and keeps the caption with them."""
    if frame.empty:
        return ""
    layout = "".join(map(_latex_column, tables.columns(frame)))
    if len(frame) >= 30:  # Sphinx lets such a table run over pages, and then no column can wrap.
        layout = layout.lower()
    return (
        f"~~~{{tabularcolumns}} {layout}\n~~~\n\n"
        f"~~~{{table}} {tables.markdown_text(caption)}\n\n{tables.markdown(frame)}\n~~~\n\n"
    )


def _latex_column(column: tables.Column) -> str:
    """A capital lets the column wrap, which numbers need only under a longer heading."""
    if column.holds != "numbers":
        return "L"
    return "R" if len(column.heading) > max(8, *map(len, column.cells)) else "r"


def table(frame: pd.DataFrame, caption: str) -> None:
    _display(table_html(frame, caption), _table_markdown(frame, caption))


def folded_tables(summary: str, frames: Mapping[str, pd.DataFrame]) -> None:
    """Tables by their captions, hidden until `summary` is clicked."""
    html = "".join(table_html(frame, caption) for caption, frame in frames.items())
    markdown = "".join(_table_markdown(frame, caption) for caption, frame in frames.items())
    _display(f"<details><summary>{escape(summary)}</summary>{html}</details>", markdown)


def _base64(png: bytes) -> str:
    return base64.b64encode(png).decode()


def picture_html(
    png: bytes, caption: str, alt: str, slider: Plot | None = None, for_phones: bytes | None = None
) -> str:
    """A figure. On the site, `sliders.js` puts any `slider` in the picture's place."""
    data = json.dumps(slider, separators=(",", ":"), allow_nan=False)
    quoted = escape(data, quote=False).replace("'", "&#39;")  # JSON has many of the other quote.
    plot = f" data-slider='{quoted}'" if slider else ""
    pictures = _image(png, alt, "lossbook-picture")
    if for_phones:
        pictures += _image(for_phones, alt, "lossbook-stacked")
    return (
        f'<figure class="lossbook-figure {NO_MATHS}"{plot}><span>{pictures}</span>'
        f"<figcaption>{_caption_html(caption)}</figcaption></figure>"
    )


def _image(png: bytes, alt: str, css_class: str) -> str:
    address = f"data:image/png;base64,{_base64(png)}"
    picture, webp = Image.open(io.BytesIO(png)), io.BytesIO()
    if style.on_site() and len(png) > PHOTOGRAPHIC * picture.width * picture.height:
        picture.save(webp, "WEBP", quality=85, method=1)
        address = f"data:image/webp;base64,{_base64(webp.getvalue())}"
    return (
        f'<img class="{css_class}" src="{address}" alt="{escape(alt)}" '
        'style="width: 100%; max-width: 700px">'
    )


def figure(drawn: Figure, caption: str, alt: str, slider: Plot | None = None) -> bytes:
    """Show a matplotlib figure, and return it as a PNG."""
    png = style.render(drawn)
    if style.on_site():
        stacked = None if slider else style.stacked(drawn)
        html = picture_html(png, caption, alt, slider, style.render(stacked) if stacked else None)
    else:
        html = picture_html(png, caption, alt)
    display({"text/html": html, "image/png": _base64(png)}, raw=True)
    if caption.strip():  # The HTML holds its caption, and a PNG cannot.
        _display("", f"*{tables.markdown_text(caption.strip())}*")
    return png
