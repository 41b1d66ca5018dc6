"""A notebook as a page: executed only if its code, or something that it read, has changed."""

import asyncio
import json
import os
import re
import tempfile
import time
from pathlib import Path
from threading import Event

import nbformat
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat.v4 import new_code_cell, new_notebook

from lossbook.core import cache
from lossbook.core.errors import InputError
from lossbook.site import kept, reads
from lossbook.site.reads import Read

IN_KERNEL = "from lossbook.site import in_kernel as _in_kernel\n_in_kernel."
QUOTED = re.compile(r"""(["'])(.+?)\1""")
STARTS_A_PROCESS = re.compile(
    r"^\s*(\w+ *= *)?(!|%%?(bash|sh|script|sx|system)\b)|\bsubprocess\b|\bos\.(system|popen)\b",
    re.MULTILINE,
)
FOLDED = {"code_prompt_show": "Show the parameters", "code_prompt_hide": "Hide the parameters"}


async def _run(client: NotebookClient, folder: Path, stopped: Event) -> None:
    """Execute the client's notebook, but kill its kernel if the build is stopped."""
    running = asyncio.create_task(client.async_execute(cwd=str(folder)))
    while not running.done() and not stopped.is_set():
        await asyncio.wait([running], timeout=0.2)
    client.shutdown_kernel = "immediate"
    running.cancel()
    await running


class Page:
    """The notebook at `path`, whose outputs are kept in the file `store`."""

    def __init__(self, path: Path, store: Path, installation: str) -> None:
        self.path = path
        self.store = store
        try:
            self.notebook = nbformat.reads(path.read_text(encoding="utf-8"), as_version=4)
        except (ValueError, nbformat.ValidationError) as error:
            raise InputError(f"{path} is not a notebook: {error}") from None
        self.cells = [cell for cell in self.notebook.cells if cell.cell_type == "code"]
        self.code = "\n".join(cell.source for cell in self.cells)
        tagged = [(cell.source, cell.metadata.get("tags")) for cell in self.cells]
        self.key = cache.key(installation, str(path), tagged)
        self.kept = kept.load(store)

    def is_python(self) -> bool:
        return self.notebook.metadata.get("kernelspec", {}).get("language", "python") == "python"

    def is_current(self) -> bool:
        return self.kept.is_current(self.key)

    def expected_length(self) -> tuple[float, int]:
        """To sort by: the seconds that it took last time, and failing that the amount of code."""
        return self.kept.seconds, len(self.code)

    def execute(self, manager: type[AsyncKernelManager], stopped: Event) -> None:
        """Run the code in a new kernel, and keep the outputs. A failure keeps nothing."""
        if stopped.is_set():
            return
        started, named = time.monotonic(), self._named()
        with tempfile.TemporaryDirectory() as scratch:
            report = Path(scratch, "reads.json")
            cells = [new_code_cell(cell.source, metadata=cell.metadata) for cell in self.cells]
            first = new_code_cell(f"{IN_KERNEL}begin(get_ipython())")
            last = new_code_cell(f"{IN_KERNEL}end({str(report)!r})")
            executed = new_notebook(cells=[first, *cells, last])
            client = NotebookClient(executed, kernel_manager_class=manager, record_timing=False)
            try:
                asyncio.run(_run(client, self.path.parent, stopped))
            except (CellExecutionError, DeadKernelError) as error:
                plain = re.sub(r"\x1b\[[\d;]*m", "", str(error))
                raise InputError(f"{self.path} failed. {plain.strip()}") from None
            noted = [Read(*read) for read in json.loads(report.read_bytes())]
        cell_outputs = [cell.outputs for cell in executed.cells[1:-1]]
        outputs = {"metadata": executed.metadata, "cells": cell_outputs}
        self.kept = kept.Kept(self.key, named + noted, time.monotonic() - started, outputs)
        self.kept.save(self.store)

    def _named(self) -> list[Read]:
        """What the code may depend on without Python opening it.

        A quoted name may be a variable of the environment, or a file that is only tested for, or
        that compiled code opens. A new file beside the page may change what an import finds.
        """
        named = [reads.look("folder", self.path.parent)]
        for name in sorted({name for _, name in QUOTED.findall(self.code)}):
            named.append(reads.look("variable", name))
            named.append(reads.look("file", self.path.parent / os.path.expanduser(name)))
        if STARTS_A_PROCESS.search(self.code):
            named.append(reads.UNSEEN)
        return named

    def with_outputs(self) -> str:
        """The notebook for Jupyter Book to render as it is, with its parameters folded."""
        self.notebook.metadata.update(self.kept.outputs["metadata"])
        self.notebook.metadata.setdefault("mystnb", {})["execution_mode"] = "off"
        for cell, outputs in zip(self.cells, self.kept.outputs["cells"], strict=True):
            cell.outputs = outputs
            if "parameters" in cell.metadata.get("tags", []):
                cell.metadata.tags = sorted({*cell.metadata.tags, "hide-input"})
                cell.metadata.mystnb = FOLDED | cell.metadata.get("mystnb", {})
        return json.dumps(self.notebook)
