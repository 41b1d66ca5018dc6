import gzip
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from lossbook import cli, losses, mnist, osda, stats
from lossbook.core import cache, files
from lossbook.evidence import claims, fingerprints, recording, records, verification
from lossbook.evidence.claims import unseen
from lossbook.evidence.claims.claim import Claim, Comparison
from lossbook.evidence.studies import STUDIES
from lossbook.losses import boundary
from lossbook.mnist import schedules
from lossbook.stats import Interval


@pytest.mark.parametrize(
    ("difference", "sign", "accuracy", "expected"),
    [
        (Interval(2, 1), 1, True, "replicated"),
        (Interval(-2, 1), -1, False, "replicated"),
        (Interval(-2, 1), 1, True, "not supported here"),
        (Interval(0.1, 0.5), 1, True, "not supported here"),
        (Interval(0.1, 0.5), 1, False, "inconclusive"),
        (Interval(0.5, 1), 1, True, "inconclusive"),
        (Interval(5, np.nan), 1, True, "inconclusive"),
    ],
)
def test_the_rule_for_verdicts(difference, sign, accuracy, expected):
    assert stats.verdict(difference, sign, accuracy) == expected


def test_every_claim_has_a_measured_interval():
    assert (
        claims.table(claims.features.every(), claims.office.at_equal_weights())
        .evidence.str.contains("±")
        .all()
    )


@pytest.mark.parametrize("study", STUDIES)
def test_a_record_holds_the_runs_of_its_study_from_committed_code(study):
    recorded = records.required(study)
    wanted = list(map(fingerprints.identity, STUDIES[study]()))
    found = [fingerprints.identity(fingerprints.config_of(record)) for record in recorded]
    assert sorted(found[: len(wanted)]) == sorted(wanted)
    assert not any(record["origin"]["commit"].endswith("-dirty") for record in recorded)


def test_a_record_of_format_1_opens_whole():
    file = Path(__file__).with_name("released") / "lenets_authors.jsonl.gz"
    stored = [json.loads(line) for line in gzip.decompress(file.read_bytes()).splitlines()]
    opened = [records.as_run(record) for record in records.read(file)]
    assert [run.name for run in opened] == ["softmax (λ = 0)", "center, λ = 0.01"]
    assert [run.centers is None for run in opened] == [True, False]
    for record, run in zip(stored, opened, strict=True):
        assert (record["settings"] | record["measures"]).items() <= run.row().items()
        for name, values in record["arrays"].items():
            assert run[name].tolist() == values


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


def test_recording_redoes_only_the_settings_whose_behaviour_changed(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(records, "path", lambda study: tmp_path / study)
    monkeypatch.setattr(cache, "load", lambda path: None)  # It cannot see the patch below.
    configs = [osda.Config(backbone="dinov2", steps=9, loss=x) for x in ("bce", "symmetric_kl")]
    recording.record("study", configs, "cpu")
    monkeypatch.setattr(osda.runs.SOURCE, "digest", lambda: "a comment was edited")
    recording.record("study", configs, "cpu")
    monkeypatch.setattr(boundary, "symmetric_kl", boundary.bce)
    recording.record("study", configs, "cpu")
    assert re.findall(r"(\d) are new", capsys.readouterr().out) == ["2", "0", "1"]


def _halved(function):
    return lambda *given: function(*given) / 2


@pytest.mark.parametrize(
    ("study", "settings", "patch"),
    [
        (
            "osda_lambda1",
            {"loss": "symmetric_kl", "lambda1": 0.25},
            (boundary, "symmetric_kl", boundary.bce),
        ),
        ("osda_t", {"loss": "bce"}, (osda.training, "BATCH", 16)),
        ("osda_t", {"loss": "bce"}, (osda.scores, "auroc", _halved(osda.scores.auroc))),
        (
            "small",
            {"lam": 0.001},
            (losses.CenterLoss, "forward", _halved(losses.CenterLoss.forward)),
        ),
        ("small", {"lam": 0.1}, (losses.CenterLoss, "update", lambda *_: None)),
        ("small", {"normalize": True}, (schedules, "WARM_UP", 0.2)),
        (
            "small",
            {"lam": 1},
            (mnist.measures, "center_error", _halved(mnist.measures.center_error)),
        ),
        ("lenets_authors", {"lam": 0}, (mnist.config, "AUTHORS_STEPS", 9000)),
    ],
)
def test_a_fingerprint_notices_an_edit(study, settings, patch, monkeypatch):
    record = next(r for r in records.required(study) if settings.items() <= r["settings"].items())
    assert fingerprints.Fingerprints().changes(record) == []
    monkeypatch.setattr(*patch)
    assert fingerprints.Fingerprints().changes(record)


def test_verify_names_a_loss_that_was_swapped_for_another(monkeypatch):
    monkeypatch.setattr(verification, "STUDIES", ["osda_dinov2_caltech"])
    monkeypatch.setattr(boundary, "symmetric_kl", boundary.bce)
    monkeypatch.setattr(sys, "argv", ["lossbook", "verify"])
    with pytest.raises(SystemExit, match="osda_dinov2_caltech .loss=symmetric_kl") as stopped:
        cli.main()
    assert "loss=bce" not in str(stopped.value)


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


def test_the_readmes_verdicts_are_the_computed_ones():
    computed = claims.table(
        claims.features.every(),
        claims.features.authors_schedule(),
        unseen.every(),
        claims.office.of_the_game("digits_wide", "on digits"),
        claims.office.every(),
    )
    verdicts = dict(zip(computed.claim.str.rstrip("†"), computed.verdict, strict=True))
    readme = (files.ROOT / "README.md").read_text("utf-8")
    section = readme.split("## Verdicts")[1].split("## ")[0]
    typed = dict(re.findall(r"(?m)^\| (.+) \| (.+) \|$", section)[1:])
    assert len(typed) >= 10
    assert typed == {claim: verdicts.get(claim) for claim in typed}


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        ([Interval(0.06, 0.67), Interval(-4, 1)], "not supported here"),
        ([Interval(2, 1), Interval(-4, 1)], "depends on λ₁"),
    ],
)
def test_a_verdict_depends_on_the_weight_only_where_two_intervals_disagree(grid, expected):
    comparison = Comparison(90, 90, grid[0])
    assert Claim("", "", comparison, +1, True, at_each_weight=grid).verdict() == expected
