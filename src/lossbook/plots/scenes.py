"""What a panel shows at each stop of a slider or moment of a replay, whatever then draws it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.colors import to_rgba_array

from lossbook.core.errors import InputError
from lossbook.core.views import views
from lossbook.plots.plane import Plane, tip
from lossbook.plots.style import class_colours
from lossbook.runs import Run

UNKNOWN = "#222222"
MOST_NAMED = 20  # Classes. Of more, colours cannot be told apart, and a key is no help.


class Cast(NamedTuple):
    """The dots of a panel, which stay the same from scene to scene."""

    labels: np.ndarray  # (N,)
    names: list[str]  # Of the classes.
    colours: list[str]
    is_source: np.ndarray  # (N,). These are drawn as rings.

    @property
    def named_in_place(self) -> bool:
        """Short names go beside their clusters. Words would cover the picture."""
        return len(self.names) <= MOST_NAMED and all(len(name) <= 2 for name in self.names)

    def key(self) -> dict[str, str]:
        """The colour of each class that needs a key."""
        if self.named_in_place or len(self.names) > MOST_NAMED:
            return {}
        return dict(zip(self.names, self.colours, strict=True))


class Scene(NamedTuple):
    points: np.ndarray  # (N, 2)
    view: np.ndarray  # Left, right, bottom and top.
    axis_names: tuple[str, str]
    centers: np.ndarray  # (K, 2), or (0, 2)
    regions: np.ndarray | None = None  # The class of each pixel of the view, from the top down.

    @property
    def has_rows(self) -> bool:
        """Features of width 1 have a row for each class, so their two axes share no scale."""
        return self.axis_names[1] == "class"


class Film(NamedTuple):
    title: str
    cast: Cast
    steps: list[int]
    scenes: list[Scene]
    images: np.ndarray  # (N, C, S, S), bytes

    def moment(self, share: float) -> int:
        """The one that lies `share` of the way through the replay."""
        return round(share * (len(self.scenes) - 1))


def cast_of(run: Run, labels: np.ndarray, is_source: np.ndarray | None = None) -> Cast:
    names, colours = run.classes, class_colours(len(run.classes))
    if is_source is None:
        return Cast(labels, names, colours, np.zeros(len(labels), bool))
    return Cast(labels, [*names, "unknown"], [*colours, UNKNOWN], is_source)


def scenes_of(
    features: np.ndarray,
    cast: Cast,
    centers: np.ndarray | None = None,
    regions: np.ndarray | None = None,
) -> list[Scene]:
    """Features (M, N, D) and centres (M, K, D), all in the plane that suits the last moment."""
    plane = Plane(features[-1])
    if centers is None:
        centers = features[:, :0]
    points = np.stack([plane.place_by_class(now, cast.labels) for now in features])
    placed = np.stack([plane.place(now) for now in centers])
    everything = np.concatenate([points, placed], axis=1)
    if plane.width == 1:
        squares = views(everything * [1, 0])
        squares[:, 2:] = len(cast.names) - 0.5, -0.5
    else:
        squares = views(everything)
    names = ("PCA 1", "PCA 2") if plane.width > 2 else plane.axis_names(features[-1])
    return [
        Scene(points[m], squares[m], names, placed[m], None if regions is None else regions[m])
        for m in range(len(features))
    ]


def films_of(runs: Run | Sequence[Run]) -> list[Film]:
    """The replay of each run. One that diverged has none."""
    runs = [runs] if isinstance(runs, Run) else runs
    films = [_film(run) for run in runs if run.status != "diverged"]
    if not films:
        raise InputError("There is nothing to replay: give at least one run that did not diverge")
    if not all(np.array_equal(film.images, films[0].images) for film in films):
        raise InputError("Runs that are replayed together must have the same test images")
    return films


def _film(run: Run) -> Film:
    if "replay/features" not in run.arrays:
        raise InputError(f"The run {run.name!r} kept no replay. Give its config replay=True.")
    kept = run.arrays.get
    cast = cast_of(run, run["replay/labels"], kept("replay/is_source"))
    scenes = scenes_of(run["replay/features"], cast, kept("replay/centers"), kept("replay/regions"))
    title = run.name if run.status == "ok" else f"{run.name} ({run.status})"
    return Film(title, cast, run["replay/steps"].tolist(), scenes, run["replay/images"])


def name_places(scene: Scene, cast: Cast) -> dict[str, np.ndarray]:
    """Where to write each short name: beyond its cluster, unless another name is already there."""
    if scene.has_rows or not cast.named_in_place:
        return {}
    side, middle = scene.view[1] - scene.view[0], scene.points.mean(axis=0)
    places: dict[str, np.ndarray] = {}
    for label in np.unique(cast.labels):
        end = tip(scene.points[cast.labels == label], middle)
        place = end + 0.07 * side * (end - middle) / (np.linalg.norm(end - middle) or 1)
        if all(np.abs(place - other).max() > 0.08 * side for other in places.values()):
            places[cast.names[label]] = place
    return places


def tints(cast: Cast) -> np.ndarray:
    """A pale colour for the region of each class, as bytes (K, 3)."""
    return (255 * (0.82 + 0.18 * to_rgba_array(cast.colours)[:, :3])).astype(np.uint8)
