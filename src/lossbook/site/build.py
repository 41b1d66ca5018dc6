"""Building the site."""

import os
from pathlib import Path

from lossbook.core import cache
from lossbook.core.errors import InputError
from lossbook.site import kept, reads


def build(folder: Path) -> int:
    """Run Jupyter Book, unless its last site is whole and nothing that went into it has changed."""
    folder = folder.resolve()
    if not (folder / "_toc.yml").is_file():
        raise InputError(f"{folder} holds no book. Make one with `lossbook init DIR`.")
    output = folder / "_build"
    key = cache.key(kept.installation(), str(folder), os.environ.get("LOSSBOOK_REPOSITORY"))
    if kept.load(output / "site.json").is_current(key):
        print(f"Nothing has changed. The site is at {output / 'html' / 'index.html'}")
        return 0

    output.mkdir(exist_ok=True)
    watcher = reads.Watcher(output)
    if status := _jupyter_book(folder):
        return status
    inputs = watcher.finish()
    site = [reads.look(kind, name) for kind, name in reads.tree(output / "html")]
    kept.Kept(key, inputs + site).save(output / "site.json")
    return 0


def _jupyter_book(folder: Path) -> int:
    """In this process, so that what it reads is seen. After a warning, it exits with a failure."""
    from jupyter_book.cli.main import main

    try:
        main(["build", "-W", "--keep-going", str(folder)], standalone_mode=False)
    except RuntimeError as error:
        if not error.__cause__:  # Otherwise Sphinx has shown the cause.
            raise InputError(f"Jupyter Book stopped.{error}") from None
        return 1
    return 0
