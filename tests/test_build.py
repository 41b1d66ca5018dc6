"""Builds a small book, to see that keeping pages never shows an old result."""

import compileall
import gzip
import json
import os
import shutil
import sys
from asyncio import CancelledError
from threading import Event, Timer

import jupytext
import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from lossbook.chapter import kernels
from lossbook.core import files
from lossbook.core.errors import InputError
from lossbook.site import kept, pairs
from lossbook.site.pages import Page

pytestmark = pytest.mark.xdist_group("build")
KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
TOC = "format: jb-book\nroot: book/index.md\nchapters:\n"
INDEX = """# Home
```{include} ../notes.txt
```
```{eval-rst}
.. autofunction:: lossbook.probe.word
```
"""
READER = """
import gzip, os, pathlib, sys
import mine
from lossbook import probe
from lossbook.core import files

print(probe.word(), mine.WORD, sys.executable)
print("threads", os.environ["OMP_NUM_THREADS"])
print(files.data_path("table.csv").read_text())
print(gzip.decompress(files.data_path("recorded/study.jsonl.gz").read_bytes()).decode())
print([path.read_text() for path in sorted(pathlib.Path(folder).iterdir())])
"""
# Leaves a mark of each execution, in a way that no build sees.
COUNTER = "import os\nos.makedirs(os.path.join(os.pardir, '.executions', os.urandom(8).hex()))"


def write(path, text):
    """With its old date, so that only the content shows an edit."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    os.utime(path, (1e9, 1e9))


def write_notebook(path, *code, prose="# Title", parameters="folder = '../pictures'"):
    first = new_code_cell(parameters, metadata={"tags": ["parameters"]})
    cells = [new_markdown_cell(prose), first, *map(new_code_cell, code)]
    write(path, nbformat.writes(new_notebook(cells=cells, metadata=KERNEL)))


def write_inputs(root, age):
    probe = f'def word():\n    """docstring-{age}"""\n    return "source-{age}"\n'
    write(root / "src/lossbook/probe.py", probe)
    write(root / "data/table.csv", f"data-{age}")
    write(root / "data/recorded/study.jsonl.gz", f"record-{age}")
    write(root / "pictures/a.txt", f"input-{age}")
    write(root / "book/mine.py", f"WORD = 'module-{age}'")
    write(root / "notes.txt", f"include-{age}")


class Book:
    """A book with its own copy of the package, and a `python3` kernelspec that cannot start."""

    def __init__(self, root, shell):
        self.root, self.shell = root, shell
        shutil.copytree(files.PACKAGE, root / "src/lossbook")
        shutil.copytree(files.ROOT / "book/_static", root / "book/_static")
        settings = (files.ROOT / "_config.yml").read_text("utf-8")
        write(
            root / "_config.yml", settings.replace("sphinx_ext]", "sphinx_ext, sphinx.ext.autodoc]")
        )
        write(root / "book/index.md", INDEX)
        write(root / "book/spare.md", "# Spare")
        self.list("reader.ipynb", "other.ipynb", "spare.md")
        write_inputs(root, "first")
        write_notebook(root / "book/reader.ipynb", READER, COUNTER)
        write_notebook(root / "book/other.ipynb", COUNTER)
        spec = {"argv": ["no-such-python"], "display_name": "Other", "language": "python"}
        write(root / ".jupyter/kernels/python3/kernel.json", json.dumps(spec))

    def list(self, *pages):
        write(self.root / "_toc.yml", TOC + "".join(f"  - file: book/{p}\n" for p in pages))

    def build(self, program="lossbook", succeeds=True):
        """What the build printed. `executions` is how many pages it executed."""
        shutil.rmtree(self.root / ".executions", ignore_errors=True)
        own = {"PYTHONPATH": self.root / "src", "JUPYTER_PATH": self.root / ".jupyter"}
        result = self.shell(program, "build", ".", cwd=self.root, env=os.environ | own)
        printed = result.stdout + result.stderr
        assert (result.returncode == 0) == succeeds, printed
        self.executions = len(list(self.root.glob(".executions/*")))
        return printed

    def html(self, name):
        return (self.root / f"_build/html/book/{name}.html").read_text("utf-8")


def test_the_life_of_a_book(tmp_path, shell, monkeypatch):
    """One story, as each build takes seconds and starts from the last."""
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    book = Book(tmp_path / "my book", shell)
    root, site = book.root, book.root / "_build/html"
    book.build()
    assert book.executions == 2
    assert f"source-first module-first {sys.executable}" in book.html("reader")
    assert "threads 2" in book.html("reader")  # As when it runs alone.
    assert "Show the parameters" in book.html("reader")
    assert "_static/favicon.svg" in book.html("reader")
    download = site / "_sources/book/reader.ipynb"
    assert download.read_bytes() == (root / "book/reader.ipynb").read_bytes()
    assert "Nothing has changed" in book.build()

    # Each of these, alone, is enough for another build.
    last = kept.load(root / "_build/site.json")
    watched = ["notes.txt", "_toc.yml", "_config.yml", "book/index.md", "book/reader.ipynb"]
    watched += ["book/_static/book.css", "_build/html/book/index.html"]
    watched += ["data/table.csv", "data/recorded/study.jsonl.gz", "pictures/a.txt", "book/mine.py"]
    for path in [root / name for name in watched]:
        assert last.is_current(last.key)
        before = path.read_bytes()
        path.write_bytes(before + b"\n")
        assert not last.is_current(last.key), path
        path.write_bytes(before)

    # Prose and the table of contents need no execution, and a warning is an error every time.
    write_notebook(root / "book/reader.ipynb", READER, COUNTER, prose="# Retitled\n[a](no.md)")
    book.list("reader.ipynb", "other.ipynb")
    write(site / "own.html", "The user's")
    assert "no.md" in book.build(succeeds=False)
    assert not kept.load(root / "_build/site.json").is_current(last.key)
    assert book.executions == 0
    assert "Retitled" in book.html("other")
    assert "source-first" in book.html("reader")
    assert "Spare" not in book.html("other") + (site / "searchindex.js").read_text("utf-8")
    assert not list(site.rglob("spare.*"))
    assert (site / "own.html").is_file()

    write_notebook(root / "book/reader.ipynb", READER, COUNTER)
    write_inputs(root, "second")
    book.build("jupyter-book")
    for kind in ["source", "module", "data", "record", "input"]:
        assert f"{kind}-second" in book.html("reader")
    for kind in ["docstring", "include"]:
        assert f"{kind}-second" in book.html("index")

    write_notebook(root / "book/other.ipynb", COUNTER, "raise ValueError('no luck')")
    printed = book.build(succeeds=False)
    assert book.executions == 1
    assert "other.ipynb failed" in printed
    assert "ValueError: no luck" in printed
    assert "site-packages" not in printed

    (root / "book/other.py").write_text("# %%\nprint('not synced')", encoding="utf-8")
    assert "jupytext --sync" in book.build(succeeds=False)


def page_at(path, installation=""):
    return Page(path, path.parents[1] / "kept.json", installation)


def execute(path, stopped=None):
    with kernels.manager(threads=1) as manager:
        page_at(path).execute(manager, stopped or Event())


EVERY_KIND = """
import glob, os, pathlib, sys, tempfile
from lossbook.chapter import notebooks
from lossbook.chapter.schema import Schema

