"""What a run keeps for a replay, and the figures made from it."""

import json
import re
from html import unescape

import numpy as np
import pytest
import torch
from PIL import Image

from lossbook import mnist, plots, show
from lossbook.core import moments
from lossbook.core.errors import InputError
from lossbook.mnist import data, experiment
from lossbook.osda import digits
from lossbook.runs import Run, as_arrays

TINY = mnist.Config(loss="center", images=200, batch_size=25, epochs=1, device="cpu")


@pytest.fixture(scope="module")
def run():
    return mnist.train_all([TINY.replace(replay=True)], cached=False)[0]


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


def assert_same(first, second):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)


@pytest.mark.parametrize("steps", [1, 7, 50, 51, 1406])
def test_the_moments_are_distinct_and_span_the_run(steps):
    chosen = moments.chosen_steps(steps)
    assert chosen == sorted(set(chosen))
    assert (chosen[0], chosen[-1], len(chosen)) == (1, steps, min(steps, 50))


def test_a_replay_changes_no_number_and_no_identity(run):
    [plain] = mnist.train_all([TINY], cached=False)
    assert_same(moments.without_replay(run.arrays), plain.arrays)
    assert run.row() == plain.row()
    assert TINY.replace(replay=True).model_dump() == TINY.model_dump()


def test_nor_for_a_head_that_changes_whenever_it_is_asked():
    class _Restless(mnist.Objective):
        def build(self, classes, width):
            layers = (
                torch.nn.BatchNorm1d(width),
                torch.nn.Dropout(),
                torch.nn.Linear(width, classes),
            )
            self.head = torch.nn.Sequential(*layers)

        def scores(self, features):
            return self.head(features)

        def forward(self, features, labels):
            return torch.nn.functional.cross_entropy(self.scores(features), labels)

    kept, plain = mnist.train_all(TINY.replace(loss=_Restless, replay=r) for r in (True, False))
    assert "replay/regions" in kept.arrays
    assert_same(moments.without_replay(kept.arrays), plain.arrays)


@pytest.mark.parametrize("loss", ["source_only", "bce"])
def test_nor_in_the_game_whose_replay_has_both_domains(loss):
    config = digits.Config(task="M-U", loss=loss, steps=4, device="cpu")
    kept, plain = digits.train_all([config.replace(replay=True), config], cached=False)
    assert_same(moments.without_replay(kept.arrays), plain.arrays)
    assert kept.settings == plain.settings
    last, labels, is_source = (kept[f"replay/{n}"] for n in ["features", "labels", "is_source"])
    np.testing.assert_allclose(last[-1, is_source], plain["source_features"][:100], atol=1e-5)
    np.testing.assert_allclose(last[-1, ~is_source], plain["target_features"][:300], atol=1e-5)
    np.testing.assert_array_equal(labels[~is_source], plain["labels"][:300])
    assert "unknown (target)" in plots.sliders.replay_slider([kept])["sprites"]["names"]


def test_a_run_with_a_replay_serves_both_requests(empty_cache, monkeypatch, run):
    mnist.train_all([TINY])
    assert_same(mnist.train_all([TINY.replace(replay=True)])[0].arrays, run.arrays)
    mnist.train_all([TINY.replace(loss="softmax", replay=True)])
    monkeypatch.delattr(experiment, "run")
    [plain] = mnist.train_all([TINY.replace(lam=0)])
    assert not [name for name in plain.arrays if name.startswith("replay")]


def test_the_last_moment_is_the_finished_run(run):
    np.testing.assert_allclose(run["replay/features"][-1], run["test_features"], atol=1e-5)
    np.testing.assert_array_equal(run["replay/centers"][-1], run.centers)
    np.testing.assert_array_equal(run["replay/images"], data.load("mnist").test.images[:200])
    assert not np.allclose(run["replay/centers"][0], run.centers)


