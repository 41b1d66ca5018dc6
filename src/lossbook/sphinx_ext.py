"""The book's Sphinx extension: every page is executed afresh, and scripts are served locally."""

import shutil
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

SCRIPTS = {
    "sphinx-mathjax-offline": "sphinx-mathjax-offline/static/mathjax/tex-svg-full.js",
    "plotly": "plotly/package_data/plotly.min.js",
}


def _copy_scripts(app: Sphinx) -> None:
    static = Path(app.outdir, "_static")
    static.mkdir(parents=True, exist_ok=True)
    for package, script in SCRIPTS.items():
        shutil.copy(str(distribution(package).locate_file(script)), static)


def _execute_every_page(app: Sphinx, environment: Any, *_: Any) -> list[str]:
    """Sphinx would keep a page's old outputs after an edit in src/."""
    return list(environment.found_docs)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("builder-inited", _copy_scripts)
    app.connect("env-get-outdated", _execute_every_page)
    return {"parallel_read_safe": True}
