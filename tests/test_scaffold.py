"""`lossbook new`, in a copy of the book, and the chapters as scripts."""

import re
import sys

import jupytext
import pandas as pd
import pytest

from lossbook import evidence
from lossbook.chapter import notebooks
from lossbook.core import files
from lossbook.core.errors import InputError
from lossbook.evidence import topics
from lossbook.site import scaffold


@pytest.fixture
def book(tmp_path, monkeypatch):
    scaffold.init(tmp_path / "my book")
    monkeypatch.chdir(tmp_path / "my book")
    return tmp_path / "my book"


def test_a_new_chapter_is_listed_and_overwrites_nothing(book):
    toc = book / "_toc.yml"
    before = "# Mine\n" + toc.read_text("utf-8")
    toc.write_text(before, "utf-8")
    scaffold.new("ring", book)
    scaffold.new("other", book)
    assert toc.read_text("utf-8").startswith(before)
    assert toc.read_text("utf-8").endswith("book/ring.ipynb\n      - file: book/other.ipynb\n")
    assert {"ring", "other"} <= notebooks.chapters().keys()
    for name, message in [
        ("Ring", "exists"),
        ("departures", "exists"),
        ("Office", "office.py exists"),
        ("small", "small.jsonl.gz exists"),
        ("../x", "letters"),
        ("random", "would hide"),
    ]:
        with pytest.raises(InputError, match=message):
            scaffold.new(name, book)
    with pytest.raises(InputError, match="holds no book"):
        scaffold.new("ring", book.parent)


def test_a_new_chapter_that_is_copied_elsewhere_finds_its_study(book, tmp_path, monkeypatch):
    cells = jupytext.read(scaffold.new("my-ring", book)).cells
    [line] = re.findall(r"topic = .*", "\n".join(cell.source for cell in cells))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(topics, "_named_books", [])
    variables = {"evidence": evidence}
    exec(line, variables)
    assert {config.loss_name for config in topics.configs("my-ring")} == {"softmax", "ring"}
    [sentence] = evidence.verdicts(variables["topic"].claims()).evidence
    assert "Run `lossbook record my-ring`" in sentence


def test_a_new_chapter_is_swept_over_its_own_settings_and_one_that_is_added(book, shell):
    path = scaffold.new("ring", book)
    notebook = jupytext.read(path)
    [cell] = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    cell.source += "\ncautious = False  # one line is all that a parameter takes"
    jupytext.write(notebook, path)
    (book / "s.yml").write_text(
        "chapter: ring\nfixed: {images: 400, width: 8, cautious: true}\ngrid: {radius: [1, 9]}",
        "utf-8",
    )
    result = shell("lossbook", "sweep", "s.yml", "--out", "out")
    assert result.returncode == 0, result.stderr
    rows = pd.read_csv(book / "out/results.csv")
    columns = ["loss", "radius", "strength", "width", "cautious"]
    assert rows[columns].to_numpy().tolist() == [["ring", r, 0.1, 8, True] for r in (1, 9)]
    assert rows[["accuracy", "length_variation"]].notna().all(axis=None)
    assert rows.between[0] < rows.between[1]


def test_the_loop_on_the_page_runs_as_a_script(shell, tmp_path):
    cells = jupytext.read(files.ROOT / "book/training_loop.py").cells
    [script] = [cell.source for cell in cells if "def train(" in cell.source]
    (tmp_path / "loop.py").write_text(script, "utf-8")
    printed = shell(sys.executable, tmp_path / "loop.py", check=True).stdout
    assert float(re.search(r"[\d.]+", printed)[0]) >= 95
