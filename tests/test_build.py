"""Builds a small book, to see that keeping pages never shows an old result."""

import base64
import json
import os
import shutil
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import jupytext
import known_pages
import nbformat
import psutil
import pytest
from myst_nb.core.config import NbParserConfig
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from lossbook.core import files
from lossbook.core.errors import InputError
from lossbook.execute import reuse, runner
from lossbook.site.build import build
from lossbook.site.pages import Page

pytestmark = pytest.mark.xdist_group("build")
KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
TOC = "format: jb-book\nroot: book/index.md\nchapters:\n"
PIXEL = base64.b64decode("R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==")
READER = """
import os, pathlib, sys
print(sys.executable, "threads", os.environ["OMP_NUM_THREADS"])
print(pathlib.Path("../data/recorded/study").read_text())
print([path.read_text() for path in sorted(pathlib.Path(folder).iterdir())])
"""
# Leaves a mark of each execution, where no build looks.
COUNTER = "import os\nos.makedirs(os.path.join(os.pardir, '.executions', os.urandom(8).hex()))"


def write(path, text):
    """With its old date, so that only the content shows an edit."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    os.utime(path, (1e9, 1e9))


def write_notebook(path, *code, prose="# Title", parameters="size = 1", **metadata):
    first = new_code_cell(parameters, metadata={"tags": ["parameters"]})
    cells = [new_markdown_cell(prose), first]
    cells += [new_code_cell(cell) if isinstance(cell, str) else cell for cell in code]
    write(path, nbformat.writes(new_notebook(cells=cells, metadata=KERNEL | metadata)))
    return path


class Book:
    """A book with a `python3` kernelspec that cannot start, and its own list of known pages."""

    def __init__(self, root, capsys):
        self.root, self.site, self.capsys = root, root / "_build/html", capsys
        shutil.copytree(files.ROOT / "book/_static", root / "book/_static")
        shutil.copy(files.ROOT / "_config.yml", root)
        write(root / "book/index.md", "# Home")
        spec = {"argv": ["no-such-python"], "display_name": "Other", "language": "python"}
        write(root / ".jupyter/kernels/python3/kernel.json", json.dumps(spec))
        self.vouch_for()

    def list(self, *pages):
        write(self.root / "_toc.yml", TOC + "".join(f"  - file: book/{p}\n" for p in pages))

    def vouch_for(self, *names):
        write(reuse.KNOWN, json.dumps({n: reuse.listed_hash(self.root / n) for n in names}))

    def build(self, page="", succeeds=True):
        """What the build printed. `executions` is how many pages it executed."""
        shutil.rmtree(self.root / ".executions", ignore_errors=True)
        status = build(self.root / page)
        printed = "".join(self.capsys.readouterr())
        assert (status == 0) == succeeds, printed
        self.executions = len(list(self.root.glob(".executions/*")))
        return printed

    def html(self, name):
        return (self.site / f"book/{name}.html").read_text("utf-8")


@pytest.fixture
def book(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(reuse, "KNOWN", tmp_path / "known.json")
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "my book/.jupyter"))
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    return Book(tmp_path / "my book", capsys)


def test_the_life_of_a_book(book, tmp_path):
    """One story, as each build takes seconds and starts from the last."""
    root, site, pictures = book.root, book.site, tmp_path / "pictures"
    reader = {"path": root / "book/reader.ipynb", "parameters": f"folder = {str(pictures)!r}"}
    write_notebook(reader["path"], READER, COUNTER, parameters=reader["parameters"])
    write(root / "book/index.md", "# Home\n```{include} ../../notes.txt\n```")
    write(root / "book/spare.md", "# Spare\n![A dot](dot.gif)")
    (root / "book/dot.gif").write_bytes(PIXEL)
    write(root / "book/_static/spare.css", "")
    write(root / "data/recorded/study", "record-first")
    write(pictures / "a.txt", "input-first")
    write(tmp_path / "notes.txt", "include-first")
    book.list("reader.ipynb", "spare.md")
    book.vouch_for("book/reader.ipynb")
    book.build()
    assert book.executions == 1
    assert f"{sys.executable} threads 2" in book.html("reader")  # As when it runs alone.
    assert "Show the parameters" in book.html("reader")
    assert "_static/favicon.svg" in book.html("reader")
    assert (site / "_sources/book/reader.ipynb").read_bytes() == reader["path"].read_bytes()
    assert (site / "_sources/book/index.md").read_text("utf-8") == "# Home\ninclude-first"
    assert list(site.rglob("dot.gif"))
    assert "Nothing has changed" in book.build()

    # Prose and the table of contents need no execution, and a warning is an error every time.
    prose = "# Retitled\n[a](no.md)"
    write_notebook(reader["path"], READER, COUNTER, parameters=reader["parameters"], prose=prose)
    book.list("reader.ipynb")
    (root / "book/_static/spare.css").unlink()
    write(site / "own.html", "The user's")
    assert "no.md" in book.build(succeeds=False)
    assert book.executions == 0
    assert not (root / "_build/site.json").exists()
    assert "Retitled" in book.html("index")
    assert "record-first" in book.html("reader")
    assert "Spare" not in book.html("reader") + (site / "searchindex.js").read_text("utf-8")
    assert [*site.rglob("spare.*"), *site.rglob("dot.gif")] == []
    assert (site / "own.html").is_file()

    write_notebook(reader["path"], READER, COUNTER, parameters=reader["parameters"])
    write(root / "data/recorded/study", "record-second")
    book.build()
    assert "record-second" in book.html("reader")
    write(pictures / "a.txt", "input-second")
    book.build()
    assert "input-second" in book.html("reader")
    write(tmp_path / "notes.txt", "include-second")
    book.build()
    assert "include-second" in book.html("index")
    assert book.executions == 0


def test_a_page_of_ones_own_runs_in_every_build_and_can_be_built_alone(book, tmp_path):
    unseen = f"import helper\n!cat {tmp_path / 'input'}"
    write_notebook(book.root / "book/own.ipynb", unseen, COUNTER, prose="# Own\n[Home](index.md)")
    write(book.root / "book/helper.py", "")
    book.list("own.ipynb")
    for content in ["as-taken", "retouched"]:
        write(tmp_path / "input", content)
        book.build()
        assert content in book.html("own")

    write_notebook(book.root / "book/bad.ipynb", "raise ValueError('no luck')")
    book.list("own.ipynb", "bad.ipynb")
    write(tmp_path / "input", "alone")
    assert "_build/page" in book.build("book/own.ipynb")
    assert "alone" in (book.root / "_build/page/book/own.html").read_text("utf-8")
    assert "= ;" not in (book.root / "_build/page/_static/language_data.js").read_text("utf-8")
    assert "not a page of _toc.yml" in book.build("book/_static/book.css", succeeds=False)

    book.list("bad.ipynb")
    printed = book.build(succeeds=False)
    assert "bad.ipynb failed" in printed
    assert "ValueError: no luck" in printed
    assert "site-packages" not in printed
    assert "retouched" in book.html("own")  # The last site stands.

    (book.root / "book/bad.py").write_text("# %%\nprint('not synced')", encoding="utf-8")
    assert "jupytext --sync" in book.build(succeeds=False)
    with pytest.raises(InputError, match="neither a book's folder nor a page"):
        book.build("book/absent.ipynb")


def test_jupyter_books_own_command_and_settings_hold(book, shell):
    def cell(code, *tags, outputs=()):
        return new_code_cell(code, metadata={"tags": list(tags)}, outputs=list(outputs))

    stored = cell(COUNTER, outputs=[new_output("stream", text="stored-output")])
    skipped = cell(COUNTER, "skip-execution")
    write_notebook(book.root / "book/off.ipynb", stored, mystnb={"execution_mode": "off"})
    write_notebook(
        book.root / "book/lenient.ipynb",
        *[skipped, "1 / 0", "import os\nprint('files:', len(os.listdir()))"],
        mystnb={"execution_allow_errors": True, "execution_in_temp": True},
    )
    write_notebook(
        book.root / "book/slow.ipynb",
        *[cell("[][0]", "raises-exception"), "import time\ntime.sleep(600)"],
        mystnb={"execution_timeout": 2, "execution_raise_on_error": False},
    )
    book.list("off.ipynb", "lenient.ipynb", "slow.ipynb")
    result = shell("jupyter-book", "build", book.root)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "slow.ipynb failed. A cell timed out" in result.stderr
    assert not (book.root / ".executions").exists()
    assert "stored-output" in book.html("off")
    assert "ZeroDivisionError" in book.html("lenient")
    assert "files: 0" in book.html("lenient")


@pytest.mark.parametrize(
    ("change", "known"),
    [
        ({"prose": "# Other"}, True),
        ({"parameters": "size = 2\nmore = [None, 'text']"}, True),
        ({"parameters": "size = len(open('a').read())"}, False),
        ({"code": "x = 2"}, False),
        ({"file": "book/studies/shipped.py"}, False),
        ({"file": "book/studies/mine.py"}, True),
        ({"file": "book/studies/mine.py", "name": "index"}, False),
        ({"file": "book/helper.py"}, True),
        ({"file": "book/pandas.py"}, False),
        ({"file": "book/matplotlibrc"}, False),
    ],
    ids=str,
)
def test_a_page_is_known_while_all_the_code_that_it_runs_is_listed(book, change, known):
    change = dict(change)
    name = f"book/{change.pop('name', 'page')}.ipynb"
    path = write_notebook(book.root / name, "x = 1")
    write(book.root / "book/studies/shipped.py", "")
    book.vouch_for(name, "book/studies/shipped.py")
    assert reuse.is_known(path, book.root)
    write(book.root / change.pop("file", "notes.txt"), "x = 2")
    write_notebook(path, change.pop("code", "x = 1"), **change)
    assert reuse.is_known(path, book.root) == known


def test_the_list_of_parameters_depends_on_the_code_of_the_chapters_and_not_their_prose(book):
    names = ["book/manual/parameters.ipynb", "book/chapter.ipynb"]
    path, chapter = (write_notebook(book.root / name) for name in names)
    book.vouch_for(*names)
    settings = SimpleNamespace(doc2path=lambda name: path, mystnb_config=NbParserConfig())
    app = SimpleNamespace(srcdir=book.root, doctreedir=book.site, env=settings)

    def key(**change):
        write_notebook(chapter, **change)
        page = Page(app, "parameters")
        assert not page.is_current("")
        return page.key

    assert key() == key(prose="# Other") != key(parameters="size = 2")
    write_notebook(book.root / "book/mine.ipynb")
    assert key() is None


def test_the_installation_covers_the_package_records_device_and_libraries(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PACKAGE", tmp_path / "src")
    monkeypatch.setattr(files, "ROOT", tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    keys = []
    for version in [1, 2]:
        write(tmp_path / "src/deep/module.py", f"VERSION = {version}")
        keys.append(reuse.installation())
        write(tmp_path / "data/recorded/study.jsonl.gz", str(version))
        keys.append(reuse.installation())
        write(tmp_path / "extra.dist-info/METADATA", f"Name: extra\nVersion: {version}")
        keys.append(reuse.installation())
        monkeypatch.setenv("LOSSBOOK_DEVICE", f"cuda:{version}")
        keys.append(reuse.installation())
    assert len(set(keys)) == 8
    write(tmp_path / "data/README.md", "Prose")
    assert reuse.installation() == keys[-1]


def test_links_that_go_round_in_a_circle_are_followed_once(tmp_path, symlink):
    write(tmp_path / "a/file", "")
    symlink(tmp_path / "a/circle", tmp_path)
    assert [path.name for path in reuse.tree(tmp_path / "a")].count("file") == 1


def test_the_list_of_known_pages_is_current_and_leaves_none_out():
    listed = known_pages.listing(files.ROOT)
    assert [name for name, digest in listed.items() if not digest] == []
    assert json.loads(reuse.KNOWN.read_bytes()) == listed, "Run `make sync`"


@pytest.mark.parametrize(
    "code", ["import helper", "load('../mine.csv')", "!ls", "os.environ['A']", "Path.home() / 'a'"]
)
def test_make_sync_does_not_list_a_chapter_that_was_edited_to_read_more(tmp_path, code):
    write(tmp_path / "book/helper.py", "")
    write(tmp_path / "mine.csv", "")
    assert not known_pages.reads_elsewhere("import json\nload('data')", [tmp_path / "book"])
    assert known_pages.reads_elsewhere(code, [tmp_path / "book"])


def test_an_error_ends_the_kernel_of_a_page_that_would_never_end(tmp_path):
    endless = "import os, threading\nos.mkdir(f'{os.getpid()}.pid')\nthreading.Event().wait()"
    path = write_notebook(tmp_path / "page.ipynb", endless)

    def work(item):
        if item == "endless":
            kernels.execute(runner.read(path), path, tmp_path, tmp_path)
        while not list(tmp_path.glob("*.pid")):
            time.sleep(0.05)
        raise KeyError(item)

    with runner.Runner([], threads=1) as kernels:
        finished = kernels.each(work, ["endless", "failing"], at_once=2)
        with closing(finished), pytest.raises(KeyError, match="failing"):
            list(finished)
    assert not psutil.pid_exists(int(next(tmp_path.glob("*.pid")).stem))


def test_a_notebook_may_be_ahead_of_its_script_but_not_behind(tmp_path, capsys):
    path, script = write_notebook(tmp_path / "page.ipynb", "x = 1"), tmp_path / "page.py"
    text = jupytext.writes(jupytext.read(path), "py:percent")
    script.write_text(text, encoding="utf-8")
    runner.read(path)
    assert not capsys.readouterr().out

    script.write_text(text.replace("x = 1", "x = 2"), encoding="utf-8")
    with pytest.raises(InputError, match="jupytext --sync"):
        runner.read(path)
    os.utime(script, (0, 0))
    assert runner.read(path).cells[-1].source == "x = 1"
    assert "The notebook is used" in capsys.readouterr().out


def test_jupytext_pairs_the_chapters_and_not_the_studies():
    def formats(name):
        path = str(files.ROOT / name)
        return jupytext.config.load_jupytext_config(path).default_formats(path)

    assert formats("book/softmax.py")
    assert not formats("book/studies/features.py")
