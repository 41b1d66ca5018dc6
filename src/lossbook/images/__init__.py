"""From folders of pictures to arrays, features and labels."""

from typing import Any


def __getattr__(name: str) -> Any:
    """`fit`, `label` and `to_review` load on first use, as reading pictures needs no `osda`."""
    if name not in ("fit", "label", "to_review"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from lossbook.images import labelling

    return getattr(labelling, name)
