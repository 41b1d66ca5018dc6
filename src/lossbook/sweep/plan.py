"""From a sweep file to a checked list of points. Imports nothing slow, so errors are instant."""

import itertools
import math
import re
import reprlib
from pathlib import Path
from typing import Any, NamedTuple

from lossbook.chapter import notebooks
from lossbook.chapter.schema import Schema
from lossbook.core.errors import InputError, check_names
from lossbook.core.fields import GPU_NAME
from lossbook.sweep import yaml_file

MOST_POINTS = 10_000
LONGEST = 1000  # Characters in a refusal.
KEYS = ["chapter", "fixed", "grid", "baseline"]
RESERVED = {"out_dir": "each point has its own folder under --out", "demos": "sweeps skip demos"}

Point = dict[str, Any]  # Every parameter of the chapter, as plain JSON values.


class Plan(NamedTuple):
    notebook: Path
    swept: list[str]
    own: list[str]  # The parameters that the chapter adds to the package's.
    points: list[Point]
    inputs: list[list[Path]]  # For each point, the files and folders that it reads.
    baseline: dict[str, Any]  # Values of some swept parameters. Empty if there is none.


class _Checked(NamedTuple):
    point: Point
    effective: Point
    inputs: list[Path]
    own: list[str]


def read(path: Path, remote: bool = False) -> Plan:
    """Check every point of the grid. With `remote`, only the workers can tell if a GPU exists."""
    try:
        return _read(path, remote)
    except InputError as error:  # It may quote any amount of the file.
        message = str(error)
        raise InputError(message[:LONGEST] + ("…" if message[LONGEST:] else "")) from None


def _read(path: Path, remote: bool) -> Plan:
    content = yaml_file.load(path)
    if not isinstance(content, dict):
        raise InputError(
            f"{path} must have the keys chapter and grid, and may have fixed, baseline"
        )
    check_names(content, KEYS, "key")
    if not isinstance(content.get("chapter"), str):
        raise InputError(f"chapter must be one of: {', '.join(notebooks.chapters())}")
    notebook = notebooks.chapter_path(content["chapter"])
    schema = Schema.of(notebook)
    if "out_dir" not in schema.defaults:
        raise InputError(f"{notebook} needs the parameter out_dir, or a point can save nothing")

    fixed, grid, baseline = (_section(content, name) for name in ("fixed", "grid", "baseline"))
    schema.check_names(fixed | grid)
    _check_grid(fixed, grid)
    check_names(baseline, grid, "swept parameter in baseline")
    fixed |= {"out_dir": None} | ({"demos": False} if "demos" in schema.defaults else {})

    rows = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    every = (_check(schema, fixed | row, remote) for row in rows)
    distinct = {str(checked.point): checked for checked in every}  # 0.1 and 1e-1 are one point.
    for name in grid:
        _check_effect(name, list(distinct.values()))
    reference = _check(schema, fixed | rows[0] | baseline, remote)
    if str(reference.point) not in distinct:
        raise InputError(f"baseline must take its values from the grid: {reprlib.repr(baseline)}")
    return Plan(
        notebook,
        swept=list(grid),
        own=reference.own,
        points=[checked.point for checked in distinct.values()],
        inputs=[checked.inputs for checked in distinct.values()],
        baseline={name: reference.point[name] for name in baseline},
    )


def _section(content: dict[str, Any], name: str) -> dict[str, Any]:
    section = content.get(name) or {}
    if not isinstance(section, dict):
        raise InputError(f"{name} must map parameter names to values, as in {name}: {{name: ...}}")
    return section


def _check_grid(fixed: dict[str, Any], grid: dict[str, Any]) -> None:
    for name in fixed | grid:
        if name in RESERVED:
            raise InputError(f"{name} cannot be set in a sweep: {RESERVED[name]}")
    if not grid:
        raise InputError("grid must list the values of at least one parameter")
    for name, values in grid.items():
        if name in fixed:
            raise InputError(f"{name} is in both fixed and grid")
        if not isinstance(values, list) or not values:
            given = reprlib.repr(values)
            raise InputError(f"grid: {name} must be a list of one value or more, not {given}")
    if (size := math.prod(map(len, grid.values()))) > MOST_POINTS:
        raise InputError(f"The grid has {size:,} points, and the limit is {MOST_POINTS:,}")


def _check(schema: Schema, values: dict[str, Any], remote: bool) -> _Checked:
    names_gpu = re.fullmatch(GPU_NAME, str(values.get("device")))
    unchecked = {"device": values["device"]} if remote and names_gpu else {}
    checked = schema.check(values | dict.fromkeys(unchecked, "auto"))
    point, effective = checked.plain() | unchecked, checked.effective() | unchecked
    return _Checked(point, effective, checked.inputs(), list(checked.own()))


def _check_effect(name: str, points: list[_Checked]) -> None:
    """Refuse an axis along which every point would be the same experiment."""
    values = {str(checked.point[name]) for checked in points}
    if len(values) > 1 and not any(name in checked.effective for checked in points):
        raise InputError(
            f"grid: {name} has no effect with these settings, so its points would all be the same"
        )
