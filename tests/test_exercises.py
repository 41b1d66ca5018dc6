"""What each exercise's solution claims. `test_CHAPTER_N` runs the code on the page.

A papermill command is run for its parameters, through the API and on fewer images.
"""

import contextlib
import io
import math
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from tiny import TINY

from lossbook import losses, mnist, osda, stats
from lossbook.chapter.schema import Schema
from lossbook.core import files
from lossbook.evidence import records
from lossbook.images.embed import embed
from lossbook.mnist import unseen
from lossbook.osda import digits
from lossbook.runs import table

FEWER = {"images": 10_000}


def solutions(chapter):
    text = (files.ROOT / f"book/{chapter}.py").read_text("utf-8")
    return re.findall(
        r"(?s)<summary>Solution</summary>(.*?)</details>", re.sub("(?m)^# ?", "", text)
    )


class Solution:
    def __init__(self, chapter, text):
        self.schema, self.text = Schema.of(files.ROOT / f"book/{chapter}.ipynb"), text

    def printed(self):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(re.search(r"(?s)```python\n(.*?)```", self.text)[1], {})
        return output.getvalue()

    def numbers(self):
        return [float(n) for n in re.findall(r"-?(?:inf|\d+\.?\d*(?:e-?\d+)?)", self.printed())]

    def parameters(self, **changes):
        options = shlex.split(re.search(r"papermill \S+ out.ipynb(.*)", self.text)[1])
        return self.schema.check(dict(zip(options[1::3], options[2::3], strict=True)) | changes)

    def runs(self, part, **changes):
        return part.train_all(self.parameters().configs(part.Config, **changes))


@pytest.fixture
def solution(request):
    chapter, number = request.node.name.removeprefix("test_").rsplit("_", 1)
    return Solution(chapter, solutions(chapter)[int(number) - 1])


@pytest.mark.parametrize("chapter", TINY)
def test_no_solution_goes_unchecked(chapter):
    numbers = range(1, len(solutions(chapter)) + 1)
    assert numbers
    assert [n for n in numbers if f"test_{chapter}_{n}" not in globals()] == []


def test_softmax_1(solution):
    right, wrong, right_doubled, wrong_doubled = solution.numbers()
    assert right_doubled < right < wrong < wrong_doubled


def test_softmax_2(solution):
    brief = solution.runs(mnist, loss="softmax")
    [full] = solution.runs(mnist, loss="softmax", epochs=1, seed=0)
    assert len(brief) == 2
    assert all(run["within"] < full["within"] for run in brief)


def test_center_loss_1(solution):
    assert solution.numbers() == pytest.approx([1, 1 / 2, 100, 100 / 101], rel=1e-5)


def test_center_loss_2(solution):
    [run] = solution.runs(mnist, loss="center", **FEWER)
    assert not run["centers"].any()
    assert run["accuracy"] > 80


def test_training_loop_1(solution):
    assert solution.printed().startswith("step 1: Trying to backward")


def test_training_loop_2(solution):
    [run] = solution.runs(mnist, loss="center", **FEWER)
    assert run["center_error"] < 0.1
    assert run["nearest_center_accuracy"] < run["accuracy"]


def test_center_lambda_1(solution):
    x = torch.tensor([[3.0, 4.0]])
    assert "λ = 1," in solution.text
    assert 1 * losses.CenterLoss(1, 2)(x, torch.tensor([0])) == 0.5 * x.square().sum()


def test_center_lambda_2(solution):
    ten, thousand = solution.runs(mnist, loss="center")
    assert (ten.status, thousand.status) == ("ok", "collapsed")
    assert ten["accuracy"] > 90


def test_triplet_1(solution):
    assert solution.numbers() == pytest.approx([0, 0, 0.2, 0, 0.2, 0])


def test_triplet_2(solution):
    [plane] = solution.runs(mnist, loss="triplet", **FEWER)
    [circle] = solution.runs(mnist, loss="triplet", normalize=True, **FEWER)
    assert plane["nearest_center_accuracy"] > max(85, circle["nearest_center_accuracy"] + 15)


def test_margins_1(solution):
    cosface, first, _, arcface, second, _ = solution.numbers()
    assert (cosface, arcface) == (0.19, 0.63)
    assert math.log(3) < min(first, second) <= max(first, second) < math.log(3) + 0.02


def test_margins_2(solution):
    at_1, at_10, at_64 = solution.numbers()[1::2]
    assert at_1 < 0.25 < at_10 < 0.9999 < at_64


