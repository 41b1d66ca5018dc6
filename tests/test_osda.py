import copy
import itertools
import math
import random

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from lossbook import losses, osda, stats
from lossbook.core.errors import InputError
from lossbook.osda import data, digits, office31, scores, train
from lossbook.runs import table

TINY = osda.Config(backbone="dinov2", steps=10, device="cpu")


def test_scores_golden(golden):
    case = golden["open_set_scores"]
    found = scores.open_set_scores(np.array(case["labels"]), np.array(case["predictions"]), 2)
    for name in ("os", "os_star", "unk", "hos"):
        assert found[name] == pytest.approx(case[name])
    assert found["false_rejections"] == pytest.approx(100 / 6)


def test_with_no_unknown_images_only_false_rejections_are_defined():
    [run] = osda.train_all([TINY.replace(known=["mug", "bike"], unknown=[])])
    assert all(math.isnan(run[name]) for name in ("unk", "hos", "auroc"))
    assert run["false_rejections"] == pytest.approx(100 * np.mean(run["predictions"][-1] == 2))


def test_splits():
    sizes = {name: tuple(map(len, lists)) for name, lists in office31.SPLITS.items()}
    assert sizes == {
        "caltech": (10, 11), "caltech_all": (10, 21), "alphabetical": (10, 11), "twenty": (20, 11),
    }  # fmt: skip
    assert not any(set(known) & set(unknown) for known, unknown in office31.SPLITS.values())
    for task, counts in {"A-D": (824, 342), "D-W": (154, 502), "W-A": (235, 1836)}.items():
        problem, _ = train.problem(TINY.replace(split="alphabetical", task=task))
        assert (len(problem.source), len(problem.target)) == counts


@pytest.mark.parametrize(
    ("backbone", "width"), [("vgg16", 1000), ("resnet50", 2048), ("dinov2", 384)]
)
def test_shipped_features(backbone, width):
    office = data.load(backbone)
    assert office.features.shape == (4110, width)
    assert np.unique(office.domains, return_counts=True)[1].tolist() == [2817, 498, 795]
    assert tuple(np.unique(office.classes)) == office31.CLASSES


@pytest.mark.parametrize("share", [0, 0.1, 0.7])
def test_unknown_share(share):
    _, labels = train.problem(TINY.replace(unknown_share=share))
    assert np.mean(labels == 10) == pytest.approx(share, abs=0.005)


def test_results_from_different_splits_are_never_paired():
    first, second = (table(osda.train_all([TINY.replace(split=s)])) for s in ("caltech", "twenty"))
    with pytest.raises(InputError, match="split"):
        stats.paired(first, second, "os")


def test_c_and_g_get_opposite_adversarial_gradients():
    net = train.Networks(8, 3, [torch.Generator()]).double()
    batch = torch.randn(1, 64, 8, generator=torch.Generator()).double()
    labels = torch.zeros(1, 32, dtype=torch.long)
    weights = [net.first.linear.weight, net.last.weight]

    def gradients(lambda1):
        total = train.objective(net, batch, labels, losses.bce, 0.5, lambda1)
        return torch.autograd.grad(total.sum(), weights)

    plain = losses.bce(losses.unknown_logit(net.C(net.G(batch[:, 32:])))).mean()
    to_g, to_c = torch.autograd.grad(plain, weights)
    (g_on, c_on), (g_off, c_off) = gradients(2), gradients(0)
    assert to_g.abs().max() > 1e-3
    assert_close(g_on - g_off, -2 * to_g)
    assert_close(c_on - c_off, 2 * to_c)


def test_the_stacked_loop_is_saitos_protocol():
    """Ten steps of a plain nn.Sequential, with separate passes and a hook for the reversal."""
    matrix, (problem, _) = data.load("dinov2").features, train.problem(TINY)
    generator = torch.Generator().manual_seed(problem.seed)
    start = train.Networks(384, 10, [generator])
    layers = []
    for stacked in (start.first.linear, start.second.linear, start.last):
        linear = nn.Linear(*reversed(stacked.weight.shape[1:]))
        linear.load_state_dict({"weight": stacked.weight[0], "bias": stacked.bias[0, :, 0]})
        layers += [linear, nn.BatchNorm1d(100), nn.LeakyReLU()]
    net = nn.Sequential(*layers[:7])
    sgd = torch.optim.SGD(net.parameters(), 1e-3, 0.9, weight_decay=5e-4, nesterov=True)
    for source, target, labels in train._draw_batches(problem, generator)[:10]:
        sgd.zero_grad()
        nn.functional.cross_entropy(net(matrix[source]), labels).backward()
        hidden = net[:6](matrix[target])
        hidden.register_hook(torch.neg)
        p = net[6](hidden).softmax(dim=1)[:, -1]
        nn.functional.binary_cross_entropy(p, torch.full_like(p, 0.5)).backward()
        sgd.step()
    expected = net.eval()(matrix[problem.target]).softmax(dim=1)[:, -1].detach()
    np.testing.assert_allclose(osda.train_all([TINY])[0]["unknown_score"], expected, atol=1e-4)


