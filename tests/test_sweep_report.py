"""What a sweep's report makes of its points' rows. No kernel runs: the rows are stored."""

import re
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest

from lossbook import mnist, runs
from lossbook.core import files
from lossbook.sweep import plan, report, run
from lossbook.sweep.folder import Folder
from lossbook.sweep.points import jobs_of

PARAMETERS = "size = 0.5\nlabel = 'a'\nnotes = None\ndevice = 'cpu'\nout_dir = None"


@pytest.fixture(autouse=True)
def _chapter(tmp_path, monkeypatch):
    cell = nbformat.v4.new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]})
    content = nbformat.writes(nbformat.v4.new_notebook(cells=[cell]))
    files.write(tmp_path / "book/mine.ipynb", content.encode())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(report, "MOST_FIGURES", 0)


def report_of(text, rows):
    """The tables of a sweep's report, headings first, where each point has given `rows(point)`."""
    Path("s.yml").write_text(text, "utf-8")
    planned, out = plan.read(Path("s.yml")), Path("out").absolute()
    for job in jobs_of(planned):
        content = pd.DataFrame(rows(job.point)).to_csv(index=False).encode()
        Folder(out).store(job, {"results.csv": content})
    assert run.sweep(planned, out, None, None) == []
    page = re.sub(r'<span style="visibility: hidden">.*?</span>|</?span.*?>', "", report_page())
    return [
        [re.findall(r"<t[dh] .*?>(.*?)</t[dh]>", row) for row in table.split("</tr>")[:-1]]
        for table in page.split("<table")[1:]
    ]


def report_page():
    return Path("out/report.html").read_text("utf-8")


def results():
    return pd.read_csv("out/results.csv", dtype={"label": str})


def test_a_baseline_is_matched_by_seed_loss_and_the_other_axes():
    def rows(point):
        gain = point["size"] * int(point["label"])
        return [
            {
                "loss": loss,
                "seed": seed,
                "status": "ok",
                "os": 50 * seed + slope * gain * (1 + seed),
            }
            for loss, slope in [("a", 1), ("b", -1)]
            for seed in (0, 1)
        ]

    text = "chapter: mine\ngrid: {size: [1, 3], label: [01, 10]}\nbaseline: {size: 1.0}"
    means, differences = report_of(text, rows)
    assert len(means[1:]) == 8
    assert differences[1:] == [
        ["3", "01", "a", "3.0\xa0±\xa012.7"],
        ["3", "01", "b", "−3.0\xa0±\xa012.7"],
        ["3", "10", "a", "30.0\xa0±\xa0127.1"],
        ["3", "10", "b", "−30.0\xa0±\xa0127.1"],
    ]
    assert results().label.unique().tolist() == ["01", "10"]


def test_a_run_that_two_points_share_counts_once():
    def rows(point):
        seeds = range(int(point["size"] * 10))
        return [{"seed": seed, "size": 1, "status": "ok", "os": 2 * seed} for seed in seeds]

    [means] = report_of("chapter: mine\ngrid: {size: [0.1, 0.2]}", rows)
    assert means[1:] == [["1", "1.0\xa0±\xa012.7"]]


def test_scores_on_other_data_are_not_subtracted():
    def rows(point):
        return [{"seed": 0, "dataset": point["label"], "status": "ok", "os": 1}]

    text = "chapter: mine\ngrid: {label: [a, b]}\nbaseline: {label: a}"
    _, differences = report_of(text, rows)
    assert differences[1:] == [
        ["b", "Runs that differ in dataset, and so in their test images, cannot be paired"]
    ]


def test_rows_carry_a_swept_parameter_that_had_no_effect_on_them():
    def rows(point):
        sizes = {"source_only": None, "bce": point["size"]}
        return [{"loss": k, "size": v, "status": "ok", "os": 1} for k, v in sizes.items()]

    report_of("chapter: mine\ngrid: {size: [0.3, 0.5]}", rows)
    assert results()["size"].tolist() == [0.3, 0.3, 0.5, 0.5]


def test_a_table_of_any_shape_gets_a_report():
    [table] = report_of("chapter: mine\ngrid: {size: [2]}", lambda _: [{"word": "<b>"}])
    assert table[1][1:] == ["2", "a", "–", "&lt;b&gt;"]


def test_training_sets_with_one_test_set_are_compared_by_a_measure_of_your_own():
    def training_images(run):
        return len(run.data.train.labels)

    def rows(point):
        dataset, measures = point["label"], [training_images]
        config = mnist.Config(dataset=dataset, epochs=0.1, measures=measures)
        return runs.table(mnist.train_all([config])).assign(status="ok")

    x, y = np.random.default_rng(0).random((90, 8, 8)), np.arange(90) % 2
    for name, count, start in [("few", 20, 70), ("many", 50, 70), ("other", 20, 60)]:
        np.savez(name, x_train=x[:count], y_train=y[:count], x_test=x[start:], y_test=y[start:])
    text = (
        "chapter: mine\ngrid: {label: [few.npz, many.npz, other.npz]}\nbaseline: {label: few.npz}"
    )
    _, (headings, *lines) = report_of(text, rows)
    many, other = (dict(zip(headings, line, strict=True)) for line in lines)
    assert float(many["training_images"]) == 30
    assert "cannot be paired" in other["Not compared"]
    assert results().training_images.tolist() == [20, 50, 20]


def test_names_are_in_words_and_none_is_drawn_like_any_other_value(monkeypatch):
    drawn, against = [], report.trends.against
    monkeypatch.setattr(report, "MOST_FIGURES", 1)
    monkeypatch.setattr(report.trends, "against", lambda *a: drawn.append(a[0]) or against(*a))
    text = "chapter: mine\ngrid: {notes: [None, 0.5]}"
    [means] = report_of(text, lambda _: [{"loss": "bce", "status": "ok", "os_star": 1}])
    assert means[0] == ["notes", "Loss", "OS* (%)"]
    assert [line[:2] for line in means[1:]] == [["None", "BCE"], ["0.5", "BCE"]]
    assert drawn[0].notes.tolist() == ["None", "0.5"]
    assert "Each measure against notes" in report_page()