root = pathlib.Path.cwd().parent
p = Schema({"source": None, "target": None}).check(
    {"source": root / "source", "target": root / "target"}
)
sys.path.append(str(root / "library"))
import helper
notebooks.declared(root / "chapter.ipynb")
(root / "essay.ipynb").read_bytes()
glob.glob(str(root / "listed" / "*"))
os.path.exists("../flag"), os.environ.get("MY_SETTING")
(root / "outputs" / "figure.txt").write_text("drawn")
scratch = tempfile.TemporaryDirectory()
pathlib.Path(scratch.name, "passing").write_text("gone with the kernel")
"""


@pytest.fixture(scope="module")
def executed(tmp_path_factory):
    """A page that has read things in many ways."""
    root = tmp_path_factory.mktemp("kinds")
    for name in ["source/a/1.png", "target/a/1.png", "listed/a", "outputs/a", "unread/a"]:
        write(root / name, "")
    write(root / "library/helper.py", "")
    compileall.compile_dir(root / "library", quiet=1)  # So that Python does not open the source.
    (root / "source/circle").symlink_to(root / "source")
    write_notebook(root / "chapter.ipynb")
    write_notebook(root / "essay.ipynb")
    write_notebook(root / "book/page.ipynb", EVERY_KIND)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOSSBOOK_CACHE", str(root))  # Which must not hide the files around it.
        execute(root / "book/page.ipynb")
    return root


@pytest.fixture
def root(executed, tmp_path):
    """The executed page's folder, which is put back after the test."""
    shutil.copytree(executed, tmp_path / "before", symlinks=True)
    assert page_at(executed / "book/page.ipynb").is_current()
    yield executed
    shutil.rmtree(executed)
    shutil.copytree(tmp_path / "before", executed, symlinks=True)


