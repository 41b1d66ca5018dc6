"""Where the book is: around the notebook that is running, or else around the working folder."""

import os
from pathlib import Path

import psutil


def running_notebook() -> Path | None:
    """The file of the notebook that this process is the kernel of, if that can be known.

    JupyterLab names it in `JPY_SESSION_NAME`, and so do builds and sweeps. papermill tells its
    kernel nothing, but has the file on its command line.
    """
    try:
        command = psutil.Process(os.getppid()).cmdline()
    except psutil.Error:
        command = []
    by_papermill = any(Path(word).stem == "papermill" for word in command[:3])
    names = command if by_papermill else [os.environ.get("JPY_SESSION_NAME", "")]
    notebook = next((Path(name) for name in names if name.endswith(".ipynb")), None)
    return notebook.absolute() if notebook and notebook.is_file() else None


def around(path: Path | None = None) -> Path | None:
    """The root of the book that holds `path`: by default this notebook, or the working folder."""
    starts = [path] if path else [running_notebook(), Path.cwd()]
    for start in filter(None, starts):
        start = Path(os.path.abspath(start))
        for folder in [start, *start.parents]:
            if _is_root(folder):
                return folder
    return None


def _is_root(folder: Path) -> bool:
    """A folder named `book` is not enough. It must hold studies, or a page with parameters."""
    pages = (page for page in folder.glob("book/*.ipynb") if page.is_file())
    has_chapter = any(b'"parameters"' in page.read_bytes() for page in pages)
    return has_chapter or (folder / "book" / "studies").is_dir()
