"""Studies of a user's own loss, network, augmentation, data and measure, in their own book."""

import gzip
import shutil

import numpy as np
import pytest

from lossbook import evidence, mnist
from lossbook.core import files
from lossbook.core.errors import InputError
from lossbook.evidence import recording, records

TOPIC = """
import torch
from torch import nn
from torchvision.transforms import v2

from lossbook import losses, mnist
from lossbook.evidence import Claim, compare, grid, records
from lossbook.stats import where


class Pull(mnist.Objective):
    strength: float = 0.1
    radius: float = 5.0

    def build(self, classes, width):
        self.softmax = losses.SoftmaxLoss(classes, width)

    def forward(self, features, labels):
        pull = (features.norm(dim=1) - self.radius).square().mean()  # Towards a ring.
        return self.softmax(features, labels) + self.strength * pull


def network(channels, width):
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 16), nn.ReLU(), nn.Linear(16, width))


def noisy(image):
    return (image + 0.1 * torch.rand_like(image)).clamp(0, 1)


def length(run):
    return abs(run["test_features"]).mean()


def study():
    shared = dict(loss=Pull, network=network, augment=noisy, measures=[length], size=8, epochs=1)
    runs = grid(strength=[0.1, 0], seed=range(2))
    return [mnist.Config(dataset="data/mine.npz", **shared, **run) for run in runs]


def claims():
    runs = records.table("mine")
    sides = where(runs, strength=0.1), where(runs, strength=0)
    yield Claim("It lengthens", "{first}, {second}", compare(*sides, "length"), 1, studies=["mine"])


STUDIES = {"mine": study}
CLAIMS = {"mine": claims}
"""


def save_data(book, last_label=1):
    random = np.random.default_rng(0)
    labels = np.arange(600) % 3
    images = random.integers(0, 80, (600, 8, 8)) + 80 * (np.arange(8) % 3 == labels[:, None, None])
    labels[399] = last_label  # Beyond the images of a fingerprint's miniature.
    parts = {"x_train": images[:400].astype("uint8"), "y_train": labels[:400]}
    parts |= {"x_test": images[400:].astype("uint8"), "y_test": labels[400:]}
    files.write(book / "data/mine.npz", files.npz_bytes(parts))


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    book = tmp_path_factory.mktemp("first book")
    files.write(book / "book/studies/mine.py", TOPIC.encode())
    save_data(book)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(book)
        recording.record_all("mine", "cpu")
    return book


@pytest.fixture
def book(recorded, tmp_path, monkeypatch):
    """A copy in another place, seen from where a page runs."""
    shutil.copytree(recorded, tmp_path / "copy")
    monkeypatch.chdir(tmp_path / "copy/book")
    return tmp_path / "copy"


def edit(book, old, new):
    assert old in TOPIC
    (book / "book/studies/mine.py").write_text(TOPIC.replace(old, new), "utf-8")


def verdict():
    [(chapter, judged)] = evidence.topic("verdicts").judged("yours")
    assert chapter == "mine"
    return judged


def test_a_record_names_what_is_custom_and_holds_in_another_place(book, recorded, capsys):
    assert records.required("mine")[0]["config"]["custom"] == {
        "loss": "mine.Pull",
        "measures": ["mine.length"],
        "dataset": "data/mine.npz",
        "network": "mine.network",
        "augment": "mine.noisy",
    }
    assert recorded.name not in gzip.decompress(records.path("mine").read_bytes()).decode()
    assert not files.data_path("recorded/mine.jsonl.gz").exists()
    assert (records.table("mine").length > 0).all()

    edit(book, "# Towards a ring.", "# Only a comment has changed.")
    assert "a difference of" in verdict().evidence
    assert recording.verify([], everything=True, device="cpu") == []
    recording.record_all("mine", "cpu")
    printed = capsys.readouterr().out
    assert "of which 0 are new" in printed
    assert "stale" not in printed


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (".square()", ".abs()"),
        ("radius: float = 5.0", "radius: float = 5.001"),
        ("nn.ReLU()", "nn.GELU()"),
        ("0.1 * torch.rand_like", "0.12 * torch.rand_like"),
        ('"]).mean()', '"]).max()'),
        ("measures=[length]", "measures=[length, lambda run: 1]"),
        ("epochs=1", "epochs=2"),
    ],
)
def test_an_edit_makes_the_record_stale_and_the_page_says_so(old, new, book, capsys):
    edit(book, old, new)
    assert verdict().verdict == "stale"
    assert "Run `lossbook record mine`" in verdict().evidence
    assert "is stale" in records.label("mine")
    assert recording.verify([], everything=False, device="cpu")


def test_one_changed_label_makes_the_record_stale_until_it_is_recorded_again(book, capsys):
    assert records.problem("mine") == ""
    save_data(book, last_label=2)
    edit(book, "# Towards a ring.", "# As if in a new kernel.")
    records.table("mine")
    assert "The record of the study mine is stale" in capsys.readouterr().out
    recording.record_all("mine", "cpu")
    assert "4 runs" in capsys.readouterr().out
    assert records.problem("mine") == ""


def test_a_study_that_is_not_recorded_says_what_to_run(book):
    records.path("mine").unlink()
    assert verdict().verdict == "no verdict"
    assert "not recorded yet. Run `lossbook record mine`" in verdict().evidence
    with pytest.raises(InputError, match="Did you mean 'mine'"):
        records.table("nine")


def test_a_page_on_built_in_losses_trains_nothing(book, monkeypatch):
    monkeypatch.setattr(mnist, "fingerprint", None)
    assert set(evidence.verdicts(evidence.topic("features").softmax_claims()).verdict) == {
        "replicated"
    }


def test_two_functions_of_one_name_are_refused(book):
    two = "grid(augment=[lambda x: x, lambda x: 1 - x])"
    edit(book, "grid(strength=[0.1, 0], seed=range(2))", two + "; del shared['augment']")
    with pytest.raises(InputError, match="cannot be told apart"):
        recording.record_all("mine", "cpu")
