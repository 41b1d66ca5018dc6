import math
from collections import Counter

import numpy as np
import pytest
import torch

from lossbook import evidence, mnist
from lossbook.core.errors import InputError
from lossbook.evidence import records
from lossbook.mnist import batches, measures, train, unseen

TOPIC = evidence.topic("unseen")
LOSSES = TOPIC.LOSSES
BRIEF = unseen.Config(steps=3, device="cpu")


@pytest.fixture
def miniature(monkeypatch, empty_cache):
    """A tenth of the characters, for tests of the plumbing."""
    whole = unseen.omniglot
    monkeypatch.setattr(unseen, "omniglot", lambda size, holdout: whole(size, holdout, 10))


def test_no_alphabet_or_drawing_is_both_trained_on_and_scored():
    assert set(unseen.alphabets("train")) == {
        "Balinese",
        "Early_Aramaic",
        "Greek",
        "Korean",
        "Latin",
    }
    tuning = {"Japanese_(katakana)": 47, "Sanskrit": 42, "Tagalog": 17}
    assert Counter(unseen.alphabets("tuning")) == tuning
    parts = [np.concatenate(unseen.drawings(part)) for part in ("train", "tuning", "runs")]
    assert [len(part) for part in parts] == [2720, 2120, 800]
    distinct = [{np.packbits(drawing).tobytes() for drawing in part} for part in parts]
    assert len(set.union(*distinct)) == sum(map(len, distinct))


def test_the_runs_pair_each_test_image_with_its_own_example():
    dataset = BRIEF.load()
    tables = measures.distances(dataset.test.images.flatten(1).numpy(), dataset.tasks, "euclidean")
    assert measures.one_shot_error(tables) == pytest.approx(32, abs=1)  # Guessing gets 95.


