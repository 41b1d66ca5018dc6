"""Each conclusion of the MNIST chapters, held to the records that it rests on."""

from functools import cache

import numpy as np
import pytest
from prose import says

from lossbook import evidence, stats
from lossbook.evidence import records
from lossbook.stats import by_seed, where

features, margins = evidence.topic("features"), evidence.topic("margins")
AUTHORS, SHORT, SMALL, LONG = features.TRAININGS
table = cache(records.table)


@cache
def means():
    """Each measure's mean over the seeds, by training and λ."""
    return features.by_training().groupby(["training", "lam"]).mean(numeric_only=True)


def verdicts(claims):
    return [claim.verdict() for claim in claims]


def holds_zero(difference):
    return abs(difference.mean) < difference.half


def test_the_seeds_are_as_many_as_the_captions_say():
    says(
        "center_lambda",
        "over three seeds. The authors' schedule has one seed at λ = 0, 0.01 and 0.1",
    )
    seeds = features.by_training().groupby(["training", "lam"]).seed.nunique()
    assert seeds[AUTHORS].to_dict() == {0: 1, 0.001: 3, 0.01: 1, 0.1: 1, 1: 3}
    assert set(seeds.drop(AUTHORS)) == {3}
    for study in ("lenets", "center_alpha", "center_only", "triplet_mining", "margins"):
        assert set(table(study).seed) == {0, 1, 2}
    epochs = means().epochs.xs(0, level="lam")
    assert epochs[[SHORT, SMALL, LONG]].tolist() == [2, 3, 12]


def test_every_run_over_lambda_is_shown():
    studies = [where(table(study), loss="center") for study in features.STUDIES]
    over_lambda = [runs for runs in studies if len(runs) and runs.lam.nunique() > 1]
    assert len(features.by_training()) == sum(map(len, over_lambda))


def test_softmax_separates_and_spreads():
    says("softmax", "the classes separate, but each is widely spread")
    assert verdicts(features.softmax_claims()) == ["replicated"] * 2

    says("softmax", "In every row the nearest class mean does worse than the classifier")
    says("softmax", "with either network the gap is smaller after the longer training")
    plain = means().xs(0, level="lam")
    gap = plain.accuracy - plain.nearest_center_accuracy
    assert 0 < gap[AUTHORS] < gap[SHORT]
    assert 0 < gap[LONG] < gap[SMALL]

    says("softmax", "about ten times as long as ours, and yet its one run is the least accurate")
    assert plain.epochs[AUTHORS] / plain.epochs[SHORT] == pytest.approx(10, abs=1)
    assert plain.accuracy.idxmin() == AUTHORS


def test_the_three_claims_of_center_loss():
    says("center_loss", "all three of the paper's claims about the method hold")
    assert verdicts(features.center_loss_claims()) == ["replicated"] * 3
    says("center_loss", "The other two seeds collapse too")
    assert set(table("center_only").status) == {"collapsed"}


def test_alpha_and_wrong_labels():
    runs = table("center_alpha")
    mean = runs.groupby(["label_noise", "alpha"]).mean(numeric_only=True)
    says("center_loss", "With a few wrong labels, a smaller α keeps the centres nearer")
    says("center_loss", "on clean labels too, and in both cases accuracy hardly depends on α")
    for noise in (0, 0.05):
        assert mean.center_error[noise].is_monotonic_increasing
        assert np.ptp(mean.accuracy[noise]) < 0.2

    says("center_loss", "far larger, accuracy drops, and the three rates cannot be told apart")
    assert mean.center_error[0.2].min() > 2 * mean.center_error[0.05].max()
    assert mean.accuracy[0.2].max() < mean.accuracy[0.05].min() - 10
    noisy = where(runs, label_noise=0.2)
    for pair in [(0.05, 0.5), (0.05, 1), (0.5, 1)]:
        first, second = (where(noisy, alpha=alpha) for alpha in pair)
        assert holds_zero(stats.paired(first, second, "center_error"))


def test_center_loss_on_the_authors_schedule():
    says("center_loss", "the nearest class mean now does as well as the classifier")
    says("center_loss", "whose own accuracy hardly changes")
    says("center_loss", "our short schedule leave the clusters looser")
    plain, pulled = means().loc[AUTHORS, 0], means().loc[AUTHORS, 0.01]
    assert pulled.nearest_center_accuracy == pytest.approx(pulled.accuracy, abs=0.1)
    assert pulled.accuracy == pytest.approx(plain.accuracy, abs=0.1)
    assert pulled.within_between < means().within_between[SHORT, 0.01]
    says("center_loss", "On MNIST this turns each class into a tight cluster")
    assert pulled.within_between < plain.within_between / 5


def test_lambda_changes_the_shape():
    says("center_lambda", "Classes get tighter as λ grows, even relative to the distance between")
    assert verdicts(features.lambda_claims()) == ["replicated"] * 4
    says("center_lambda", "the mean within / between spread falls each time that λ rises")
    says("center_lambda", "For LeNets++ it is lower on the authors' schedule throughout")
    ratio = means().within_between
    for training in features.TRAININGS:
        assert ratio[training].is_monotonic_decreasing
        assert means().within[training].is_monotonic_decreasing
    assert (ratio[AUTHORS] < ratio[SHORT]).all()


def test_the_pictured_seed_is_the_most_flattering():
    says("center_lambda", "at λ = 0.001 and at λ = 1, that seed is the tightest of the three")
    for runs in features.extremes(*features.TRAININGS[AUTHORS]):
        assert by_seed(runs, "within_between").idxmin() == 0


