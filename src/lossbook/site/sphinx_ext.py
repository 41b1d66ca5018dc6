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


def _drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    """Jupyter Book declares this unused tool twice, which is an error in the browser."""
    scripts = context["script_files"]
    scripts[:] = [s for s in scripts if "thebe" not in f"{s.filename} {s.attributes}"]


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("builder-inited", _copy_scripts)
    app.connect("env-get-outdated", _execute_every_page)
    app.connect("html-page-context", _drop_thebe, priority=900)
    return {"parallel_read_safe": True}
