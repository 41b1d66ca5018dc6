import json
import re
import shlex

import jupytext
import pandas as pd
import pytest
from tiny import TINY

from lossbook import mnist, show
from lossbook.chapter import notebooks
from lossbook.core import files

SCRIPTS = [
    path for path in sorted(files.ROOT.glob("book/**/*.py")) if path.parent.name != "studies"
]
MANUAL = [*sorted(files.ROOT.glob("book/**/*.md")), files.ROOT / "README.md"]


def blocks(language, pages):
    """The fenced examples in the prose."""
    for path in pages:
        text = path.read_text(encoding="utf-8")
        text = re.sub(r"(?m)^# ?", "", text) if path.suffix == ".py" else text
        for block in re.findall(f"(?s)```{language}\n(.*?)```", text):
            yield pytest.param(block, id=path.stem)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_the_pair_is_in_step_and_free_of_output(script):
    text, notebook = (jupytext.read(path) for path in (script, script.with_suffix(".ipynb")))
    first, second = (
        [(cell.cell_type, cell.source, cell.metadata.get("tags")) for cell in document.cells]
        for document in (text, notebook)
    )
    assert first == second
    assert not any(cell.get("outputs") for cell in notebook.cells)
    assert notebook.metadata.kernelspec.name == "python3"


def test_every_chapter_is_run_here_and_has_its_section_on_the_parameters_page(monkeypatch):
    assert TINY.keys() == notebooks.chapters().keys()
    page = (files.ROOT / "book/manual/parameters.py").read_text("utf-8")
    shown = {}
    monkeypatch.setattr(show, "table", lambda table, caption: shown.update({caption: table}))
    monkeypatch.setattr(show, "folded_tables", lambda summary, tables: shown.update(tables))
    exec(page, {})
    for chapter in TINY:
        listed = pd.concat(table for caption, table in shown.items() if f"/{chapter}." in caption)
        declared = notebooks.declared(notebooks.chapter_path(chapter))
        assert sorted(listed.Parameter) == sorted(declared)
        stop = "\n" if chapter == "osda_sensitivity" else "."  # That title ends in a question mark.
        assert f"# ## {chapter}\n#\n# The chapter [](../{chapter}.ipynb){stop}" in page
        assert f'parameters("{chapter}")' in page
    allowed = shown["Parameters of book/margins.ipynb."].set_index("Parameter").Allowed
    assert allowed["losses"] == f"list from {', '.join(mnist.Config.LOSSES)}"
    assert allowed["scale"] == "number >\xa00"


@pytest.mark.parametrize("chapter", TINY)
def test_the_chapter_executes_through_papermill(chapter, shell, tmp_path):
    settings, expected = TINY[chapter]
    given = json.dumps(settings | {"out_dir": "out"})
    result = shell(
        "papermill", notebooks.chapter_path(chapter), "o.ipynb", "-y", given, cwd=tmp_path
    )
    assert result.returncode == 0, result.stderr
    rows = pd.read_csv(tmp_path / "out/results.csv")
    assert rows.loss.tolist() == expected
    for name in settings.keys() & {"network", "size", "augment", "threshold"}:
        assert set(rows[name]) == {settings[name]}
    assert list(tmp_path.glob("out/*.png"))
    assert "Warning" not in (tmp_path / "o.ipynb").read_text(encoding="utf-8")


def test_a_diverged_run_is_announced_and_the_chapter_goes_on(shell, tmp_path):
    given = json.dumps(TINY["center_loss"][0] | {"lr": 1e12})
    chapter = notebooks.chapter_path("center_loss")
    shell("papermill", chapter, tmp_path / "o.ipynb", "-y", given, check=True)
    assert "1 of the 1 center runs diverged" in (tmp_path / "o.ipynb").read_text(encoding="utf-8")


@pytest.mark.parametrize("example", list(blocks("python", MANUAL)))
def test_python_examples_run(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    defined = {}
    exec(example, defined)
    assert len(defined) > 1


@pytest.mark.parametrize(
    "example", [b for b in blocks("bash", SCRIPTS + MANUAL) if "papermill" in b.values[0]]
)
def test_papermill_examples_have_valid_parameters(example, tmp_path, monkeypatch):
    [line] = re.findall(r"papermill .*", example.replace("$lam", "0.1"))
    _, path, _, *options = shlex.split(line)
    notebook = files.ROOT / path
    monkeypatch.chdir(tmp_path)
    passed = dict(zip(options[1::3], options[2::3], strict=True))
    for name in passed.keys() & {"source", "target"}:
        (tmp_path / passed[name]).mkdir(parents=True)
    for name in passed.keys() & {"model", "corrections"}:
        files.write(tmp_path / passed[name], b"")
    assert notebooks.schema(notebook).check(passed)