def test_margins_3(solution):
    assert solution.runs(mnist, **FEWER)[0]["accuracy"] > 97


def test_unseen_1(solution):
    drawn, framed = solution.numbers()
    assert drawn > 50
    assert framed < min(drawn / 2, 38.8)  # The published Hausdorff distance.


def test_unseen_2(solution):
    assert f"about {100 * (1 - 0.99**19):.0f}%" in solution.text
    assert records.table("unseen_short").one_shot_error.max() < 17


def test_unseen_3(solution):
    assert solution.runs(unseen, steps=150)[0]["one_shot_error"] > 50


def test_boundary_losses_1(solution):
    p, t = torch.linspace(0.1, 0.9, 9, dtype=torch.double), 0.3
    both = (p - t) * (p / t).log() - (p - t) * ((1 - p) / (1 - t)).log()
    torch.testing.assert_close(both, losses.symmetric_kl(p.logit(), t))


def test_boundary_losses_2(solution):
    assert solution.numbers() == [math.inf, 10]


def test_boundary_losses_3(solution):
    t = solution.parameters().t
    curves = osda.curves([losses.bce, losses.symmetric_kl], np.array([1e-9, 1 - 1e-9]), t)
    for _, gradients in curves.values():
        assert gradients == pytest.approx([-t, 1 - t], abs=1e-6)


def test_digits_1(solution):
    [run] = solution.runs(digits)
    assert run["unk"] > 90
    assert run["os_star"] < 60


def test_digits_2(solution):
    [run] = solution.runs(digits)
    assert run["unk"] < 50
    assert run["auroc"] > 85


def test_digits_3(solution):
    assert len(solution.numbers()) == 2
    far = np.array([1 - 1e-6])
    curves = osda.curves([lambda z, t: (z.sigmoid() - t) ** 2, losses.bce], far, 0.5)
    assert [gradient.item() for _, gradient in curves.values()] == pytest.approx([0, 0.5], abs=1e-4)


def test_osda_1(solution):
    os, os_star, unk, hos, _ = solution.numbers()
    assert (round(os, 1), os_star, unk, hos) == (9.1, 0, 100, 0)


def test_osda_2(solution):
    [run] = solution.runs(osda, loss="bce", seed=0)
    assert np.isnan([run["unk"], run["hos"], run["auroc"]]).all()
    assert run["false_rejections"] > 0


def test_osda_sensitivity_1(solution):
    near, _, far = solution.numbers()
    assert (near, far) == pytest.approx((1, 2), abs=1e-3)


def test_osda_sensitivity_2(solution):
    assert 0 in solution.parameters().lambda1s
    bce, kl = (solution.runs(osda, loss=x, lambda1=0)[0] for x in ("bce", "symmetric_kl"))
    assert bce["unk"] == bce["hos"] == 0
    assert bce.measures() == kl.measures()


def test_beyond_1(solution):
    assert solution.numbers() == pytest.approx([-1])


def test_beyond_2(solution):
    hard = solution.runs(osda, loss="recipe", task="A-W")
    usual = solution.parameters(known=None, unknown=None).configs(
        osda.Config, loss="recipe", task="A-W"
    )
    assert hard[0]["unk"] < osda.train_all(usual)[0]["unk"]


def test_own_loss_1(solution):
    assert solution.printed() == "collapsed\n"


def test_own_loss_2(solution):
    results = table(solution.runs(mnist, loss="softmax", images=2000))
    assert "±" in stats.summary(results, ["loss"], ["accuracy"]).accuracy.item()


def test_your_images_1(solution, shell, tmp_path):
    command = shlex.split(re.search(r"papermill .*", solution.text)[0])
    command[1] = files.ROOT / command[1]
    shell(*command, cwd=tmp_path, check=True)
    assert pd.read_csv(tmp_path / "out/bce/results.csv").loss.tolist() == ["bce"]


def test_your_images_2(solution, tmp_path, empty_cache):
    paths = [tmp_path / f"{shade}.png" for shade in range(3)]
    for shade, path in enumerate(paths):
        Image.new("L", (8, 8), shade).save(path)
    embed(paths, "pixels")
    renamed = [path.rename(path.with_stem(f"new {path.stem}")) for path in paths]
    Image.new("L", (8, 8), 99).save(renamed[0])
    embed(renamed, "pixels")
    assert len(list(empty_cache.glob("*/*.npz"))) == len(paths) + 1
