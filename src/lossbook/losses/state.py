"""Keeping the centres right in loops that compile, recompute, or run in several processes."""

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor

from lossbook.core.errors import InputError
from lossbook.losses.checks import IGNORE, without_ignored


def look_up(centers: Tensor, labels: Tensor, moving: bool) -> Tensor:
    """centers[labels] as they are now. The backward pass sees the same, though they then move."""
    if torch.compiler.is_compiling():
        return _look_up_once(centers, labels, moving)
    return _look_up(centers, labels, moving)


def _look_up(centers: Tensor, labels: Tensor, moving: bool) -> Tensor:
    in_backward_pass = torch._C._current_graph_task_id() != -1
    if moving and in_backward_pass:
        raise InputError(
            "CenterLoss cannot train inside activation checkpointing, which calls it again "
            "after its centres have moved. Checkpoint the network, and call the loss outside."
        )
    return centers[labels]


# To save memory the compiler repeats plain indexing in the backward pass, but not an operator.
_look_up_once = torch.library.custom_op("lossbook::look_up", _look_up, mutates_args=())
_look_up_once.register_fake(lambda centers, labels, moving: centers[labels])


def from_all_processes(features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The batches of all processes as one, in the same order in each. Any of them may be empty."""
    if dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1:
        return without_ignored(*_gather(features, labels))
    return features, labels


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
