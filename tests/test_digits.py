import numpy as np
import pytest
import torch

from lossbook import evidence
from lossbook.core.errors import InputError
from lossbook.evidence import records
from lossbook.losses import bce
from lossbook.osda import digits
from lossbook.runs import Run

topic = evidence.topic("digits")
TINY = digits.Config(task="M-U", steps=3, device="cpu")


@pytest.fixture(scope="module")
def pair():
    """A short run without adaptation, and one with."""
    baseline = TINY.replace(loss="source_only", width=100, steps=100)
    return digits.train_all([baseline, TINY.replace(steps=150)], cached=False)


def trained(config, problem):
    """The network after training. It holds the last step's gradients."""
    rng = torch.Generator().manual_seed(0)
    net = digits.Networks(config.width, problem.known, rng)
    digits.fit(net, problem, config, rng, lambda steps: None)
    return net


def test_the_source_holds_the_known_digits_and_the_target_all_ten():
    problem, labels = digits.problem("U-M", (7, 2))
    usps, usps_digits = digits.domain("U")
    mnist, mnist_digits = digits.domain("M")
    assert usps.shape == (7291, 1, 20, 20)
    assert mnist.shape == (20_000, 1, 20, 20)
    assert torch.equal(problem.source[problem.source_labels == 0], usps[usps_digits == 7])
    assert problem.source_labels.bincount().tolist() == [645, 731]
    assert torch.equal(problem.target, mnist)
    assert np.array_equal(labels, np.select([mnist_digits == 7, mnist_digits == 2], [0, 1], 2))


@pytest.mark.parametrize(
    "bad", [{"task": "A-W"}, {"known": [3]}, {"known": range(10)}, {"known": [1, 10]},
            {"known": [1, 1, 2]}, {"loss": "recipe"}]
)  # fmt: skip
def test_a_bad_setting_is_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        digits.Config(**bad)


def test_the_classifier_lowers_the_boundary_loss_and_the_generator_raises_it(monkeypatch):
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda self: None)
    problem, _ = digits.problem("M-U", TINY.known)
    config = TINY.replace(steps=4, t=0.3)
    adapted, without = (trained(config.replace(lambda1=w), problem) for w in (2, 0))

    rng = torch.Generator().manual_seed(0)
    plain = digits.Networks(config.width, problem.known, rng)
    for _ in range(4):
        _, _, target = digits.draw_batch(problem, rng)
    p = plain.C(plain.G(target)).softmax(dim=1)[:, -1]
    torch.nn.functional.binary_cross_entropy(p, torch.full_like(p, 0.3)).backward()

    for name, factor in [("C.weight", 2), ("G.0.weight", -2 * 3 / 4)]:
        added = adapted.get_parameter(name).grad - without.get_parameter(name).grad
        expected = factor * plain.get_parameter(name).grad
        torch.testing.assert_close(added, expected, atol=1e-5, rtol=1e-3)


def test_source_only_learns_nothing_from_the_target():
    problem, _ = digits.problem("M-U", TINY.known)
    other = problem._replace(target=1 - problem.target)
    first, second = (trained(TINY.replace(loss="source_only"), p) for p in (problem, other))
    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=0, rtol=0)


def test_a_run_depends_on_its_seed_and_not_on_its_company(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    [alone] = digits.train_all([TINY], cached=False)
    other, same = digits.train_all([TINY.replace(seed=1), TINY], cached=False)
    assert np.array_equal(alone["target_features"], same["target_features"])
    assert not np.allclose(alone["target_features"], other["target_features"])


def test_the_cache_serves_our_losses_and_never_a_users(empty_cache):
    def doubled(z, t):
        return 2 * bce(z, t)

    ours, own = digits.train_all([TINY.replace(lambda1=2), TINY.replace(loss=doubled)])
    assert own.name == "doubled"
    assert np.allclose(ours["target_features"], own["target_features"], atol=1e-4)
    assert len(list(empty_cache.rglob("*.npz"))) == 1
    again, changed = digits.train_all([TINY.replace(lambda1=2), TINY.replace(known=[5, 6])])
    assert again.row() == ours.row()
    assert changed.classes == ["5", "6"]
    assert len(changed["recalls"]) == 3


def test_short_runs_learn_and_their_recalls_add_up(pair):
    for run in pair:
        assert run.status == "ok"
        assert run["os"] > 60
        assert run["recalls"].mean() == pytest.approx(run["os"])
        assert run["recalls"][-1] == pytest.approx(run["unk"])


def test_the_drawn_regions_are_the_runs_own_decisions(pair):
    for run in pair:
        answers = digits.classify(run, run["target_features"])
        assert np.mean(answers == run["predictions"][-1, : len(answers)]) > 0.999


def test_the_picture_shows_each_domain_over_regions_only_in_the_plane(pair):
    others = digits.train_all([TINY.replace(width=1), TINY.replace(width=3)], cached=False)
    figure = topic.source_and_target([pair[1], *others])
    assert [len(axes.images) for axes in figure.axes] == [1, 1, 0, 0, 0, 0]
    source_crosses, target_crosses = (axes.collections[0].get_offsets() for axes in figure.axes[:2])
    unknown = pair[1]["labels"][:2000] == 5
    assert len(source_crosses) == 0
    assert np.array_equal(target_crosses, pair[1]["target_features"][unknown])


def test_a_replay_knows_which_digit_an_unknown_image_is():
    [run] = digits.train_all([TINY.replace(known=[7, 2], width=3, replay=True)], cached=False)
    true, is_source = run["replay/true_classes"], run["replay/is_source"]
    assert true[~is_source].tolist() == list(map(str, digits.domain("U")[1][:300]))
    assert np.array_equal(run["replay/labels"], np.select([true == "7", true == "2"], [0, 1], 2))


def test_the_fingerprint_notices_training_without_reversal(monkeypatch):
    before = digits.fingerprint(TINY).smooth
    monkeypatch.setattr(digits, "reverse_gradient", lambda x, coefficient: x)
    assert digits.fingerprint(TINY).smooth != pytest.approx(before, rel=0.01)


def test_lost_digits_are_known_ones_and_failed_runs_count(monkeypatch):
    def run(seed, status, recalls):
        settings = {"loss": "bce", "lambda1": 1, "task": "U-M", "seed": seed}
        found = {"status": status, "os": np.mean(recalls), "recalls": recalls}
        return Run(settings, {name: np.array(value) for name, value in found.items()})

    runs = [run(0, "ok", [90, 49, 10]), run(1, "ok", [90, 50, 0]), run(2, "collapsed", [0, 0, 100])]
    monkeypatch.setattr(records, "load", lambda study: runs)
    assert topic.worst_runs("digits_plane").loc["BCE", "Lost digits"] == "3 of 6"
