"""The book's Sphinx extension: no page is old, scripts are local, and chapters open in Colab."""

import os
import re
import shutil
from html import escape, unescape
from importlib.metadata import distribution
from pathlib import Path
from typing import Any
from urllib.parse import quote

import nbformat
from docutils import nodes
from sphinx.application import ENV_PICKLE_FILENAME, Sphinx
from sphinx.errors import ConfigError

from lossbook.core import files
from lossbook.execute import reuse
from lossbook.site.pages import Pages

MATHJAX = "sphinx-mathjax-offline/static/mathjax/tex-svg-full.js"
BRANCH = "colab"  # Colab opens only what is in a repository, so the workflow pushes the copies.
INSTALL = """\
# Install lossbook, and leave the libraries that are already loaded as they are.
import sys
from importlib.metadata import packages_distributions, version

owners = packages_distributions()
loaded = {name for module in list(sys.modules) for name in owners.get(module, [])}
with open("lossbook-pins.txt", "w") as pins:
    pins.writelines(f"{name}=={version(name)}\\n" for name in loaded if name)
%pip install --quiet --constraint lossbook-pins.txt """


def _forget_last_build(app: Sphinx, config: Any) -> None:
    """Sphinx goes by the dates of the files that it knows of, and gives a warning only once."""
    Path(app.doctreedir, ENV_PICKLE_FILENAME).unlink(missing_ok=True)


def _check_page(app: Sphinx, environment: Any, names: list[str]) -> None:
    """A page that is built alone must be in the book, and gets no search index."""
    if app.config.lossbook_page not in ["", *names]:
        raise ConfigError(f"{app.config.lossbook_page} is not a page of _toc.yml")
    if app.config.lossbook_page:
        app.builder.search = False  # type: ignore[attr-defined]


def _clear_site(app: Sphinx, environment: Any, names: list[str]) -> None:
    """What has left the book must go. The copies of sources tell pages from a user's files."""
    if app.builder.format != "html":
        return
    site = Path(app.outdir)
    for source in (site / "_sources").rglob("*.*"):
        (site / source.relative_to(site / "_sources")).with_suffix(".html").unlink(missing_ok=True)
    for folder in ["_sources", "_images", "_downloads", "_static", BRANCH]:
        shutil.rmtree(site / folder, ignore_errors=True)
    (site / "_static").mkdir()
    shutil.copy(str(distribution("sphinx-mathjax-offline").locate_file(MATHJAX)), site / "_static")


def _add_colab_button(app: Sphinx, page: nodes.document) -> None:
    """On a chapter. It opens a copy whose first cell installs the package."""
    repository, path = (
        os.environ.get("LOSSBOOK_REPOSITORY"),
        Path(app.env.doc2path(app.env.docname)),
    )
    if not repository or path.suffix != ".ipynb" or app.builder.format != "html":
        return
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", repository):
        raise ConfigError(f"LOSSBOOK_REPOSITORY must be OWNER/NAME, and is {repository!r}")
    name, notebook = f"{app.env.docname}.ipynb", nbformat.read(path, as_version=4)
    if not any("parameters" in tags for _, tags in reuse.code(notebook)):
        return
    install = nbformat.v4.new_code_cell(f"{INSTALL}git+https://github.com/{repository}")
    install.id = "install"
    notebook.cells.insert(0, install)
    files.write(Path(app.outdir, BRANCH, name), nbformat.writes(notebook).encode())

    address = f"https://colab.research.google.com/github/{repository}/blob/{BRANCH}/{quote(name)}"
    style = "sd-btn sd-btn-outline-primary"
    button = f'<p><a class="{style}" href="{escape(address)}">Open in Colab</a></p>'
    if title := page.next_node(nodes.title):
        title.parent.insert(title.parent.index(title) + 1, nodes.raw("", button, format="html"))


def _title_folds(app: Sphinx, page: nodes.document) -> None:
    """LaTeX gets no HTML, so in the PDF a fold's summary, such as "Solution", becomes a line."""
    for raw in list(page.findall(nodes.raw)) if app.builder.format == "latex" else []:
        if summary := re.fullmatch(r"\s*<details>\s*<summary>(.+)</summary>\s*", raw.astext()):
            raw.replace_self(nodes.paragraph("", "", nodes.emphasis(text=unescape(summary[1]))))


def _drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    """Jupyter Book declares this unused tool twice, which is an error in the browser."""
    scripts = context["script_files"]
    scripts[:] = [s for s in scripts if "thebe" not in f"{s.filename} {s.attributes}"]


def _fill_downloads(app: Sphinx, error: Exception | None) -> None:
    """A page's download is a copy of its source, which may only name the file that it includes."""
    copies = Path(app.outdir, "_sources")
    for copy in [] if error else copies.rglob("*.md"):
        folder = Path(app.srcdir, copy.relative_to(copies)).parent
        text = copy.read_text(encoding="utf-8")
        for directive, name in re.findall(r"(?m)^(```\{include\} +(.+)\n```)$", text):
            if (folder / name).is_file():
                text = text.replace(directive, (folder / name).read_text(encoding="utf-8"))
        copy.write_text(text, encoding="utf-8")


def _empty_search(app: Sphinx, error: Exception | None) -> None:
    """The theme loads these even where there is no index, and a browser would report errors."""
    if app.config.lossbook_page and not error:
        for name in ["searchindex.js", "_static/language_data.js"]:
            files.write(Path(app.outdir, name), b"")


def setup(app: Sphinx) -> dict[str, bool]:
    pages = Pages()
    app.add_config_value("lossbook_page", "", "env")  # The one page to build, if not all.
    app.connect("config-inited", _forget_last_build)
    app.connect("env-before-read-docs", _check_page)
    app.connect("env-before-read-docs", pages.execute)
    app.connect("env-before-read-docs", _clear_site)
    app.connect("source-read", pages.add_outputs)
    app.connect("doctree-read", _add_colab_button)
    app.connect("doctree-read", _title_folds)
    app.connect("env-updated", pages.note_inputs)
    app.connect("html-page-context", _drop_thebe, priority=900)
    app.connect("build-finished", _fill_downloads)
    app.connect("build-finished", _empty_search)
    return {"parallel_read_safe": False}
