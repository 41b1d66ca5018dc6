"""The part of the Sphinx extension that gives each notebook its outputs, kept or new."""

import json
import os
import re
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from sphinx.application import Sphinx
from sphinx.errors import SphinxError
from sphinx.util import logging

from lossbook.core import cache, files
from lossbook.core.cores import cores
from lossbook.core.errors import InputError
from lossbook.execute import reuse, runner
from lossbook.site.build import INPUTS, machine

MOST_AT_ONCE = 4  # A kernel takes about a gigabyte, and one page can fill many cores.
FOLDED = {"code_prompt_show": "Show the parameters", "code_prompt_hide": "Hide the parameters"}
logger = logging.getLogger(__name__)


class PageError(SphinxError):
    """Sphinx shows the message, with no traceback."""

    category = "Error"


class Page:
    """A notebook of the book, with Jupyter Book's settings for it and its outputs of last time."""

    def __init__(self, app: Sphinx, name: str) -> None:
        self.root, self.path = Path(app.srcdir), Path(app.env.doc2path(name))
        self.store = Path(app.doctreedir).parent / "pages" / f"{name}.json"
        try:
            self.notebook = runner.read(self.path)
            own = self.notebook.metadata.get("mystnb", {})
            self.settings = app.env.mystnb_config.copy(**own)  # type: ignore[attr-defined]
        except InputError as error:
            raise PageError(error) from None
        except (TypeError, ValueError) as error:
            raise PageError(f"{self.path} has bad settings under mystnb: {error}") from None
        self.cells = [cell for cell in self.notebook.cells if cell.cell_type == "code"]
        self.named = reuse.named_paths(self.notebook, [self.root, self.path.parent])
        self.key: str | None = None  # It stays None if the page's inputs cannot be known.
        self.kept: dict[str, Any] = {}
        with suppress(OSError, ValueError, TypeError):
            self.kept = dict(json.loads(self.store.read_bytes()))

    def is_ours_to_execute(self) -> bool:
        """Other languages, and the mode `inline`, are left to Jupyter Book."""
        mode, excluded = self.settings.execution_mode, self.settings.execution_excludepatterns
        language = self.notebook.metadata.get("kernelspec", {}).get("language", "python")
        if language != "python" or any(map(self.path.match, excluded)):
            return False
        complete = all(cell.outputs for cell in self.cells)
        return mode in ("force", "cache") or (mode == "auto" and not complete)

    def options(self) -> dict[str, Any]:
        settings, own = self.settings, self.notebook.metadata.get("execution", {})
        return {
            "timeout": own.get("timeout", settings.execution_timeout),
            "allow_errors": own.get("allow_errors", settings.execution_allow_errors),
        }

    def is_current(self, installation: str) -> bool:
        if not reuse.is_known(self.path, self.root):
            return False
        read = [*reuse.own_files(self.path, self.root), *reuse.tree(*self.named)]
        others = reuse.other_chapters(self.path, self.root)
        notebooks = [self.notebook, *(json.loads(path.read_bytes()) for path in others)]
        code = list(map(reuse.code, notebooks))
        self.key = cache.key(installation, code, self.options(), reuse.digest(read, self.root))
        return self.key == self.kept.get("key")

    def execute(self, kernels: runner.Runner) -> str | None:
        """Returns what went wrong, if anything did. The outputs of a failure are never reused."""
        started, failure = time.monotonic(), None
        with tempfile.TemporaryDirectory() as scratch:
            cwd = Path(scratch) if self.settings.execution_in_temp else self.path.parent
            try:
                kernels.execute(self.notebook, self.path, self.root, cwd, **self.options())
            except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
                plain = re.sub(r"\x1b\[[\d;]*m", "", str(error))
                failure, self.key = f"{self.path} failed. {plain.strip()}", None
        self.kept = {
            "key": self.key,
            "seconds": time.monotonic() - started,
            "language": self.notebook.metadata.get("language_info"),
            "outputs": [cell.outputs for cell in self.cells],
        }
        files.write(self.store, json.dumps(self.kept).encode())
        return failure

    def take_outputs(self) -> None:
        if self.kept["language"]:
            self.notebook.metadata.language_info = self.kept["language"]
        for cell, outputs in zip(self.cells, self.kept["outputs"], strict=True):
            cell.outputs = outputs
            if "parameters" in cell.metadata.get("tags", []):
                cell.metadata.tags = sorted({*cell.metadata.tags, "hide-input"})
                cell.metadata.mystnb = FOLDED | cell.metadata.get("mystnb", {})


def _is_notebook(app: Sphinx, name: str) -> bool:
    return Path(app.env.doc2path(name)).suffix == ".ipynb"


def _execute(pages: list[Page]) -> None:
    """Side by side, the longest first."""
    pages.sort(key=lambda page: (page.kept.get("seconds", 0), len(page.cells)), reverse=True)
    # Rounding depends on the number of threads, so each kernel has all the cores, however many run
    # at once. A thread with no work must then sleep, and not spin.
    variables = {"OMP_WAIT_POLICY": os.environ.get("OMP_WAIT_POLICY", "PASSIVE")}
    at_once = min(cores(), MOST_AT_ONCE)
    # Kernels that all start at once import side by side, and would only wait for a fork server.
    notebooks = [page.notebook for page in pages] if len(pages) > at_once else []
    with (
        runner.Runner(notebooks, cores(), LOSSBOOK_SITE="1", **variables) as kernels,
        closing(kernels.each(lambda page: page.execute(kernels), pages, at_once)) as finished,
    ):
        for page, failure in finished:
            if failure and page.settings.execution_raise_on_error:
                raise PageError(failure)
            if failure:
                logger.warning(failure)
            logger.info(f"Executed {page.path.name} in {page.kept['seconds']:.0f} s.")


class Pages:
    """Executes the notebooks before Sphinx reads any, and hands them over with their outputs."""

    def __init__(self) -> None:
        self._pages: dict[str, Page] = {}

    def execute(self, app: Sphinx, environment: Any, names: list[str]) -> None:
        names = [app.config.lossbook_page] if app.config.lossbook_page else names
        pages = {name: Page(app, name) for name in names if _is_notebook(app, name)}
        self._pages = {name: page for name, page in pages.items() if page.is_ours_to_execute()}
        installation = cache.key(reuse.installation(), machine(Path(app.srcdir)))
        stale = [page for page in self._pages.values() if not page.is_current(installation)]
        logger.info(f"Executing {len(stale)} of {len(self._pages)} notebooks.")
        _execute(stale)

    def add_outputs(self, app: Sphinx, name: str, source: list[str]) -> None:
        """Jupyter Book is told to execute neither our pages nor those that were not asked for."""
        if name in self._pages:
            self._pages[name].take_outputs()
            notebook = self._pages[name].notebook
        elif app.config.lossbook_page not in ("", name) and _is_notebook(app, name):
            notebook = json.loads(source[0])
        else:
            return
        notebook["metadata"].setdefault("mystnb", {})["execution_mode"] = "off"
        source[0] = json.dumps(notebook)

    def note_inputs(self, app: Sphinx, environment: Any) -> None:
        """For `lossbook build`: what else went into the site, or null if that cannot be known."""
        pages, read = self._pages.values(), set().union(*environment.dependencies.values())
        paths = [Path(app.srcdir, name) for name in read] + [
            p for page in pages for p in page.named
        ]
        executed_others = any("exec_data" in data for data in environment.nb_metadata.values())
        known = all(page.key for page in pages) and not executed_others
        noted = sorted(set(map(str, paths))) if known else None
        files.write(Path(app.doctreedir, INPUTS), json.dumps(noted).encode())
