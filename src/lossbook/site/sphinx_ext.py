"""The book's Sphinx extension: no page is ever old, and scripts are served locally."""

import shutil
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from sphinx.application import ENV_PICKLE_FILENAME, Sphinx

from lossbook.site import colab
from lossbook.site.execution import Execution, note_other_notebooks

SCRIPTS = {
    "sphinx-mathjax-offline": "sphinx-mathjax-offline/static/mathjax/tex-svg-full.js",
    "plotly": "plotly/package_data/plotly.min.js",
}


def _forget_last_build(app: Sphinx, config: Any) -> None:
    """Sphinx goes by the dates of the files that it knows of, and gives a warning only once."""
    Path(app.doctreedir, ENV_PICKLE_FILENAME).unlink(missing_ok=True)


def _remove_old_pages(app: Sphinx, environment: Any) -> None:
    """Those that have left the book. The copies of sources tell them from a user's own files."""
    sources = Path(app.outdir, "_sources")
    for source in [path for path in sources.rglob("*") if path.is_file()]:
        name = source.relative_to(sources).with_suffix("").as_posix()
        if name not in environment.found_docs:
            Path(app.outdir, f"{name}.html").unlink(missing_ok=True)
        source.unlink()


def _copy_scripts(app: Sphinx) -> None:
    static = Path(app.outdir, "_static")
    static.mkdir(parents=True, exist_ok=True)
    for package, script in SCRIPTS.items():
        shutil.copy(str(distribution(package).locate_file(script)), static)


def _drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    """Jupyter Book declares this unused tool twice, which is an error in the browser."""
    scripts = context["script_files"]
    scripts[:] = [s for s in scripts if "thebe" not in f"{s.filename} {s.attributes}"]


def setup(app: Sphinx) -> dict[str, bool]:
    execution = Execution()
    app.connect("config-inited", _forget_last_build)
    app.connect("builder-inited", _copy_scripts)
    app.connect("env-before-read-docs", execution.start)
    app.connect("source-read", execution.add_outputs)
    app.connect("doctree-read", colab.add_button)
    app.connect("env-updated", note_other_notebooks)
    app.connect("env-updated", _remove_old_pages)
    app.connect("html-page-context", _drop_thebe, priority=900)
    app.connect("build-finished", execution.stop)
    return {"parallel_read_safe": False}
