"""`lossbook build`: the whole site, or one page alone."""

import json
import os
import platform
from contextlib import suppress
from pathlib import Path
from typing import Any

from lossbook.core import cache, files
from lossbook.core.cores import cores
from lossbook.core.errors import InputError
from lossbook.execute import reuse

INPUTS = "lossbook-inputs.json"  # The extension leaves it among Sphinx's own notes.


def build(target: Path) -> int:
    """`target` is a book's folder, or the file of one of its pages. Returns the exit status."""
    target = Path(os.path.abspath(target))
    places = target.parents if target.is_file() else [target]
    root = next((place for place in places if (place / "_toc.yml").is_file()), None)
    if root is None:
        raise InputError(
            f"{target} is neither a book's folder nor a page in one. "
            "Make a book with `lossbook init DIR`."
        )
    return _site(root.resolve()) if root == target else _page(root, target.relative_to(root))


def machine(root: Path) -> list[Any]:
    """What a page may show of the place where it ran."""
    variables = [os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "PYTHONPATH")]
    return [str(root), str(files.PACKAGE), platform.node(), platform.machine(), cores(), variables]


def _site(root: Path) -> int:
    """Sphinx takes seconds, so it is not run while its last site and all its inputs stand."""
    site, note = root / "_build/html", root / "_build/site.json"
    stamps = reuse.stamps([*reuse.book_files(root), *reuse.package_files()])
    before = [reuse.environment(), machine(root), os.environ.get("LOSSBOOK_REPOSITORY"), stamps]

    def key(others: list[str]) -> str:
        return cache.key(before, reuse.stamps(reuse.tree(site, *map(Path, others))))

    with suppress(OSError, ValueError, TypeError):
        last, others = json.loads(note.read_bytes())
        if last == key(others):
            print(f"Nothing has changed. The site is at {site / 'index.html'}")
            return 0
    noted = root / "_build/.doctrees" / INPUTS
    for old in (note, noted):
        old.unlink(missing_ok=True)
    if _jupyter_book(root, site):
        return 1
    others = json.loads(noted.read_bytes()) if noted.exists() else None
    if others is not None:
        files.write(note, json.dumps([key(others), others]).encode())
    print(f"The site is at {site / 'index.html'}")
    return 0


def _page(root: Path, file: Path) -> int:
    """The other pages are read, so that links to them are checked, but are not executed."""
    root, name = root.resolve(), file.with_suffix("").as_posix()
    source = root / (file.with_suffix(".ipynb") if file.suffix == ".py" else file)
    if not source.is_file():
        raise InputError(f"{file} is not a page, as it has no notebook")
    if _jupyter_book(root, root / "_build/page", source, lossbook_page=name):
        return 1
    print(f"The page is at {root / '_build/page' / name}.html")
    return 0


def _jupyter_book(root: Path, out: Path, *only: Path, **settings: Any) -> Any:
    """Returns something true if it failed, which a warning is enough for. It shows the cause."""
    from jupyter_book.sphinx import build_sphinx

    config = root / "_config.yml"
    settings |= {
        "external_toc_path": (root / "_toc.yml").as_posix(),
        "latex_individualpages": False,
    }
    return build_sphinx(
        root,
        out,
        noconfig=True,
        path_config=config if config.is_file() else None,
        confoverrides=settings,
        filenames=list(map(str, only)),
        warningiserror=True,
        keep_going=True,
    )
