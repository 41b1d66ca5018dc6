"""Stills, GIFs and sliders, from made-up replays."""

import base64
import io
import json
import re
from html import unescape

import numpy as np
import pytest
from PIL import Image

from lossbook import plots, show
from lossbook.core.errors import InputError
from lossbook.runs import Run, as_arrays


@pytest.fixture(autouse=True)
def on_site(monkeypatch):
    monkeypatch.setenv("LOSSBOOK_SITE", "1")


def made_up(width=2, classes="abc", status="ok", steps=(1, 2, 3)):
    """A run whose features spread out in proportion to the step."""
    labels = np.tile(range(len(classes)), 4)
    last = np.random.default_rng(0).normal(size=(len(labels), width))
    arrays = {
        "status": status, "classes": list(classes), "test_features": last, "test_labels": labels,
        "replay/steps": steps, "replay/features": [last * step / steps[-1] for step in steps],
        "replay/labels": labels, "replay/images": np.zeros((len(labels), 3, 28, 28), np.uint8),
    }  # fmt: skip
    return Run({"loss": "mine"}, as_arrays(arrays))


@pytest.mark.parametrize("width", [1, 2, 8])
def test_any_width_stays_in_one_plane_and_in_view(width):
    run = made_up(width)
    [replay] = plots.replay.replays_of(run)
    plane = plots.features.Plane(run["test_features"])
    for frame, features in zip(replay.frames, run["replay/features"], strict=True):
        np.testing.assert_allclose(frame.points[:, 0], plane.place(features)[:, 0])
        limits = np.sort(frame.view.reshape(2, 2))
        assert ((limits[:, 0] < frame.points) & (frame.points < limits[:, 1])).all()
    assert [axes.get_title() for axes in plots.replay.stills(run).axes][::2] == ["Step 1", "Step 3"]


def test_runs_of_different_lengths_play_together_and_failures_are_named():
    runs = [made_up(), made_up(status="collapsed", steps=(1, 9)), made_up(status="diverged")]
    slider = plots.sliders.replay_slider(runs)
    assert slider["stops"] == ["1", "2, 1", "3, 9"]
    assert [panel["title"] for panel in slider["panels"]] == ["mine", "mine (collapsed)"]
    assert plots.sliders.replay_slider(runs[2:]) is None


def test_no_slider_is_made_where_none_can_be_shown(monkeypatch):
    monkeypatch.delenv("LOSSBOOK_SITE")
    assert plots.sliders.replay_slider([made_up()]) is None
    assert plots.sliders.setting_slider({"": [made_up()]}, "loss") is None


def test_the_slider_of_a_setting_keeps_text_small_scales_and_failures():
    small = made_up(classes=["<b", "'"], status="collapsed").described(gamma=1.0)
    small["test_features"][:] *= 1e-4
    slider = plots.sliders.setting_slider({"": [small, made_up(status="diverged")]}, "gamma")
    png = plots.style.render(plots.style.page(1))
    [quoted] = re.findall("data-slider='(.*?)'", show.picture_html(png, "", "", slider))
    assert "<" not in quoted
    slider = json.loads(unescape(quoted))
    assert (slider["name"], slider["stops"]) == ("γ", ["1 (collapsed)"])
    [frame] = slider["panels"][0]["frames"]
    dots = frame["dots"]
    assert [name for name, *_ in frame["names"]] == ["<b", "'"]
    np.testing.assert_allclose(sorted(dots["x"]), sorted(small["test_features"][:, 0]), atol=1e-6)


