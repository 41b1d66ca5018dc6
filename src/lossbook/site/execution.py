"""The part of the Sphinx extension that gives each notebook its outputs."""

import os
import signal
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Event
from typing import Any

from sphinx.application import Sphinx
from sphinx.errors import SphinxError
from sphinx.util import logging

from lossbook.chapter import kernels
from lossbook.core.cores import cores
from lossbook.core.errors import InputError
from lossbook.site import kept, pairs, reads
from lossbook.site.pages import Page

MOST_AT_ONCE = 4  # A kernel takes about a gigabyte, and one page can fill many cores.
logger = logging.getLogger(__name__)


class PageError(SphinxError):
    """Sphinx shows the message, with no traceback."""

    category = "Error"


def _pages(app: Sphinx, names: list[str]) -> dict[str, Page]:
    """The Python notebooks that the book's settings ask to execute."""
    settings, installation = app.env.mystnb_config, kept.installation()  # type: ignore[attr-defined]
    pages = {}
    for name in names:
        path = Path(app.env.doc2path(name))
        if path.suffix != ".ipynb":
            continue
        page = Page(path, Path(app.doctreedir).parent / "pages" / f"{name}.json", installation)
        if remark := pairs.check(path, page.notebook):
            logger.info(f"\nNote: {remark}")
        excluded = any(path.match(pattern) for pattern in settings.execution_excludepatterns)
        if page.is_python() and settings.execution_mode != "off" and not excluded:
            pages[name] = page
    return pages


class Execution:
    """Pages are executed side by side, while Sphinx reads those that are ready."""

    def __init__(self) -> None:
        self._pages: dict[str, Page] = {}
        self._running: dict[str, Future] = {}
        self._resources = ExitStack()

    def start(self, app: Sphinx, environment: Any, names: list[str]) -> None:
        try:
            self._pages = pages = _pages(app, names)
        except InputError as error:
            raise PageError(error) from None
        stale = [name for name, page in pages.items() if not page.is_current()]
        stale.sort(key=lambda name: pages[name].expected_length(), reverse=True)
        logger.info(f"Executing {len(stale)} of {len(pages)} notebooks.")
        names[:] = [name for name in names if name not in stale] + stale

        # Rounding depends on the number of threads, so each kernel has all the cores, however
        # many run at once. A thread with no work must then sleep, and not spin.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        at_once = min(cores(), MOST_AT_ONCE)
        preload = kernels.SLOW_IMPORTS if len(stale) > 2 else []
        manager = self._resources.enter_context(kernels.manager(cores(), preload))
        pool = self._resources.enter_context(ThreadPoolExecutor(at_once))
        stopped = Event()
        self._resources.callback(stopped.set)
        self._stop_on_interrupt(stopped)
        self._running = {name: pool.submit(pages[name].execute, manager, stopped) for name in stale}

    def _stop_on_interrupt(self, stopped: Event) -> None:
        """Sphinx has no event for Ctrl-C, after which Python would wait for every page."""

        def interrupt(*_: Any) -> None:
            stopped.set()
            raise KeyboardInterrupt

        before = signal.signal(signal.SIGINT, interrupt)
        self._resources.callback(signal.signal, signal.SIGINT, before)

    def add_outputs(self, app: Sphinx, name: str, source: list[str]) -> None:
        if name in self._running:
            try:
                self._running[name].result()
            except InputError as error:
                raise PageError(error) from None
        if name in self._pages:
            source[0] = self._pages[name].with_outputs()
            reads.announce(self._pages[name].kept.reads)

    def stop(self, *_: Any) -> None:
        self._resources.close()


def note_other_notebooks(app: Sphinx, environment: Any) -> None:
    """Jupyter Book executes notebooks of other kinds itself, and must do so in every build."""
    if any("exec_data" in data for data in environment.nb_metadata.values()):
        reads.announce([reads.UNSEEN])
