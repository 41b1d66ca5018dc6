"""From a sweep file to a list of points, each checked as its chapter will check it."""

import itertools
import math
import re
import reprlib
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from lossbook.chapter import notebooks
from lossbook.chapter.parameters import Parameters, Schema
from lossbook.core.errors import InputError, check_names
from lossbook.core.fields import GPU_NAME

MOST_POINTS = 10_000
MOST_BYTES = 200_000  # Of the file, and of its values once every alias is written out.
MOST_LEVELS = 10  # Of lists and mappings within one another.
LONGEST = 1000  # Characters in a refusal, which may quote any amount of the file.
RESERVED = {"out_dir": "each point has its own folder under --out", "demos": "sweeps skip demos"}

Point = dict[str, Any]  # Every parameter of the chapter, as plain JSON values.
Section = Annotated[dict[str, Any], BeforeValidator(lambda section: section or {})]


class SweepFile(BaseModel):
    chapter: str
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(min_length=1)
    fixed: Section = {}
    baseline: Section = {}

    @model_validator(mode="after")
    def _check_sections(self) -> Self:
        for name in self.fixed | self.grid:
            if name in RESERVED:
                raise ValueError(f"{name} cannot be set in a sweep: {RESERVED[name]}")
            if name in self.fixed and name in self.grid:
                raise ValueError(f"{name} is in both fixed and grid")
        check_names(self.baseline, self.grid, "swept parameter in baseline")
        if (size := math.prod(map(len, self.grid.values()))) > MOST_POINTS:
            raise ValueError(f"The grid has {size:,} points, and the limit is {MOST_POINTS:,}")
        return self


class Plan(NamedTuple):
    notebook: Path
    swept: list[str]
    passed: list[str]  # What to pass to the chapter. It reads its other parameters from its cell.
    own: list[str]  # The parameters that no config of the chapter has.
    points: list[Point]
    inputs: list[list[Path]]  # For each point, the files and folders that it reads.
    baseline: dict[str, Any]  # Values of some swept parameters. Empty if there is none.


def read(path: Path, remote: bool = False) -> Plan:
    """Check every point of the grid. With `remote`, only the workers can tell if a GPU exists."""
    try:
        return _plan(_sweep_file(path), remote)
    except InputError as error:
        message = str(error)
        raise InputError(message[:LONGEST] + ("…" if message[LONGEST:] else "")) from None


def _plan(file: SweepFile, remote: bool) -> Plan:
    notebook = notebooks.chapter_path(file.chapter)
    schema = notebooks.schema(notebook)
    if "out_dir" not in schema.types:
        raise InputError(f"{notebook} needs the parameter out_dir, or a point can save nothing")
    fixed = (
        file.fixed | {"out_dir": None} | ({"demos": False} if "demos" in schema.defaults else {})
    )
    combinations = itertools.product(*file.grid.values())
    rows = [fixed | dict(zip(file.grid, values, strict=True)) for values in combinations]

    # Values are compared once they are checked, so that 0.1 and 1e-1 are one point.
    every = (_check(schema, row, remote) for row in rows)
    distinct = {str(point): (point, parameters) for point, parameters in every}
    points, checked = zip(*distinct.values(), strict=True)
    for name in file.grid:
        varies = len({str(point[name]) for point in points}) > 1
        if varies and all(name in parameters.unused() for parameters in checked):
            raise InputError(
                f"grid: {name} has no effect with these settings, "
                "so its points would all be the same"
            )
    reference, _ = _check(schema, rows[0] | file.baseline, remote)
    if str(reference) not in distinct:
        given = reprlib.repr(file.baseline)
        raise InputError(f"baseline must take its values from the grid: {given}")
    return Plan(
        notebook,
        swept=list(file.grid),
        passed=list(rows[0]),
        own=list(checked[0].own()),
        points=list(points),
        inputs=[parameters.inputs() for parameters in checked],
        baseline={name: reference[name] for name in file.baseline},
    )


def _check(schema: Schema, values: Point, remote: bool) -> tuple[Point, Parameters]:
    device = values.get("device", schema.defaults.get("device"))
    unchecked = {"device": device} if remote and re.fullmatch(GPU_NAME, str(device)) else {}
    parameters = schema.check(values | dict.fromkeys(unchecked, "auto"))
    return parameters.plain() | unchecked, parameters


def _sweep_file(path: Path) -> SweepFile:
    content = _load(path)
    if not isinstance(content, dict):
        raise InputError(f"{path} must have the keys chapter and grid, as in `grid: {{lam: [1]}}`")
    check_names(content, SweepFile.model_fields, "key")
    try:
        return SweepFile(**content)
    except ValidationError as error:
        problems = (
            ": ".join([*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")])
            for problem in error.errors()
        )
        raise InputError(f"In {path}, {'; '.join(problems)}") from None


def _load(path: Path) -> Any:
    """Dicts, lists, None, and text as it was typed: only a parameter knows if `01` is a number."""
    size = 0  # Counted on the way, since a few lines of aliases can stand for billions of values.

    def value(node: Node, level: int) -> Any:
        nonlocal size
        if (size := size + max(1, len(node.value))) > MOST_BYTES:
            raise ValueError(f"its aliases take it over the limit of {MOST_BYTES:,} bytes")
        if level > MOST_LEVELS:
            raise RecursionError
        if isinstance(node, SequenceNode):
            return [value(item, level + 1) for item in node.value]
        if not isinstance(node, MappingNode):
            return None if node.tag == "tag:yaml.org,2002:null" else node.value
        mapping = {}
        for key, item in node.value:
            if (name := str(value(key, level + 1))) in mapping:
                raise ValueError(f"duplicate key {name!r} in line {key.start_mark.line + 1}")
            mapping[name] = value(item, level + 1)
        return mapping

    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise ValueError(f"it is over the limit of {MOST_BYTES:,} bytes")
        root = YAML(typ="safe", pure=True).compose(content)
        return value(root, level=0) if root else None
    except RecursionError:
        problem = f"it nests more than {MOST_LEVELS} levels deep"
    except (OSError, ValueError, YAMLError) as error:
        problem = str(error).replace('in "<byte string>", ', "in ")
    raise InputError(f"Cannot read the sweep file {path}: {problem}")
