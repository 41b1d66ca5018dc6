"""What the losses ask of their input, and which rows of a batch count."""

import torch
from torch import Tensor

from lossbook.core.errors import InputError
from lossbook.losses.precision import at_least_single

IGNORE = -100  # The label of a row that does not count, as in torch's cross-entropy.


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


def checked_boundary(z: Tensor, t: float) -> Tensor:
    """z in at least single precision, once t is known to be a boundary."""
    if not 0 < t < 1:
        raise InputError(f"t must be strictly between 0 and 1, not {t}")
    return at_least_single(z)


def without_overflow(features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The rows of finite length. One infinite row would spoil a running average for good."""
    finite = features.norm(dim=1) < torch.inf
    return without_ignored(features, labels.where(finite, IGNORE))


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
