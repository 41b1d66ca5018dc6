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
GROUP = "border-left: 3px solid #8886; padding-left: 0.8em; margin-bottom: 1.4em"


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


def grouped(part, sources):
    """A part's verdicts by their setting and then, with `sources`, by their studies."""
    groups = {}
    for chapter, verdict in judged(part):
        setting = verdict.setting[:1].upper() + verdict.setting[1:]
        studies = " ".join(verdict.studies) if sources else ""
        groups.setdefault(setting, {}).setdefault(studies, []).append((chapter, verdict))
    return groups


def details(verdict, sources):
    paper = f" Published: {verdict.published}." if sources and verdict.published else ""
    return verdict.evidence + paper


def as_html(chapter, verdict, sources):
    mark, colour = MARKS[verdict.verdict]
    link = escape(f"{chapter}.html#{verdict.anchor()}")
    evidence = re.sub("`(.+?)`", r"<code>\1</code>", escape(details(verdict, sources)))
    return (
        '<p class="lossbook-verdict" style="margin: 0.6em 0">'
        f'<b style="{BADGE}; background: {colour}">{mark} {verdict.verdict}</b> '
        f'<a href="{link}">{escape(verdict.claim)}</a><br>'
        f"<small>{evidence}</small></p>"
    )


def as_markdown(verdict, sources):
    """For the PDF."""
    text = f"{verdict.claim}. {details(verdict, sources)}"
    return f"- **{verdict.verdict}**: " + markdown_text(text.replace("`", ""))


def show(part, sources=False, heading=""):
    """With `sources`, also the papers' numbers and the commands that repeat the studies."""
    # Recording imports this file, and needs no IPython.
    from IPython.display import display

    html, markdown = [], []
    for setting, by_studies in grouped(part, sources).items():
        html.append(f'<div style="{GROUP}"><b>{escape(setting)}</b>')
        markdown.append(f"\n**{markdown_text(setting)}**\n" if setting else "")
        for studies, found in by_studies.items():
            html += [as_html(chapter, verdict, sources) for chapter, verdict in found]
            markdown += [as_markdown(verdict, sources) for _, verdict in found]
            if studies:
                command = f"lossbook verify --all {studies}"
                html.append(
                    f"<p><small>To repeat: <code>{escape(command)}</code></small></p>"
                )
                markdown.append(f"\nTo repeat: `{command}`\n")
        html.append("</div>")
    if not html:
        return
    if heading:
        html.insert(0, f"<h3>{heading}</h3>")
        markdown.insert(0, f"**{heading}**\n")
    page = f'<div class="tex2jax_ignore mathjax_ignore">{"".join(html)}</div>'
    display({"text/html": page, "text/markdown": "\n".join(markdown)}, raw=True)
