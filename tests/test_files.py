import errno
import os
from pathlib import Path

import pytest

from lossbook.core import files
from lossbook.core.errors import InputError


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
