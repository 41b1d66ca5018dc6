"""Office-31's domains and classes, and the ways to split them into known and unknown."""

import random
from collections.abc import Sequence

DOMAINS = {"A": "amazon", "D": "dslr", "W": "webcam"}
TASKS = tuple(f"{source}-{target}" for source in DOMAINS for target in DOMAINS if source != target)
CLASSES = (
    "back_pack", "bike", "bike_helmet", "bookcase", "bottle", "calculator", "desk_chair",
    "desk_lamp", "desktop_computer", "file_cabinet", "headphones", "keyboard", "laptop_computer",
    "letter_tray", "mobile_phone", "monitor", "mouse", "mug", "paper_notebook", "pen", "phone",
    "printer", "projector", "punchers", "ring_binder", "ruler", "scissors", "speaker", "stapler",
    "tape_dispenser", "trash_can",
)  # fmt: skip
CALTECH = (
    "back_pack", "bike", "calculator", "headphones", "keyboard",
    "laptop_computer", "monitor", "mouse", "mug", "projector",
)  # fmt: skip
_OTHERS = tuple(name for name in CLASSES if name not in CALTECH)

# Known and unknown classes. Those in neither list are dropped.
SPLITS = {
    "caltech": (CALTECH, _OTHERS[-11:]),
    "caltech_all": (CALTECH, _OTHERS),
    "alphabetical": (CLASSES[:10], CLASSES[-11:]),
    "twenty": (CLASSES[:20], CLASSES[-11:]),
}


def class_lists(
    split: str, known: Sequence[str] | None, unknown: Sequence[str] | None
) -> tuple[list[str], list[str]]:
    """The sorted known and unknown classes: those of `split`, unless lists are given."""
    if known is None and unknown is None:
        known, unknown = SPLITS[split]
    if known is None or unknown is None:
        raise ValueError("known and unknown replace split together: give both (unknown may be [])")
    if len(known) < 2:
        raise ValueError("known needs at least two classes")
    if both := sorted(set(known) & set(unknown)):
        raise ValueError(f"known and unknown may share no class, but both list {', '.join(both)}")
    return sorted(known), sorted(unknown)


def development_split(number: int) -> dict[str, list[str]]:
    """A seeded random split for choosing settings: 6 to 22 classes known, at least 4 unknown."""
    draw = random.Random(number)
    names = draw.sample(CLASSES, len(CLASSES))
    known = draw.randint(6, 22)
    unknown = draw.randint(4, len(CLASSES) - known)
    return {"known": sorted(names[:known]), "unknown": sorted(names[known : known + unknown])}
