import gzip

import numpy as np
import pytest
import torch
from PIL import Image

from lossbook import mnist
from lossbook.core import idx
from lossbook.core.errors import InputError
from lossbook.images import datasets
from lossbook.mnist import data

TINY = mnist.Config(loss="center", epochs=8, batch_size=32, device="cpu")
NAMES = np.array(["nought", "one", "two"])


@pytest.fixture(scope="module")
def digits():
    """Forty each of the digits 0 to 2, sorted by class."""
    images, labels = idx.mnist("t10k")
    rows = np.concatenate([np.flatnonzero(labels == digit)[:40] for digit in range(3)])
    return images[rows], labels[rows]


def write_folders(folder, images, names):
    for number, (image, name) in enumerate(zip(images, names, strict=True)):
        (folder / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / name / f"{number:03}.png")
    return folder


def write_idx(path, array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    content = header + array.astype(np.uint8).tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def write_npz(folder, **arrays):
    np.savez(folder / "data.npz", **arrays)
    return folder / "data.npz"


def test_every_way_of_storing_gives_the_same_data(digits, tmp_path):
    images, labels = digits
    expected = data.load(write_folders(tmp_path / "folders", images, NAMES[labels]))
    assert expected.classes == NAMES.tolist()
    assert torch.bincount(expected.test.labels).tolist() == [8, 8, 8]
    assert expected.train.labels[:3].sort().values.tolist() == [0, 1, 2]
    for arrays in [
        {"images": images, "labels": NAMES[labels]},
        {"X": images / 255, "y": labels[:, None].astype(np.int32), "classes": NAMES},
        {"x_train": np.stack([images] * 3, axis=-1), "y_train": 1.0 * labels, "classes": NAMES},
        {"train_images": images[:, None].astype(int), "train_labels": NAMES[labels].astype("S")},
    ]:
        assert data.load(write_npz(tmp_path, **arrays)).digest == expected.digest

    write_idx(tmp_path / "train-images-idx3-ubyte.gz", images)
    write_idx(tmp_path / "train-labels.idx1-ubyte", labels + 1)
    from_idx = data.load(tmp_path)
    assert from_idx.classes == ["1", "2", "3"]
    assert torch.equal(from_idx.train.images, expected.train.images)


def test_a_test_set_that_is_given_is_used(digits, tmp_path):
    images, labels = digits
    write_folders(tmp_path / "train", images[::2], NAMES[labels[::2]])
    write_folders(tmp_path / "test", images[41::2], NAMES[labels[41::2]])
    dataset = data.load(tmp_path)
    assert torch.bincount(dataset.train.labels).tolist() == [20, 20, 20]
    assert torch.bincount(dataset.test.labels).tolist() == [0, 20, 20]
    [run] = mnist.train_all([TINY.replace(dataset=tmp_path, epochs=20)])
    assert run["knn_accuracy"] > 80


def test_copies_of_a_picture_stay_on_one_side(digits, tmp_path):
    images, labels = (np.repeat(array, 3, axis=0) for array in digits)
    dataset = data.load(write_npz(tmp_path, images=images, labels=labels))
    train, test = (
        {x.numpy().tobytes() for x in part.images} for part in (dataset.train, dataset.test)
    )
    assert (len(train), len(test), len(train & test)) == (96, 24, 0)


def test_classes_that_differ_only_in_colour_are_learned_at_any_size(digits, tmp_path):
    images, labels = digits
    channel = np.arange(len(labels)) % 3
    coloured = images[..., None] * np.eye(3, dtype=np.uint8)[channel][:, None, None]
    coloured = coloured.repeat(2, axis=1)  # 56 × 28
    folder = write_folders(tmp_path, coloured, np.array(["red", "green", "blue"])[channel])
    [run] = mnist.train_all([TINY.replace(dataset=folder, epochs=15)])
    assert run.classes == ["blue", "green", "red"]
    assert run["accuracy"] > 90
    features = torch.from_numpy(run.embed(sorted(folder.glob("red/*"))))
    assert (run.objective.scores(features).argmax(dim=1) == 2).float().mean() > 0.9


def test_a_small_data_set_gets_enough_steps_by_default(digits, tmp_path):
    small = data.load(write_npz(tmp_path, images=digits[0], labels=digits[1]))
    assert mnist.Config().length(small) > 300
    assert mnist.Config().passes(data.load("mnist")) == 3


def test_the_cache_follows_the_content_and_not_the_path(digits, tmp_path, empty_cache):
    images, labels = digits
    config = TINY.replace(dataset=write_npz(tmp_path, images=images, labels=labels), epochs=1)
    [first] = mnist.train_all([config])
    moved = config.dataset.rename(tmp_path / "moved.npz")
    mnist.train_all([config.replace(dataset=moved)])
    assert len(list(empty_cache.glob("mnist/*.npz"))) == 1
    write_npz(tmp_path, images=255 - images, labels=labels)
    assert mnist.train_all([config])[0]["within"] != first["within"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (lambda x, y: {"pictures": x}, "needs the arrays images and labels, and has pictures"),
        (lambda x, y: {"images": x}, "lacks labels"),
        (lambda x, y: {"images": x.reshape(120, -1), "labels": y}, r"shape \(120, 784\).*reshape"),
        (lambda x, y: {"images": x, "labels": y[1:]}, r"120 train images.*\(119,\)"),
        (lambda x, y: {"images": x[:0], "labels": y[:0]}, "holds no images"),
        (lambda x, y: {"images": x * np.nan, "labels": y}, "finite"),
        (lambda x, y: {"images": x, "labels": y / 7}, "whole numbers or text"),
        (lambda x, y: {"images": x, "labels": 0 * y}, "only the class '0'"),
        (lambda x, y: {"images": x[:81], "labels": NAMES[y[:81]]}, "'two' is too small to split"),
        (
            lambda x, y: {"images": x, "labels": y.astype(object)},
            "labels=numpy.asarray.labels, str",
        ),
        (lambda x, y: {"x": x, "y": y, "x_test": x, "y_test": y + 1}, "test class '3'"),
    ],
)
def test_a_bad_file_is_refused_by_name(arrays, message, digits, tmp_path):
    config = TINY.replace(dataset=write_npz(tmp_path, **arrays(*digits)))
    with pytest.raises(InputError, match=f"data.npz. .*{message}"):
        mnist.train_all([config])


def test_a_bad_folder_is_refused_by_name(digits, tmp_path):
    with pytest.raises(InputError, match="nowhere.*No such data set"):
        TINY.replace(dataset=tmp_path / "nowhere")
    with pytest.raises(InputError, match="holds no class folders"):
        data.load(tmp_path)
    write_folders(tmp_path, digits[0][38:42], NAMES[digits[1][38:42]])
    (tmp_path / "bare").mkdir()
    with pytest.raises(InputError, match="'bare' holds no images"):
        data.load(tmp_path)
    (tmp_path / "train-images-idx3-ubyte").write_bytes(bytes([0, 0, 8, 1, 0, 0, 0, 9, 1]))
    with pytest.raises(InputError, match="idx3-ubyte does not hold the 9 values"):
        data.load(tmp_path)


def test_fashion_by_name_is_debians_files(needs):
    needs(datasets.DEBIAN_FASHION.is_dir(), "Debian's package dataset-fashion-mnist")
    by_name, by_path = data.load("fashion"), data.load(datasets.DEBIAN_FASHION)
    assert by_name.classes[:2] == ["T-shirt/top", "Trouser"]
    assert by_name.train.labels[:5].tolist() == [9, 0, 0, 3, 0]
    assert by_name.test.images.sum() == by_path.test.images.sum()