def test_a_tuning_task_is_one_alphabet_by_two_drawers():
    alphabet_of = unseen.alphabets("tuning")
    for examples, tests in unseen.tuning_tasks(alphabet_of):
        characters, [example], [test] = examples // 20, set(examples % 20), set(tests % 20)
        assert (tests // 20 == characters).all()
        [alphabet] = set(alphabet_of[characters])
        assert len(set(characters)) == len(characters) == (17 if alphabet == "Tagalog" else 20)
        assert example != test


def test_framing_forgets_where_a_drawing_lies_and_how_large_it_is():
    ink = torch.zeros(3, 105, 105)
    ink[0, 10:40, 10:20] = ink[1, 60:90, 50:60] = ink[2, 20:80, 70:90] = 1
    first, moved, doubled = unseen.framed(ink)
    for other in (moved, doubled):  # Edges may differ by half a pixel of the drawing.
        assert (first - other).abs().sum() < 0.2 * first.sum()
    assert first.max() == pytest.approx(255)
    assert first[0].sum(dim=0).count_nonzero() < first[0].sum(dim=1).count_nonzero()  # Still tall.


def test_a_batch_has_four_different_drawings_of_each_of_its_classes():
    labels = torch.arange(50).repeat_interleave(20)
    rows = next(batches.balanced(labels, torch.Generator().manual_seed(0)))
    assert len(rows.unique()) == 128
    assert set(Counter(labels[rows].tolist()).values()) == {4}


def test_few_or_small_classes_still_fill_a_batch():
    labels = torch.tensor([0] + [1] * 3 + [2] * 100 + [-100] * 50)
    rows = next(batches.balanced(labels, torch.Generator().manual_seed(0)))
    assert Counter(labels[rows].tolist()) == dict.fromkeys([0, 1, 2, -100], 32)


def test_a_character_turns_into_eight_different_classes():
    classes = unseen.turned(torch.arange(4).reshape(1, 1, 1, 2, 2))
    assert len(classes.unique(dim=0)) == len(classes) == 8


def test_measures_by_hand():
    # Examples at 0, 10 and 20. The third test image, at 13, is nearest to the second example.
    features = np.array([0.0, 10, 20, 1, 9, 13])[:, None]
    tables = measures.distances(features, [measures.Task([0, 1, 2], [3, 4, 5])], "euclidean")
    assert tables[0].tolist() == [[1, 9, 19], [9, 1, 11], [13, 3, 7]]
    assert measures.one_shot_error(tables) == pytest.approx(100 / 3)
    assert measures.auroc(*measures.task_pairs(tables)) == pytest.approx(100 * 17 / 18)  # 7 > 3.


def test_features_that_tell_nothing_score_as_chance():
    assert measures.one_shot_error([np.zeros((20, 20))]) == 95
    found = measures.verification(*measures.task_pairs([np.zeros((20, 20))]))
    assert found["pair_auroc"] == found["eer"] == 50
    assert found["tar_at_far"] == 0


def test_brief_training_matches_most_unseen_characters(empty_cache):
    [run] = unseen.train_all([BRIEF.replace(loss="center", steps=100)])
    assert run.status == "ok"
    assert run["one_shot_error"] < 25  # The pixels themselves get 32.
    assert run["tuning_error"] < 30
    assert run["pair_auroc"] > 90
    assert run["task_distances"].shape == (20, 20, 20)
    assert run["pair_auroc"] > run["raw_pair_auroc"] > 80
    np.testing.assert_allclose(run.embed(run.data.test.images), run["test_features"], atol=0.05)


def test_holdout_never_touches_the_runs(miniature, monkeypatch):
    drawings = unseen.drawings
    monkeypatch.setattr(unseen, "drawings", lambda part: None if part == "runs" else drawings(part))
    [run] = unseen.train_all([BRIEF.replace(holdout=True, size=24)])
    assert math.isnan(run["one_shot_error"])
    assert run["tuning_error"] > 0


def test_every_loss_gets_the_same_first_weights_and_batches():
    starts = [train.start(BRIEF.replace(loss=loss), BRIEF.load()) for loss in LOSSES]
    for network, _, generator in starts[1:]:
        assert torch.equal(network.network.last[0].weight, starts[0][0].network.last[0].weight)
        assert torch.equal(generator.get_state(), starts[0][2].get_state())


def test_the_cache_serves_the_same_settings_and_no_others(miniature, monkeypatch):
    [first] = unseen.train_all([BRIEF])
    monkeypatch.setattr(train, "measure", lambda *_: None)
    others = [BRIEF.replace(seed=1), BRIEF.replace(width=8), BRIEF.replace(holdout=True)]
    again, *rest = unseen.train_all([BRIEF.replace(lr=0.007), *others])
    assert again.row() == first.row()
    assert [run.status for run in rest] == ["diverged"] * 3
    assert unseen.train_all([BRIEF], cached=False)[0].status == "diverged"


def test_a_users_loss_runs_and_its_failure_is_named(miniature, empty_cache):
    class _Times(mnist.Objective):
        factor: float = 1.0

        def forward(self, features, labels):
            return (self.factor * features).exp().mean()

    sound, huge = unseen.train_all(BRIEF.replace(loss=_Times, factor=f) for f in (0.5, 1e6))
    assert sound.settings["factor"] == 0.5
    assert 0 < sound["one_shot_error"] < 100
    assert huge.status == "diverged"
    assert math.isnan(huge["one_shot_error"])
    assert not list(empty_cache.rglob("*.npz"))


@pytest.mark.parametrize("bad", [{"distance": "manhattan"}, {"steps": 0}, {"epochs": 1}])
def test_a_bad_setting_is_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        unseen.Config(**bad)


def test_tuning_was_equal_and_left_the_runs_alone():
    assert Counter(c.loss for c in TOPIC.STUDIES["unseen_tuning"]()) == dict.fromkeys(LOSSES, 6)
    assert records.table("unseen_tuning").one_shot_error.isna().all()


@pytest.mark.parametrize("loss", LOSSES)
def test_the_defaults_are_the_best_trials(loss):
    best = TOPIC.best_trials().drop(columns="tuning_error").loc[loss].dropna()
    assert best.to_dict().items() <= BRIEF.replace(loss=loss).effective().items()


def test_a_given_setting_beats_the_tuned_one():
    given = {"loss": "cosface", "margin": 0.77, "lr": 0.123, "distance": "cosine"}
    assert given.items() <= unseen.Config(**given).effective().items()
    assert unseen.Config(**given).scale == unseen.Config(loss="cosface").scale


@pytest.mark.parametrize(("name", "value"), [("WOBBLE", 0.06), ("IMAGES_A_BATCH", 64)])
def test_the_fingerprint_notices_other_batches(monkeypatch, name, value):
    before = unseen.fingerprint(BRIEF).smooth
    monkeypatch.setattr(batches, name, value)
    assert unseen.fingerprint(BRIEF).smooth != pytest.approx(before, rel=0.01)
