"""Reading a parameters cell: from a notebook's file, or from inside the notebook as it runs.

Both hand the cell's text to `assignments`, and what that finds to a `Schema`.
"""

import ast
import contextlib
import io
import json
import pkgutil
import re
import sys
import tokenize
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from IPython.core.getipython import get_ipython
from IPython.core.inputtransformer2 import TransformerManager

from lossbook.chapter.parameters import COMPUTED, Parameters, Schema
from lossbook.core import book, files
from lossbook.core.config import Config
from lossbook.core.errors import InputError, check_names

PLAIN = bool | int | float | str | list | tuple | dict | Path | None


class Declared(NamedTuple):
    default: Any
    comment: str


def assignments(code: str) -> dict[str, Declared]:
    """The lines `name = default  # comment` at the top level of a cell."""
    statements = ast.parse(code).body
    tokens = tokenize.generate_tokens(io.StringIO(code).readline)
    comments = {t.start[0]: t.string.lstrip("# ") for t in tokens if t.type == tokenize.COMMENT}
    found = {}
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if value is not None and not name.startswith("_"):
                    lines = range(statement.lineno, (statement.end_lineno or 0) + 1)
                    comment = " ".join(comments[line] for line in lines if line in comments)
                    found[name] = Declared(_literal(value), comment)
    return found


def _literal(value: ast.expr) -> Any:
    with contextlib.suppress(ValueError, TypeError):
        match value:
            case ast.Call(ast.Name("float"), [ast.Constant(str(text))]):
                return float(text)  # The only way to write infinity.
        return ast.literal_eval(value)
    return COMPUTED


# A notebook's file, for sweeps and for the manual.


def chapters() -> dict[str, Path]:
    """By name, each notebook with a parameters cell in the book around us, or the package's own."""
    folder = (book.around() or files.ROOT) / "book"
    found = {}
    for path in sorted(folder.rglob("*.ipynb")):
        name = path.relative_to(folder).with_suffix("")
        with contextlib.suppress(InputError):  # A damaged notebook must not hide the others.
            if not any(part.startswith(".") for part in name.parts) and _cells(path, "parameters"):
                found[name.as_posix()] = path
    return found


def chapter_path(chapter: str) -> Path:
    found = chapters()
    check_names([chapter], found, "chapter")
    return found[chapter]


def _cells(notebook: Path, tag: str | None = None) -> list[str]:
    """The text of the code cells: of all, or of those with a tag."""
    try:
        cells = [c for c in json.loads(notebook.read_bytes())["cells"] if c["cell_type"] == "code"]
        chosen = [c for c in cells if tag is None or tag in c["metadata"].get("tags", [])]
        return ["".join(cell["source"]) for cell in chosen]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read the notebook {notebook}: {error}") from None


def declared(notebook: Path) -> dict[str, Declared]:
    """What a notebook's parameters cell declares."""
    try:
        return assignments("\n".join(_cells(notebook, "parameters")))
    except SyntaxError as error:
        raise InputError(f"The parameters cell of {notebook} is not Python: {error}") from None


def schema(notebook: Path) -> Schema:
    """The schema that the notebook's `Chapter` will have, found without running any cell."""
    defaults = {name: line.default for name, line in declared(notebook).items()}
    root = book.around(notebook)
    imported: dict[str, str] = {}
    for cell in _cells(notebook):
        for node in _nodes(cell):
            imported |= _imports(node)
            if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == "Chapter":
                configs = [_config(argument, imported, notebook) for argument in node.args[1:]]
                losses = [given.value for given in node.keywords if given.arg == "loss"]
                loss = next((getattr(loss, "value", None) for loss in losses), None)
                return Schema(defaults, configs, loss, root)
    return Schema(defaults, root=root)


def _nodes(cell: str) -> list[ast.AST]:
    with contextlib.suppress(SyntaxError):
        return list(ast.walk(ast.parse(TransformerManager().transform_cell(cell))))
    return []


def _imports(node: ast.AST) -> dict[str, str]:
    """The names that an import statement binds, each with its full name."""
    match node:
        case ast.ImportFrom(module, names):
            return {alias.asname or alias.name: f"{module}.{alias.name}" for alias in names}
        case ast.Import(names):
            return {alias.asname: alias.name for alias in names if alias.asname}
    return {}


def _config(argument: ast.expr, imported: Mapping[str, str], notebook: Path) -> Any:
    first, *rest = ast.unparse(argument).split(".")
    sys.path.append(str(notebook.parent))
    try:
        return pkgutil.resolve_name(".".join([imported.get(first, first), *rest]))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{notebook} gives Chapter the config {ast.unparse(argument)}, which must be imported "
            f"from a module, so that it can be read without running the page: {error}"
        ) from None
    finally:
        sys.path.remove(str(notebook.parent))


# A running notebook, whose file may be elsewhere, as on Colab, or may lack the latest edits.


class Cells:
    """Is shown each cell before it runs, from `Chapter(...)` on.

    The first cell that gives a name a plain value declares the parameters, and so does any other
    with comments beside its values. The rest pass values in, as papermill's does.
    """

    def __init__(self) -> None:
        self.declared: dict[str, Any] = {}
        self.passed: set[str] = set()
        self.checked = False
        if shell := get_ipython():
            hooks = shell.input_transformers_post
            hooks[:] = [*(hook for hook in hooks if not isinstance(hook, Cells)), self]

    def __call__(self, lines: list[str]) -> list[str]:
        code = "".join(lines)
        try:
            self._read(assignments(code))
        except SyntaxError:  # `-p lambda 1` and `-p batch-size 64` are wrong names, above all.
            if self.declared and not self.checked:
                check_names(re.findall(r"(?m)^(\S+) = ", code), self.declared, "parameter")
        return lines

    def _read(self, cell: dict[str, Declared]) -> None:
        plain = {name: line for name, line in cell.items() if line.default is not COMPUTED}
        known = cell.keys() & self.declared.keys()
        if self.checked:  # Someone is at work in JupyterLab, and may run the cell again.
            declares = len(known) > len(self.declared) / 2
        else:
            declares = any(line.comment or not self.declared for line in plain.values())
        if declares:
            self.declared |= {name: line.default for name, line in cell.items()}
            self.passed -= cell.keys()
        else:
            self.passed |= known if self.checked else known | plain.keys()

    def check(
        self, variables: Mapping[str, Any], configs: Sequence[type[Config]], loss: str | None
    ) -> Parameters:
        """The parameters, with the values that they now have in the notebook's `variables`."""
        defaults = self.declared or _plain_globals(variables)
        cell = {name: variables[name] for name in defaults if name in variables}
        passed = {name: variables[name] for name in sorted(self.passed) if name in variables}
        self.passed &= defaults.keys()  # In JupyterLab, a stray name is refused only once.
        self.checked = True
        return Schema(defaults, configs, loss, book.around()).check(passed, cell)


def _plain_globals(variables: Mapping[str, Any]) -> dict[str, Any]:
    """A script has no cells, so there each of these is a parameter."""
    hidden = getattr(get_ipython(), "user_ns_hidden", {})
    return {
        name: value
        for name, value in variables.items()
        if isinstance(value, PLAIN) and not name.startswith("_") and name not in hidden
    }
