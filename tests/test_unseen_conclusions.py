"""Each conclusion of the chapter on unseen classes, held to the records that it rests on."""

import numpy as np
import pytest
from prose import says

from lossbook import evidence, stats
from lossbook.evidence import records
from lossbook.runs import Run, as_arrays
from lossbook.stats import where

topic = evidence.topic("unseen")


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
