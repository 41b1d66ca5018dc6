"""Pixels are prepared by one rule, which the training data decides."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from lossbook import mnist
from lossbook.core import idx
from lossbook.core.errors import InputError
from lossbook.images.pixels import Preparation, checked_array
from lossbook.mnist import data

IMAGES, LABELS = (array[:600] for array in idx.mnist("t10k"))
SHORT = mnist.Config(epochs=3, batch_size=32, width=8, accuracy_only=True, device="cpu")
SCALES = st.sampled_from([1e-3, 1 / 255, 1 / 78.6, 0.4, 1, 16, 257, 1e5])
SHIFTS = st.sampled_from([0, -33.3, -127.5, 1000])


def saved(folder, train, test):
    np.savez(
        folder / "x.npz", x_train=train, y_train=LABELS[:500], x_test=test, y_test=LABELS[500:]
    )
    return folder / "x.npz"


def trained(folder, images):
    return mnist.train_all([SHORT.replace(dataset=saved(folder, images[:500], images[500:]))])[0]


def prepared(images):
    values = checked_array(images, "")
    return Preparation.of(values, 28)(values, "")


@pytest.fixture(scope="module")
def on_bytes(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("bytes"), IMAGES)


@settings(max_examples=8)
@given(scale=SCALES, shift=SHIFTS, dtype=st.sampled_from([np.float32, np.float64]))
def test_rescaled_pixels_train_as_well_as_bytes(scale, shift, dtype, on_bytes, tmp_path_factory):
    run = trained(
        tmp_path_factory.mktemp("scaled"), ((IMAGES + float(shift)) * scale).astype(dtype)
    )
    assert run["accuracy"] == pytest.approx(on_bytes["accuracy"], abs=5)
    assert on_bytes["accuracy"] > 75


def test_the_usual_standardisation_gives_the_very_bytes():
    standardised = (IMAGES / 255 - 0.1307) / 0.3081
    assert torch.equal(prepared(standardised.astype(np.float32)), prepared(IMAGES))


def test_fine_grey_levels_are_not_rounded_away():
    assert len(prepared(IMAGES + np.random.default_rng(0).random(IMAGES.shape)).unique()) > 1000


@pytest.mark.parametrize("row", [0, 599], ids=["training", "test"])
def test_one_hot_pixel_changes_no_other_image(row, tmp_path):
    deep = IMAGES.astype(np.uint16) * 4
    plain = data.load(saved(tmp_path, deep[:500], deep[500:]))
    deep[row, 0, 0] = 65535
    hot = data.load(saved(tmp_path, deep[:500], deep[500:]))
    changed = (hot.train.images != plain.train.images).sum() + (
        hot.test.images != plain.test.images
    ).sum()
    assert changed == 1


@pytest.mark.parametrize("channels", [2, 4, 7])
def test_an_arrays_channels_are_data_each_on_its_own_scale(channels):
    stack = np.stack([IMAGES * 100.0**channel for channel in range(channels)], axis=-1)
    assert torch.equal(prepared(stack), prepared(IMAGES).expand(-1, channels, -1, -1))


def test_deep_picture_files_share_one_scale(tmp_path):
    for name, value in [("dim", 200), ("bright", 4000)]:
        (tmp_path / name).mkdir()
        for number in range(5):
            picture = np.full((28, 28), value - number, np.uint16)
            picture[0] = 0
            Image.fromarray(picture).save(tmp_path / name / f"{number}.png")
    dataset = data.load(tmp_path)
    brightest = dataset.train.images.flatten(1).amax(dim=1)
    assert brightest[dataset.train.labels == 0].min() > 250
    assert brightest[dataset.train.labels == 1].max() == pytest.approx(255 / 20, abs=1)
    later = dataset.prepare.anything([tmp_path / "dim/0.png"])
    assert later.max() == pytest.approx(255 / 20, abs=1)


@given(
    rows=st.lists(st.integers(0, 599), min_size=1, max_size=4),
    others=st.sampled_from([0, 1 / 255, 0.5, 1]),
    scale=st.sampled_from([1 / 255, 1]),
)
@settings(max_examples=12)
def test_features_do_not_depend_on_the_images_beside_them(rows, others, scale, on_bytes):
    together = np.concatenate([IMAGES[rows] * float(scale), IMAGES[:3] * float(others)])
    alone = on_bytes.embed(IMAGES[rows])
    np.testing.assert_allclose(
        on_bytes.embed(together)[: len(rows)], alone, atol=0.02 * abs(alone).max()
    )


def test_later_images_get_the_training_sets_scale_or_a_refusal(on_bytes, tmp_path):
    standardised = (IMAGES / 255 - 0.1307) / 0.3081
    run, expected = trained(tmp_path, standardised), on_bytes.embed(IMAGES[:4])
    for images in (standardised[:4], torch.tensor(standardised[:4]), IMAGES[:4]):
        np.testing.assert_allclose(run.embed(images), expected, atol=1e-4)
    with pytest.raises(InputError, match="not standardised"):
        on_bytes.embed(standardised[:4])


@pytest.mark.parametrize(("train", "test"), [(1 / 255, 1.0), (1.0, 1 / 255)])
def test_a_test_set_on_another_scale_is_refused(train, test, tmp_path):
    with pytest.raises(InputError, match="Save both on one scale"):
        data.load(saved(tmp_path, train * IMAGES[:500], test * IMAGES[500:]))
