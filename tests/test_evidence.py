import gzip
import inspect
import json
import re
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lossbook import cli, evidence, losses, mnist, osda, stats
from lossbook.core import cache, files, runner
from lossbook.core.errors import InputError
from lossbook.evidence import Claim, Comparison, fingerprints, recording, records, topics
from lossbook.evidence.fingerprints import Today
from lossbook.losses import boundary
from lossbook.mnist import config, schedules
from lossbook.stats import Interval

# As if the body of symmetric KL had been replaced by that of BCE.
SWAP = inspect.unwrap(boundary.symmetric_kl), "__code__", inspect.unwrap(boundary.bce).__code__


@pytest.fixture
def book(tmp_path, monkeypatch):
    """A user's book, with no topics yet, as the working folder."""
    (tmp_path / "my book/book/studies").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "my book")
    return tmp_path / "my book"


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


@pytest.mark.parametrize("study", topics.studies())
def test_a_record_holds_the_runs_of_its_study_from_committed_code(study):
    recorded, configs = records.required(study), topics.configs(study)
    today = Today(configs)
    found = {fingerprints.identity(today.config_of(record)): record for record in recorded}
    assert len(found) == len(recorded)
    assert set(list(found)[: len(configs)]) == set(map(fingerprints.identity, configs))
    for each in configs[:: len(configs) // 3 or 1]:  # Or an old run would not pair with a new one.
        assert found[fingerprints.identity(each)]["settings"].keys() == each.effective().keys()
    assert not any(record["origin"]["commit"].endswith("-dirty") for record in recorded)
    assert str(files.ROOT) not in json.dumps([record["settings"] for record in recorded])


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


def test_recording_resumes_and_keeps_the_old_record_until_it_is_done(book, monkeypatch):
    file = book / "data/recorded/study.jsonl.gz"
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


def test_recording_redoes_only_the_settings_whose_behaviour_changed(book, monkeypatch, capsys):
    monkeypatch.setattr(cache, "load", lambda path: None)  # It cannot see the patch below.
    configs = [osda.Config(backbone="dinov2", steps=9, loss=x) for x in ("bce", "symmetric_kl")]
    recording.record("study", configs, "cpu")
    monkeypatch.setattr(runner.SOURCE, "digest", lambda: "a comment was edited")
    recording.record("study", configs, "cpu")
    monkeypatch.setattr(*SWAP)
    recording.record("study", configs, "cpu")
    assert re.findall(r"(\d) are new", capsys.readouterr().out) == ["2", "0", "1"]


def _halved(function):
    return lambda *given: function(*given) / 2


@pytest.mark.parametrize(
    ("study", "settings", "patch"),
    [
        ("osda_lambda1", {"loss": "symmetric_kl", "lambda1": 0.25}, SWAP),
        ("osda_t", {"loss": "bce"}, (osda.train, "BATCH", 16)),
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
        ("lenets_authors", {"lam": 0}, (config, "AUTHORS_STEPS", 9000)),
    ],
)
def test_a_fingerprint_notices_an_edit(study, settings, patch, monkeypatch):
    record = next(r for r in records.required(study) if settings.items() <= r["settings"].items())
    assert Today().changes(record) == []
    monkeypatch.setattr(*patch)
    assert Today().changes(record)


def test_verify_names_a_loss_that_was_swapped_for_another(monkeypatch):
    monkeypatch.setattr(*SWAP)
    monkeypatch.setattr(sys, "argv", ["lossbook", "verify", "osda_dinov2_caltech"])
    with pytest.raises(SystemExit, match="osda_dinov2_caltech .loss=symmetric_kl") as stopped:
        cli.main()
    assert "loss=bce" not in str(stopped.value)


def test_verify_all_retrains_every_run_and_names_the_one_that_differs(book):
    configs = [osda.Config(backbone="dinov2", steps=20, t=t) for t in (0.3, 0.5, 0.7)]
    recording.record("osda_t", configs, "cpu")
    assert recording.verify([], everything=True, device="cpu") == []

    stored = records.read(records.path("osda_t"))
    stored[-1]["measures"]["auroc"] -= 20
    records.write(book / "data/recorded/osda_t.jsonl.gz", stored)
    [mismatch] = recording.verify([], everything=True, device="cpu")
    assert "t=0.7" in mismatch
    assert "auroc is" in mismatch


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


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: b"",
        lambda content: content[:200] + bytes(20) + content[220:],
        lambda content: b"version https://git-lfs.github.com/spec/v1",
        lambda content: gzip.compress(gzip.decompress(content)[:-50]),
        lambda content: gzip.compress(b'{"format": 2}'),
        lambda content: gzip.compress(b"[1]"),
    ],
)
def test_a_damaged_record_is_named(damage, book):
    content = records.path("center_only").read_bytes()
    files.write(book / "data/recorded/center_only.jsonl.gz", damage(content))
    for action in (records.table, lambda study: recording.record_all(study, "cpu")):
        with pytest.raises(InputError, match=r"center_only.jsonl.gz is cut short or damaged"):
            action("center_only")


