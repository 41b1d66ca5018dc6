"""What keeps the losses right in other people's loops. None of the maths is here.

They take any batch, sum in at least single precision, and work when they are compiled or run in
several processes. Half precision overflows at 65,504, and is too coarse for a centre's small step.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.module_tracker import ModuleTracker

from lossbook.core.errors import InputError

IGNORE = -100  # The label of a row that does not count, as in torch's cross-entropy.
HALF = (torch.float16, torch.bfloat16)
_TRACKER = ModuleTracker()

# Batches


def checked_batch(method: Callable[..., Any]) -> Callable[..., Any]:
    """Hand a method only the rows that count, checked against the module's shape."""

    @functools.wraps(method)
    def guarded(self: Any, features: Tensor, labels: Tensor) -> Any:
        return method(self, *checked(features, labels, self.classes, self.width))

    return guarded


def checked(
    features: Tensor, labels: Tensor, classes: int | None = None, width: int | None = None
) -> tuple[Tensor, Tensor]:
    """The rows that count: features (B, D) in at least single precision, and int64 labels (B,)."""
    labels = torch.as_tensor(labels, device=features.device)
    if features.ndim != 2 or labels.shape != features.shape[:1]:
        raise InputError(
            "Features must have the shape (B, D) and labels (B,), "
            f"not {tuple(features.shape)} and {tuple(labels.shape)}."
        )
    if width is not None and features.shape[1] != width:
        raise InputError(f"Features must have the shape (B, {width}), not {tuple(features.shape)}.")
    if labels.is_floating_point():
        raise InputError(f"Labels must be integers, not {labels.dtype}.")
    return without_ignored(at_least_single(features), labels.long(), classes)


def without_ignored(
    features: Tensor, labels: Tensor, classes: int | None = None
) -> tuple[Tensor, Tensor]:
    """The rows not labelled IGNORE. Given `classes`, any other label out of range is refused."""
    if not torch.compiler.is_compiling():
        last = None if classes is None else classes - 1
        if labels.is_meta or labels.equal(labels.clamp(0, last)):
            return features, labels  # The usual batch, at the cost of one look and no copy.
    rows = _counted_rows(labels, classes)
    return features[rows], labels[rows]


# An operator runs as written in compiled code too, so it can look at the labels and raise.
@torch.library.custom_op("lossbook::counted_rows", mutates_args=())
def _counted_rows(labels: Tensor, classes: int | None) -> Tensor:
    counted = labels != IGNORE
    if classes is not None:
        wrong = labels[counted & ((labels < 0) | (labels >= classes))]
        if len(wrong):
            raise InputError(
                f"The label {int(wrong[0])} is out of range for {classes} classes: "
                f"use 0 to {classes - 1}, or {IGNORE} for a row to ignore."
            )
    return counted.nonzero().flatten()


@_counted_rows.register_fake
def _counted_rows_shape(labels: Tensor, classes: int | None) -> Tensor:
    return labels.new_empty(torch.library.get_ctx().new_dynamic_size())


def mean(losses: Tensor) -> Tensor:
    """The mean over a batch, which is 0 for an empty one."""
    return losses.sum() / max(len(losses), 1)