@pytest.mark.parametrize("loss", ["source_only", "bce", "symmetric_kl"])
def test_a_run_does_not_depend_on_its_stack(loss):
    config = TINY.replace(loss=loss, seed=1)
    [alone] = osda.train_all([config], cached=False)
    others = [config.replace(task=task, seed=0) for task in ("A-D", "D-A", "D-W")]
    beside = osda.train_all([*others, config], cached=False)[-1]
    np.testing.assert_allclose(alone["unknown_score"], beside["unknown_score"], atol=1e-5)


def test_the_losses_share_their_start_and_batches():
    bce, kl = osda.train_all(TINY.replace(loss=x, lambda1=0) for x in ("bce", "symmetric_kl"))
    np.testing.assert_array_equal(bce["unknown_score"], kl["unknown_score"])


@pytest.mark.parametrize("loss", ["source_only", "bce", "recipe"])
def test_shuffling_the_target_labels_changes_no_prediction(loss, monkeypatch):
    config = TINY.replace(loss=loss, steps=260)
    [honest] = osda.train_all([config], cached=False)
    office = copy.deepcopy(data.load("dinov2"))
    rows = train.problem(config)[0].target.numpy()
    office.classes[rows] = np.random.default_rng(0).permutation(office.classes[rows])
    monkeypatch.setattr(data, "load", lambda backbone: office)
    [shuffled] = osda.train_all([config], cached=False)
    np.testing.assert_array_equal(honest["predictions"], shuffled["predictions"])
    assert shuffled["os"] < 25 < 50 < honest["os"]


def test_scores_are_taken_at_the_last_step_and_not_the_best():
    output = {"predictions": np.array([[0, 1, 2], [0, 0, 2]]), "unknown_score": np.zeros(3)}
    scored = scores.score(output, np.arange(3), known=2)
    assert scored["os_curve"][0] == 100
    assert scored["os"] == pytest.approx(200 / 3)


def test_source_only_rejects_at_half_the_greatest_entropy():
    logits = torch.tensor([[0.0, 0, -99, -99, 50], [0, -0.1, -99, -99, 50], [0, 0, 0, 0, -50]])
    logits[0, 2] = -5
    assert train.decide(logits, source_only=True)[0].tolist() == [4, 0, 4]


def test_divergence_is_reported():
    [run] = osda.train_all([TINY.replace(lambda1=1e30)])
    assert run.status == "diverged"
    assert math.isnan(run["hos"])


def test_a_custom_boundary_loss(empty_cache):
    [same] = osda.train_custom([TINY], lambda z, t: losses.bce(z, t), "mine")
    [edited] = osda.train_custom([TINY], lambda z, t: 3 * losses.bce(z, t), "mine")
    assert not empty_cache.exists()
    [bce] = osda.train_all([TINY])
    np.testing.assert_array_equal(same["unknown_score"], bce["unknown_score"])
    assert not np.array_equal(same["unknown_score"], edited["unknown_score"])
    with pytest.raises(InputError, match="one loss for each z"):
        osda.train_custom([TINY], lambda z, t: z.mean(), "mine")


def focal(z, t, gamma=2):
    return (z.sigmoid() - t).abs() ** gamma * losses.bce(z, t)


def test_a_boundary_loss_from_outside_goes_the_same_way_as_ours(empty_cache):
    config = TINY.replace(loss=focal)
    runs = osda.train_all([config, config.replace(gamma="0"), config.replace(gamma=0.5)])
    assert not empty_cache.exists()
    rows = table(runs)
    assert rows[["loss", "gamma"]].to_numpy().tolist() == [["focal", g] for g in (2, 0, 0.5)]
    assert len(stats.summary(rows, ["loss"], ["os"])) == 3
    [bce] = osda.train_all([TINY])
    np.testing.assert_allclose(runs[1]["unknown_score"], bce["unknown_score"], atol=1e-6)
    assert not np.allclose(runs[0]["unknown_score"], bce["unknown_score"], atol=1e-3)
    with pytest.raises(InputError, match="'gama'. Did you mean 'gamma'"):
        config.replace(gama=1)


def noisy(z, t):
    noise = torch.rand_like(z) + np.random.rand() + random.random()
    return noise * losses.bce(z - z.mean(), t)


EXPERIMENTS = [(osda, TINY), (digits, digits.Config(task="M-U", steps=2, device="cpu"))]


