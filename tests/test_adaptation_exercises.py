"""What the solutions in the adaptation chapters claim. `test_CHAPTER_N` runs the page's code."""

import math

import numpy as np
import pytest
import solutions
import torch

from lossbook import evidence, losses, osda
from lossbook.osda import digits

solution = solutions.solution


def test_boundary_losses_1(solution):
    p, t = torch.linspace(0.1, 0.9, 9, dtype=torch.double), 0.3
    both = (p - t) * (p / t).log() - (p - t) * ((1 - p) / (1 - t)).log()
    torch.testing.assert_close(both, losses.symmetric_kl(p.logit(), t))


def test_boundary_losses_2(solution):
    assert solution.numbers() == [math.inf, 10]


def test_boundary_losses_3(solution):
    t = solution.parameters().t
    assert t > 1 - t
    for _, gradients in evidence.topic("boundary").curves(np.array([1e-9, 1 - 1e-9]), t).values():
        assert gradients == pytest.approx([-t, 1 - t], abs=1e-6)


def test_digits_1(solution):
    [run] = solution.runs(digits)
    assert run["unk"] > 90
    assert run["os_star"] < 60


def test_digits_2(solution):
    [run] = solution.runs(digits)
    assert run["unk"] < 50
    assert run["auroc"] > 85


def test_digits_3(solution, monkeypatch):
    asked, train_all = [], digits.train_all
    monkeypatch.setattr(digits, "train_all", lambda c: asked.extend(c) or train_all(c))
    os_star, unk = solution.numbers()
    assert os_star > 70
    assert unk < 20

    z = torch.tensor([-14, -1, 2, 14], dtype=torch.double, requires_grad=True)
    [gradient] = torch.autograd.grad(asked[0].loss(z, 0.5).sum(), z)
    p = z.sigmoid()
    torch.testing.assert_close(gradient, 2 * (p - 0.5) * p * (1 - p))
    assert gradient[[0, -1]].abs().max() < 1e-5


def test_osda_1(solution):
    os, os_star, unk, hos, _ = solution.numbers()
    assert (round(os, 1), os_star, unk, hos) == (9.1, 0, 100, 0)


def test_osda_2(solution):
    [run] = solution.runs(osda, loss="bce", seed=0)
    assert np.isnan([run["unk"], run["hos"], run["auroc"]]).all()
    assert run["false_rejections"] > 0


def test_osda_sensitivity_1(solution):
    near, between, far = solution.numbers()
    assert (near, far) == pytest.approx((1, 2), abs=1e-3)
    assert near < between < far


def test_osda_sensitivity_2(solution):
    assert 0 in solution.parameters().lambda1s
    bce, kl = (solution.runs(osda, loss=x, lambda1=0)[0] for x in ("bce", "symmetric_kl"))
    assert bce["unk"] == bce["hos"] == 0
    assert bce.measures() == kl.measures()
