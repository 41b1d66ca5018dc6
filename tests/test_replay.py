"""What a run keeps for a replay."""

import numpy as np
import pytest
import torch

from lossbook import mnist, plots
from lossbook.core import replay
from lossbook.mnist import data, train
from lossbook.osda import digits

TINY = mnist.Config(loss="center", images=200, batch_size=25, epochs=1, device="cpu")


@pytest.fixture(scope="module")
def run():
    return mnist.train_all([TINY.replace(replay=True)], cached=False)[0]


def assert_same(first, second):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)


@pytest.mark.parametrize("steps", [1, 7, 50, 51, 1406])
def test_the_snapshots_are_distinct_and_span_the_run(steps):
    chosen = replay.chosen_steps(steps)
    assert chosen == sorted(set(chosen))
    assert (chosen[0], chosen[-1], len(chosen)) == (1, steps, min(steps, 50))


def test_a_replay_changes_no_number_and_no_identity(run):
    [plain] = mnist.train_all([TINY], cached=False)
    assert_same(replay.removed(run.arrays), plain.arrays)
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
    assert_same(replay.removed(kept.arrays), plain.arrays)


@pytest.mark.parametrize("loss", ["source_only", "bce"])
def test_nor_on_digits_whose_replay_has_both_domains(loss, monkeypatch):
    config = digits.Config(task="M-U", loss=loss, steps=4, device="cpu")
    kept, plain = digits.train_all([config.replace(replay=True), config], cached=False)
    assert_same(replay.removed(kept.arrays), plain.arrays)
    assert kept.settings == plain.settings
    last, labels, is_source = (kept[f"replay/{n}"] for n in ["features", "labels", "is_source"])
    np.testing.assert_allclose(last[-1, is_source], plain["source_features"][:100], atol=1e-5)
    np.testing.assert_allclose(last[-1, ~is_source], plain["target_features"][:300], atol=1e-5)
    np.testing.assert_array_equal(labels[~is_source], plain["labels"][:300])
    monkeypatch.setenv("LOSSBOOK_SITE", "1")
    assert "unknown, really 7 (target)" in plots.sliders.replay_slider([kept])["images"]["words"]


def test_a_run_with_a_replay_serves_both_requests(empty_cache, monkeypatch, run):
    mnist.train_all([TINY])
    assert_same(mnist.train_all([TINY.replace(replay=True)])[0].arrays, run.arrays)
    mnist.train_all([TINY.replace(lam=0, replay=True)])
    monkeypatch.delattr(train, "train")
    [plain] = mnist.train_all([TINY.replace(lam=0)])
    assert not [name for name in plain.arrays if name.startswith("replay")]


def test_the_last_snapshot_is_the_finished_run(run):
    np.testing.assert_allclose(run["replay/features"][-1], run["test_features"], atol=1e-5)
    np.testing.assert_array_equal(run["replay/centers"][-1], run.centers)
    np.testing.assert_array_equal(run["replay/images"], data.load("mnist").test.images[:200])
    assert not np.allclose(run["replay/centers"][0], run.centers)


def test_the_regions_are_the_classifiers_and_move(run):
    [played] = plots.replay.replays_of(run)
    last = played.frames[-1]
    left, right, bottom, top = last.view
    x, y = last.points.T
    rows, columns = 200 * (top - y) / (top - bottom), 200 * (x - left) / (right - left)
    answers = run.objective.scores(torch.from_numpy(last.points)).argmax(dim=1).numpy()
    assert np.mean(last.regions[rows.astype(int), columns.astype(int)] == answers) > 0.95
    assert not np.array_equal(played.frames[0].regions, last.regions)