@pytest.mark.parametrize(
    ("name", "matters"),
    [
        ("source/a/1.png", True),
        ("target/b/new.png", True),
        ("library/helper.py", True),
        ("listed/b", True),
        ("flag", True),
        ("book/glob.py", True),
        ("outputs/figure.txt", True),
        ("kept.json", True),
        ("unread/a", False),
        ("book/.page.py.swp", False),
    ],
)
def test_a_file_matters_if_the_page_could_see_it(root, name, matters):
    write(root / name, "edited")
    assert page_at(root / "book/page.ipynb").is_current() != matters


@pytest.mark.parametrize(
    ("name", "change", "matters"),
    [
        ("chapter", {"parameters": "folder = 'other'"}, True),
        ("chapter", {"prose": "# Other"}, False),
        ("essay", {"prose": "# Other"}, True),
    ],
)
def test_prose_matters_unless_only_the_parameters_were_read(root, name, change, matters):
    write_notebook(root / f"{name}.ipynb", **change)
    assert page_at(root / "book/page.ipynb").is_current() != matters


def test_the_installation_and_a_named_variable_matter(root, monkeypatch):
    assert not page_at(root / "book/page.ipynb", installation="other").is_current()
    monkeypatch.setenv("MY_SETTING", "1")
    assert not page_at(root / "book/page.ipynb").is_current()


def test_a_copy_of_the_book_does_not_go_by_the_files_of_the_original(root, tmp_path):
    assert not page_at(tmp_path / "before/book/page.ipynb").is_current()


def test_the_installation_covers_the_package_records_device_and_libraries(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PACKAGE", tmp_path)
    monkeypatch.setattr(files, "ROOT", tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    keys = []
    for version in [1, 2]:
        write(tmp_path / "deep/module.py", f"VERSION = {version}")
        keys.append(kept.installation())
        write(tmp_path / f"data/recorded/{version}.jsonl.gz", "")
        keys.append(kept.installation())
        write(tmp_path / "extra.dist-info/METADATA", f"Name: extra\nVersion: {version}")
        keys.append(kept.installation())
        monkeypatch.setenv("LOSSBOOK_DEVICE", f"cuda:{version}")
        keys.append(kept.installation())
    assert len(set(keys)) == 8


@pytest.mark.parametrize(
    "code",
    [
        "!echo whatever it reads",
        "name = 'in' + 'put'\nopen(name).read()\nopen(name, 'w').write('edited since')",
    ],
)
def test_a_page_is_not_current_if_its_reading_is_unseen_or_overtaken(tmp_path, code):
    write(tmp_path / "book/input", "as read")
    write_notebook(tmp_path / "book/page.ipynb", code)
    execute(tmp_path / "book/page.ipynb")
    assert (tmp_path / "kept.json").is_file()
    assert not page_at(tmp_path / "book/page.ipynb").is_current()


def test_a_failure_is_named_and_not_kept(tmp_path):
    write_notebook(tmp_path / "book/page.ipynb", "1 / 0")
    with pytest.raises(InputError, match=r"(?s)page.ipynb failed.*1 / 0.*ZeroDivisionError"):
        execute(tmp_path / "book/page.ipynb")
    assert not (tmp_path / "kept.json").exists()


def test_a_stopped_build_ends_a_page_that_would_never_end(tmp_path):
    write_notebook(tmp_path / "book/page.ipynb", "import threading\nthreading.Event().wait()")
    stopped = Event()
    Timer(2, stopped.set).start()
    with pytest.raises((InputError, CancelledError)):
        execute(tmp_path / "book/page.ipynb", stopped)
    assert not (tmp_path / "kept.json").exists()


def test_a_notebook_may_be_ahead_of_its_script_but_not_behind(tmp_path):
    path, script = tmp_path / "page.ipynb", tmp_path / "page.py"
    write_notebook(path, "x = 1")
    notebook = jupytext.read(path)
    text = jupytext.writes(notebook, "py:percent")
    script.write_text(text, encoding="utf-8")
    assert pairs.check(path, notebook) is None

    script.write_text(text.replace("x = 1", "x = 2"), encoding="utf-8")
    with pytest.raises(InputError, match="jupytext --sync"):
        pairs.check(path, notebook)
    os.utime(script, (0, 0))
    assert "shows the notebook" in pairs.check(path, notebook)
