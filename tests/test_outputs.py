import io
import json
import os
import shutil

import pandas as pd
import pytest

from lossbook.chapter.outputs import LIST, OutDir
from lossbook.core import tables
from lossbook.core.errors import InputError


def held(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != LIST}


def run(folder, keep=(), **contents):
    out = OutDir(folder, keep)
    for name, content in contents.items():
        out.write(name, content)
    return out


def test_an_earlier_runs_files_go_and_the_users_stay(tmp_path):
    run(tmp_path, results=b"1", confusion=b"1")
    (tmp_path / "notes").write_bytes(b"mine")
    run(tmp_path, figure=b"2", results=b"2")
    assert held(tmp_path) == {"figure": b"2", "results": b"2", "notes": b"mine"}


def test_a_run_that_writes_nothing_removes_nothing(tmp_path):
    run(tmp_path, results=b"1")
    run(tmp_path)
    assert held(tmp_path) == {"results": b"1"}


def test_running_a_cell_again_replaces_only_its_file(tmp_path):
    run(tmp_path, results=b"1", figure=b"1").write("figure", b"2")
    assert held(tmp_path) == {"results": b"1", "figure": b"2"}


def test_an_input_is_neither_cleared_nor_overwritten(tmp_path):
    run(tmp_path, model=b"1", results=b"1")
    out = run(tmp_path, [tmp_path / "model"], labels=b"2")
    assert held(tmp_path) == {"model": b"1", "labels": b"2"}
    out.write("model", b"1")
    out.write("model", b"2")
    assert held(tmp_path) == {"model.old": b"1", "model": b"2", "labels": b"2"}


def test_unknown_and_edited_files_move_aside_and_never_onto_each_other(tmp_path):
    (tmp_path / "results").write_bytes(b"unlisted")
    run(tmp_path, results=b"1", figure=b"1")
    (tmp_path / "results").write_bytes(b"edited")
    (tmp_path / "figure").write_bytes(b"drawn on")
    run(tmp_path, results=b"2")
    aside = {"results.old": b"unlisted", "results.2.old": b"edited", "figure.old": b"drawn on"}
    assert held(tmp_path) == aside | {"results": b"2"}


@pytest.mark.parametrize("damage", [b"", b"[1]", b"\xff"])
def test_a_damaged_list_loses_nothing(tmp_path, damage):
    run(tmp_path, results=b"1")
    (tmp_path / LIST).write_bytes(damage)
    run(tmp_path, results=b"2")
    assert held(tmp_path) == {"results.old": b"1", "results": b"2"}


def test_nothing_outside_the_folder_is_touched(tmp_path):
    run(tmp_path, outside=b"1")
    out = OutDir(tmp_path / "out")
    digest = json.loads((tmp_path / LIST).read_bytes())["outside"]
    (out.path / LIST).write_bytes(json.dumps({"../outside": digest}).encode())
    out.write("results", b"2")
    with pytest.raises(InputError, match="plain name"):
        out.write("../outside", b"2")
    assert (tmp_path / "outside").read_bytes() == b"1"


def test_csv_is_readable_in_excel_and_pandas_and_runs_no_formula():
    content = tables.csv(pd.DataFrame({"class": ["猫", "=1+1"], "=x": [-1, 2]}))
    assert content.startswith(b"\xef\xbb\xbf")
    read = pd.read_csv(io.BytesIO(content)).to_dict("list")
    assert read == {"class": ["猫", "'=1+1"], "'=x": [-1, 2]}


def test_latex_keeps_names_numbers_and_symbols():
    frame = pd.DataFrame({"λ₁": [0.5, 2], "os_star": ["−1.0 ±\xa00.2", "é 5%"], "n": [12345, 1]})
    text = tables.latex(frame.assign(x=[-1 / 3, None]).set_index("λ₁"), "A & B†").decode()
    assert r"\caption{A \& B$\dagger$}" in text
    assert r"$\lambda$$_{1}$ & os\_star & n & x \\" in text
    assert r"0.5 & $-$1.0 $\pm$~0.2 & 12345 & $-$0.3333 \\" in text
    assert r"2 & \'{e} 5\% & 1 & \textendash{} \\" in text


@pytest.mark.skipif(not (shutil.which("pdflatex") or os.getenv("CI")), reason="needs pdflatex")
def test_latex_compiles_whatever_the_text(tmp_path, shell):
    every = "".join(map(chr, [*range(0x530), *range(0x1D00, 0x2200)])) + "猫😀\udce9"
    texts = [every[start : start + 40] for start in range(0, len(every), 40)]
    texts += ["[1]", " [1]", "*", "a\n\nb", r"\input{absent}", "^^M", *tables.SYMBOLS]
    frames = [pd.DataFrame({"a_b": texts}, dtype=object), pd.DataFrame(), pd.DataFrame({"a": []})]
    content = b"".join(tables.latex(frame, every[:300] + "λ₁ α †") for frame in frames)
    (tmp_path / "table.tex").write_bytes(content)
    document = rb"\documentclass{article}\begin{document}\listoftables\input{table}\end{document}"
    (tmp_path / "paper.tex").write_bytes(document)
    for _ in range(2):  # The second pass reads the captions back.
        done = shell(
            "pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper", cwd=tmp_path
        )
        assert done.returncode == 0, done.stdout[-1000:]
    assert b"Missing character" not in (tmp_path / "paper.log").read_bytes()
