import numpy as np
import pytest
import torch
from PIL import Image
from pytorch_metric_learning.losses import ArcFaceLoss
from torch import nn

from lossbook import mnist, plots, stats
from lossbook.core import hardware
from lossbook.core.errors import InputError
from lossbook.evidence import records
from lossbook.mnist import batches, data, networks, schedules
from lossbook.mnist import train as trainer
from lossbook.runs import table

TINY = mnist.Config(loss="center", images=1280, epochs=1, device="cpu")


def train(config):
    return mnist.train_all([config], cached=False)[0]


def test_the_data_is_mnist():
    train, test = data.load("mnist").train, data.load("mnist").test
    assert train.images.shape == (60_000, 1, 28, 28)
    assert train.labels[:5].tolist() == [5, 0, 4, 1, 9]
    assert test.labels[:5].tolist() == [7, 2, 1, 0, 4]


def test_holdout_leaves_the_test_set_alone():
    dataset = mnist.Config(holdout=True).load()
    train, held_out = dataset.train, dataset.test
    assert len(held_out.labels) == 10_000
    assert torch.equal(torch.cat([train.images, held_out.images]), data.load("mnist").train.images)


def test_label_noise_changes_exactly_that_share():
    labels = data.load("mnist").test.labels
    assert (batches.mislabel(labels, 10, 0.2, torch.Generator()) != labels).sum() == 2000


def test_lenets_plus_plus_is_the_papers():
    network = networks.lenets_plus_plus()
    stage = [nn.Conv2d, nn.PReLU, nn.Conv2d, nn.PReLU, nn.MaxPool2d]
    assert type(network.body) is nn.Sequential
    assert [type(layer) for layer in network.body] == stage * 3 + [networks.Flatten]
    convolutions = [layer for layer in network.body if isinstance(layer, nn.Conv2d)]
    assert [c.out_channels for c in convolutions] == [32, 32, 64, 64, 128, 128]
    assert {(c.kernel_size, c.stride, c.padding) for c in convolutions} == {
        ((5, 5), (1, 1), (2, 2))
    }
    assert network(torch.zeros(3, 1, 28, 28)).shape == (3, 2)
    networks.initialise(network, torch.Generator())
    assert convolutions[1].weight.max().item() == pytest.approx((3 / 800) ** 0.5, rel=0.01)


def test_the_authors_schedule(monkeypatch):
    config = mnist.Config(schedule="authors")
    seen, whole = [], config.load()

    def step(sgd):
        norm = nn.utils.get_total_norm([p.grad for p in sgd.param_groups[0]["params"]])
        seen.append((sgd.param_groups[0]["lr"], norm.item()))

    network = networks.small()
    update = schedules.authors(network, nn.Module(), config.length(whole), config.rate(whole))
    monkeypatch.setattr(torch.optim.SGD, "step", step)
    for weight in network.parameters():
        weight.grad = torch.ones_like(weight)
    for number in (4999, 5000, 8000):
        update(number)
    assert config.length(whole) == 10_000
    np.testing.assert_allclose(seen, [(0.01, 10), (0.008, 10), (0.0064, 10)], rtol=1e-4)


@pytest.mark.parametrize("schedule", ["short", "authors"])
def test_lenets_plus_plus_trains(schedule):
    config = TINY.replace(network="lenets++", schedule=schedule, images=200, batch_size=16, lam=0)
    curve = train(config)["loss_curve"]
    assert np.isfinite(curve).all()
    assert curve[-4:].mean() < curve[:4].mean()


@pytest.mark.parametrize(("growth", "status"), [(10, "ok"), (1e6, "diverged")])
def test_triplet_features_that_outgrow_the_margin_have_diverged(growth, status, monkeypatch):
    features = trainer.features
    monkeypatch.setattr(trainer, "features", lambda *given: growth * features(*given))
    [run] = mnist.train_all([TINY.replace(loss="triplet", normalize=False)], cached=False)
    assert run.status == status


def test_the_default_rate_in_the_plane_is_the_recorded_one():
    plane = mnist.Config(loss="triplet", normalize=False, network="lenets++", epochs=2)
    assert len(records.load("lenets", **plane.effective())) == 1


def test_center_loss_learns_digits_and_tightens_them():
    config = TINY.replace(images=6400, epochs=2)
    softmax, center = mnist.train_all([config.replace(loss="softmax"), config.replace(lam=0.1)])
    assert min(softmax["accuracy"], center["accuracy"]) > 85
    assert center["within"] < softmax["within"] / 4
    assert center["center_error"] < 0.1


