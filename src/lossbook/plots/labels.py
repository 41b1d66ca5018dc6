"""Names written beside the things they name, clear of each other and of the data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.text import Text

from lossbook.plots.style import shortened

PADDING = 2.5  # Around a label's letters. Lengths here are in printer's points.
MOST_COVERED = 0.22  # The share of a panel that labels may take.

# A label may go in any of 16 directions from its anchor, at any of 6 distances.
ANGLES = np.tile(np.linspace(0, 2 * np.pi, 16, endpoint=False), 6) + 1e-6
DIRECTIONS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
GAPS = np.repeat([2, 6, 12, 20, 30, 42], 16)


class Label(NamedTuple):
    text: str
    anchor: np.ndarray  # The point (x, y) that it names.
    colour: str


def write(axes: Axes, labels: Sequence[Label], avoid: np.ndarray, care: float = 3) -> None:
    """Write the labels that fit, and say so if some do not.

    A label moves `care` * √n points further from its anchor sooner than hide n of the points
    `avoid` (N, 2).
    """
    axes.add_artist(_Placer(axes, labels, avoid, care))


class _Placer(Artist):
    """Moves labels into place just before they are drawn, when the panel's size is known."""

    zorder = -1

    def __init__(self, axes: Axes, labels: Sequence[Label], avoid: np.ndarray, care: float) -> None:
        super().__init__()
        self.set_in_layout(False)
        self.panel, self.avoid, self.care = axes, avoid, care
        self.anchors = [label.anchor for label in labels]
        self.earlier = list(axes.texts)
        self.texts = [_text(axes, label) for label in labels]
        self.note = axes.text(
            0.02, 0.02, "", transform=axes.transAxes, size=10, style="italic", va="bottom",
            in_layout=False, zorder=6, bbox={"fc": "white", "ec": "none", "pad": 1},
        )  # fmt: skip
        self.leaders = LineCollection([], colors="#333333", linewidths=0.6, zorder=4)
        axes.add_collection(self.leaders, autolim=False)

    def draw(self, renderer: RendererBase) -> None:
        self.note.set_text("")
        total = len(self.texts)
        if self._place(renderer, self.earlier) < total:
            # Again, now leaving room for the note at its longest.
            self.note.set_text(f"{total} of {total} labels fit")
            placed = self._place(renderer, [*self.earlier, self.note])
            self.note.set_text(f"{placed} of {total} labels fit")

    def _place(self, renderer: RendererBase, fixed: list[Text]) -> int:
        """Give each label in turn its best free place. Returns how many found one."""
        pixels = self.panel.figure.dpi / 72  # In a point.
        to_page = self.panel.transData
        avoid = to_page.transform(self.avoid) / pixels
        frame = self.panel.bbox.get_points() / pixels
        room = MOST_COVERED * np.prod(frame[1] - frame[0])

        def box(text: Text) -> tuple[np.ndarray, np.ndarray]:
            """Its middle, and half its size."""
            low, high = text.get_window_extent(renderer).get_points() / pixels
            return (low + high) / 2, (high - low) / 2 + PADDING

        taken = [box(text) for text in fixed]
        leaders = []
        for text, anchor in zip(self.texts, self.anchors, strict=True):
            text.set_visible(room > 0)
            if room <= 0:
                continue
            _, half = box(text)
            places = _around(to_page.transform(anchor) / pixels, half)
            free = _is_free(places, half, frame, taken)
            if not free.any():
                text.set_visible(False)
                continue
            hidden = (np.abs(places[free, None] - avoid) < half).all(axis=2).sum(axis=1)
            best = places[free][np.argmin(GAPS[free] + self.care * np.sqrt(hidden))]
            x, y = to_page.inverted().transform(best * pixels)
            text.set_position((x, y))
            leaders.append(np.array([anchor, (x, y)]))
            taken.append((best, half))
            room -= np.prod(2 * half)
        self.leaders.set_segments(leaders)
        return len(leaders)


def _text(axes: Axes, label: Label) -> Text:
    x, y = label.anchor
    frame = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": label.colour, "lw": 1.2}
    return axes.text(
        x, y, shortened(label.text), size=10, ha="center", va="center", bbox=frame,
        in_layout=False, zorder=5,
    )  # fmt: skip


def _around(anchor: np.ndarray, half: np.ndarray) -> np.ndarray:
    """Where the middle of a box lies when its edge is each of `GAPS` from `anchor`."""
    to_edge = (half / np.abs(DIRECTIONS)).min(axis=1)
    return anchor + DIRECTIONS * (to_edge + GAPS)[:, None]


def _is_free(
    places: np.ndarray,
    half: np.ndarray,
    frame: np.ndarray,
    taken: list[tuple[np.ndarray, np.ndarray]],
) -> np.ndarray:
    """For each place, whether a box there lies inside `frame` and touches no box of `taken`."""
    low, high = frame
    free = ((places - half > low) & (places + half < high)).all(axis=1)
    for middle, other_half in taken:
        free &= (np.abs(places - middle) > half + other_half).any(axis=1)
    return free
