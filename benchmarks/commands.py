"""The commands, from start to exit."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measure import Row, command, empty_cache, row

from lossbook.chapter import notebooks
from lossbook.core import files
from lossbook.site import scaffold


def builds(scratch: Path) -> Iterator[Row]:
    """Building the book. Memory is that of all its processes, with shared pages counted in each"""
    scaffold.init(book := scratch / "book")
    yield row("From empty caches", str(command("lossbook", "build", book)))
    yield row("With nothing changed", str(command("lossbook", "build", book)))
    for work, old, new in [
        ("After an edit to a chapter's prose", "# Center loss", "# The center loss"),
        ("After an edit to its code, with its runs cached", "import torch", "import torch.nn"),
    ]:
        for suffix in (".py", ".ipynb"):
            path = book / f"book/center_loss{suffix}"
            path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
        yield row(work, str(command("lossbook", "build", book)))


def commands(scratch: Path) -> Iterator[Row]:
    """Other commands, with empty caches"""
    yield row("lossbook --help", f"{command('lossbook', '--help').seconds:.2f} s")
    (file := scratch / "sweep.yml").write_text("chapter: osda\ngrid: {t: [0.5, 2]}")
    rejected = command("lossbook", "sweep", file, "--out", scratch / "no", status=1)
    yield row("A rejected sweep file", f"{rejected.seconds:.2f} s")
    weights = np.linspace(0.1, 1.2, 12).round(1).tolist()
    file.write_text(
        f"chapter: center_loss\nfixed: {{images: 200, epochs: 1}}\ngrid: {{lam: {weights}}}"
    )
    seconds = command("lossbook", "sweep", file, "--out", scratch / "tiny").seconds
    yield row("A sweep of twelve tiny center_loss points", f"{seconds / 12:.1f} s a point")


def chapters(scratch: Path) -> Iterator[Row]:
    """A chapter through papermill: from an empty cache, and then with its runs cached"""
    for name in ("softmax", "center_loss", "center_lambda", "triplet", "osda"):
        words = "papermill", notebooks.chapter_path(name), scratch / "out.ipynb"
        with empty_cache():
            yield row(name, f"{command(*words).seconds:.0f} s, and {command(*words).seconds:.1f} s")


def tests(scratch: Path) -> Iterator[Row]:
    """The test suite, once installed"""
    yield row("make test", f"{command('make', '-C', files.ROOT, 'test').seconds:.0f} s")
