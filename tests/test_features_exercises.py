"""What the solutions claim, in the chapters on feature losses."""

import math
import re

import jupytext
import numpy as np
import pytest
import solutions
import torch
from prose import says

from lossbook import losses, mnist, stats
from lossbook.core import files
from lossbook.evidence import records
from lossbook.mnist import unseen
from lossbook.runs import table

solution = solutions.solution
FEWER = {"images": 10_000}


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


def loop_script(edit=lambda code: code):
    """The function `train` of the page's script, run as a file of its own would be."""
    cells = jupytext.read(files.ROOT / "book/training_loop.py").cells
    [code] = [cell.source for cell in cells if "def train(" in cell.source]
    defined = {"__name__": "script"}
    exec(edit(code), defined)
    return defined["train"]


def test_training_loop_1(solution):
    assert solution.printed().startswith("step 1: Trying to backward")
    train = loop_script(lambda code: code.replace(".detach()", ""))
    with pytest.raises(RuntimeError, match="backward through the graph a second time"):
        train(epochs=0.01)


def test_training_loop_2(solution):
    train = loop_script()
    x, labels, centers, _ = (np.asarray(a) for a in train(solution.parameters().lam, epochs=0.25))
    spread = mnist.measures.spread(x, labels)
    means = np.stack([x[labels == digit].mean(axis=0) for digit in range(10)])
    assert np.linalg.norm(centers - means, axis=1).max() < 0.2 * spread["between"] ** 0.5
    pulled, *_ = train(epochs=0.25)
    assert spread["within"] > 5 * mnist.measures.spread(pulled.numpy(), labels)["within"]


def test_center_lambda_1(solution):
    ours, theirs = map(float, re.search(r"λ = ([\d.]+), since \$([\d.]+)", solution.text).groups())
    says("center_lambda", f"matches their λ = {theirs}?")
    x = torch.tensor([[3.0, 4.0]])
    center_loss = losses.CenterLoss(1, 2)(x, torch.tensor([0]))
    assert ours * center_loss.item() == pytest.approx(theirs * x.square().sum().item())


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
    narrow = stats.where(records.table("unseen_width"), width=2)
    assert (narrow.tuning_error_cosine - narrow.tuning_error_euclidean).between(1, 10).all()


def test_own_loss_1(solution):
    assert solution.printed() == "collapsed\n"


def test_own_loss_2(solution):
    results = table(solution.runs(mnist, loss="softmax", images=2000))
    assert "±" in str(stats.summary(results, ["loss"], ["accuracy"]).accuracy.item())