@pytest.mark.parametrize(("experiment", "config"), EXPERIMENTS)
def test_a_random_loss_is_seeded_and_depends_on_no_other_run(experiment, config):
    config = config.replace(loss=noisy)
    before = torch.get_rng_state()
    [alone] = experiment.train_all([config])
    assert torch.equal(torch.get_rng_state(), before)
    torch.rand(1), np.random.rand(), random.random()
    other, beside = experiment.train_all([config.replace(seed=1), config])
    np.testing.assert_array_equal(alone["unknown_score"], beside["unknown_score"])
    assert not np.allclose(alone["unknown_score"], other["unknown_score"])


def test_a_random_loss_is_seeded_on_your_own_features_too():
    rows = np.random.default_rng(0).normal(size=(40, 5))
    first = osda.train_on(rows, np.arange(20) % 2, None, TINY.replace(loss=noisy))
    torch.rand(1)
    second = osda.train_on(rows, np.arange(20) % 2, None, TINY.replace(loss=noisy))
    np.testing.assert_array_equal(first["unknown_score"], second["unknown_score"])


class Scaled(nn.Module):
    """Its weight comes into play only at the second step."""

    def __init__(self):
        super().__init__()
        self.scale, self.calls = nn.Parameter(torch.tensor(2.0)), 0

    def forward(self, z, t):
        self.calls += 1
        return losses.bce(z, t) * (self.scale if self.calls > 1 else 1)


@pytest.mark.parametrize(("experiment", "config"), EXPERIMENTS)
def test_a_loss_with_weights_that_would_never_move_is_refused(experiment, config):
    outside = Scaled()
    for loss in (Scaled(), lambda z, t: outside(z, t)):
        with pytest.raises(InputError, match="only the generator and the classifier are trained"):
            experiment.train_all([config.replace(loss=loss)])


def test_each_run_gets_a_fresh_copy_of_a_loss_that_is_a_module():
    config = TINY.replace(loss=Scaled().requires_grad_(False))
    first, second = osda.train_all([config, config])
    np.testing.assert_array_equal(first["unknown_score"], second["unknown_score"])


@pytest.mark.parametrize(
    "bad",
    [
        {"loss": "source_only", "t": 1},
        {"loss": "source_only", "lambda1": -5},
        {"loss": "recipe", "steps": 0},
        {"variant": "banana"},
        {"random_known": 5, "split": "banana"},
    ],
)
def test_settings_of_no_effect_are_still_checked(bad):
    with pytest.raises(InputError, match=list(bad)[-1]):
        TINY.replace(**bad)


def rejected(run):
    return 100 * np.mean(run["predictions"][-1] == len(run.classes))


@pytest.mark.parametrize(
    ("experiment", "config"), [*EXPERIMENTS, (osda, TINY.replace(loss="recipe", task="D-W"))]
)
def test_your_own_measure_reaches_the_table_and_the_fingerprint(experiment, config):
    config = config.replace(measures=[rejected])
    [run] = experiment.train_all([config])
    assert table([run]).rejected.item() == rejected(run)
    assert "rejected" in experiment.fingerprint(config).counted


def test_the_fingerprint_notices_a_small_edit_to_your_own_loss():
    def scaled(factor):
        return osda.fingerprint(TINY.replace(loss=lambda z, t: factor * noisy(z, t))).smooth

    assert scaled(1) == scaled(1)
    assert scaled(1.02) != pytest.approx(scaled(1), rel=0.01)


def test_an_unknown_loss_is_an_error():
    with pytest.raises(InputError, match="'symetric_kl'. Did you mean 'symmetric_kl'"):
        TINY.replace(loss="symetric_kl")


@pytest.mark.parametrize(
    "change", [{"loss": "symmetric_kl"}, {"loss": "source_only"}, {"t": 0.7}, {"lambda1": 2}]
)
def test_each_setting_reaches_training(change):
    plain, changed = osda.train_all([TINY, TINY.replace(**change)])
    assert np.abs(plain["unknown_score"] - changed["unknown_score"]).mean() > 1e-3


@pytest.mark.parametrize("name", ["bce", "symmetric_kl"])
def test_a_name_trains_the_function_of_that_name(name):
    named, given = osda.train_all(TINY.replace(loss=x) for x in (name, getattr(losses, name)))
    np.testing.assert_array_equal(named["unknown_score"], given["unknown_score"])


def test_any_label_outside_the_known_ones_is_unknown():
    found = scores.open_set_scores(np.array([0, 1, -1, 7], np.int32), np.array([0, 1, 2, -1]), 2)
    assert (found["os_star"], found["hos"], found["false_rejections"]) == (100, 100, 0)


