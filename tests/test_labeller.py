"""The labeller, on the shipped features of Office-31."""

import gzip
import json
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from lossbook import osda
from lossbook.core.errors import InputError
from lossbook.evidence import records
from lossbook.osda import data, labeller, office31, train
from lossbook.osda.data import Mix
from lossbook.osda.labeller import Variant
from lossbook.runs import table

RECIPE = osda.Config(loss="recipe", backbone="dinov2", device="cpu")
SMALL_TASKS = [task for task in office31.TASKS if not task.endswith("A")]


def parts(config):
    """The source, its labels, the target and its labels."""
    problem, labels = train.problem(config)
    matrix = data.load(config.backbone).features
    return matrix[problem.source], problem.source_labels, matrix[problem.target], labels


@pytest.mark.parametrize(
    ("mix", "known", "unknown", "classes"),
    [
        ("nothing unknown", 60, 0, 2),
        ("5% unknown", 60, 3, 3),
        ("half unknown", 48, 48, 3),
        ("95% unknown", 3, 48, None),
        ("nothing known", 0, 48, 1),
        ("five and five", 5, 5, None),
    ],
)
def test_a_mix_holds_what_its_name_says(mix, known, unknown, classes):
    config = RECIPE.replace(known=["mouse", "projector"], unknown=["bike", "mug"], mix=mix)
    labels = train.problem(config)[1]
    assert (sum(labels < 2), sum(labels == 2)) == (known, unknown)
    assert classes in (None, len(set(labels)))


def test_one_known_class_is_all_of_one_class():
    config = RECIPE.replace(known=["mouse", "projector"], unknown=["mug"], mix="one known class")
    assert train.problem(config)[1].tolist() in ([0] * 30, [1] * 30)


def test_random_classes_depend_on_the_seed_and_the_task_but_not_the_method():
    config = RECIPE.replace(random_known=5)
    known, unknown = config.classes
    assert len(known) == 5
    assert sorted(known + unknown) == list(office31.CLASSES)
    assert config.replace(loss="bce", mix="5% unknown").classes == config.classes
    assert config.replace(seed=1).classes != config.classes != config.replace(task="W-D").classes
    with pytest.raises(InputError, match="not both"):
        config.replace(known=["mug", "pen"], unknown=[])
    with pytest.raises(InputError, match="more than the 31 classes"):
        config.replace(random_known=32)


@pytest.mark.parametrize("mix", get_args(Mix))
def test_it_labels_well_at_every_mix(mix):
    configs = [
        RECIPE.replace(mix=mix, random_known=count, task=task, seed=100)
        for count in (2, 5, 10)
        for task in SMALL_TASKS
    ]
    means = table(osda.train_all(configs))[["os_star", "unk"]].mean().dropna()
    assert means.min() > 80


def test_two_known_classes_and_nothing_unknown_are_hardly_ever_rejected():
    [run] = osda.train_all([RECIPE.replace(known=["monitor", "paper_notebook"], unknown=[])])
    assert run["false_rejections"] < 10


def test_a_few_unknown_images_are_not_averaged_into_the_known_ones():
    known = ["calculator", "keyboard", "mug"]
    config = RECIPE.replace(known=known, unknown=["scissors", "bike", "pen"], mix="5% unknown")
    [run] = osda.train_all([config])
    assert run["unk"] == 100
    assert run["os_star"] > 95


def test_a_lone_image_can_be_known_or_unknown_and_its_model_serves_later_ones():
    source, labels, target, truth = parts(RECIPE.replace(split="caltech"))
    for label in (0, 10):
        lone = target[truth == label][:1]
        rule = labeller.fit(source, labels, lone)
        assert rule.decide(lone)[0].item() == label
        right = rule.decide(target)[0].numpy() == truth
        assert min(right[truth < 10].mean(), right[truth == 10].mean()) > 0.75


@pytest.mark.parametrize("backbone", ["dinov2", "vgg16"])
def test_one_source_image_a_class_will_do(backbone):
    config = RECIPE.replace(backbone=backbone, task="W-D", random_known=5, mix="half unknown")
    source, labels, target, truth = parts(config)
    first = np.unique(labels, return_index=True)[1]
    found = labeller.fit(source[first], labels[first], target).decide(target)[0]
    assert osda.scores.open_set_scores(truth, found.numpy(), 5)["hos"] > 60


