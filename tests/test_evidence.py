import sys

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import torch

from lossbook import cli, losses, osda, stats
from lossbook.core import hardware
from lossbook.evidence import claims, recording, records, verification
from lossbook.evidence.studies import ON_A_GPU, STUDIES
from lossbook.stats import Interval


def test_the_seed_is_the_unit_of_a_paired_interval():
    values = np.random.default_rng(0).normal(size=(2, 5, 6))
    seeds = np.repeat(range(5), 6)
    first, second = (pd.DataFrame({"seed": seeds, "status": "ok", "os": v.ravel()}) for v in values)
    mean, half = stats.paired(first, second[::-1], "os")
    expected = scipy.stats.ttest_rel(*values.mean(axis=2)).confidence_interval()
    assert (mean - half, mean + half) == pytest.approx(tuple(expected))


def test_a_failed_run_takes_its_seed_out_of_the_mean():
    table = pd.DataFrame({"seed": [0, 0, 1, 1], "os": [1, 3, 50, 99], "status": "ok"})
    table.loc[3, "status"] = "collapsed"
    assert stats.interval(stats.by_seed(table, "os")).mean == 2


@pytest.mark.parametrize(
    ("difference", "sign", "accuracy", "expected"),
    [
        (Interval(2, 1), 1, True, "replicated"),
        (Interval(-2, 1), -1, False, "replicated"),
        (Interval(-2, 1), 1, True, "not replicated"),
        (Interval(0.1, 0.5), 1, True, "not replicated"),
        (Interval(0.1, 0.5), 1, False, "inconclusive"),
        (Interval(0.5, 1), 1, True, "inconclusive"),
        (Interval(5, np.nan), 1, True, "inconclusive"),
    ],
)
def test_the_rule_for_verdicts(difference, sign, accuracy, expected):
    assert stats.verdict(difference, sign, accuracy) == expected


def test_every_claim_has_a_measured_interval():
    assert claims.table().measured.str.contains("±").all()


@pytest.mark.parametrize("study", STUDIES)
def test_a_record_holds_exactly_the_runs_of_its_study(study):
    least, most = STUDIES[study](), ON_A_GPU[study]()
    assert set(least) <= set(most)
    assert [type(least[0])(**r["config"]) for r in records.required(study)] in (least, most)


@pytest.mark.parametrize(
    ("device", "study", "runs"),
    [
        ("cpu", "lenets", 21),
        ("cuda", "lenets", 35),
        ("cpu", "lenets_authors", 2),
        ("cuda", "lenets_authors", 15),
    ],
)
def test_a_gpu_records_more_runs(device, study, runs, monkeypatch):
    asked = []
    monkeypatch.setattr(hardware, "devices", lambda: [device])
    monkeypatch.setattr(recording, "record", lambda name, configs, device: asked.extend(configs))
    cli.record(study)
    assert len(asked) == runs


def test_recording_resumes_and_keeps_the_old_record_until_it_is_done(tmp_path, monkeypatch):
    file = tmp_path / "study.jsonl.gz"
    monkeypatch.setattr(records, "path", lambda study: file)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    configs = [osda.Config(backbone="dinov2", steps=1, seed=seed) for seed in range(35)]
    recording.record("study", configs[:2], "cpu")
    train_all, batches = osda.train_all, []

    def interrupted_once(batch):
        batches.append(batch := list(batch))
        if len(batches) == 2:
            raise KeyboardInterrupt
        return train_all(batch)

    monkeypatch.setattr(osda, "train_all", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        recording.record("study", configs, "cpu")
    assert len(records.read(file)) == 2
    recording.record("study", configs, "cpu")
    assert list(map(len, batches)) == [30, 3, 3]
    assert [record["config"]["seed"] for record in records.read(file)] == list(range(35))

    recording.record("study", configs[:2], "cpu")
    assert len(records.read(file)) == 35

    monkeypatch.setattr(osda.runs.SOURCE, "digest", lambda: "edited")
    recording.record("study", configs[:2], "cpu")
    assert len(batches) == 4


@pytest.mark.parametrize(
    ("sample", "patch", "message"),
    [
        (3, (losses, "bce", lambda z, t: torch.nn.functional.softplus(z)), "loss=bce.*unk is"),
        (0, (losses.CenterLoss, "update", lambda *_: None), "loss=center.*between is"),
    ],
)
def test_verify_names_a_broken_loss(sample, patch, message, monkeypatch):
    monkeypatch.setattr(verification, "SAMPLE", [verification.SAMPLE[sample]])
    monkeypatch.setattr(*patch)
    monkeypatch.setattr(sys, "argv", ["lossbook", "verify"])
    with pytest.raises(SystemExit, match=message):
        cli.main()


def test_verify_all_retrains_every_run_and_names_the_one_that_differs(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "path", lambda study: tmp_path / study)
    configs = [osda.Config(backbone="dinov2", steps=20, t=t) for t in (0.3, 0.5, 0.7)]
    recording.record("osda_t", configs, "cpu")
    assert verification.verify(everything=True, device="cpu") == []

    stored = records.required("osda_t")
    stored[-1]["measures"]["auroc"] -= 20
    records.write(tmp_path / "osda_t", stored)
    [mismatch] = verification.verify(everything=True, device="cpu")
    assert "t=0.7" in mismatch
    assert "auroc is" in mismatch