def test_scale_counts_for_more_than_shape():
    says("center_lambda", "the change of scale is the larger effect")
    says("center_lambda", "from shape is well above 1, and the factor from scale is larger still")
    for _, (_, scale, shape, _) in features.scale_and_shape().iterrows():
        assert shape.mean - shape.half > 1.5
        assert shape.mean + shape.half < scale.mean - scale.half


def test_lambda_and_accuracy():
    gained, accuracy = features.scale_and_shape().iloc[:, -1], means().accuracy
    says("center_lambda", "On the short schedule, a larger λ gains no accuracy")
    assert all(gained[training].mean < 0 for training in (SHORT, SMALL, LONG))
    says("center_lambda", "after 12 epochs the small network is most accurate with no center loss")
    assert accuracy[LONG].idxmax() == 0
    says("center_lambda", "does gain a little, which brings those runs up to about the level")
    assert gained[AUTHORS].half < gained[AUTHORS].mean < 1
    assert accuracy[AUTHORS, 1] == pytest.approx(accuracy[SHORT].mean(), abs=0.1)


def test_the_small_network_is_judged_on_its_own_runs():
    claims = list(features.small_network_claims())
    assert len(claims) == 7
    assert claims[0].comparison.first == pytest.approx(means().accuracy[SMALL, 0])


def test_mining_and_the_margin():
    runs = table("triplet_mining")
    says("triplet", "Hardest mining collapses with every seed")
    assert set(where(runs, mining="hardest").status) == {"collapsed"}

    says("triplet", "the clusters stay tight but some merge, and accuracy drops")
    usual, wide = (where(runs, mining="semi-hard", margin=margin) for margin in (0.2, 0.8))
    assert wide.within_between.max() < usual.within_between.mean()
    assert wide.knn_accuracy.max() < usual.knn_accuracy.min() - 20

    says("triplet", "less accurate than semi-hard mining with each seed, and far less with one")
    behind = by_seed(usual, "knn_accuracy") - by_seed(where(runs, mining="all"), "knn_accuracy")
    assert (behind > 0).all()
    assert sum(behind > 5) == 1


@pytest.mark.parametrize("study", ["lenets", "small"])
def test_triplet_loss_is_a_little_behind(study):
    says("triplet", "accuracy is only a little below a classifier's")
    says("triplet", "triplet loss is a little behind, and more so in the plane")
    runs = table(study)
    chosen = [{"lam": 0}, {"lam": 0.1}, {"normalize": True}, {"normalize": False}]
    softmax, center, circle, plane = (where(runs, **s).knn_accuracy.mean() for s in chosen)
    assert max(softmax, center) - 1.5 < plane < circle < min(softmax, center)


def test_triplet_loss_and_the_two_distances():
    says("triplet", "distances within classes shrink relative to those between classes")
    assert verdicts(features.triplet_claims()) == ["replicated"] * 2
    says("triplet", "within classes *rise*, with every seed. On the circle they rise with one")
    distances = features.pair_distances()
    rose = distances["Within, after"] > distances["Within, before"]
    assert (rose["Plane"].sum(), rose["Circle"].sum()) == (3, 1)
    assert np.ptp(distances["Between, after"]["Circle"]) < 0.01
    says("triplet", "The run in the plane has a quarter of the others' learning rate")
    runs = table("lenets")
    assert set(4 * where(runs, normalize=False).lr) == set(runs[runs.normalize.ne(False)].lr)


def gain(loss, margin, measure="accuracy"):
    """What a margin adds to a measure, seed by seed."""
    runs = where(table("margins"), loss=loss)
    return by_seed(where(runs, margin=margin), measure) - by_seed(where(runs, margin=0), measure)


def test_a_small_margin_does_nothing_clear():
    says("margins", "a small margin makes no clear difference")
    says("margins", "Margins up to 0.2 change neither accuracy nor spread by more than the noise")
    for loss in ("cosface", "arcface"):
        for margin in (0.1, 0.2):
            assert holds_zero(stats.interval(gain(loss, margin)))
            assert holds_zero(stats.interval(gain(loss, margin, "within_between")))
    says("margins", 'calls "not supported here". Three seeds cannot tell whether it lowers')
    assert verdicts(margins.claims()) == ["inconclusive", "not supported here"] * 2


def test_a_large_margin():
    says("margins", "ArcFace at 0.35 is slightly more accurate than with no margin, with each seed")
    assert gain("arcface", 0.35).between(0.01, 0.5).all()
    says("margins", "the best of eight comparisons")
    gains = {(s["loss"], s["margin"]): gain(**s).mean() for s in margins.MARGINS if s["margin"]}
    assert len(gains) == 8
    assert max(gains, key=gains.get) == ("arcface", 0.35)

    says("margins", "with every seed at 0.35 and 0.5, and for ArcFace with one seed at 0.5")
    assert all((gain("cosface", margin) < -1).all() for margin in (0.35, 0.5))
    assert sum(gain("arcface", 0.5) < 0) == 1
    says("margins", "Each class stays narrow, so the spread does not show the failure")
    assert holds_zero(stats.interval(gain("cosface", 0.35, "within_between")))


def test_the_median_distance():
    says("margins", "It falls as the margin grows to 0.2, as the papers would expect")
    says("margins", "and then levels off")
    for _, median in margins.medians().items():
        assert median[:0.2].is_monotonic_decreasing
        assert np.ptp(median[0.2:]) < (median[0] - median[0.2]) / 2
