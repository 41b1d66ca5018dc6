import pytest
import torch
from torch import nn

from lossbook.mnist import fourier, networks


@pytest.fixture(params=[1, 3], ids=["grey", "colour"])
def body(request):
    torch.manual_seed(0)
    body = networks.lenets_plus_plus(channels=request.param).body
    for layer in body:
        if isinstance(layer, nn.PReLU):
            nn.init.uniform_(layer.weight, -1, 1)  # Training can make a slope negative.
    return body


@pytest.mark.parametrize("images", [1, 5])
def test_outputs_and_gradients_match_torchs_own_layers(body, images, monkeypatch):
    monkeypatch.setattr(fourier, "CHUNK", 3)
    x, weights = torch.randn(images, body[0].in_channels, 28, 28), torch.randn(images, 128 * 3 * 3)
    ours, plain = fourier.FourierSequential(*body)(x), body(x)
    torch.testing.assert_close(ours, plain, rtol=0, atol=1e-5 * plain.abs().max().item())

    found, expected = (torch.autograd.grad(y, [*body.parameters()], weights) for y in (ours, plain))
    for got, want in zip(found, expected, strict=True):
        assert (got - want).norm() < 1e-4 * want.norm()


def test_in_bf16_it_stays_within_two_percent(body):
    x = torch.randn(2, body[0].in_channels, 28, 28)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = fourier.FourierSequential(*body)(x)
    assert mixed.dtype == torch.bfloat16
    assert (mixed - body(x)).norm() < 0.02 * body(x).norm()
