"""Fit once, label later."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

from lossbook import evidence, images, osda
from lossbook.core.errors import InputError
from lossbook.images import labelling
from lossbook.osda import data, train

KNOWN = ["bike", "mug", "pen"]
CONFIG = osda.Config(backbone="dinov2", known=KNOWN, unknown=["ruler"], steps=100, device="cpu")


def fit(loss, count=None):
    """A run on the first `count` target images, and their features."""
    problem, _ = train.problem(CONFIG)
    matrix = data.load("dinov2").features.numpy()
    target = matrix[problem.target][:count]
    rows, names = np.vstack([matrix[problem.source], target]), np.array(KNOWN)
    config = CONFIG.replace(loss=loss)
    return osda.train_on(rows, names[problem.source_labels], None, config, "dinov2"), target


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.npz"
    fit("recipe")[0].model.save(path)
    return path


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clothing")
    evidence.topic("labeller").demonstration(folder)
    return folder / "validation", folder / "test" / "pants"


@pytest.mark.parametrize("loss", ["recipe", "bce", "source_only"])
def test_a_saved_model_gives_each_image_its_label_in_any_company(loss, tmp_path):
    run, target = fit(loss)
    run.model.save(tmp_path / "model.npz")
    model = osda.Model.load(tmp_path / "model.npz")
    assert (model.classes, model.backbone) == (KNOWN, "dinov2")
    assert len(set(run["predictions"][-1])) >= 3
    for rows in (slice(None), slice(0, 1), slice(-1, None), slice(None, None, -7)):
        again = model.label(target[rows])
        assert again.status == "ok"
        np.testing.assert_array_equal(again["predictions"][-1], run["predictions"][-1][rows])
        np.testing.assert_allclose(again["unknown_score"], run["unknown_score"][rows], atol=1e-4)


@pytest.mark.parametrize(("loss", "count"), [("recipe", 1), ("bce", 1), ("recipe", 10)])
def test_a_lone_image_or_a_lone_class_is_not_collapsed(loss, count):
    run, _ = fit(loss, count)
    assert len(set(run["predictions"][-1])) == 1
    assert run.status == "ok"


@pytest.mark.parametrize("loss", ["recipe", "bce"])
def test_a_released_model_gives_the_labels_that_it_gave(loss, tmp_path):
    released = Path(__file__).with_name("released")
    osda.Model.load(released / f"model_{loss}.npz").save(tmp_path / "again.npz")
    for path in (released / f"model_{loss}.npz", tmp_path / "again.npz"):
        with np.load(released / "model_labels.npz") as then:
            run = osda.Model.load(path).label(then["features"])
            assert run["predictions"][-1].tolist() == then[loss].tolist()
            np.testing.assert_allclose(run["unknown_score"], then[f"{loss}_score"], atol=1e-4)


@pytest.mark.parametrize("fitted", [int, float, str, bytes])
def test_labels_of_another_type_are_compared_by_value(fitted, tmp_path):
    rows, labels = np.eye(3)[[0, 1, 0, 1, 2]], np.array([1, 2, 1, 2, 3])
    run = osda.train_on(rows, labels[:2].astype(fitted), None, CONFIG.replace(loss="recipe"))
    run.model.save(tmp_path / "model.npz")
    model = osda.Model.load(tmp_path / "model.npz")
    for scored in (int, float, str, bytes, object):
        assert model.label(rows, labels.astype(scored))["labels"].tolist() == [0, 1, 0, 1, 2]


def test_features_of_another_backbone_are_refused(saved):
    model = osda.Model.load(saved)
    with pytest.raises(InputError, match="backbone dinov2, not vgg16"):
        model.label(np.ones((1, 384)), backbone="vgg16")
    with pytest.raises(InputError, match="dinov2, 384 wide, and these are 1000"):
        model.label(np.ones((1, 1000)))


def test_damaged_bytes_are_refused_by_name(saved, tmp_path):
    whole, path = saved.read_bytes(), tmp_path / "broken.npz"
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for content in (b"", b"text", whole[:middle], flipped, whole.replace(b"(384,)", b"(284,)")):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"broken\.npz is not a saved model, or is damaged"):
            osda.Model.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "later lossbook"),
        ({"classes": ["bike", "mug"]}, "one name for each class"),
        ({"classes": np.array(KNOWN, object)}, "allow_pickle"),
        ({"state.bars": np.full(3, np.nan)}, "not finite"),
        ({"state.memory": np.ones((2, 2), np.float32)}, "damaged"),
        ({"threshold": 2.0}, "from 0 to 1"),
        ({"answers.labels": np.zeros(1, int)}, "damaged"),
        ({"backbone": None}, "lacks 'backbone'"),
    ],
)
def test_wrong_contents_are_refused(saved, tmp_path, change, message):
    with np.load(saved) as stored:
        arrays = {name: x for name, x in (dict(stored) | change).items() if x is not None}
    np.savez(tmp_path / "edited.npz", **arrays)
    with pytest.raises(InputError, match=rf"edited\.npz.*{message}"):
        osda.Model.load(tmp_path / "edited.npz")


def test_folders_are_labelled_only_with_the_same_backbone_and_weights(folders):
    model = images.fit(*folders, backbone="pixels")
    assert images.label(model, folders[1]).nearest_class.mode().item() == "pants"
    with pytest.raises(InputError, match="backbone pixels, not dinov2"):
        images.label(model, folders[1], backbone="dinov2")
    with pytest.raises(InputError, match="other weights of pixels"):
        images.label(dataclasses.replace(model, probe=model.probe[::-1] / 2), folders[1])


def test_a_model_takes_the_place_of_the_source(saved, folders):
    for given in ({}, {"source": folders[0], "target": folders[1]}):
        with pytest.raises(InputError, match="give it a target, and no source"):
            labelling.Config(model=saved, **given)