def test_sliders_side_by_side_never_show_different_settings_at_one_stop():
    near = [made_up().described(gamma=gamma) for gamma in (1, 2)]
    far = [made_up().described(gamma=gamma) for gamma in (1, 2)]
    far[1]["test_features"][:] *= 100
    slider = plots.sliders.setting_slider({"near": near, "far": far}, "gamma")
    assert (slider["stops"], slider["start"]) == (["1", "2"], 1)
    reach = {p["title"]: max(p["frames"][1]["dots"]["x"]) for p in slider["panels"]}
    assert reach["far"] == pytest.approx(100 * reach["near"], rel=0.02)
    for other in (far[::-1], far[:1], []):
        with pytest.raises(InputError, match="same values of gamma"):
            plots.sliders.setting_slider({"near": near, "far": other}, "gamma")


def test_a_gif_has_a_frame_for_each_snapshot(tmp_path):
    plots.replay.save_gif(made_up(classes=["cat", "dog"]), tmp_path / "new" / "mine.gif")
    with Image.open(tmp_path / "new" / "mine.gif") as gif:
        assert (gif.format, gif.n_frames, gif.info["loop"]) == ("GIF", 3, 0)


def test_what_cannot_be_replayed_is_refused(tmp_path):
    plain, other = made_up(), made_up()
    del plain.arrays["replay/features"]
    other["replay/images"][0] = 1
    for runs, name, cause in [
        (plain, "a.gif", "replay=True"),
        (made_up(status="diverged"), "a.gif", "diverge"),
        ([other, made_up()], "a.gif", "same test images"),
        (other, "notes.txt", "ends in .gif"),
    ]:
        with pytest.raises(InputError, match=cause):
            plots.replay.save_gif(runs, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_images_of_no_class_are_grey_and_explained():
    run = made_up(classes="012")
    run["replay/labels"][:2] = -100
    slider = plots.sliders.replay_slider([run])
    grey = plots.style.NO_CLASS
    looks = slider["panels"][0]["shared"]
    assert [looks["colours"][label] for label in looks["labels"][:3]] == [grey, grey, "#2ca02c"]
    assert slider["key"] == [("unknown", grey, "●")]
    assert slider["images"]["words"][:3] == ["unknown", "unknown", "2"]


def test_in_adaptation_an_unknown_image_says_what_it_really_is():
    run = made_up(classes="01")
    run["replay/labels"][-1] = 2
    more = {"replay/is_source": np.arange(8) < 2, "replay/true_classes": list("01010107")}
    run.arrays.update(as_arrays(more))
    slider = plots.sliders.replay_slider([run])
    words = slider["images"]["words"]
    assert (words[0], words[-1]) == ("0 (source)", "unknown, really 7 (target)")
    key = [words for words, _, _ in slider["key"]]
    assert key == ["unknown", "source", "target", "region called unknown"]


@pytest.mark.parametrize(("channels", "size", "side"), [(1, 5, 5), (3, 32, 32), (3, 224, 48)])
def test_images_of_any_size_are_kept_as_thumbnails(channels, size, side):
    run = made_up()
    run.arrays["replay/images"] = np.zeros((12, channels, size, size), np.uint8)
    run["replay/images"][5] = 255
    address = plots.sliders.replay_slider([run])["images"]["sheet"]
    sheet = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("L")
    brightness = np.reshape(sheet, (12, side, side)).mean(axis=(1, 2))
    assert list(np.flatnonzero(brightness > 200)) == [5]


def test_feature_vectors_of_new_classes_play_with_no_images_centres_or_regions():
    run = made_up()
    del run.arrays["replay/images"]
    run.arrays["classes"] = np.array(["Ann", "Bob", "Cyd", "only in training"])
    training = {"replay/centers": np.ones((3, 9, 2)), "replay/regions": np.full((3, 4, 4), 8)}
    run.arrays.update(as_arrays(training | {"pair_auroc": 90.0}))
    slider = plots.sliders.replay_slider([run, run])
    frame = slider["panels"][0]["frames"][0]
    assert [name for name, _, _ in slider["key"]] == ["Ann", "Bob", "Cyd"]
    assert "sheet" not in slider["images"]
    assert (frame["centers"]["x"], frame.get("regions")) == ([], None)
