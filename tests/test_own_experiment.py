"""Your own network, augmentation and data, images with no class, and classes that are new."""

import tracemalloc

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial.distance import pdist
from sklearn.metrics import roc_auc_score, roc_curve
from torch import nn
from torch.utils.data import TensorDataset
from torchvision.transforms import v2

from lossbook import mnist
from lossbook.core import files, idx
from lossbook.core.errors import InputError
from lossbook.mnist import batches, data, measures, unseen

TINY = mnist.Config(images=256, epochs=1, batch_size=32, device="cpu")
IMAGES, LABELS = (torch.tensor(array[:1500]) for array in idx.mnist("t10k"))


def train(config, **changes):
    return mnist.train_all([config.replace(**changes)])[0]


def part(rows, labels=LABELS):
    return TensorDataset(IMAGES[rows], labels[rows])


def perceptron(channels, width):
    layers = nn.Flatten(), nn.LazyLinear(64), nn.ReLU(), nn.Dropout(0.1), nn.Linear(64, width)
    return nn.Sequential(*layers)


def test_your_network_is_seeded_trained_and_kept_but_never_cached(empty_cache):
    config = TINY.replace(network=perceptron, size=14, width=8, images=2000, epochs=2)
    run, again = mnist.train_all([config, config])
    assert run["accuracy"] > 75
    np.testing.assert_array_equal(run["test_features"], again["test_features"])
    np.testing.assert_allclose(run.embed(IMAGES[:5]), run["test_features"][:5], atol=1e-4)
    assert (run.settings["network"], run.settings["size"]) == ("perceptron", 14)
    assert not list(empty_cache.glob("*/*.npz"))


def test_pretrained_layers_keep_their_weights_and_are_not_shared_between_runs():
    frozen, shared = nn.Linear(784, 16).requires_grad_(False), nn.Linear(16, 16)
    before = shared.weight.clone()

    def make(channels, width):
        return nn.Sequential(nn.Flatten(), frozen, shared, nn.Linear(16, width))

    layers = train(TINY, network=make).network.network
    assert torch.equal(layers[1].weight, frozen.weight)
    assert torch.equal(shared.weight, before)
    assert not torch.equal(layers[2].weight, before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"network": lambda channels, width: perceptron(1, 10)}, r"\(B, 2\).*gives \(2, 10\)"),
        ({"network": lambda channels, width: nn.Linear(5, width)}, r"inputs \(B, 1, 28, 28\)"),
        ({"network": lambda channels, width: None}, "must return an nn.Module"),
        ({"network": nn.Linear(784, 2)}, "function"),
        ({"network": "resnet18"}, "Did you mean 'resnet'"),
    ],
)
def test_a_network_that_does_not_fit_is_refused_before_any_run(change, message, monkeypatch):
    monkeypatch.delattr(mnist.train, "fit")
    with pytest.raises(InputError, match=message):
        mnist.train_all([TINY.replace(seed=77), TINY.replace(**change)])


@pytest.mark.parametrize("network", ["small", "lenets++", "conv4", "resnet"])
@pytest.mark.parametrize("size", [8, 33])
def test_each_built_in_network_takes_another_size(network, size):
    run = train(
        TINY,
        network=network,
        size=size,
        images=200,
        epochs=0.1,
        augment="flip_crop",
        accuracy_only=True,
    )
    assert run.network(torch.zeros(3, 1, size, size)).shape == (3, 2)


def test_a_built_in_network_is_the_same_by_name_or_by_function():
    assert TINY.replace(network=mnist.networks.resnet) == TINY.replace(network="resnet")


@pytest.mark.parametrize("augment", ["flip_crop", "distort", v2.RandomCrop(28, padding=4)])
def test_each_image_gets_its_own_draw_under_the_seed(augment):
    same = IMAGES[:1, None].repeat(16, 1, 1, 1)
    first, again, other = (
        batches.augmented(same, augment, torch.Generator().manual_seed(seed)) for seed in (0, 0, 1)
    )
    assert len(first.unique(dim=0)) > 10
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert first.max() > 200


