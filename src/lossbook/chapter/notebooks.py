"""The chapters as files: where they are, and what their parameters cells say."""

import ast
import contextlib
import io
import json
import tokenize
from pathlib import Path
from typing import Any, NamedTuple

from lossbook.core import files
from lossbook.core.errors import InputError, check_names

COMPUTED = ...  # Stands for a default that only running the cell can tell, such as `1 / 3`.
Cell = dict[str, Any]


class Declared(NamedTuple):
    default: Any
    comment: str


def book_root() -> Path:
    """The book around the working directory, with any edits to it, or else the package's own."""
    for place in [Path.cwd(), *Path.cwd().parents]:
        if any(map(_has_parameters, (place / "book").glob("*.ipynb"))):
            return place
    return files.ROOT


def chapters() -> dict[str, Path]:
    """By name, every notebook of the book that has a parameters cell."""
    folder = book_root() / "book"
    found = {}
    for path in sorted(folder.rglob("*.ipynb")):
        name = path.relative_to(folder).with_suffix("")
        if not any(part.startswith(".") for part in name.parts) and _has_parameters(path):
            found[name.as_posix()] = path
    return found


def chapter_path(chapter: str) -> Path:
    found = chapters()
    check_names([chapter], found, "chapter")
    return found[chapter]


def _has_parameters(notebook: Path) -> bool:
    try:
        return any(map(_is_parameters, _code_cells(notebook)))
    except InputError:
        return False


def _code_cells(notebook: Path) -> list[Cell]:
    try:
        cells = json.loads(notebook.read_bytes())["cells"]
        return [cell for cell in cells if cell["cell_type"] == "code"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read the notebook {notebook}: {error}") from None


def _is_parameters(cell: Cell) -> bool:
    return "parameters" in cell["metadata"].get("tags", [])


def declared(notebook: Path) -> dict[str, Declared]:
    """The lines `name = default  # comment` of a notebook's parameters cell."""
    found: dict[str, Declared] = {}
    for cell in filter(_is_parameters, _code_cells(notebook)):
        try:
            found |= assignments("".join(cell["source"]))
        except SyntaxError as error:
            raise InputError(f"The parameters cell of {notebook} is not Python: {error}") from None
    return found


def assignments(code: str) -> dict[str, Declared]:
    """Each name that `code` assigns at its top level, with its value and the comment beside it."""
    statements = ast.parse(code).body
    tokens = tokenize.generate_tokens(io.StringIO(code).readline)
    comments = {t.start[0]: t.string.lstrip("# ") for t in tokens if t.type == tokenize.COMMENT}
    found = {}
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                default = COMPUTED
                with contextlib.suppress(ValueError):
                    default = ast.literal_eval(value)  # type: ignore[arg-type]
                found[name] = Declared(default, comments.get(statement.end_lineno or 0, ""))
    return found


def own_settings(notebook: Path) -> set[str]:
    """The settings of the losses that a notebook defines: class fields, and keyword arguments."""
    names = set()
    for cell in _code_cells(notebook):
        with contextlib.suppress(SyntaxError):  # A cell with IPython's magics.
            for statement in ast.parse("".join(cell["source"])).body:
                if isinstance(statement, ast.ClassDef):
                    fields = [line for line in statement.body if isinstance(line, ast.AnnAssign)]
                    names |= {ast.unparse(field.target) for field in fields}
                elif isinstance(statement, ast.FunctionDef):
                    required = len(statement.args.args) - len(statement.args.defaults)
                    arguments = [*statement.args.args[required:], *statement.args.kwonlyargs]
                    names |= {argument.arg for argument in arguments}
    return names
