"""A feature loss from outside the package goes the same way as the book's."""

import numpy as np
import pytest
import torch
from torch import nn

from lossbook import losses, mnist, plots, stats
from lossbook.core.errors import InputError
from lossbook.runs import table

TINY = mnist.Config(images=640, epochs=1, batch_size=32, device="cpu")


class Proxies(mnist.Objective):
    temperature: float = 1.0
    margin: float = 0.0
    proxies: nn.Parameter  # State, and no setting.

    def build(self, classes, width):
        self.proxies = nn.Parameter(torch.randn(classes, width))
        self.offsets = self.margin * torch.eye(classes)

    def forward(self, features, labels):
        logits = self.scores(features) / self.temperature - self.offsets[labels]
        return nn.functional.cross_entropy(logits, labels)

    def scores(self, features):
        return -torch.cdist(features, self.proxies)

    def title(self):
        return f"proxies, T = {self.temperature:g}"


class Greedy(mnist.objectives.Softmax):
    """Softmax loss, after drawing many more weights and random numbers."""

    def build(self, classes, width):
        self.unused = nn.Linear(300, 300)
        super().build(classes, width)

    def forward(self, features, labels):
        return super().forward(features, labels) + 0 * torch.rand(())


def test_its_settings_become_columns_and_its_head_is_scored(empty_cache):
    config = TINY.replace(loss=Proxies)
    runs = mnist.train_all([config, config.replace(temperature="0.5")])
    rows = table(runs)
    assert rows[["loss", "temperature"]].to_numpy().tolist() == [["proxies", 1], ["proxies", 0.5]]
    features = torch.from_numpy(runs[0]["test_features"])
    nearest = torch.cdist(features, runs[0].objective.proxies).argmin(dim=1).numpy()
    assert rows.accuracy[0] == pytest.approx(100 * np.mean(nearest == runs[0]["test_labels"]))
    assert len(stats.summary(rows, ["loss"], ["accuracy"])) == 2
    titles = [axes.get_title() for axes in plots.features.feature_grid(runs).axes]
    assert titles == ["proxies, T = 1", "proxies, T = 0.5"]
    assert not list(empty_cache.glob("*/*.npz"))


def test_a_bare_parameter_is_seeded_and_trained():
    config = TINY.replace(loss="proxies", epochs=0.1)
    [first] = mnist.train_all([config])
    torch.rand(5)
    again, other, frozen = mnist.train_all(
        [config, config.replace(seed=1), config.replace(lr=1e-9)]
    )
    assert torch.equal(first.objective.proxies, again.objective.proxies)
    assert (first.objective.proxies - other.objective.proxies).abs().max() > 1
    assert (first.objective.proxies - frozen.objective.proxies).abs().max() > 0.01


def test_what_a_loss_draws_changes_neither_the_start_nor_the_batches():
    before = torch.get_rng_state()
    plain, greedy = mnist.train_all([TINY, TINY.replace(loss=Greedy)])
    np.testing.assert_array_equal(plain["test_features"], greedy["test_features"])
    assert torch.equal(before, torch.get_rng_state())


def test_a_shared_name_means_what_each_loss_says():
    triplet = TINY.replace(loss="triplet", margin=0.8)
    assert triplet.replace(loss="arcface").margin == 0.1
    assert TINY.replace(loss="center", alpha=0.2).replace(loss="center_only").alpha == 0.2
    own = TINY.replace(loss=Proxies, margin=-3, temperature=2)
    assert own.margin == -3
    assert own.replace(loss="softmax").replace(loss=Proxies).temperature == 2
    with pytest.raises(InputError, match="margin = -3"):
        TINY.replace(loss="softmax", margin=-3)
    with pytest.raises(InputError, match="margin = -3"):
        triplet.replace(margin=-3)


def test_unknown_names_are_errors():
    with pytest.raises(InputError, match="loss 'centre'. Did you mean 'center'"):
        TINY.replace(loss="centre")
    with pytest.raises(InputError, match="'temprature'. Did you mean 'temperature'"):
        TINY.replace(loss=Proxies, temprature=2)
    with pytest.raises(InputError, match="has a loss named 'center'"):

        class Center(mnist.Objective):
            pass


def test_a_functions_defaults_become_columns_and_a_module_keeps_its_head():
    def pull(features, labels, power=2):
        return (features[:, 0] - labels).abs().pow(power).mean()

    [function] = mnist.train_custom([TINY], pull, "pull")
    assert (function.name, function.settings["power"]) == ("pull", 2)
    assert np.isnan(function["accuracy"])
    [module] = mnist.train_custom([TINY], losses.SoftmaxLoss(10, 2), "head")
    assert module["accuracy"] > 30
    with pytest.raises(InputError, match="one number"):
        mnist.train_custom([TINY], lambda x, y: x.sum(dim=1), "no mean")


def test_a_weight_that_would_never_move_is_refused():
    class _InAList(mnist.Objective):
        holder: str = "list"

        def build(self, classes, width):
            heads = [losses.SoftmaxLoss(classes, width) for _ in range(2)]
            self.heads = heads if self.holder == "list" else nn.ModuleList(heads)

        def forward(self, features, labels):
            return sum(head(features, labels) for head in self.heads)

    outside, brief = losses.SoftmaxLoss(10, 2), TINY.replace(epochs=0.1)
    with pytest.raises(InputError, match=r"shape \(10, 2\) gets a gradient.*ModuleList"):
        mnist.train_all([brief.replace(loss=_InAList)])
    with pytest.raises(InputError, match="would never be trained"):
        mnist.train_custom([brief], lambda x, y: outside(x, y), "outside")
    mnist.train_all([brief.replace(loss=_InAList, holder="ModuleList")])
    outside.requires_grad_(False)
    mnist.train_custom([brief], lambda x, y: outside(x, y), "frozen")


def test_your_own_measures_reach_the_table_of_a_cached_run_too(empty_cache):
    def length(run):
        return np.linalg.norm(run["test_features"], axis=1).mean()

    [plain] = mnist.train_all([TINY])
    config = TINY.replace(measures=[length, lambda run: {"twice": 2 * run["length"]}])
    rows = table(mnist.train_all([config, config.replace(lr=1e12)]))
    assert rows.twice[0] == pytest.approx(2 * length(plain))
    assert np.isnan(rows.length[1])
    assert list(rows).index("length") > list(rows).index("status")
    assert len(list(empty_cache.glob("*/*.npz"))) == 2
    for measure, message in [({"accuracy": 1}, "already has"), ({"x": [1, 2]}, "one number")]:
        with pytest.raises(InputError, match=message):
            mnist.train_all([TINY.replace(measures=[lambda run, found=measure: found])])
