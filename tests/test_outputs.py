import hashlib
import json

import pytest

from lossbook.chapter import Chapter
from lossbook.chapter.outputs import OutDir, intact
from lossbook.core.errors import InputError
from lossbook.execute.reuse import OUTPUTS


def held(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != OUTPUTS}


def run(folder, keep=(), chapter="first", **contents):
    out = OutDir(folder, keep, chapter)
    for name, content in contents.items():
        out.write(name, content)
    return out


def test_an_earlier_runs_files_go_and_the_users_stay(tmp_path):
    run(tmp_path, results=b"1", confusion=b"1")
    (tmp_path / "notes").write_bytes(b"mine")
    run(tmp_path, figure=b"2", results=b"2")
    assert held(tmp_path) == {"figure": b"2", "results": b"2", "notes": b"mine"}


def test_a_chapter_removes_only_what_it_wrote_itself(tmp_path):
    run(tmp_path, model=b"1", results=b"1", same=b"1")
    run(tmp_path, chapter="a second", figure=b"2", results=b"2", same=b"1")
    first = {"model": b"1", "results.old": b"1", "same": b"1"}
    assert held(tmp_path) == first | {"figure": b"2", "results": b"2"}
    run(tmp_path, chapter="a second", results=b"3")
    assert held(tmp_path) == first | {"results": b"3"}
    run(tmp_path, labels=b"4")
    assert held(tmp_path) == {"results.old": b"1", "results": b"3", "labels": b"4"}


def test_a_list_that_names_no_chapter_lets_none_remove_a_file(tmp_path):
    for name in ("model", "results"):
        (tmp_path / name).write_bytes(b"1")
    listed = dict.fromkeys(["model", "results"], hashlib.sha256(b"1").hexdigest())
    (tmp_path / OUTPUTS).write_text(json.dumps(listed), "utf-8")
    assert intact(tmp_path / "results")
    run(tmp_path, results=b"2")
    assert held(tmp_path) == {"model": b"1", "results.old": b"1", "results": b"2"}


def test_chapters_that_share_a_folder_keep_each_others_files(tmp_path):
    for name in ("your_images", "softmax"):
        chapter = Chapter(name)
        chapter.check({"out_dir": str(tmp_path)})
        chapter.write(f"{name}.npz", b"")
    assert set(held(tmp_path)) == {"your_images.npz", "softmax.npz"}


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


@pytest.mark.parametrize("damage", [b"", b"[1]", b"\xff", b'{"results": 1}'])
def test_a_damaged_list_loses_nothing(tmp_path, damage):
    run(tmp_path, results=b"1")
    (tmp_path / OUTPUTS).write_bytes(damage)
    run(tmp_path, results=b"2")
    assert held(tmp_path) == {"results.old": b"1", "results": b"2"}


def test_nothing_outside_the_folder_is_touched(tmp_path):
    run(tmp_path, outside=b"1")
    out = OutDir(tmp_path / "out", chapter="first")
    digest = json.loads((tmp_path / OUTPUTS).read_bytes())["outside"]
    (out.path / OUTPUTS).write_bytes(json.dumps({"../outside": digest}).encode())
    out.write("results", b"2")
    with pytest.raises(InputError, match="plain name"):
        out.write("../outside", b"2")
    assert (tmp_path / "outside").read_bytes() == b"1"
