"""The chapter on unknown images: its data, loss and measure, and its conclusions."""

import math
import re
from functools import cache

import numpy as np
import pytest
import solutions
import torch
from prose import says
from sklearn.metrics import roc_auc_score

from lossbook import evidence, mnist, stats
from lossbook.core import files
from lossbook.evidence import records
from lossbook.stats import where

topic = evidence.topic("unknowns")
solution = solutions.solution
table = cache(records.table)


def pictures(images):
    return {image.tobytes() for image in np.asarray(images)}


def test_training_sees_no_unknown_and_tuning_no_test_image():
    train, test = topic.digits(3)
    known = topic.known_digits(3).tolist()
    assert train[:][1].unique().tolist() == known
    true = mnist.data.load("mnist").test.labels.tolist()
    assert test[:][1].tolist() == [digit if digit in known else -100 for digit in true]

    tuned_on, scored_on = topic.development(0)
    assert pictures(scored_on[:][0]).isdisjoint(pictures(test[:][0]) | pictures(tuned_on[:][0]))
    sets = [topic.digits(seed)[0] for seed in topic.SEEDS]
    sets += [topic.development(seed)[0] for seed in topic.TUNING_SEEDS]
    assert len({tuple(each[:][1].unique().tolist()) for each in sets}) == 12


def test_the_background_replaces_digits_and_leaves_the_test_set():
    (plain, test), (mixed, same_test) = topic.digits(1), topic.digits_and_drawings(1)
    images, labels = mixed[:]
    assert len(mixed) == len(plain) == 18_000
    assert torch.equal(images[labels == -100], topic.drawings())
    assert len(pictures(topic.drawings())) > 2990
    assert all(map(torch.equal, test[:], same_test[:]))


def test_objectosphere_by_hand():
    loss = topic.Objectosphere(xi=10, lam=0.1)
    loss.build(classes=2, width=2)
    loss.start_from(torch.eye(2))
    x = torch.tensor([[3.0, 4.0], [3.0, 4.0], [0.0, 20.0], [0.0, 0.0]], requires_grad=True)
    y = torch.tensor([1, -100, 1, -100])
    each = [loss(x[[row]], y[[row]]).item() for row in range(4)]
    assert each == pytest.approx([2.8133, 3.3133, 0, math.log(2)], abs=1e-4)
    assert loss(x, y).item() == pytest.approx(np.mean(each))
    loss(x, y).backward()
    assert x.grad[3].tolist() == [0, 0]


def test_the_measure_agrees_with_scikit_learn_and_with_the_package():
    config = mnist.Config(dataset=topic.digits, images=512, epochs=2, measures=[topic.rejection])
    [run] = mnist.train_all([config])
    known, far = run["test_features"][run["test_labels"] >= 0], run.embed(topic.letters())
    x, is_far = np.vstack([known, far]), np.r_[np.zeros(len(known)), np.ones(len(far))]
    distance = np.linalg.norm(x[:, None] - run["class_means"], axis=2).min(axis=1)
    top = run.objective.scores(torch.from_numpy(x)).detach().double().softmax(dim=1).amax(dim=1)
    assert run["far_distance"] == pytest.approx(100 * roc_auc_score(is_far, distance), abs=0.01)
    assert run["far_probability"] == pytest.approx(100 * roc_auc_score(is_far, -top), abs=0.01)
    assert run["far_length"] == pytest.approx(np.hypot(*far.T).mean() / np.hypot(*known.T).mean())
    assert run["near_probability"] == pytest.approx(run["auroc"], abs=0.01)
    assert run["near_distance"] == pytest.approx(run["nearest_center_auroc"], abs=0.01)


def test_the_package_knows_nothing_of_the_chapter():
    for path in files.PACKAGE.rglob("*.py"):
        assert not re.search("objectosphere|notmnist", path.read_text("utf-8").lower()), path


def test_every_loss_is_tuned_alike_and_keeps_its_best_trial():
    says("unknowns", "Every loss gets four trials of its settings at each width")
    trials = table("unknowns_tuning")
    assert set(trials.groupby(["loss", "width", "seed"]).size()) == {4}
    assert set(trials.dataset) == {"development", "development_and_drawings"}
    assert topic.best_trials() == {k: v for k, v in topic.TUNED.items() if k[0] != "entropic"}


