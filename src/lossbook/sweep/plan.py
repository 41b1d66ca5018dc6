"""From a sweep file to a checked list of points. Imports nothing slow, so errors are instant."""

import itertools
import math
import re
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML, YAMLError

from lossbook.chapter import notebooks
from lossbook.chapter.schema import Schema
from lossbook.core.errors import InputError, check_names
from lossbook.core.fields import GPU_NAME

MOST_POINTS = 10_000
RESERVED = {"out_dir": "each point has its own folder under --out", "demos": "sweeps skip demos"}

Point = dict[str, Any]  # Every parameter of the chapter, as plain JSON values.


class Plan(NamedTuple):
    chapter: str
    swept: list[str]
    points: list[Point]


def _section(content: dict[str, Any], name: str) -> dict[str, Any]:
    section = content.get(name) or {}
    if not isinstance(section, dict):
        raise InputError(f"{name} must map parameter names to values, as in {name}: {{name: ...}}")
    return section


def read(path: Path, remote: bool = False) -> Plan:
    """Check every point of the grid. With `remote`, only the workers can tell if a GPU exists."""
    try:
        content = YAML(typ="safe", pure=True).load(path)  # YAML 1.2, where 1e-3 is a number.
    except (OSError, YAMLError) as error:
        raise InputError(f"Cannot read the sweep file {path}: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must have the keys chapter and grid, and may have fixed")
    check_names(content, ["chapter", "fixed", "grid"], "key")
    if not (chapter := str(content.get("chapter") or "")):
        raise InputError(f"chapter must be one of: {', '.join(notebooks.chapters())}")
    check_names([chapter], notebooks.chapters(), "chapter")

    fixed, grid = _section(content, "fixed"), _section(content, "grid")
    schema = Schema.of(notebooks.chapter_path(chapter))
    defaults = dict(schema.defaults)
    for name in RESERVED.keys() & (fixed | grid).keys():
        raise InputError(f"{name} cannot be set in a sweep: {RESERVED[name]}")
    check_names(fixed | grid, [name for name in defaults if name not in RESERVED], "parameter")
    if not grid:
        raise InputError("grid must list the values of at least one parameter")
    for name, values in grid.items():
        if name in fixed:
            raise InputError(f"{name} is in both fixed and grid")
        if not isinstance(values, list) or not values:
            raise InputError(f"grid: {name} must be a list of one value or more, not {values!r}")
    if (size := math.prod(map(len, grid.values()))) > MOST_POINTS:
        raise InputError(f"The grid has {size:,} points, and the limit is {MOST_POINTS:,}")

    if "demos" in defaults:
        defaults["demos"] = False
    points = {}
    for values in itertools.product(*grid.values()):
        point = defaults | fixed | dict(zip(grid, values, strict=True))
        unchecked = {"device": point["device"]} if remote and _names_gpu(point) else {}
        checked = schema.check(point | dict.fromkeys(unchecked, "auto"))
        point = checked.plain() | unchecked
        points[str(point)] = point  # 0.1 and 1e-1 are one point.
    return Plan(chapter, list(grid), list(points.values()))


def _names_gpu(point: Point) -> bool:
    return re.fullmatch(GPU_NAME, str(point.get("device"))) is not None