@pytest.mark.parametrize("value", [0.0, 1.0])
def test_images_that_are_all_alike_give_finite_scores(value):
    same = torch.full((4, 3), value)
    _, p_unknown = labeller.fit(same, torch.tensor([0, 0, 1, 1]), same).decide(same)
    assert p_unknown.isfinite().all()


def test_without_the_common_part_the_classes_are_at_right_angles():
    means = F.normalize(torch.rand(5, 20, generator=torch.Generator().manual_seed(0)))
    rest = means - labeller.common_part(means)
    products = rest @ rest.T
    assert (products.sum() - products.trace()).item() == pytest.approx(0, abs=1e-5)


def test_only_close_neighbours_count():
    images = torch.tensor([[1, 0, 0], [0.8, 0.6, 0], [0.3, 0, 0.954]])
    found = labeller.neighbourhood(images, images)
    assert_close(found[0], (2 * images[0] + images[1]) / 3)
    assert_close(found[2], images[2])


def unrevised(monkeypatch, *images):
    with monkeypatch.context() as patch:
        patch.setattr(labeller, "revise", lambda rule, *_: rule)
        return labeller.fit(*images)


def test_revising_wins_back_known_images_of_a_large_mixed_target(monkeypatch):
    config = RECIPE.replace(task="W-A", **office31.development_split(100))
    *images, truth = parts(config)
    before, after = (
        osda.scores.open_set_scores(truth, rule.decide(images[2])[0].numpy(), len(config.known))
        for rule in (unrevised(monkeypatch, *images), labeller.fit(*images))
    )
    assert after["os_star"] > before["os_star"] + 4
    assert after["hos"] > before["hos"] + 2


def test_revising_rejects_more_of_a_target_with_nothing_known(monkeypatch):
    gained = 0
    for task in SMALL_TASKS:
        *images, _ = parts(RECIPE.replace(task=task, random_known=5, mix="nothing known", seed=100))
        before, after = unrevised(monkeypatch, *images), labeller.fit(*images)
        gained += sum(after.decide(images[2])[0] == 5) - sum(before.decide(images[2])[0] == 5)
    assert gained > 10


def test_the_order_of_the_target_does_not_matter():
    source, labels, target, _ = parts(RECIPE.replace(random_known=10, mix="half unknown"))
    forwards, backwards = (labeller.fit(source, labels, x) for x in (target, target.flip(0)))
    margins = [rule.margins(rule.project(target)) for rule in (forwards, backwards)]
    assert_close(*margins, atol=1e-3, rtol=0)


def test_a_very_large_target_is_fitted_on_a_sample_whatever_its_order(monkeypatch):
    source, labels, target, truth = parts(RECIPE.replace(random_known=10, mix="half unknown"))
    whole = labeller.fit(source, labels, target)
    monkeypatch.setattr(labeller, "MOST_FITTED", len(target))
    assert torch.equal(labeller.fit(source, labels, target).thresholds, whole.thresholds)
    monkeypatch.setattr(labeller, "MOST_FITTED", 200)
    forwards, backwards = (labeller.fit(source, labels, x) for x in (target, target.flip(0)))
    assert len(forwards.memory) == 200 < len(target) / 2
    assert_close(forwards.thresholds, backwards.thresholds)
    assert (forwards.decide(target)[0] == whole.decide(target)[0]).float().mean() > 0.9


def test_every_step_changes_the_result():
    config = RECIPE.replace(random_known=3, mix="half unknown")
    runs = osda.train_all(config.replace(variant=variant) for variant in get_args(Variant))
    assert len({run["unknown_score"].tobytes() for run in runs}) == len(runs)


def test_a_released_record_of_an_earlier_recipe_opens_as_a_table(monkeypatch):
    file = Path(__file__).with_name("released") / "recipe_ablation.jsonl.gz"
    monkeypatch.setattr(records, "path", lambda study: file)
    stored = [json.loads(line) for line in gzip.decompress(file.read_bytes()).splitlines()]
    found = records.table("recipe_ablation")
    assert found.hos.tolist() == [record["measures"]["hos"] for record in stored]
    assert "triplet_loss" in found.variant.tolist()
