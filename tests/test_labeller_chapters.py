"""The pages `beyond` and `your_images`: their conclusions, their exercises, and the loop."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import solutions
from PIL import Image
from prose import says

from lossbook import evidence, osda
from lossbook.chapter import notebooks
from lossbook.evidence import records
from lossbook.images import labelling, review
from lossbook.images.embed import embed
from lossbook.plots import style
from lossbook.stats import where

solution = solutions.solution
studies = evidence.topic("labeller")


def above_zero(interval):
    return interval.mean - interval.half > 0


def test_the_labeller_holds_at_every_mix_and_bce_swings():
    says("beyond", "On Office-31, with DINOv2 features, the *labeller* of this chapter does")
    says("beyond", "so its scores swing with the mix. The labeller's hardly move.")
    means = studies.first_seed().groupby("method")
    swing = means.max() - means.min()
    assert swing.loc["BCE"].min() > 30
    assert swing.loc["Labeller"].max() < 10
    assert studies.mixes()[["os_star", "unk"]].min().min() > 80


def test_the_gains_over_plain_cosine():
    says("beyond", "recognises more of the known images than plain cosine at every mix")
    says("beyond", "It rejects far more of the unknown ones only when half the target is unknown")
    says("beyond", "are rare, or there are only ten images, it is no better at finding them")
    table = studies.mixes()
    assert all(map(above_zero, table["OS* gain"].drop("Nothing known")))
    assert [mix for mix, gain in table["UNK gain"].items() if gain.mean > 3] == ["Half unknown"]
    alike = table.loc[["5% unknown", "Five and five"], ["UNK gain", "AUROC gain"]]
    assert all(abs(gain.mean) < gain.half for gain in alike.to_numpy().flat)


def test_what_each_step_adds():
    says("beyond", "Leaving out one step costs little HOS")
    says("beyond", "By AUROC, self-training and revising add the most, and whitening the least")
    table = studies.ablation().iloc[1:-1].map(lambda interval: interval.mean)
    assert table["HOS change"].between(-2, 0).all()
    assert table["AUROC change"].idxmin() == studies.STEPS["not_self_trained"]
    assert table["AUROC change"].idxmax() == studies.STEPS["not_compact"]


def test_the_bad_cases():
    says("beyond", "For the typical pair, the labeller rejects nothing")
    says("beyond", "a minority of bad cases, mostly with Amazon as the target")
    runs = where(records.table("recipe_no_unknown"), variant="full")
    bad = runs[runs.false_rejections > 10]
    assert (len(runs), runs.false_rejections.median()) == (120, 0)
    assert len(bad) < len(runs) / 2
    assert bad.false_rejections.sum() > 0.8 * runs.false_rejections.sum()
    assert bad.task.str.endswith("A").mean() > 0.5


def test_it_is_behind_on_vgg_16_and_ahead_elsewhere():
    says("beyond", "With DINOv2 and ResNet-50, the labeller has a higher HOS than the adversarial")
    says("beyond", "With VGG-16 it is behind both, on both splits, because it rejects too few")
    says("beyond", "On every backbone and split, its weakest task has Amazon (A) as the target")
    table, tasks = studies.against_boundary_losses(), studies.by_task()
    assert set(studies.office.CELLS) <= set(table.index)
    for (backbone, _), (ours, *rivals) in table.iterrows():
        sign = -1 if backbone == "vgg16" else 1
        assert all(sign * (ours - mean) > half for mean, half in pd.Series(rivals).dropna())
    for split, ours in where(studies.on_published_splits(), backbone="vgg16").groupby("split"):
        bce = where(records.table(f"osda_vgg16_{split}"), loss="bce", lambda1=1)
        assert ours.unk.mean() < bce.unk.mean()
        assert ours.os_star.mean() > bce.os_star.mean()
    assert set(tasks.filter(like="-").idxmin(axis=1)) <= {"D-A", "W-A"}


def test_the_published_results_that_beat_it():
    says("beyond", "Two published results on CLIP, a network trained on captioned images, beat")
    says("beyond", "So does OSBP on a fine-tuned ResNet-50, when the labeller has a frozen one")
    table = studies.beside_published()
    ours = table.method == "Labeller (ours)"
    assert (~ours).sum() == len(evidence.published(metric="hos", task="mean"))
    best = table.split.map(table[ours].groupby("split").hos.max())
    assert [name[:4] for name in table[table.hos > best].backbone] == ["CLIP", "CLIP"]
    resnet = where(table, split="twenty").query("backbone.str.startswith('ResNet')")
    assert resnet.method.tolist()[:2] == ["OSBP", "Labeller (ours)"]


def test_what_answers_do():
    says("your_images", "rejects only about half of the unknown clothing, and fewer of the unknown")
    says("your_images", "raise HOS far more there than on Office-31, and lower it in no run")
    says("your_images", "slightly fewer known garments and groceries are then recognised")
    office, clothing, groceries = map(records.table, studies.PHOTOGRAPHS.values())
    assert groceries.unk.mean() < 45 < clothing.unk.mean() < 55
    for runs in (office, clothing, groceries):
        assert (runs.hos_after_20 >= runs.hos_before_20).all()
    for runs in (clothing, groceries):
        gains = [(r.hos_after_20 - r.hos_before_20).mean() for r in (runs, office)]
        assert gains[0] > gains[1] + 10
        assert -5 < (runs.os_star_after_20 - runs.os_star_before_20).mean() < 0


@pytest.mark.parametrize("name", studies.PHOTOGRAPHS)
def test_how_well_p_unknown_holds(name):
    says("your_images", "Near 0.1 and 0.9, `p_unknown` is roughly the true chance")
    says("your_images", "In between, and with no answers, it is too low on clothing and")
    for answers in (0, 20):
        bins = studies.reliability(name, answers)
        excess = bins.unknown - bins.expected
        assert excess[[1, 4]].abs().max() < 0.1
        if answers == 0 and name != "Office-31":
            assert excess[[2, 3]].min() > 0
            assert excess[2] > 0.1


def test_the_recorded_figures_and_tables_are_whole():
    assert studies.by_answers().count().tolist() == [9, 9, 9, 6, 6]
    assert studies.two_classes().index.tolist() == ["Labeller", "Plain cosine"]
    marks = studies.by_mix(studies.first_seed()).axes[0].get_lines()
    assert [np.isfinite(line.get_xdata()).sum() for line in marks] == [6, 6, 6]


def test_beyond_1(solution):
    assert solution.numbers() == pytest.approx([-1])


def test_beyond_2(solution):
    hard = solution.runs(osda, loss="recipe", task="A-W")
    usual = solution.parameters(known=None, unknown=None).configs(
        osda.Config, loss="recipe", task="A-W"
    )
    assert hard[0]["unk"] < osda.train_all(usual)[0]["unk"]


@pytest.fixture(scope="module")
def demonstration(tmp_path_factory):
    return studies.demonstration(tmp_path_factory.mktemp("clothing"))


def test_the_demonstration_runs_with_adversarial_training(demonstration):
    data, features = demonstration
    run = labelling.adapt(data, labelling.Config(loss="bce", steps=100), features)
    assert (run.name, run.status) == ("bce", "ok")


def test_your_images_1(solution, tmp_path, empty_cache):
    paths = [tmp_path / f"{shade}.png" for shade in range(3)]
    for shade, path in enumerate(paths):
        Image.new("L", (8, 8), shade).save(path)
    embed(paths, "pixels")
    renamed = [path.rename(path.with_stem(f"new {path.stem}")) for path in paths]
    Image.new("L", (8, 8), 99).save(renamed[0])
    embed(renamed, "pixels")
    assert len(list(empty_cache.glob("*/*.npz"))) == len(paths) + 1


def test_your_images_2(solution, demonstration, tmp_path):
    data, features = demonstration
    before = labelling.adapt(data, labelling.Config(), features)
    questions = review.table(before, data)
    truth = questions.path.str.split("/").str[0]
    assert all(name in solution.text for name in set(truth) - set(data.classes))
    questions["label"] = truth.where(truth.isin(data.classes), "unknown")
    questions.to_csv(tmp_path / "review.csv")
    data = review.read(tmp_path / "review.csv", data)
    after = labelling.adapt(data, labelling.Config(), features)
    answered_alone = 100 * 20 / (data.target_labels == len(data.classes)).sum()
    assert after["unk"] - before["unk"] > 2 * answered_alone


def test_a_contact_sheet_starts_with_the_least_sure(demonstration):
    data, features = demonstration
    run = labelling.adapt(data, labelling.Config(), features)
    predicted = labelling.predictions(run, data)
    for name, pick in [("pants", pd.Series.idxmax), ("unknown", pd.Series.idxmin)]:
        figure = studies.least_sure(predicted, name, data.folder, most=2)
        first = data.target[pick(where(predicted, label=name).p_unknown)]
        assert figure.axes[0].texts[0].get_text().startswith(style.shortened(first.name))
        narrow = style.stacked(figure)
        assert narrow.get_figwidth() == style.PHONE_WIDTH
        assert narrow.axes[0].texts[0].get_text() == figure.axes[0].texts[0].get_text()
    at_a_half = where(studies.rejections(run), threshold=0.5)["Images called unknown"]
    assert at_a_half.item() == (predicted.label == "unknown").sum()


def test_the_chapter_from_awkward_names_to_answers_and_a_saved_model(tmp_path, shell):
    def save(name, band):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.zeros((40, 40), np.uint8)
        pixels[8 * band : 8 * band + 8] = 255
        Image.fromarray(pixels).save(tmp_path / name)

    def run(**given):
        values = json.dumps(given | {"target": "target", "out_dir": "out"})
        chapter = notebooks.chapter_path("your_images")
        shell("papermill", chapter, "out.ipynb", "-y", values, cwd=tmp_path, check=True)
        files = [tmp_path / "out" / name for name in ("predictions.csv", "review.csv")]
        return *map(pd.read_csv, files), (tmp_path / "out.ipynb").read_text(encoding="utf-8")

    for band, name in enumerate(["=1+1", "$x^$", "<b>"]):
        save(f"source/{name}/a.png", band)
        save(f"target/{band} é.JPG", band)
    save("target/new.webp", 4)
    (tmp_path / "mine.csv").write_text("path;label\n1 é.JPG;unknown\n", encoding="cp1252")
    first, asked, page = run(source="source", backbone="pixels", corrections="mine.csv")
    assert list(first) == ["path", "label", "p_unknown", "nearest_class", "runner_up"]
    assert first.path[0] == "0 é.JPG"
    assert first.label.tolist() == ["'=1+1", "unknown", "<b>", "unknown"]
    assert first.nearest_class[1] == "$x^$"
    assert asked.answered.notna().tolist() == [False, False, False, True]
    assert len(list(tmp_path.glob("out/sheet_*.png"))) == 3
    assert "&lt;b&gt;" in page
    assert "<td><b>" not in page

    # The saved model gives the same labels. The unedited guesses in review.csv are no answers.
    shutil.move(tmp_path / "target/new.webp", tmp_path / "target/renamed.webp")
    (tmp_path / "target/notes.txt").touch()
    later, asked, page = run(model="out/model.npz", corrections="out/review.csv")
    assert later.label.equals(first.label)
    assert asked.answered.count() == 1
    assert "guesses were not taken" in page
    assert "left out" in page.casefold()