def test_an_old_record_reads_with_the_defaults_of_newer_settings(book):
    stored = records.read(records.path("center_only"))
    for record in stored[:2]:
        del record["config"]["label_noise"], record["settings"]["label_noise"]
    records.write(book / "data/recorded/center_only.jsonl.gz", stored)
    assert stats.varying(records.table("center_only")) == []


def test_a_fingerprint_compares_only_the_measures_that_it_stored():
    [record, *_] = records.read(records.path("osda_t"))
    del record["fingerprint"]["counted"]["auroc"]
    assert Today().changes(record) == []
    record["fingerprint"]["counted"]["lost"] = 1.0
    assert Today().changes(record) == ["lost was 1.0 and is None"]


@given(st.floats(0, 100), st.floats(0, 100), st.floats(0.001, 9), st.booleans())
@example(5.84, 6.48, 1.4, True)
def test_the_numbers_of_a_sentence_subtract(first, second, half, accuracy):
    comparison = Comparison(first, second, Interval(first - second, half))
    sentence = Claim("", "{first} and {second}", comparison, 1, accuracy).evidence()
    one, other, difference, *_ = map(
        Decimal, re.findall(r"-?\d+\.?\d*", sentence.replace("−", "-"))
    )
    assert one - other == difference
    assert float(difference) == pytest.approx(first - second, abs=max(0.1, half))


@pytest.mark.parametrize(
    ("comparison", "sign", "accuracy", "expected"),
    [
        (Comparison(6e-7, 0.001, Interval(-0.001, 1e-6), True), -1, False, "less than 0.00001 v"),
        (Comparison(5.0, 5.3, Interval(-0.3, 1.42)), -1, True, "more than 1.8 points is ruled out"),
        (Comparison(5.0, 5.3, Interval(-0.3, 1.42)), +1, True, "more than 1.2 points is ruled out"),
        (Comparison(5.0, 5.3, Interval(-0.3, np.nan)), +1, True, "One seed gives no interval"),
        (Comparison(np.nan, np.nan, Interval(np.nan, np.nan)), +1, True, "No seed has a healthy"),
    ],
)
def test_what_the_evidence_says(comparison, sign, accuracy, expected):
    assert expected in Claim("", "{first} v {second}", comparison, sign, accuracy).evidence()


def test_a_book_has_its_own_topics_and_the_packages(book):
    mine = book / "book/studies/mine.py"
    mine.write_text("from . import office\nWEIGHT = 1\n", "utf-8")
    assert evidence.topic("mine").office is evidence.topic("office")
    mine.write_text("from . import office\nWEIGHT = 2\n", "utf-8")
    assert evidence.topic("mine").WEIGHT == 2
    assert records.path("small") == files.data_path("recorded/small.jsonl.gz")
    with pytest.raises(InputError, match="no book/studies/nine.py in .*my book"):
        evidence.topic("nine")
    mine.write_text("STUDIES = {'small': list}", "utf-8")
    with pytest.raises(InputError, match="both define the study small"):
        topics.studies()


def test_a_books_own_record_of_built_in_losses_is_stale_once_its_study_changes(book, monkeypatch):
    files.write(book / "data/recorded/mine.jsonl.gz", records.path("center_only").read_bytes())
    monkeypatch.setattr(mnist, "fingerprint", None)
    study = "from lossbook import mnist\nSTUDIES = {{'mine': lambda: [mnist.Config({})]}}"
    for settings, stale in [("loss='center_only'", False), ("loss='center_only', epochs=1", True)]:
        (book / "book/studies/mine.py").write_text(study.format(settings), "utf-8")
        assert ("is stale" in records.problem("mine")) == stale


def test_topics_load_with_no_notebook_package(shell):
    blocked = dict.fromkeys(["IPython", "nbformat", "jupytext", "papermill", "sphinx"])
    code = f"import sys; sys.modules.update({blocked}); "
    code += "from lossbook.evidence import recording; recording.topics.studies()"
    assert shell(sys.executable, "-c", code).stderr == ""


def test_a_record_is_never_written_into_an_installed_package(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(files, "ROOT", files.PACKAGE / "bundle")
    with pytest.raises(InputError, match="lossbook init"):
        recording.record_all("small", "cpu")
