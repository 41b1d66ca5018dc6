import dataclasses
import sys

import numpy as np
import pytest
import torch

from lossbook import mnist, osda
from lossbook.core import cache, files, hardware
from lossbook.core.errors import InputError
from lossbook.mnist import train

PARTS = [
    (mnist, mnist.Config(loss="center", images=256, epochs=1, device="cpu")),
    (osda, osda.Config(backbone="dinov2", steps=5, device="cpu")),
]
TRAIN = """
from lossbook import mnist, osda
[digits] = mnist.train_all([mnist.Config(loss="center", images=256, epochs=1)])
[office] = osda.train_all([osda.Config(backbone="dinov2", steps=5)])
print(digits["within"], office["unknown_score"][0])
"""


@pytest.mark.parametrize(("part", "config"), PARTS)
def test_a_run_is_trained_once_and_again_if_its_file_is_damaged(part, config, empty_cache):
    [first] = part.train_all([config])
    [path] = empty_cache.glob("*/*.npz")
    written = path.stat().st_ino
    part.train_all([config])
    assert path.stat().st_ino == written
    path.write_bytes(path.read_bytes()[:-9])
    np.testing.assert_equal(part.train_all([config])[0].arrays, first.arrays)
    assert cache.load(path)


def test_an_edit_to_a_loss_misses_the_cache(package_copy, shell, empty_cache):
    def trained():
        return shell(sys.executable, "-c", TRAIN, check=True).stdout.split()

    def edit(name, old, new):
        path = package_copy / "losses" / name
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")

    first = trained()
    edit("center.py", "0.5 *", "5 *")
    second = trained()
    edit("boundary.py", "- t * z", "- z")
    third = trained()
    assert first[0] != second[0] == third[0]
    assert first[1] == second[1] != third[1]


def test_an_edit_after_import_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PACKAGE", tmp_path)
    (tmp_path / "losses.py").write_text("old")
    source = cache.Source("*.py")
    (tmp_path / "losses.py").write_text("new")
    with pytest.raises(InputError, match="Restart the kernel"):
        source.digest()


def test_the_key_covers_data_precision_and_torch(monkeypatch, empty_cache):
    config = PARTS[0][1]
    other = dataclasses.replace(config.load(), digest="other")
    monkeypatch.setattr(train, "train", lambda *_: {"status": np.array("diverged")})
    mnist.train_all([config])
    for patch in [
        (mnist.Config, "load", lambda config: other),
        (hardware, "native_bf16", lambda device: "other"),
        (torch, "__version__", "0"),
    ]:
        monkeypatch.setattr(*patch)
        mnist.train_all([config])
    assert len(list(empty_cache.glob("mnist/*.npz"))) == 4


def test_work_that_another_process_has_just_done_is_not_done_again(tmp_path):
    first, second = (cache.Results(["key"], lambda key: tmp_path / "x.npz") for _ in range(2))
    first.compute(["key"], lambda _: [{"value": np.array(1)}])
    second.compute(["key"], lambda _: [{"value": np.array(2)}])
    assert second.found["key"]["value"] == 1


def test_settings_of_no_effect_share_a_run(empty_cache):
    config = PARTS[0][1]
    mnist.train_all([config, config.replace(margin=3), config.replace(lr=0.02)])
    assert len(list(empty_cache.glob("*/*.npz"))) == 1


def test_a_failed_write_leaves_the_old_file(tmp_path):
    files.write(tmp_path / "file", b"old")
    with pytest.raises(TypeError):
        files.write(tmp_path / "file", "not bytes")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_damaged_data_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "ROOT", tmp_path)
    files.write(tmp_path / "data/x.npz", b"changed")
    files.write(tmp_path / "data/SHA256SUMS", b"0123  x.npz\n")
    with pytest.raises(InputError, match="x.npz is missing or does not match"):
        files.checked_data("x.npz")
