"""Open in Colab: a button on each chapter, and a copy of it that installs the package there."""

import os
import re
from html import escape
from pathlib import Path
from urllib.parse import quote

import nbformat
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.errors import ConfigError

from lossbook.chapter import notebooks
from lossbook.core import files

VARIABLE = "LOSSBOOK_REPOSITORY"
BRANCH = "colab"  # Colab opens only what is in a repository, so the workflow pushes the copies.


def repository() -> str:
    """OWNER/NAME on GitHub, or nothing."""
    name = os.environ.get(VARIABLE, "")
    if name and not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
        raise ConfigError(f"{VARIABLE} must be OWNER/NAME, as on GitHub, and is {name!r}")
    return name


def add_button(app: Sphinx, page: nodes.document) -> None:
    path = Path(app.env.doc2path(app.env.docname))
    if not repository() or path.suffix != ".ipynb" or not notebooks.declared(path):
        return
    name = f"{app.env.docname}.ipynb"
    notebook = nbformat.read(path, as_version=4)
    install = nbformat.v4.new_code_cell(
        f"%pip install --quiet git+https://github.com/{repository()}"
    )
    install.id = "install"
    notebook.cells.insert(0, install)
    files.write(Path(app.outdir, BRANCH, name), nbformat.writes(notebook).encode())

    address = f"https://colab.research.google.com/github/{repository()}/blob/{BRANCH}/{quote(name)}"
    style = "sd-btn sd-btn-outline-primary"
    button = f'<p><a class="{style}" href="{escape(address)}">Open in Colab</a></p>'
    if title := page.next_node(nodes.title):
        title.parent.insert(title.parent.index(title) + 1, nodes.raw("", button, format="html"))