def test_a_loss_that_draws_gets_the_same_augmented_batches():
    class _Drawing(mnist.objectives.Softmax):
        def forward(self, features, labels):
            return super().forward(features, labels) + 0 * torch.rand(())

    config = TINY.replace(augment=v2.RandomRotation(20))
    plain, drawing = train(config), train(config, loss=_Drawing)
    np.testing.assert_array_equal(plain["loss_curve"], drawing["loss_curve"])
    assert not np.array_equal(plain["loss_curve"], train(TINY)["loss_curve"])
    assert "RandomRotation(degrees=[-20.0, 20.0]" in plain.settings["augment"]


@pytest.mark.parametrize(
    ("augment", "message"),
    [(v2.CenterCrop(20), "keep the image's shape"), (v2.ToPILImage(), "tensor of floats"),
     (v2.Normalize([0.1307], [0.3081]), "Normalize")],
)  # fmt: skip
def test_an_augmentation_that_changes_the_format_is_refused(augment, message):
    with pytest.raises(InputError, match=message):
        train(TINY, augment=augment)


def test_a_file_from_embed_trains_a_head():
    file = files.data_path("office31/dinov2.npz")
    run = train(TINY, dataset=file, width=16, images=None, batch_size=128)
    assert (len(run.classes), run.settings["network"]) == (31, "head")
    assert run["accuracy"] > 85
    with np.load(file) as stored:
        features = torch.from_numpy(run.embed(stored["features"][:20]))
    assert run.objective.scores(features).argmax(dim=1).tolist() == [0] * 20
    with pytest.raises(InputError, match="feature vectors"):
        train(TINY, dataset=file, augment="flip_crop")


def test_torch_data_sets_give_what_a_file_gives(tmp_path):
    class Pictures(torch.utils.data.Dataset):
        __hash__ = None  # As in a dataclass.

        def __len__(self):
            return 200

        def __getitem__(self, row):
            return Image.fromarray(IMAGES[row].numpy()), int(LABELS[row])

    np.savez(tmp_path / "x.npz", x=IMAGES[:200], y=LABELS[:200])
    floats = TensorDataset(IMAGES[:200, None] / 255, LABELS[:200])
    digests = {data.load(each).digest for each in (tmp_path / "x.npz", Pictures(), floats)}
    assert digests == {train(TINY, dataset=Pictures()).data.digest}
    with pytest.raises(InputError, match="a torch Dataset"):
        TINY.replace(dataset=IMAGES.numpy())
    pair = TINY.replace(dataset=[part(slice(200)), part(slice(200, 250))])
    assert [len(each.labels) for each in (pair.load().train, pair.load().test)] == [200, 50]


def test_images_with_no_class_reach_the_loss_and_are_scored_apart():
    seen = set()

    class _Watching(mnist.objectives.Center):
        def forward(self, features, labels):
            seen.update(labels.tolist())
            return super().forward(features, labels)

    labels = LABELS.where(LABELS < 4, -100)
    dataset = part(slice(1000), labels), part(slice(1000, None), labels)
    run = train(
        TINY, loss=_Watching, dataset=dataset, images=None, epochs=2, label_noise=0.1, replay=True
    )
    assert seen == {-100, 0, 1, 2, 3}
    assert (run.classes, run.status) == (list("0123"), "ok")
    y = run["test_labels"]
    scores = run.objective.scores(torch.from_numpy(run["test_features"])).detach().double()
    assert run["accuracy"] == pytest.approx(
        100 * np.mean(scores.argmax(1).numpy()[y >= 0] == y[y >= 0])
    )
    assert run["auroc"] == pytest.approx(100 * roc_auc_score(y < 0, -scores.softmax(1).amax(1)))
    assert run["nearest_center_auroc"] > 60
    assert run["class_means"].shape == (4, 2)


def test_a_folder_named_unknown_has_no_class(tmp_path):
    for row in range(30):
        folder = tmp_path / ["a", "b", "Unknown"][row % 3]
        folder.mkdir(exist_ok=True)
        Image.fromarray(IMAGES[row].numpy()).save(folder / f"{row}.png")
    dataset = data.load(tmp_path)
    assert dataset.classes == ["a", "b"]
    assert sorted(dataset.test.labels.tolist()) == [-100, -100, 0, 0, 1, 1]