def test_the_study_is_as_the_page_describes():
    says("unknowns", "The study then has ten seeds")
    says("unknowns", "Each run is one epoch of 18,000 images")
    runs = table("unknowns")
    assert runs.groupby(["loss", "width"]).seed.nunique().tolist() == [10] * 12
    assert set(zip(runs.epochs, runs.images, runs.status, strict=True)) == {(1, 18_000, "ok")}
    assert not records.problem("unknowns")


@cache
def means():
    return table("unknowns").groupby(["width", "loss"]).mean(numeric_only=True)


scored, all_gains = cache(topic.scored), cache(topic.gains)
NEAR, FAR = "Near unknowns", "Far unknowns"
COMPACT = ["center", "triplet", "cosface"]


def gains(width, kind):
    return all_gains()[f"{kind}, width {width}"]


def ahead(width, kind, losses):
    found = gains(width, kind)
    return [loss for loss in losses if found[loss].mean > found[loss].half]


def test_compact_features_are_not_enough():
    says("unknowns", "all have a lower spread than softmax, at both widths")
    for width in topic.WIDTHS:
        for loss in COMPACT:
            mean, half = topic.against_softmax(scored(), loss, width, "within_between").difference
            assert mean + half < 0

    says("unknowns", "only center loss clearly beats softmax, and only on letters")
    assert ahead(32, FAR, COMPACT) == ["center"]
    assert not ahead(2, FAR, COMPACT)
    says("unknowns", "never saw, none of the four is clearly better than softmax")
    assert not any(ahead(width, NEAR, [*COMPACT, "objectosphere"]) for width in topic.WIDTHS)


def test_the_losses_on_the_circle_reject_worst():
    says("unknowns", "in the plane, the two most compact losses reject worst")
    plane = means().loc[2]
    assert set(plane.within_between.nsmallest(2).index) == {"triplet", "cosface"}
    for kind in ("near", "far"):
        best = plane[[f"{kind}_probability", f"{kind}_distance"]].max(axis=1)
        assert set(best.nsmallest(2).index) == {"triplet", "cosface"}

    says("unknowns", "In the plane, triplet loss and CosFace are far behind softmax")
    says("unknowns", "they recover most of that gap, but do not get ahead")
    for kind in (NEAR, FAR):
        for loss in ("triplet", "cosface"):
            narrow, wide = gains(2, kind)[loss], gains(32, kind)[loss]
            assert narrow.mean + narrow.half < -3
            assert narrow.mean / 2 < wide.mean < 0


def test_objectosphere_gains_on_letters_and_mostly_from_the_background():
    says("unknowns", "does give unknown images shorter features, and it rejects letters better")
    verdicts = [claim.verdict() for claim in topic.claims() if "Objectosphere" in claim.text]
    assert verdicts == ["inconclusive", "replicated", "replicated", "replicated"]

    says("unknowns", "is less compact than softmax, and rejects letters best at both widths")
    says("unknowns", "The control at λ = 0 has most of Objectosphere's gain on letters")
    for width in topic.WIDTHS:
        spread, far = means().within_between[width], gains(width, FAR)
        assert spread["objectosphere"] > spread["softmax"]
        assert max(far, key=far.get) == "objectosphere"
        assert far["entropic"].mean > 0.75 * far["objectosphere"].mean
    says("unknowns", "In the plane, the control is also just ahead on other digits")
    control = gains(2, NEAR)["entropic"]
    assert 0 < control.mean - control.half < 0.5


def test_unknowns_1(solution):
    data = topic.digits_and_drawings
    [run] = solution.runs(mnist, loss=topic.Objectosphere, dataset=data)
    assert (run.settings["xi"], run.settings["lam"], run.status) == (50, 1e-4, "ok")
    assert np.median(np.linalg.norm(topic.groups(run)["known"], axis=1)) < 40


def test_unknowns_2(solution):
    assert "replicated" in solution.printed()
    gain = solution.numbers()[-2]
    assert gain > gains(32, NEAR)["center"].mean + 1
    softmax = where(table("unknowns"), loss="softmax", width=32)
    assert stats.by_seed(softmax, "near_distance").mean() < softmax.near_probability.mean()
