"""The chapters as files: where they are, and what their parameters cells say."""

import ast
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from lossbook.core import files


class Declared(NamedTuple):
    default: Any
    comment: str


def book_root() -> Path:
    """The book around the working directory, with any edits to it, or else the package's own."""
    places = [Path.cwd(), *Path.cwd().parents]
    return next((p for p in places if (p / "book" / "softmax.ipynb").is_file()), files.ROOT)


def chapter_path(chapter: str) -> Path:
    return book_root() / "book" / f"{chapter}.ipynb"


def declared(notebook: Path) -> dict[str, Declared]:
    """The lines `name = default  # comment` of a notebook's parameters cell."""
    cells = json.loads(notebook.read_bytes())["cells"]
    [cell] = (cell for cell in cells if "parameters" in cell["metadata"].get("tags", []))
    lines = re.findall(r"^(\w+) *= *(.+?)(?: +# *(.*))?$", "".join(cell["source"]), re.MULTILINE)
    return {name: Declared(ast.literal_eval(value), comment) for name, value, comment in lines}