def test_new_test_classes_are_verified_beside_the_raw_inputs():
    run = train(TINY, dataset=(part(LABELS < 6), part(LABELS >= 6)), width=16, images=300)
    y = run["test_labels"]
    assert {run.classes[label] for label in y} == set("6789")
    same = pdist(y[:, None]) == 0
    raw = run.data.test.images.flatten(1) - run.data.train.images.flatten(1).double().mean(dim=0)
    for name, x in [("raw_pair_auroc", raw), ("pair_auroc", run["test_features"])]:
        assert run[name] == pytest.approx(100 * roc_auc_score(same, -pdist(x, "cosine")), abs=1e-3)
    false, true, _ = roc_curve(
        same, -pdist(run["test_features"], "cosine"), drop_intermediate=False
    )
    assert run["tar_at_far"] == pytest.approx(100 * true[false <= 0.01].max(), abs=0.02)
    assert run["eer"] == pytest.approx(100 * false[np.abs(false - 1 + true).argmin()], abs=0.05)
    assert 0 < run["one_shot_error"] < 70
    assert run.embed(IMAGES[:2]).shape == (2, 16)


def test_unseen_holds_out_a_fixed_third_of_the_classes():
    config = unseen.Config(dataset=part(slice(600)), steps=2, device="cpu")
    tested, tuned = config.load(), config.replace(holdout=True, seed=3).load()
    assert (tested.known, len(tested.classes)) == (7, 10)
    assert set(tuned.classes) == set(tested.classes[:7])
    assert train(config)["raw_pair_auroc"] > 60
    by_name = config.replace(dataset="mnist", size=28).load()
    assert by_name.classes == tested.classes
    assert len(by_name.test.labels) < 4000  # From MNIST's test set alone.


def test_a_sample_of_pairs_is_fair_and_bounded(monkeypatch):
    random = np.random.default_rng(0)
    labels = random.choice(40, 2000, p=np.arange(40) / 780)
    x = random.normal(size=(40, 8))[labels] + random.normal(size=(2000, 8)) * labels[:, None] / 20
    exact = measures.verification(*measures.all_pairs(x, labels, "euclidean"))
    monkeypatch.setattr(measures, "MOST_PAIRS", 20_000)
    tracemalloc.start()
    pairs = measures.all_pairs(x, labels, "euclidean")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000  # All the pairs would take 16 MB.
    assert measures.verification(*pairs)["pair_auroc"] == pytest.approx(
        exact["pair_auroc"], abs=0.6
    )


def test_a_fingerprint_notices_your_network_augmentation_data_and_measure():
    def length(run):
        return np.abs(run["test_features"]).mean()

    def deeper(channels, width):
        return nn.Sequential(perceptron(channels, 8), nn.Linear(8, width))

    config = TINY.replace(dataset=part(slice(300)), network=perceptron, measures=[length])
    before = mnist.fingerprint(config).smooth
    assert before == mnist.fingerprint(config).smooth
    assert before["length"] > 0
    assert (
        mnist.fingerprint(config.replace(dataset=part(slice(301)))).smooth["data"] != before["data"]
    )
    for name, change in [
        ("features", {"network": deeper}),
        ("pixels", {"augment": v2.RandomInvert(0.5)}),
    ]:
        assert mnist.fingerprint(config.replace(**change)).smooth[name] != pytest.approx(
            before[name], rel=0.01
        )


def test_a_function_gives_each_seed_its_own_data_under_one_setting():
    def some_digits(seed):
        return part(torch.isin(LABELS, torch.randperm(10)[:3]))

    config = TINY.replace(dataset=some_digits)
    first, again, other = mnist.train_all(config.replace(seed=seed) for seed in (0, 0, 1))
    assert first.classes == again.classes != other.classes
    assert first.settings | {"seed": 1} == other.settings
    assert first.settings["dataset"] == "some_digits"
