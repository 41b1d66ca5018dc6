"""The commands, from start to exit."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measure import Row, command, duration, empty_cache

from lossbook.chapter import notebooks
from lossbook.site import scaffold


def _cost(work: str, *words: object, status: int = 0) -> Row:
    cost = command(*words, status=status)
    return {"Work": work, "Time": duration(cost.seconds), "Memory": f"{cost.gigabytes:.1f} GB"}


def builds(scratch: Path) -> Iterator[Row]:
    """Building the book. Memory is that of all its processes, with shared pages counted in each"""
    scaffold.init(book := scratch / "book")
    yield _cost("From empty caches", "lossbook", "build", book)
    yield _cost("With nothing changed", "lossbook", "build", book)
    for work, old, new in [
        ("After an edit to a chapter's prose", "# Center loss", "# The center loss"),
        ("After an edit to its code, with its runs cached", "import torch", "import torch.nn"),
    ]:
        for suffix in (".py", ".ipynb"):
            path = book / f"book/center_loss{suffix}"
            path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
        yield _cost(work, "lossbook", "build", book)
    yield _cost("That chapter's page alone", "lossbook", "build", book / "book/center_loss.ipynb")


def commands(scratch: Path) -> Iterator[Row]:
    """Other commands, with empty caches"""
    yield _cost("lossbook --help", "lossbook", "--help")
    (file := scratch / "sweep.yml").write_text("chapter: osda\ngrid: {t: [0.5, 2]}")
    sweep = "lossbook", "sweep", file, "--out", scratch / "swept"
    yield _cost("A sweep file that is refused", *sweep, status=1)
    weights = np.linspace(0.1, 1.2, 12).round(1).tolist()
    file.write_text(
        f"chapter: center_loss\nfixed: {{images: 200, epochs: 1}}\ngrid: {{lam: {weights}}}"
    )
    yield _cost("A sweep of twelve tiny center_loss points", *sweep)


def chapters(scratch: Path) -> Iterator[Row]:
    """A chapter through papermill, at its default parameters"""
    for name in ("softmax", "center_loss", "center_lambda", "triplet", "osda"):
        words = "papermill", notebooks.chapter_path(name), scratch / "out.ipynb"
        with empty_cache():
            first, again = (duration(command(*words).seconds) for _ in range(2))
        yield {"Chapter": name, "From an empty cache": first, "With its runs cached": again}
