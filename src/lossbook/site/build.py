"""Building the site."""

import subprocess
import sys
from pathlib import Path

from lossbook.core.errors import InputError


def build(folder: Path) -> int:
    """Execute every page again, as Sphinx cannot see an edit in src/. Warnings are errors."""
    if not (folder / "_toc.yml").is_file():
        raise InputError(f"{folder.absolute()} holds no book. Make one with `lossbook init DIR`.")
    jupyter_book = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
    return subprocess.call(
        [*jupyter_book, "build", "--all", "-W", "--keep-going", folder.absolute()]
    )
