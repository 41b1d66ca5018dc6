"""The package is laid out as the manual's tour says."""

import ast
import graphlib
import re
from fnmatch import fnmatch

from lossbook.core import files, runner

TOUR = (files.ROOT / "book" / "manual" / "code.md").read_text("utf-8")
MODULES = {path.relative_to(files.PACKAGE).as_posix(): path for path in files.PACKAGE.rglob("*.py")}


def test_the_tour_names_files_that_exist():
    named = set(re.findall(r"`((?!book|tests)[\w/]+\.py)`", TOUR))
    assert len(named) > 15
    assert named <= MODULES.keys()


def imported_by(name):
    """The package's own files that one of them imports, anywhere in it."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[name].read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "lossbook":
            stem = "".join(f"{part}/" for part in node.module.split(".")[1:])
            for alias in node.names:
                places = f"{stem}{alias.name}.py", f"{stem}{alias.name}/__init__.py"
                places += f"{stem[:-1]}.py", f"{stem}__init__.py"
                found.add(next(place for place in places if place in MODULES))
    return found - {name}


def test_no_two_files_and_no_two_folders_import_each_other():
    graph = {name: imported_by(name) for name in MODULES}
    graphlib.TopologicalSorter(graph).prepare()
    folders = {}
    for name, imported in graph.items():
        folder = name.partition("/")[0]
        folders.setdefault(folder, set()).update({i.partition("/")[0] for i in imported} - {folder})
    assert next(graphlib.TopologicalSorter(folders).static_order()) in (
        "core",
        "__init__.py",
        "labels.py",
    )


def test_the_run_cache_sees_all_the_code_that_training_imports():
    reached = {"mnist/__init__.py", "mnist/unseen.py", "osda/__init__.py", "osda/digits.py"}
    while further := set().union(*map(imported_by, reached)) - reached:
        reached |= further
    assert "losses/center.py" in reached
    assert all(
        any(fnmatch(name, pattern) for pattern in runner.SOURCE.patterns) for name in reached
    )
