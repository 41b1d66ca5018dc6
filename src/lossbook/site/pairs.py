"""A page is rendered from its notebook, so an edit to its paired script must have reached it."""

from pathlib import Path

import jupytext
from nbformat import NotebookNode

from lossbook.core.errors import InputError


def _cells(notebook: NotebookNode) -> list[tuple[str, str, list[str]]]:
    cells = [cell for cell in notebook.cells if cell.source.strip()]
    return [(cell.cell_type, cell.source.strip(), cell.metadata.get("tags", [])) for cell in cells]


def check(path: Path, notebook: NotebookNode) -> str | None:
    """Refuse a notebook that is behind its script. If it is ahead, return a remark that says so."""
    script = path.with_suffix(".py")
    if not script.is_file() or _cells(jupytext.read(script)) == _cells(notebook):
        return None
    if script.stat().st_mtime < path.stat().st_mtime:
        return f"{path} differs from {script.name}, which is older. The page shows the notebook."
    raise InputError(
        f"{script} differs from {path.name}, which the page is made from.\n"
        f'To take the script:    jupytext --sync "{script}"\n'
        f'To take the notebook:  jupytext --to py:percent "{path}"'
    )