def test_the_regions_are_the_classifiers_and_move(run):
    [film] = plots.scenes.films_of(run)
    last = film.scenes[-1]
    left, right, bottom, top = last.view
    x, y = last.points.T
    rows, columns = 200 * (top - y) / (top - bottom), 200 * (x - left) / (right - left)
    answers = run.objective.scores(torch.from_numpy(last.points)).argmax(dim=1).numpy()
    assert np.mean(last.regions[rows.astype(int), columns.astype(int)] == answers) > 0.95
    assert not np.array_equal(film.scenes[0].regions, last.regions)


@pytest.mark.parametrize("width", [1, 2, 8])
def test_any_width_stays_in_one_plane_and_in_view(width):
    run = made_up(width)
    [film] = plots.scenes.films_of(run)
    plane = plots.plane.Plane(run["test_features"])
    for scene, features in zip(film.scenes, run["replay/features"], strict=True):
        np.testing.assert_allclose(scene.points[:, 0], plane.place(features)[:, 0])
        limits = np.sort(scene.view.reshape(2, 2))
        assert ((limits[:, 0] < scene.points) & (scene.points < limits[:, 1])).all()
    assert [axes.get_title() for axes in plots.replay.stills(run).axes][::2] == ["step 1", "step 3"]


def test_runs_of_different_lengths_play_together_and_failures_are_named():
    runs = [made_up(), made_up(status="collapsed", steps=(1, 9)), made_up(status="diverged")]
    slider = plots.sliders.replay_slider(runs)
    assert slider["stops"] == ["1", "2, 1", "3, 9"]
    assert [panel["title"] for panel in slider["panels"]] == ["mine", "mine (collapsed)"]
    assert plots.sliders.replay_slider(runs[2:]) is None


def test_the_slider_of_a_setting_keeps_text_small_scales_and_failures():
    small = made_up(classes=["<b", "'"], status="collapsed").described(gamma=1.0)
    small["test_features"][:] *= 1e-4
    slider = plots.sliders.feature_slider([small, made_up(status="diverged")], "gamma")
    [quoted] = re.findall("data-slider='(.*?)'", show.picture_html(b"", "", "", slider))
    assert "<" not in quoted
    slider = json.loads(unescape(quoted))
    assert (slider["name"], slider["stops"]) == ("γ", ["1 (collapsed)"])
    dots, _, names = slider["panels"][0]["frames"][0]["data"]
    assert names["text"] == ["<b>&lt;b</b>", "<b>'</b>"]
    np.testing.assert_allclose(sorted(dots["x"]), sorted(small["test_features"][:, 0]), atol=1e-6)


def test_sliders_side_by_side_never_show_different_settings_at_one_stop():
    near = [made_up().described(gamma=gamma) for gamma in (1, 2)]
    far = [made_up().described(gamma=gamma) for gamma in (1, 2)]
    far[1]["test_features"][:] *= 100
    slider = plots.sliders.side_by_side({"near": near, "far": far}, "gamma")
    assert slider["stops"] == ["1", "2"]
    reach = {p["title"]: max(p["frames"][1]["data"][0]["x"]) for p in slider["panels"]}
    assert reach["far"] == pytest.approx(100 * reach["near"], rel=0.02)
    for other in (far[::-1], far[:1], []):
        with pytest.raises(InputError, match="same values of gamma"):
            plots.sliders.side_by_side({"near": near, "far": other}, "gamma")


def test_a_gif_has_a_frame_for_each_moment(tmp_path):
    plots.replay.save_gif(made_up(classes=["cat", "dog"]), tmp_path / "new" / "mine.gif")
    with Image.open(tmp_path / "new" / "mine.gif") as gif:
        assert (gif.format, gif.n_frames, gif.info["loop"]) == ("GIF", 3, 0)


def test_what_cannot_be_replayed_is_refused(tmp_path, run):
    plain = Run(run.settings, moments.without_replay(run.arrays))
    for runs, name, cause in [
        (plain, "a.gif", "replay=True"),
        (made_up(status="diverged"), "a.gif", "diverge"),
        ([run, made_up()], "a.gif", "same test images"),
        (run, "notes.txt", "ends in .gif"),
    ]:
        with pytest.raises(InputError, match=cause):
            plots.replay.save_gif(runs, tmp_path / name)
    assert not list(tmp_path.iterdir())
