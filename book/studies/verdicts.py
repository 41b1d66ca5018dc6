"""Every chapter's verdicts, as the front page and the replication report list them."""

import re
from html import escape

from lossbook.core.tables import markdown_text
from lossbook.evidence import claim, topics

# The book's own chapters with claims, by the heading that they stand under.
PARTS = {
    "features": ["softmax", "center_loss", "center_lambda", "triplet"],
    "margins": ["margins"],
    "unseen": ["unseen"],
    "unknowns": ["unknowns"],
    "adaptation": ["digits", "osda", "osda_sensitivity"],
}
MARKS = {
    "replicated": ("✓", "#00674b"),
    "not supported here": ("✗", "#a82f09"),
    "inconclusive": ("?", "#595959"),
    "depends on λ₁": ("⇄", "#6a3d9a"),
    "stale": ("!", "#8a5a00"),
    "no verdict": ("!", "#8a5a00"),
}
BADGE = "color: white; border-radius: 4px; padding: 0.1em 0.5em; white-space: nowrap"


def judged(part):
    """Each verdict of a part, with its chapter. The part "yours" has those of added chapters."""
    claims = topics.claims()
    listed = {chapter for chapters in PARTS.values() for chapter in chapters}
    chapters = PARTS.get(part) or [name for name in claims if name not in listed]
    return [
        (chapter, verdict)
        for chapter in chapters
        for function in claims.get(chapter, [])
        for verdict in claim.judge(function())
    ]


def details(verdict, sources):
    """The lines under a claim."""
    setting = verdict.setting[:1].upper() + verdict.setting[1:]
    lines = [f"{setting}. {verdict.evidence}" if setting else verdict.evidence]
    if sources and verdict.studies:
        command = f"lossbook verify --all {' '.join(verdict.studies)}"
        paper = verdict.published and f"Published: {verdict.published}. "
        lines.append(f"{paper}To repeat: `{command}`")
    return lines


def as_html(chapter, verdict, sources):
    mark, colour = MARKS[verdict.verdict]
    lines = "<br>".join(map(escape, details(verdict, sources)))
    lines = re.sub("`(.+?)`", r"<code>\1</code>", lines)
    link = escape(f"{chapter}.html#{verdict.anchor()}")
    return (
        '<p class="lossbook-verdict tex2jax_ignore mathjax_ignore">'
        f'<b style="{BADGE}; background: {colour}">{mark} {verdict.verdict}</b> '
        f'<a href="{link}">{escape(verdict.claim)}</a><br>'
        f"<small>{lines}</small></p>"
    )


def as_markdown(verdict, sources):
    """For the PDF."""
    text = " ".join([f"{verdict.claim}.", *details(verdict, sources)])
    return f"- **{verdict.verdict}**: " + markdown_text(text.replace("`", ""))


def show(part, sources=False, heading=""):
    """With `sources`, each claim also has the paper's number and the command that repeats it."""
    from IPython.display import (
        display,
    )  # Recording imports this file, and needs no IPython.

    found = judged(part)
    if not found:
        return
    html = [as_html(chapter, verdict, sources) for chapter, verdict in found]
    markdown = [as_markdown(verdict, sources) for _, verdict in found]
    if heading:
        html.insert(0, f"<h3>{heading}</h3>")
        markdown.insert(0, f"**{heading}**\n")
    display({"text/html": "".join(html), "text/markdown": "\n".join(markdown)}, raw=True)
