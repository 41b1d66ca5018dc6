import gzip

import numpy as np
import pandas
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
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


@settings(max_examples=25)
@given(
    names=st.sampled_from(
        [("x", "y"), ("X_train", "Y_train"), ("trainImages", "trainLabels"), ("data", "target")]
    ),
    axis=st.sampled_from([None, 1, 3]),
    channels=st.sampled_from([1, 3]),
    dtype=st.sampled_from(["u1", "i8", ">u2", "f2", "f8"]),
    kind=st.sampled_from(["int", "column", "one-hot", "text", "bytes", "float"]),
)
def test_any_layout_gives_the_same_data(
    names, axis, channels, dtype, kind, digits, tmp_path_factory
):
    images, labels = digits
    folder = tmp_path_factory.mktemp("layout")
    expected = data.load(write_npz(folder, images=images, labels=labels)).digest
    x = np.stack([images] * channels, axis) if axis else images
    y = {
        "int": labels, "column": labels[:, None], "one-hot": np.eye(3)[labels],
        "text": labels.astype(str), "bytes": labels.astype("S"), "float": 1.0 * labels,
    }[kind]  # fmt: skip
    assert (
        data.load(write_npz(folder, **{names[0]: x.astype(dtype), names[1]: y})).digest == expected
    )


@pytest.mark.parametrize(
    "splits", [("training_set", "test_set"), ("seg_train", "seg_test"), ("Train", "val")]
)
def test_splits_under_other_names_are_not_classes(splits, digits, tmp_path):
    images, labels = digits
    write_folders(tmp_path / splits[0], images[::2], NAMES[labels[::2]])
    write_folders(tmp_path / splits[1], images[41::2], NAMES[labels[41::2]])
    (tmp_path / splits[1] / "nought").mkdir()
    dataset = data.load(tmp_path)
    assert (dataset.classes, len(dataset.test.labels)) == (NAMES.tolist(), 40)
    assert (
        "60 images of 3 classes (nought, one, two). The test set has 40 images"
        in dataset.description
    )


@pytest.mark.parametrize(
    ("tops", "inner", "message"),
    [
        (("2023", "2024"), NAMES, "same subfolders"),
        (("train", "test"), [""] * 3, "not like classes"),
    ],
)
def test_classes_that_are_no_classes_are_refused(tops, inner, message, digits, tmp_path):
    for top in tops:
        write_folders(tmp_path / top, digits[0][::10], np.array(inner)[digits[1][::10]])
    with pytest.raises(InputError, match=message):
        data.load(tmp_path)


def test_every_array_is_used_or_named(digits, tmp_path, capsys):
    x, y = digits
    arrays = {
        "x_train": x[:90],
        "y_train": y[:90],
        "x_val": x[90:100],
        "y_val": y[90:100].astype(str),
    }
    assert len(data.load(write_npz(tmp_path, **arrays)).test.labels) == 10
    path = write_npz(tmp_path, **arrays, x_test=x[100:], y_test=y[100:], ages=y)
    tested, tuned = data.load(path), data.load(path, holdout=True)
    assert [len(part.labels) for part in (tested.test, tuned.test, tuned.train)] == [20, 10, 90]
    mnist.train_all([TINY.replace(dataset=path, epochs=1)])
    said = " ".join(capsys.readouterr().out.split())
    assert "Left out: the validation set" in said
    assert "Left out: the arrays ages" in said
    assert "With images = 50, runs use no more" in tested.first(50).description


@pytest.mark.parametrize("holdout", [False, True])
def test_copies_with_any_labels_stay_on_one_side_of_every_split(holdout, digits, tmp_path):
    images = np.repeat(digits[0], 6, axis=0)
    labels = np.random.default_rng(0).integers(2, size=len(images))
    dataset = data.load(write_npz(tmp_path, images=images, labels=labels), holdout=holdout)
    train, test = (
        {x.numpy().tobytes() for x in part.images} for part in (dataset.train, dataset.test)
    )
    assert len(test) > 10
    assert not train & test


def test_copies_in_a_given_test_set_are_counted(digits, tmp_path):
    x, y = digits
    path = write_npz(tmp_path, x_train=x[:100], y_train=y[:100], x_test=x[95:], y_test=y[95:])
    assert "5 are copies of training images" in data.load(path).description


def test_a_table_is_refused_with_the_line_that_converts_it(digits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pandas.DataFrame(digits[0].reshape(120, -1)).assign(label=digits[1])
    table.to_csv("train.csv", index=False)
    with pytest.raises(InputError, match="Convert it") as caught:
        data.load(tmp_path / "train.csv")
    exec(str(caught.value).partition("as in: ")[2], {"pandas": pandas, "numpy": np})
    assert data.load(tmp_path / "data.npz").classes == ["0", "1", "2"]


def test_a_test_set_is_known_by_its_images_whatever_was_trained_on(digits, tmp_path):
    x, y = digits

    def test_set(train, test, labels):
        return data.load(
            write_npz(tmp_path, x=x[train], y=y[train], x_test=test, y_test=labels)
        ).test_set

    first = test_set(slice(0, None, 2), x[1::2], y[1::2])
    assert first == test_set(slice(0, None, 4), x[1::2][::-1], y[1::2][::-1])
    assert first != test_set(slice(0, None, 2), x[3::2], y[3::2])
    images, labels = idx.mnist("t10k")
    path = write_npz(tmp_path, x=images[:200], y=labels[:200], x_test=images, y_test=labels)
    assert data.load(path).test_set == "mnist"
