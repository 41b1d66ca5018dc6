"""Sums and state in at least single precision, whatever the network around them uses.

Half precision overflows at 65,504, and is too coarse to hold a small step of a centre.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

HALF = (torch.float16, torch.bfloat16)


def at_least_single(x: Tensor) -> Tensor:
    """x as float32, unless it is float64."""
    return x if x.dtype == torch.float64 else x.float()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Wx + b, out of autocast's reach: (B, D) and (K, D) to (B, K)."""
    x = at_least_single(x)
    if bias is not None:
        bias = bias.to(x.dtype)
    if not torch.amp.is_autocast_available(x.device.type):
        return F.linear(x, weight.to(x.dtype), bias)
    with torch.autocast(x.device.type, enabled=False):
        return F.linear(x, weight.to(x.dtype), bias)


def unit(x: Tensor) -> Tensor:
    """Each row at length 1. A row of zeros stays, with a gradient that half precision can hold."""
    x = at_least_single(x)
    length = x.norm(dim=-1, keepdim=True)
    return x / length.masked_fill(length == 0, 1)


class FullPrecisionModule(nn.Module):
    """A module whose buffers follow it to any device, but never into half precision."""

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        if tensor is not None and tensor.dtype in HALF:
            tensor = tensor.float()
        super().register_buffer(name, tensor, persistent)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """`.half()` and `.to()` come through here, also when they are called on a parent."""

        def convert(tensor: Tensor) -> Tensor:
            converted = fn(tensor)
            return tensor.to(converted.device) if converted.dtype in HALF else converted

        return super()._apply(convert, recurse)
