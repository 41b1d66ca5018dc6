"""Each conclusion of the chapter on unseen classes, held to the records that it rests on."""

import numpy as np
import pytest
from prose import says

from lossbook import evidence, stats
from lossbook.evidence import records
from lossbook.runs import Run, as_arrays
from lossbook.stats import where

topic = evidence.topic("unseen")


def behind(study, measure="one_shot_error"):
    """For each loss, the two ends of the interval of its measure minus softmax's."""
    ends = {}
    for loss in set(records.table(study).loss) - {"softmax"}:
        mean, half = topic.against_softmax(study, loss, measure).difference
        ends[loss] = mean - half, mean + half
    return ends


def test_no_loss_beats_softmax_on_the_published_test():
    says("unseen", "none of the four clearly makes fewer errors than an equally tuned softmax")
    assert "replicated" not in [claim.verdict() for claim in topic.claims()]
    says("unseen", "At 400 steps, five seeds cannot tell any loss from softmax")
    assert all(low < 0 < high for low, high in behind("unseen_short").values())

    says("unseen", "20 seeds of each loss at 1,200 steps")
    runs, ends = records.table("unseen_long"), behind("unseen_long")
    assert runs.groupby("loss").seed.nunique().to_dict() == dict.fromkeys(topic.LOSSES, 20)
    says("unseen", "ArcFace are level with softmax, and any gain is less than one point")
    assert all(-1 < ends[loss][0] < 0 < ends[loss][1] < 1 for loss in ("center", "arcface"))
    says("unseen", "Triplet loss is behind, although its classes are by far the most compact")
    says("unseen", "CosFace is just behind too")
    assert 0 < ends["cosface"][0] < ends["triplet"][0]
    spread = runs.groupby("loss").within_between.mean()
    assert spread["triplet"] < 0.7 * spread.drop("triplet").min()


def test_the_results_that_favour_the_papers():
    says("unseen", "for CosFace and ArcFace on the alphabets that we tuned on")
    says("unseen", "CosFace and ArcFace are ahead on the tuning alphabets, by less than a point")
    ahead = {
        loss: ends for loss, ends in behind("unseen_long", "tuning_error").items() if ends[1] < 0
    }
    assert ahead.keys() == {"cosface", "arcface"}
    assert all(low > -1 for low, _ in ahead.values())
    says("unseen", "ArcFace has a slightly higher pair AUROC than softmax")
    by_auroc = behind("unseen_long", "pair_auroc")
    assert [loss for loss, (low, _) in by_auroc.items() if low > 0] == ["arcface"]

    says("unseen", "going from 400 steps to 1,200 gains more than any change of loss")
    short, long = (
        records.table(study).groupby("loss").tuning_error.mean()
        for study in ("unseen_short", "unseen_long")
    )
    assert (short - long).min() > max(np.ptp(short), np.ptp(long))


def test_the_longest_training():
    says("unseen", "we chose 2,400 steps over 4,000 by the tuning error")
    long, longest = records.table("unseen_long"), records.table("unseen_longest")
    assert longest.groupby(["loss", "steps"]).seed.nunique().to_dict() == {
        (loss, 2400): 10 for loss in topic.PAIR
    }
    says("unseen", "center loss has the higher pair AUROC, and the lower error on both sets")
    says("unseen", "both intervals for the error just include zero")
    says("report", "At 2,400 steps center loss is ahead on average")
    says("report", "its interval for the error just includes zero")
    assert behind("unseen_longest", "pair_auroc")["center"][0] > 0
    for measure in topic.ERRORS:
        low, high = behind("unseen_longest", measure)["center"]
        assert 0 < high < -low / 10

    says("unseen", "Going on to 2,400 gains little there, and nothing clear on the test")
    for loss in topic.PAIR:
        pair = where(longest, loss=loss), where(long[long.seed < 10], loss=loss)
        assert -1 < stats.paired(*pair, "tuning_error").mean < 0
        assert sum(stats.paired(*pair, "one_shot_error")) > 0


def test_our_place_among_the_published_errors():
    errors = topic.beside_published().one_shot_error.map(lambda error: error.mean).droplevel(1)
    raw, ours = errors["Raw inputs (ours)"], errors.drop("Raw inputs (ours)").filter(like="ours")
    says("unseen", "People, and Lake's own model BPL, have lower errors than either of our losses")
    assert errors[["BPL", "People"]].max() < ours.min()
    says("unseen", "within one sampling error of people, and of BPL on the same five alphabets")
    same_alphabets = evidence.published(method="BPL", backbone="trained on 5 alphabets (first set)")
    center = ours["Center loss (ours)"]
    assert center - topic.sampling_error(center) < same_alphabets.value.item() < errors["People"]
    says("unseen", "far ahead of Lake's convolutional network, even when that has 30 alphabets")
    assert 2 * ours.max() < errors["Convolutional network"].min()
    says("unseen", "our raw inputs, with no network, beat the Hausdorff distance")
    assert raw < errors["Modified Hausdorff distance"]


def test_the_tuning_alphabets_alone_chose_the_length():
    assert records.table("unseen_length").one_shot_error.isna().all()
    assert topic.length_trials().mean(axis=1).idxmin() == topic.LONGEST


def test_the_table_has_every_published_error():
    table = topic.beside_published()
    theirs = [error.mean for (name, _), error in table.one_shot_error.items() if "ours" not in name]
    assert theirs == sorted(evidence.published(split="omniglot").value)
    assert table["Sampling error"]["People"].item() == 1.0
    assert topic.sampling_error(10) == 1.5


def test_a_larger_weight_gives_compact_classes_and_no_clear_gain():
    says("unseen", "their within / between spread falls. But the error shows no clear fall")
    says("unseen", "at λ = 1 it rises sharply")
    runs = topic.with_default("unseen_lambda")
    assert runs.groupby("lam").within_between.mean().is_monotonic_decreasing
    for measure in topic.ERRORS:
        *small, large = (
            stats.paired(where(runs, lam=lam), where(runs, lam=0), measure)
            for lam in (0.01, 0.1, 1)
        )
        assert all(abs(mean) < half for mean, half in small)
        assert large.mean - large.half > 3


def test_the_width_matters_more_than_the_loss():
    says("unseen", "The width matters far more than the loss")
    says("unseen", "here they get most trials wrong")
    by_width = topic.with_default("unseen_width").groupby("width").one_shot_error.mean()
    by_loss = records.table("unseen_short").groupby("loss").one_shot_error.mean()
    assert by_width[2] > 50
    assert by_width[8] - by_width[64] > 5 * np.ptp(by_loss)


@pytest.mark.parametrize(("distances", "wrong"), [([[1, 2], [1, 2]], [[7], [4], [6]]), (None, [])])
def test_a_mistake_is_shown_with_the_example_that_it_was_taken_for(distances, wrong):
    right = [[0, 1], [1, 0]]
    arrays = {"task_rows": [[[0, 2], [1, 3]], [[4, 6], [5, 7]]]}
    arrays["task_distances"] = [right, distances or right]
    found = topic.mistakes(Run({}, as_arrays(arrays)))
    assert [rows.tolist() for rows in found if len(rows)] == wrong
