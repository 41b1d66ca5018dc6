import errno
import os
from pathlib import Path

import numpy as np
import pytest

from lossbook import mnist, osda
from lossbook.core import cache, files
from lossbook.core.errors import InputError

PARTS = [
    (mnist, mnist.Config(loss="center", images=256, epochs=1, device="cpu")),
    (osda, osda.Config(backbone="dinov2", steps=5, device="cpu")),
]


@pytest.fixture
def fail_writes(monkeypatch):
    """Permissions do not stop root, and a test cannot fill a disk, so the system is faked."""

    def fail(code):
        def write_bytes(path, content):
            path.touch()
            raise OSError(code, os.strerror(code))

        monkeypatch.setattr(Path, "write_bytes", write_bytes)

    return fail


@pytest.mark.parametrize(
    ("code", "remedy"),
    [(errno.ENOSPC, "Free some"), (errno.EACCES, "Allow writing"), (errno.EROFS, "Allow writing")],
)
def test_a_failed_write_names_path_cause_and_remedy(code, remedy, tmp_path, fail_writes):
    files.write(tmp_path / "results.csv", b"old")
    fail_writes(code)
    with pytest.raises(InputError) as caught:
        files.write(tmp_path / "results.csv", b"new")
    [line] = str(caught.value).splitlines()
    assert f"{tmp_path / 'results.csv'}: {os.strerror(code)}. {remedy}" in line
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_something_in_the_way_is_named_and_kept(tmp_path):
    files.write(tmp_path / "folder/file", b"mine")
    for name in ("folder", "folder/file/a", "folder/file/a/b"):
        with pytest.raises(InputError, match="Cannot write"):
            files.write(tmp_path / name, b"new")
    assert [path.name for path in sorted(tmp_path.rglob("*"))] == ["folder", "file"]
    assert (tmp_path / "folder/file").read_bytes() == b"mine"


def test_every_flipped_bit_and_every_cut_is_noticed(tmp_path):
    path = tmp_path / "entry.npz"
    arrays = {"x": np.arange(2.0), "status": np.array("ok")}
    cache.save(path, arrays)
    np.testing.assert_equal(cache.load(path), arrays)
    whole = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for bit in range(8 * len(whole)):
            damaged = bytearray(whole)
            damaged[bit // 8] ^= 1 << bit % 8
            file.seek(0)
            file.write(damaged)
            assert cache.load(path) is None
        file.seek(0)
        file.write(whole)
        for size in reversed(range(len(whole))):
            file.truncate(size)
            assert cache.load(path) is None


@pytest.mark.parametrize(("part", "config"), PARTS)
def test_a_run_is_trained_again_only_if_its_file_is_damaged(part, config, empty_cache, monkeypatch):
    [first] = part.train_all([config])
    [path] = empty_cache.glob("*/*.npz")
    path.write_bytes(b"oops" + path.read_bytes()[4:])
    np.testing.assert_equal(part.train_all([config])[0].arrays, first.arrays)
    monkeypatch.setattr("lossbook.core.runner.ThreadPoolExecutor", None)
    np.testing.assert_equal(part.train_all([config])[0].arrays, first.arrays)


@pytest.mark.parametrize(("part", "config"), PARTS)
def test_a_read_only_cache_is_found_before_training(part, config, fail_writes, monkeypatch):
    monkeypatch.setattr("lossbook.core.runner.ThreadPoolExecutor", None)
    fail_writes(errno.EROFS)
    with pytest.raises(InputError, match="Read-only.*set LOSSBOOK_CACHE"):
        part.train_all([config.replace(seed=31415)])


def test_a_read_only_cache_still_serves_what_it_holds(tmp_path, fail_writes):
    cache.save(tmp_path / "a", {"x": 1})
    fail_writes(errno.EROFS)
    assert cache.Results(["a"], tmp_path.joinpath).found == {"a": {"x": 1}}
