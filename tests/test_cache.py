import sys

import numpy as np
import pytest

from lossbook import mnist, osda
from lossbook.core import cache, files, hardware
from lossbook.core.errors import InputError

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
    [path] = empty_cache.glob("*/*")
    written = path.stat().st_ino
    part.train_all([config])
    assert path.stat().st_ino == written
    whole = path.read_bytes()
    middle = len(whole) // 2
    for damaged in (b"", whole[:middle], whole[:middle] + b"oops" + whole[middle + 4 :]):
        path.write_bytes(damaged)
        assert cache.load(path) is None
        np.testing.assert_equal(part.train_all([config])[0].arrays, first.arrays)
        assert cache.load(path)


def test_an_edit_to_a_loss_misses_the_cache(package_copy, shell):
    before = shell(sys.executable, "-c", TRAIN, check=True).stdout.split()
    source = package_copy / "losses/__init__.py"
    edited = source.read_text().replace("loss = 0.5 *", "loss = 5 *").replace("- t * z", "- z")
    source.write_text(edited)
    after = shell(sys.executable, "-c", TRAIN, check=True).stdout.split()
    assert before[0] != after[0]
    assert before[1] != after[1]


def test_an_edit_after_import_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PACKAGE", tmp_path)
    (tmp_path / "losses.py").write_text("old")
    source = cache.Source("*.py")
    (tmp_path / "losses.py").write_text("new")
    with pytest.raises(InputError, match="Restart the kernel"):
        source.digest()


def test_the_key_covers_data_precision_and_torch(monkeypatch):
    config = PARTS[0][1]
    keys = {mnist.runs._entry(config)}
    for patch in [
        (mnist.runs, "data_hash", lambda name: ["other"]),
        (hardware, "native_bf16", lambda device: "other"),
        (mnist.runs.torch, "__version__", "0"),
    ]:
        monkeypatch.setattr(*patch)
        keys.add(mnist.runs._entry(config))
    assert len(keys) == 4


def test_softmax_shares_the_run_of_lambda_zero(empty_cache):
    config = PARTS[0][1]
    runs = mnist.train_all([config.replace(loss="softmax"), config.replace(lam=0, margin=3)])
    assert [run.settings["loss"] for run in runs] == ["softmax", "center"]
    assert len(list(empty_cache.glob("*/*"))) == 1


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
