"""Writes the list of pages and studies whose results a build may keep. `make sync` runs this.

test_site.py watches what the listed pages read. `make sync` is also run after a reader's own
edits, so code that shows any sign of reading something else is left out, and then always executed.
"""

import ast
import json
import os
from pathlib import Path

from ruamel.yaml import YAML

from lossbook.core import files
from lossbook.execute import reuse
from lossbook.site.scaffold import PART

OUTSIDE = {"environ", "getenv", "subprocess", "system", "home", "cwd", "expanduser", "urlopen"}
# Words that are also folders of the repository.
NOT_PATHS = {"data", "book", "studies", "manual", "sweeps", "tests", "out", "office31"}


def reads_elsewhere(source: str, folders: list[Path]) -> bool:
    """Whether it has a magic, imports a module beside it, names a file, or asks the system."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:
        return True
    texts = {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}
    modules = {alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names}
    modules |= {n.module for n in nodes if isinstance(n, ast.ImportFrom) and not n.level}
    modules = {module.partition(".")[0] for module in modules}
    names = {getattr(n, "id", None) or getattr(n, "attr", None) for n in nodes} | modules
    paths = {text for text in texts if text.strip("./\\") not in {"", *NOT_PATHS}}
    paths |= modules | {f"{module}.py" for module in modules}
    exists = any(os.path.exists(folder / path) for folder in folders for path in paths)
    return exists or bool(names & OUTSIDE)


def candidates(root: Path) -> list[Path]:
    """The notebooks and studies of the book, less those that `lossbook new` added."""
    contents = YAML().load(root / "_toc.yml")
    pages, own = [root / contents["root"]], set()
    for part in contents["parts"]:
        chapters = [root / chapter["file"] for chapter in part["chapters"]]
        if part.get("caption") == PART:
            own |= {chapter.stem for chapter in chapters}
        pages += chapters
    paths = [page for page in pages if page.suffix == ".ipynb"] + [*root.glob("book/studies/*.py")]
    return sorted(path for path in paths if path.stem not in own)


def listing(root: Path) -> dict[str, str]:
    listed = {}
    for path in candidates(root):
        text = path.read_text(encoding="utf-8")
        cells = reuse.code(json.loads(text)) if path.suffix == ".ipynb" else [(text, [])]
        sources = [source for source, tags in cells if reuse.literals(source, tags) is None]
        clean = not any(reads_elsewhere(source, [root, root / "book"]) for source in sources)
        # A study keeps its entry in any case, as that is how the pages that load it find out.
        listed[path.relative_to(root).as_posix()] = reuse.listed_hash(path) if clean else ""
    return listed


if __name__ == "__main__":
    files.write(reuse.KNOWN, f"{json.dumps(listing(files.ROOT), indent=1)}\n".encode())