def test_centres_move_alike_whatever_lambda_even_zero():
    one_step = TINY.replace(epochs=0.1)
    centers = [train(one_step.replace(lam=lam))["centers"] for lam in (0, 0.001, 1)]
    assert centers[0].any()
    assert np.array_equal(centers[0], centers[1])
    assert np.array_equal(centers[0], centers[2])


def test_a_seed_gives_the_same_numbers_whatever_it_is_trained_beside():
    [alone] = mnist.train_all([TINY], cached=False)
    torch.rand(7)
    other, beside, _ = mnist.train_all([TINY.replace(seed=1), TINY, TINY.replace(lam=1)], False)
    np.testing.assert_array_equal(alone["test_features"], beside["test_features"])
    assert not np.array_equal(alone["test_features"], other["test_features"])


def test_bf16_keeps_the_features_in_float32(monkeypatch):
    config = TINY.replace(images=200, batch_size=16, epochs=0.2)
    monkeypatch.setattr(hardware, "native_bf16", lambda device: False)
    plain = train(config)["loss_curve"]
    monkeypatch.setattr(hardware, "native_bf16", lambda device: True)
    history = train(config)
    assert history["snapshots"].dtype == np.float32
    np.testing.assert_allclose(history["loss_curve"], plain, rtol=0.1)


def test_hardest_mining_collapses_and_says_so():
    config = TINY.replace(loss="triplet", mining="hardest", images=6400, epochs=2)
    [run] = mnist.train_all([config])
    assert run.status == "collapsed"
    assert run["loss_curve"][-1] == pytest.approx(config.margin, abs=0.02)
    [axes] = plots.features.feature_grid([run]).axes
    assert "COLLAPSED" in [text.get_text() for text in axes.texts]
    assert stats.summary(table([run]), ["loss"], ["within"]).iloc[0].tolist() == [
        "–",
        "1 collapsed",
    ]


def test_a_diverged_run_is_not_plotted():
    [run] = mnist.train_all([TINY.replace(lr=1e12)])
    assert run.status == "diverged"
    with pytest.raises(InputError, match="diverged"):
        run.embed(np.zeros((1, 28, 28)))
    assert np.isnan(run["accuracy"])
    [axes] = plots.features.feature_grid([run]).axes
    assert [text.get_text() for text in axes.texts] == ["DIVERGED"]
    assert not axes.collections


def test_axes_hold_every_point_at_any_scale():
    [run] = mnist.train_all([TINY])
    run.arrays["test_features"] *= 1000
    figure = plots.features.feature_grid([run])
    plots.style.render(figure)
    assert all(figure.axes[0].viewLim.contains(*point) for point in run["test_features"])


def test_spread_by_hand():
    labels = np.repeat(range(10), 2)
    points = np.column_stack([labels, np.tile([-2, 2], 10)])
    expected = {"within": 4, "between": 8.25, "within_between": 4 / 8.25}
    assert mnist.measures.spread(points, labels) == pytest.approx(expected)


def test_an_edited_custom_loss_shows_its_new_result(empty_cache):
    [first] = mnist.train_custom([TINY], lambda x, y: (x[:, 0] - y).square().mean(), "mine")
    [second] = mnist.train_custom([TINY], lambda x, y: (x[:, 1] - y).square().mean(), "mine")
    assert first["test_features"].var(axis=0).argmax() == 0
    assert second["test_features"].var(axis=0).argmax() == 1
    assert not empty_cache.exists()


def test_a_custom_module_is_trained_as_a_copy():
    loss = ArcFaceLoss(10, 2)
    start = loss.W.detach().clone()
    first, second = mnist.train_custom([TINY, TINY], loss, "ArcFace")
    assert torch.equal(loss.W, start)
    assert first["within"] == second["within"]
    assert not torch.equal(first.objective.loss.W, start)
    assert first["accuracy"] >= 0  # Its head is scored.


def test_a_collapse_onto_a_few_points_counts_too():
    labels = np.arange(500) % 10
    for points, expected in [(1, True), (3, True), (10, False)]:
        features = np.column_stack([labels % points, np.zeros(500)])
        assert mnist.measures.collapsed(features, labels, tiny=0.02) is expected


