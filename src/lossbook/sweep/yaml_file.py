"""Reading a sweep file: within limits, and with each value left as the text that was typed."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from lossbook.core.errors import InputError

MOST_BYTES = 200_000  # Of the file, and of its values once every alias is written out.
MOST_LEVELS = 10  # Of lists and mappings within one another.


def load(path: Path) -> Any:
    """Dicts, lists, strings and None. Only a parameter's kind can say if `01` is a number."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise ValueError(f"it is over the limit of {MOST_BYTES:,} bytes")
        root = YAML(typ="safe", pure=True).compose(content)
        return _Reader().value(root, level=0) if root else None
    except RecursionError:
        problem = f"it nests more than {MOST_LEVELS} levels deep"
    except (OSError, ValueError, YAMLError) as error:
        problem = str(error).replace('in "<byte string>", ', "in ")
    raise InputError(f"Cannot read the sweep file {path}: {problem}")


class _Reader:
    """Counts as it goes, since a few lines of aliases can stand for billions of values."""

    def __init__(self) -> None:
        self.size = 0

    def value(self, node: Node, level: int) -> Any:
        self.size += max(1, len(node.value))
        if self.size > MOST_BYTES:
            raise ValueError(f"its aliases take it over the limit of {MOST_BYTES:,} bytes")
        if level > MOST_LEVELS:
            raise RecursionError
        if isinstance(node, SequenceNode):
            return [self.value(item, level + 1) for item in node.value]
        if isinstance(node, MappingNode):
            return self.mapping(node, level + 1)
        return None if node.tag == "tag:yaml.org,2002:null" else node.value

    def mapping(self, node: Node, level: int) -> dict[str, Any]:
        mapping = {}
        for key, item in node.value:
            name = str(self.value(key, level))
            if name in mapping:
                raise ValueError(f"duplicate key {name!r} in line {key.start_mark.line + 1}")
            mapping[name] = self.value(item, level)
        return mapping
