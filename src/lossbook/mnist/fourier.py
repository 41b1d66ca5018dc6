"""LeNets++ on a CPU, three times as fast: the same layers, by the convolution theorem.

Between Fourier transforms, a 5×5 convolution is one product of channel matrices at each
frequency, which is a quarter of the arithmetic in all. The images are so small that the
transforms are quickest as matrix products too; `torch.fft` gains nothing. Activations are
(S, S, B, C): row, column, image, channel, so that no product needs a transpose.

In bf16 the outputs are off by about 1%, twice as much as those of torch's own layers.
"""

import math
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

PAD = 2
CHUNK = 128  # Images at a time. More would outgrow the processor's cache.


def suits(body: nn.Sequential, side: int) -> bool:
    """Whether `FourierSequential` can stand in for these layers, and gains on images this small."""
    if side > 32:
        return False
    kinds = nn.Conv2d | nn.PReLU | nn.MaxPool2d | nn.Flatten
    shapes = {(c.kernel_size, c.stride, c.padding) for c in body if isinstance(c, nn.Conv2d)}
    return all(isinstance(layer, kinds) for layer in body) and shapes == {((5, 5), (1, 1), (2, 2))}


class FourierSequential(nn.Sequential):
    """A stand-in for 5×5 convolutions, PReLUs and 2×2 poolings, then `Flatten`."""

    def forward(self, images: Tensor) -> Tensor:
        if torch.is_autocast_enabled("cpu"):  # Every step in bf16, and not only the products.
            images = images.to(torch.get_autocast_dtype("cpu"))
        with torch.autocast("cpu", enabled=False):
            return torch.cat([self._apply_layers(chunk) for chunk in images.split(CHUNK)])

    def _apply_layers(self, images: Tensor) -> Tensor:
        x = images.permute(2, 3, 0, 1)
        for layer in self:
            match layer:
                case nn.Conv2d(weight=weight, bias=Tensor() as bias):
                    convolve = _by_patches if layer.in_channels == 1 else _by_spectra
                    x = convolve(x, weight.to(x.dtype)) + bias.to(x.dtype)
                case nn.PReLU():  # Its own backward pass is not vectorised.
                    x = torch.lerp(x.relu(), x, layer.weight.to(x.dtype))
                case nn.MaxPool2d():
                    planes = layer(x.flatten(2)[None].permute(0, 3, 1, 2))
                    x = planes.permute(0, 2, 3, 1).squeeze(0).unflatten(2, x.shape[2:])
                case _:
                    x = layer(x.permute(2, 3, 0, 1))
        return x


def _by_patches(x: Tensor, weight: Tensor) -> Tensor:
    """A convolution of one channel, where transforms would cost more than they save."""
    size, _, images, _ = x.shape
    padded = F.pad(x[..., 0], (0, 0, PAD, PAD, PAD, PAD)).contiguous()
    patches = padded.unfold(0, size, 1).unfold(1, size, 1).movedim(2, -1).reshape(25, -1)
    return (patches.T @ weight.flatten(1).T).view(size, size, images, -1)


def _by_spectra(x: Tensor, weight: Tensor) -> Tensor:
    """(S, S, B, C) and (O, C, 5, 5) to (S, S, B, O)."""
    size, _, images, channels = x.shape
    down, across, taps, back = _transforms(size, x.dtype)
    kernels = (taps @ weight.permute(2, 3, 1, 0).reshape(25, -1)).view(-1, channels, len(weight))
    spectra = across.bmm((down @ x.flatten(1)).view(len(across), 2 * size, -1))
    products = spectra.view(-1, images, channels).bmm(kernels)
    rows = back.bmm(products.view(len(back), -1, images * len(weight)))
    return (down.T @ rows.view(len(down), -1)).view(size, size, images, -1)


@cache
def _transforms(size: int, dtype: torch.dtype) -> list[Tensor]:
    """Real matrices for the transform down columns, across rows, of a kernel, and back.

    A complex product (a + ib)(c + id) is made of three real ones, as Gauss did it:
    (a + b)c - b(c + d) is its real part, and (a + b)c + a(d - c) its imaginary part.
    """
    period = size + PAD  # What wraps around meets only zeros.
    pixels, offsets = torch.arange(size), PAD - torch.arange(5)
    frequencies = torch.arange(period, dtype=torch.double)
    image, kernel = (
        torch.exp(-2j * math.pi / period * frequencies.outer(at)) for at in (pixels, offsets)
    )
    # A real image's spectrum is symmetric, so half its rows will do. Most then count twice.
    half = period // 2 + 1
    counts = torch.where(2 * frequencies[:half] % period == 0, 1, 2)

    down = torch.stack([image.real, image.imag], 1)[:half].flatten(0, 1)
    a, b = torch.cat([image.real, -image.imag], 1), torch.cat([image.imag, image.real], 1)
    spectrum = torch.einsum("ki,lj->klij", counts[:, None] * kernel[:half], kernel) / period**2
    c, d = spectrum.real, spectrum.imag
    across = torch.stack([a + b, a, b], 1).flatten(0, 1).to(dtype)
    taps = torch.stack([c, d - c, c + d], 2).reshape(-1, 25)
    back = torch.stack([a + b, b, -a], 1).flatten(0, 1).T.contiguous().to(dtype)
    across, back = across.expand(half, -1, -1), back.expand(half, -1, -1)
    return [down.to(dtype), across, taps.to(dtype), back]
