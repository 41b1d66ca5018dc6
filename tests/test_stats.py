import numpy as np
import pandas as pd
import pytest
import scipy.stats

from lossbook import stats
from lossbook.core.errors import InputError


def runs(score, seeds=(0, 1, 2), **settings):
    rows = [{"loss": "mine", "seed": seed} | settings for seed in seeds]
    return pd.DataFrame(rows).assign(status="ok", os=score)


def test_the_seed_is_the_unit_of_a_paired_interval():
    values = np.random.default_rng(0).normal(size=(2, 6, 5))
    first, second = (
        pd.concat(runs(scores, range(5), task=task) for task, scores in enumerate(side))
        for side in values
    )
    mean, half = stats.paired(first, second[::-1], "os")
    expected = scipy.stats.ttest_rel(*values.mean(axis=1)).confidence_interval()
    assert (mean - half, mean + half) == pytest.approx(tuple(expected))


def test_a_failed_run_takes_its_seed_out_of_the_mean():
    table = pd.concat([runs([1, 50], [0, 1], task="A-W"), runs([3, 99], [0, 1], task="W-A")])
    table["status"] = ["ok", "ok", "ok", "collapsed"]
    assert stats.interval(stats.by_seed(table, "os")).mean == 2


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [("pull", 1, 2), ("pull", None, 2), ("dataset", "a", "b"), ("known", ["mug"], ["mug", "pen"])],
)
def test_settings_are_kept_apart_unless_averaged_on_purpose(name, one, other):
    table = pd.concat([runs(10, **{name: one}), runs(20, **{name: other})])
    apart = stats.summary(table, ["loss"], ["os"])
    assert (apart.index.names, apart.os.tolist()) == (["loss", name], ["10.0", "20.0"])
    assert stats.summary(table, ["loss"], ["os"], over=[name]).os.to_dict() == {"mine": "15.0"}
    with pytest.raises(InputError, match=f"differ in {name}"):
        stats.paired(table, table, "os")
    assert stats.paired(table, table.assign(os=5), "os", over=[name]).mean == 10


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (runs(1), runs(2, seeds=[0, 1]), "differ in seed"),
        (runs(1, dataset="mnist"), runs(2, dataset="fashion"), "differ in dataset"),
        (
            runs(1, dataset="a", test_set="1f"),
            runs(2, dataset="a", test_set="2e"),
            "their test images",
        ),
        (runs(1, dataset="a", test_set="1f"), runs(2, dataset="mnist"), "differ in dataset"),
        (runs(1, dataset="a", test_set=None), runs(2, dataset="b", test_set=None), "in dataset"),
        (runs(1, task="A-W"), runs(2, task="W-A"), "differ in task"),
        (runs(1, split="custom", known=["mug"]), runs(2, split="custom", known=["pen"]), "known"),
        (runs(1), runs(2, seeds=[0, 1, 2, 2]), "same seed and settings"),
        (runs(1), stats.where(runs(2), loss="mistyped"), "no runs"),
    ],
)
def test_unmatched_runs_are_never_paired(first, second, message):
    with pytest.raises(InputError, match=message):
        stats.paired(first, second, "os")


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([runs(1), runs(2)], "same seed and settings"),
        ([runs(1).assign(late=1), runs(2).assign(late=2)], "column before status"),
        ([runs(1, task="A-W"), runs(2, [0], task="W-A")], "every task"),
    ],
)
def test_a_summary_refuses_what_it_cannot_keep_apart(parts, message):
    with pytest.raises(InputError, match=message):
        stats.summary(pd.concat(parts), ["loss"], ["os"])


def test_the_seeds_of_a_sweep_are_averaged_across_its_points():
    table = pd.concat([runs(1, [0], point="a"), runs(3, [1], point="b")])
    assert stats.by_seed(table, "os").to_dict() == {0: 1, 1: 3}


def test_runs_that_share_a_test_set_pair_although_their_training_data_differ():
    more, fewer = runs(3, dataset="more", test_set="1f"), runs(1, dataset="fewer", test_set="1f")
    assert stats.paired(more, fewer, "os").mean == 2
    assert stats.paired(runs(3, dataset="a", test_set="mnist"), runs(1, dataset="mnist"), "os").mean


def test_the_hash_of_a_test_set_follows_the_data_set_and_its_size():
    small, large = (runs(n, dataset="mine", size=n, test_set=f"f{n}") for n in (28, 64))
    assert stats.paired(large, small, "os").mean == 36
    sides = [
        pd.concat(runs(n, dataset=f"{n} {split}", test_set=split) for split in "ab") for n in (3, 1)
    ]
    assert stats.paired(*sides, "os", over=["dataset"]).mean == 2