def test_a_run_near_chance_says_so():
    output = {"predictions": np.arange(90)[None] // 3 % 3, "unknown_score": np.zeros(90)}
    assert scores.score(output, np.arange(90) % 3, known=2)["status"] == "chance"


@pytest.mark.parametrize(
    ("classes", "stranger"),
    [(np.int32([0, 1]), -1), ([3, 8], 5), (["cat", "dog"], "fox"), ([0, 1], "unknown")],
)
def test_own_labels_of_any_kind_give_the_same_scores(classes, stranger):
    matrix, (problem, truth) = (
        data.load("dinov2").features,
        train.problem(TINY.replace(task="D-W", known=["bike", "mug"], unknown=["pen"])),
    )
    rows = matrix[torch.cat([problem.source, problem.target])].numpy()
    source = problem.source_labels.numpy()
    plain = osda.train_on(rows, source, truth, TINY)
    target = np.array([*classes, stranger])[truth]
    run = osda.train_on(rows, np.array(classes)[source], target, TINY)
    assert run["os_star"] == plain["os_star"] > 90
    assert (run["unk"], run["auroc"]) == (plain["unk"], plain["auroc"])
    assert run.classes == [str(name) for name in classes]


SPELLINGS = [
    [0, 1, 7],
    [0.0, 1.0, 7.0],
    np.float32([0, 1, 7]),
    np.uint8([0, 1, 7]),
    torch.tensor([0, 1, 7]),
    ["0", "1", "7"],
    ["0.0", "1.0", "7.0"],
    ["00", "01", "07"],
    [b"0", b"1", b"7"],
    np.array([0.0, "1", b"7"], dtype=object),
    pd.Series(["0", "1", "7"], dtype="category"),
]


def test_labels_are_compared_by_value_whatever_their_type():
    for source, target in itertools.product(SPELLINGS, SPELLINGS):
        names, numbers = scores.source_classes(source[:2])
        assert numbers.tolist() == [0, 1]
        assert scores.label_numbers(target, names, 3).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("classes", "labels", "expected"),
    [
        (["01", "1"], ["1", "01"], [1, 0]),
        (["1.1", "2"], ["1.10", "1.1"], [2, 0]),
        (["False", "True"], [1, 0], [1, 0]),
        (["b'cat'", "b'dog'"], [b"dog", b"fox"], [1, 2]),
        (["café", "tea"], ["cafe\N{COMBINING ACUTE ACCENT}".encode(), b"cafe"], [0, 2]),
        ([str(2**60), "1"], [2**60, 2**60 + 1], [0, 2]),
    ],
)
def test_labels_that_look_alike_find_the_right_class(classes, labels, expected):
    assert scores.label_numbers(labels, classes, 2).tolist() == expected


@pytest.mark.parametrize("labels", [[0, 1, math.nan], ["a", "b", None]])
def test_a_missing_source_label_is_no_class(labels):
    with pytest.raises(InputError, match="row 2 has no label"):
        scores.source_classes(labels)


@pytest.fixture
def benchmark_file(tmp_path):
    """Office-31's DSLR and Webcam features, under other names."""
    office = data.load("dinov2")
    rows = np.flatnonzero(office.domains != "amazon")
    domain = {"dslr": "still-life", "webcam": "stream"}
    paths = [f"{domain[office.domains[i]]}/my {office.classes[i]}/{i}.jpg" for i in rows]
    np.savez(tmp_path / "f.npz", format=1, paths=paths, features=office.features[rows].half())
    return tmp_path / "f.npz"


def test_another_benchmark_runs_under_its_own_names(benchmark_file):
    names = {"known": ["my bike", "my mug"], "unknown": ["my pen"]}
    config = TINY.replace(features=benchmark_file, task="still-life-stream", **names)
    office = TINY.replace(task="D-W", known=["bike", "mug"], unknown=["pen"])
    ours, theirs = osda.train_all([office, config])
    np.testing.assert_array_equal(ours["unknown_score"], theirs["unknown_score"])
    assert theirs.classes == names["known"]

    before = osda.fingerprint(config).smooth["data"]
    with np.load(benchmark_file) as stored:
        arrays = dict(stored)
    np.savez(benchmark_file, **arrays | {"features": -arrays["features"]})
    assert osda.fingerprint(config).smooth["data"] != before
    assert not np.allclose(osda.train_all([config])[0]["unknown_score"], theirs["unknown_score"])
    for change, message in [
        ({"task": "A-W"}, "Unknown task 'A-W'.*stream-still-life"),
        ({"known": ["bike", "my mug"]}, "'bike'. Did you mean 'my bike'"),
        ({"known": None, "unknown": None}, "give known and unknown"),
    ]:
        with pytest.raises(InputError, match=message):
            config.replace(**change)
    benchmark_file.write_text("not features", encoding="utf-8")
    with pytest.raises(InputError, match="f.npz is not a file of features"):
        config.replace(seed=1)