def never_empty(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """An empty batch becomes one row, which has no triplet either. An `if` would not compile."""
    missing = max(len(y), 1) - len(y)
    return F.pad(x, (0, 0, 0, missing)), F.pad(y, (0, missing))


def checked_boundary(z: Tensor, t: float) -> Tensor:
    """z in at least single precision, once t is known to be a boundary."""
    if not 0 < t < 1:
        raise InputError(f"t must be strictly between 0 and 1, not {t}")
    return at_least_single(z)


# Precision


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


def length(x: Tensor) -> Tensor:
    """Each row's, to divide by. A row of zeros gets 1, so its gradient fits half precision."""
    norm = x.norm(dim=-1)
    return norm.masked_fill(norm == 0, 1)


def unit(x: Tensor) -> Tensor:
    """Each row at length 1."""
    x = at_least_single(x)
    return x / length(x)[..., None]


def unit_linear(x: Tensor, weight: Tensor) -> Tensor:
    """`linear(x, unit(weight))`, with no copy of the weights: (B, D) and (K, D) to (B, K)."""
    return _UnitLinear.apply(x, weight.to(x.dtype))


class _UnitLinear(torch.autograd.Function):
    """With thousands of classes, autograd's own copies of (K, D) cost a third of a step."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, w: Tensor) -> Tensor:
        return linear(x, w).div_(length(w))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        """As for a linear layer, less each weight's part along itself: length does not count."""
        x, w = ctx.saved_tensors
        norm = length(w)
        gradient = gradient / norm
        dx, dw = linear(gradient, w.T), linear(gradient.T, x.T)
        along = dw[:, None].bmm(w[:, :, None])[:, 0] / norm[:, None].square()
        dw = dw.clone() if torch.is_grad_enabled() else dw  # A second derivative needs it as it is.
        return dx, dw.addcmul_(w, along, value=-1)


# Centres


class Centers(nn.Module):
    """A buffer `centers` (K, D) of zeros, which goes to any device but never to half precision."""

    centers: Tensor

    def __init__(self, classes: int, width: int, alpha: float = 0.5) -> None:
        super().__init__()
        if not 0 <= alpha <= 1:
            raise InputError(f"alpha must be between 0 and 1, not {alpha}")
        self.classes, self.width, self.alpha = classes, width, alpha
        self.register_buffer("centers", torch.zeros(classes, width))

    def reset_parameters(self) -> None:
        self.centers.zero_()

    def center_of(self, labels: Tensor) -> Tensor:
        """centers[labels] as they are now. The backward pass sees the same, though they move."""
        look_up = _look_up_once if torch.compiler.is_compiling() else _look_up
        return look_up(self.centers, labels, self.training)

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


def _look_up(centers: Tensor, labels: Tensor, moving: bool) -> Tensor:
    if moving and _TRACKER.is_bw:  # It is being called again, in the backward pass.
        raise InputError(
            "CenterLoss cannot train inside activation checkpointing, which calls it again "
            "after its centres have moved. Checkpoint the network, and call the loss outside."
        )
    return centers[labels]


# To save memory the compiler repeats plain indexing in the backward pass, but not an operator.
_look_up_once = torch.library.custom_op("lossbook::look_up", _look_up, mutates_args=())
_look_up_once.register_fake(lambda centers, labels, moving: centers[labels])


def whole_batch(update: Callable[..., None]) -> Callable[..., None]:
    """Hand an update of the centres the batches of all processes as one, with no gradient.

    Rows that overflowed are left out, as one infinite row would spoil a centre for good.
    """

    @checked_batch
    @functools.wraps(update)
    @torch.no_grad()
    def guarded(self: Centers, features: Tensor, labels: Tensor) -> None:
        x = features.to(self.centers.dtype)
        x, y = without_ignored(x, labels.where(x.norm(dim=1) < torch.inf, IGNORE))
        shared = dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1
        if self.training and shared:
            x, y = without_ignored(*_gather(x, y))
        update(self, x, y)

    return guarded


@torch.library.custom_op("lossbook::gather", mutates_args=())
def _gather(features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Only equal shapes can be gathered, so shorter batches are padded with rows to ignore."""
    longest = labels.new_tensor(len(labels))
    dist.all_reduce(longest, dist.ReduceOp.MAX)
    missing = int(longest) - len(labels)
    features = F.pad(features, (0, 0, 0, missing))
    labels = F.pad(labels, (0, missing), value=IGNORE)
    return _concatenated(features), _concatenated(labels)


@_gather.register_fake
def _gather_shapes(features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    rows = torch.library.get_ctx().new_dynamic_size()
    return features.new_empty(rows, features.shape[1]), labels.new_empty(rows)


def _concatenated(part: Tensor) -> Tensor:
    parts = [part.new_empty(part.shape) for _ in range(dist.get_world_size())]
    dist.all_gather(parts, part.contiguous())
    return torch.cat(parts)