@pytest.mark.parametrize(
    ("base", "change"),
    [
        ({}, {"loss": "softmax"}),
        ({}, {"loss": "center_only"}),
        ({}, {"loss": "triplet"}),
        ({}, {"lam": 1}),
        ({}, {"alpha": 0.1}),
        ({}, {"label_noise": 0.2}),
        ({"loss": "triplet"}, {"margin": 0.5}),
        ({"loss": "triplet"}, {"mining": "all"}),
        ({"loss": "triplet"}, {"normalize": False}),
        ({"loss": "cosface"}, {"margin": 0.3}),
        ({"loss": "cosface"}, {"loss": "arcface"}),
        ({"loss": "arcface"}, {"scale": 5}),
    ],
)
def test_each_setting_reaches_training(base, change):
    config = TINY.replace(images=400, **base)
    plain, changed = mnist.train_all([config, config.replace(**change)])
    assert not np.allclose(plain["loss_curve"], changed["loss_curve"], rtol=1e-3)


@pytest.mark.parametrize("change", [{"lam": 1e6}, {"lr": 10}])
def test_a_run_near_chance_has_a_status_of_its_own(change):
    assert train(TINY.replace(images=3200, **change)).status == "chance"


def test_a_run_of_absurd_length_is_refused():
    with pytest.raises(InputError, match="epochs = 1e.20: The limit is 10,000,000 steps"):
        TINY.replace(epochs=1e20)


@pytest.mark.parametrize("change", [{}, {"loss": "triplet"}, {"network": "lenets++"}])
def test_a_cached_run_embeds_arrays_and_files_as_it_did_its_test_images(change, tmp_path):
    config = TINY.replace(images=200, epochs=0.2, batch_size=20, width=5, **change)
    mnist.train_all([config])
    [run] = mnist.train_all([config])
    images = data.load("mnist").test.images[:4]
    paths = [tmp_path / f"{number}.png" for number in range(4)]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image[0].numpy()).save(path)
    expected = run["test_features"][:4]
    grey = images[:, 0].numpy()
    for given in (paths, list(map(str, paths)), grey, grey / 255, grey[..., None], images):
        np.testing.assert_allclose(run.embed(given), expected, atol=0.02 * np.abs(expected).max())
    with torch.no_grad():
        direct = run.objective.project(run.network(images))
    np.testing.assert_allclose(direct, expected, atol=0.02 * np.abs(expected).max())
    assert type(run.network.network.body) is nn.Sequential
    assert run.embed([]).shape == (0, 5)
    with pytest.raises(InputError, match=r"shape \(4, 784\)"):
        run.embed(grey.reshape(4, -1))


def test_measures_use_the_full_width():
    run = train(TINY.replace(width=16))
    assert run["test_features"].shape == (1280, 16)
    x, y = run["test_features"], run["test_labels"]
    within = np.mean(
        [np.square(row - x[y == label].mean(0)).sum() for row, label in zip(x, y, strict=True)]
    )
    assert run["within"] == pytest.approx(within, rel=1e-4)


def test_softmax_loss_is_the_class_on_the_page_and_equals_lambda_zero(monkeypatch):
    softmax = TINY.replace(loss="softmax", images=256)
    plain = train(softmax)["loss_curve"]
    np.testing.assert_array_equal(plain, train(softmax.replace(loss="center", lam=0))["loss_curve"])
    forward = mnist.objectives.Softmax.forward
    monkeypatch.setattr(mnist.objectives.Softmax, "forward", lambda *given: 2 * forward(*given))
    assert train(softmax)["loss_curve"][0] == pytest.approx(2 * plain[0])


@pytest.mark.parametrize("bad", [{"lam": -5}, {"mining": "banana"}, {"scale": "big"}])
def test_settings_of_another_loss_are_checked_too(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        mnist.Config(loss="softmax", **bad)


def test_only_a_close_name_is_suggested():
    with pytest.raises(InputError, match="Unknown setting 'momentum'. Allowed"):
        mnist.Config(momentum=0.9)


def test_accuracy_only_gives_the_same_accuracy_from_the_test_images_alone(monkeypatch):
    whole, embedded, features = train(TINY), [], trainer.features
    monkeypatch.setattr(trainer, "features", lambda *given: embedded.append(1) or features(*given))
    quick = train(TINY.replace(accuracy_only=True))
    assert (quick["accuracy"], quick.settings) == (whole["accuracy"], whole.settings)
    assert len(embedded) == 1


def test_only_two_dimensions_are_called_a_circle_or_a_plane():
    titles = [
        mnist.Config(loss="triplet", width=width, normalize=normalize).objective().title()
        for width in (2, 64)
        for normalize in (True, False)
    ]
    assert titles == ["triplet, circle", "triplet, plane", "triplet", "triplet, not normalised"]
