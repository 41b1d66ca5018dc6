"""Questions, answers and thresholds: on features, and through review.csv."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from lossbook import evidence, images, osda
from lossbook.core import tables
from lossbook.core.errors import InputError
from lossbook.images import domains, review
from lossbook.osda import corrections, data
from lossbook.osda.scores import open_set_scores

KNOWN = ["dress", "longsleeve", "pants", "shoes", "skirt"]


class Clothing:
    """The validation photographs: a third of the known ones are the source."""

    def __init__(self):
        stored = data.load(evidence.topic("labeller").photographs("clothing"))
        rows = stored.domains == "validation"
        features, names = stored.features[rows].numpy(), stored.classes[rows]
        source = np.isin(names, KNOWN) & (np.arange(len(names)) % 3 == 0)
        self.source, self.source_labels = features[source], names[source]
        self.target, self.truth = features[~source], names[~source]

    def fit(self, loss="recipe", **choices):
        config = osda.Config(loss=loss, steps=100, device="cpu")
        matrix = np.vstack([self.source, self.target])
        return osda.train_on(matrix, self.source_labels, self.truth, config, **choices)

    def answers(self, run):
        return {row: self.truth[row] for row in run["to_review"]}


@pytest.fixture(scope="module")
def clothing():
    return Clothing()


@pytest.fixture(scope="module")
def first(clothing):
    return clothing.fit()


def hos(run, rows):
    return open_set_scores(run["labels"][rows], run["predictions"][-1, rows], len(KNOWN))["hos"]


@pytest.mark.parametrize("loss", ["recipe", "bce", "source_only"])
def test_answers_hold_others_follow_and_the_saved_model_carries_it_all(loss, clothing, tmp_path):
    before = clothing.fit(loss)
    answers = clothing.answers(before)
    after = clothing.fit(loss, corrections=answers)
    assert after["answered"].nonzero()[0].tolist() == sorted(answers)
    assert len(answers) == after.settings["answers"] == 20
    assert hos(after, after["answered"]) == 100
    assert hos(after, ~after["answered"]) > hos(before, ~after["answered"]) + 10

    after.model.save(tmp_path / "model.npz")
    model = osda.Model.load(tmp_path / "model.npz")
    for rows in (slice(None), slice(None, None, -3), [min(answers)]):
        again = model.label(clothing.target[rows])
        np.testing.assert_array_equal(again["predictions"][-1], after["predictions"][-1, rows])
        np.testing.assert_allclose(again["p_unknown"], after["p_unknown"][rows], atol=1e-4)


def test_rounds_add_up(clothing, first):
    answers = clothing.answers(first)
    second = clothing.fit(corrections=answers)
    more = clothing.answers(second)
    at_once = clothing.fit(corrections=answers | more)
    in_turn = second.model.corrected(clothing.target, more).label(clothing.target)
    assert at_once["answered"].sum() == in_turn["answered"].sum() == 40
    np.testing.assert_array_equal(in_turn["predictions"], at_once["predictions"])


@pytest.mark.parametrize("threshold", [None, 0, 0.3, 1])
def test_even_an_odd_answer_holds_at_any_threshold_and_after_rounding(threshold, clothing):
    shoes = np.flatnonzero(clothing.truth == "shoes")[:6]
    answers = dict(zip(shoes, ["shoes"] * 4 + ["dress", "a new thing"], strict=True))
    run = clothing.fit(corrections=answers, threshold=threshold)
    rounded = torch.from_numpy(clothing.target).bfloat16().float().numpy()
    for found in (run, run.model.label(rounded)):
        assert found["predictions"][-1, shoes].tolist() == [3, 3, 3, 3, 0, 5]
        assert found["p_unknown"][shoes].tolist() == [0, 0, 0, 0, 0, 1]
        assert found["nearest_class"][shoes].tolist() == [3, 3, 3, 3, 0, 3]


def test_a_later_answer_replaces_an_earlier_one(clothing, first):
    model = first.model.corrected(clothing.target, {0: "pants", 1: "pants"})
    run = model.corrected(clothing.target, {0: "shoes"}).label(clothing.target[:2])
    assert run["predictions"][-1].tolist() == [3, 2]
    with pytest.raises(InputError, match="different labels to two copies"):
        model.corrected(clothing.target[[5, 5]], {0: "shoes", 1: "pants"})


@pytest.mark.parametrize("row", [-1, 10_000, "3", 1.0, True])
def test_a_row_that_the_target_lacks_is_refused(row, clothing):
    with pytest.raises(InputError, match=f"has the row {row!r}"):
        clothing.fit(corrections={row: "pants"})


def test_a_small_target_is_asked_about_once(clothing, first):
    few = clothing.target[:3]
    assert sorted(first.model.label(few)["to_review"]) == [0, 1, 2]
    for count in (2, 3):
        model = first.model.corrected(few, dict.fromkeys(range(count), "dress"))
        assert model.label(few)["to_review"].tolist() == list(range(count, 3))


def test_an_answer_moves_a_like_image_and_not_an_unlike_one():
    x, margins = torch.eye(2), torch.tensor([[0.1, -0.5], [0.1, -0.5]])
    errors = torch.tensor([0, 0, 1]) - corrections.probabilities(margins[:1])
    like, unlike = corrections.follow(x, margins, x[:1], errors)
    assert like.max() < 0
    assert unlike.tolist() == margins[1].tolist()


def test_the_threshold_is_on_p_unknown_and_is_saved(clothing, first, tmp_path):
    own_rule = first["p_unknown"] > 0.5
    assert ((first["predictions"][-1] == 5) == own_rule).all()
    for threshold in (0.25, 0.8):
        clothing.fit(threshold=threshold).model.save(tmp_path / "model.npz")
        run = osda.Model.load(tmp_path / "model.npz").label(clothing.target)
        expected = np.where(first["p_unknown"] > threshold, 5, first["nearest_class"])
        assert run["predictions"][-1].tolist() == expected.tolist()
        assert (expected == 5).sum() != own_rule.sum()
    assert (first["runner_up"] != first["nearest_class"]).all()
    with pytest.raises(InputError, match="threshold must be from 0 to 1"):
        clothing.fit(threshold=50)


@pytest.mark.parametrize("answers", [0, 5, 20, 100])
def test_p_unknown_keeps_the_order_of_the_scores_and_their_middle(answers):
    scores = torch.linspace(0, 1, 101, dtype=torch.float64)
    spread = corrections.p_unknown(scores, answers)
    assert (spread.diff() > 0).all()
    assert spread[[0, 50, 100]].tolist() == pytest.approx([0, 0.5, 1])
    assert spread[1] > 0.2
    assert spread[99] < 0.8


CLASSES = ["007", "=sum", "Sea_lion", "café"]
NAMES = ["-a.png", "b, é.png", "new/c.png", "new/d.png"]
CLEAN = "path,label\n'-a.png,'=sum\n\"b, é.png\",café\nnew/c.png,unknown\nnew/d.png,007\n"
ANSWERS = {0: "=sum", 1: "café", 2: "unknown", 3: "007"}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    top = tmp_path_factory.mktemp("folders")
    paths = [top / "source" / name / "1.png" for name in CLASSES]
    for number, path in enumerate(paths + [top / "target" / name for name in NAMES]):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(number).random((14, 14)) > 0.8).save(path)
    return top / "source", top / "target"


def read(content, folders, tmp_path):
    (tmp_path / "review.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return review.read(tmp_path / "review.csv", domains.read(*folders))


def separated(separator):
    return CLEAN.replace(",", separator).replace(f"b{separator} ", "b, ")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        separated(";").encode("cp1252"),
        separated("\t").encode("utf-16"),
        "sep=;\n" + separated(";"),
        "Table 1\n\n" + CLEAN + ",\n,\n",
        CLEAN.replace("path,label", " Path , LABEL ,notes"),
        "".join(f"{n},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
        CLEAN.replace("'", "").replace("007", "7").replace("unknown", " Unknown "),
        CLEAN.replace("new/", "new\\"),
        unicodedata.normalize("NFD", CLEAN),
        CLEAN + "\ufeff" + CLEAN,
    ],
)
def test_corrections_read_as_spreadsheets_save_them(content, folders, tmp_path):
    assert read(content, folders, tmp_path).corrections == ANSWERS


def test_a_row_with_no_label_is_passed_over_aloud(folders, tmp_path):
    found = read("path,label\nnew/c.png,\nnew/d.png,sea lion\n-a.png\n", folders, tmp_path)
    assert found.corrections == {3: "Sea_lion"}
    assert found.notes[-1].endswith("review.csv: 1. Rows passed over, as they have no label: 2.")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "new/e.png,café\n", "line 6: the target .* has no image 'new/e.png'"),
        (CLEAN.replace("unknown", "shorts"), "line 4: the label 'shorts' is not one of"),
        (CLEAN + "new/d.png,café\n", "line 6: 'new/d.png' is 'café' here, and '007' above"),
        ("file,class\nnew/c.png,café\n", "needs a header"),
        ("", "needs a header"),
        (b"PK\x03\x04\x00\x81\xff", "save it as CSV"),
    ],
)
def test_bad_corrections_are_refused_by_name(content, message, folders, tmp_path):
    with pytest.raises(InputError, match=message):
        read(content, folders, tmp_path)


def test_the_loop_in_python_carries_earlier_answers(folders, tmp_path):
    file = tmp_path / "review.csv"
    asked = images.to_review(images.fit(*folders, backbone="pixels"), folders[1])
    assert (list(asked), sorted(asked.path)) == (["path", "label"], NAMES)
    file.write_bytes(tables.csv(pd.DataFrame({"path": NAMES[:2], "label": ["=sum", "café"]})))
    model = images.fit(*folders, backbone="pixels", corrections=file, threshold=0)
    assert images.label(model, folders[1]).label.tolist() == ["=sum", "café", *["unknown"] * 2]
    assert "unknown" not in images.label(model, folders[1], threshold=1).label.tolist()

    file.write_bytes(tables.csv(images.to_review(model, folders[1], corrections=file)))
    both = domains.read(*folders)
    assert review.read(file, both).corrections == ANSWERS | {3: "unknown"}
    assert review.read(file, both, only_answered=True).corrections == {0: "=sum", 1: "café"}
